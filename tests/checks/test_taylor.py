"""Taylor tests pass what is right at any scale, and nothing that is wrong."""

import itertools
import math

import numpy as np
import pytest

from adjointfem import *

# Value, first and second derivative.
FUNCTIONS = {
    "exp": (np.exp, np.exp, np.exp),
    "sin": (lambda x: np.sin(x + 1), lambda x: np.cos(x + 1), lambda x: -np.sin(x + 1)),
    "offset": (lambda x: 1e3 + np.exp(x), np.exp, np.exp),
    "cancelling": (lambda x: (1e3 + np.exp(x)) - 1e3, np.exp, np.exp),
    "linear": (lambda x: 3 * x + 1, lambda x: 3 + 0 * x, lambda x: 0 * x),
    "quadratic": (lambda x: x * x + x, lambda x: 2 * x + 1, lambda x: 2 + 0 * x),
    "nearly linear": (lambda x: x + 1e-9 * x**2, lambda x: 1 + 2e-9 * x, lambda x: 2e-9 + 0 * x),
    "steep": (
        lambda x: np.sin(1e4 * x + 1),
        lambda x: 1e4 * np.cos(1e4 * x + 1),
        lambda x: -1e8 * np.sin(1e4 * x + 1),
    ),
    "noisy": (
        lambda x: np.exp(x) + 1e-12 * np.random.default_rng(abs(hash(x))).normal(),
        np.exp,
        np.exp,
    ),
}
SCALES = list(itertools.product([1e-30, 1.0, 1e20], [1e-12, 1.0, 2e11], [0.0, 0.7]))


def functional(name, size=1.0, unit=1.0, at=0.7, slope_error=0.0, curvature_error=0.0):
    """J(m) = size·f(m/unit) at m = at·unit, with derivatives that are off by these fractions."""
    value, first, second = FUNCTIONS[name]
    f = differentiable(value)
    f.tangent(lambda x, y, dx: (1 + slope_error) * first(x) * dx)
    f.adjoint(lambda x, y, bar: (1 + slope_error) * first(x) * bar)
    f.hessian(lambda x, y, dx, bar: (1 + curvature_error) * second(x) * dx * bar)
    with Tape():
        m = AdjFloat(at * unit)
        return ReducedFunctional(size * f(m / unit), Control(m))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_right_derivatives_pass_at_any_scale(name):
    for scales, h in itertools.product(SCALES, [None, 1.0]):
        results = taylor_to_dict(functional(name, *scales), h=h)
        for order in range(3):
            assert min(results[f"R{order}"]["Rate"]) > order + 0.9, (scales, h, results)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("error", [-1.0, -1e-2, 1e-3, 1.0])
def test_wrong_gradients_fail_at_any_scale(name, error):
    for scales, h in itertools.product(SCALES, [None, 1.0]):
        rate = taylor_test(functional(name, *scales, slope_error=error), h=h)
        assert rate < 1.9, (scales, h)


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "linear"])
@pytest.mark.parametrize("error", [-1.0, 0.02])
def test_wrong_hessians_fail_at_any_scale(name, error):
    for scales, h in itertools.product(SCALES, [None, 1.0]):
        results = taylor_to_dict(functional(name, *scales, curvature_error=error), h=h)
        assert min(results["R1"]["Rate"]) > 1.9, (scales, h)
        assert min(results["R2"]["Rate"]) < 2.9, (scales, h)


@pytest.mark.parametrize("error", [1e-5, -1e-5])
def test_an_error_in_the_fifth_digit_fails(error):
    assert taylor_test(functional("exp", slope_error=error)) < 1.9


def test_rates_are_the_expected_ones():
    rf = functional("exp")
    assert taylor_test(rf, 0.2, 1.0) == pytest.approx(2, abs=0.02)
    assert taylor_test(rf, 0.2, 1.0, dJdm=0) == pytest.approx(1, abs=0.05)
    exact = math.exp(0.2)
    assert taylor_test(rf, 0.2, 1.0, exact, exact) == pytest.approx(3, abs=0.05)
    assert taylor_test(rf, 0.2, 1.0, Hm=2 * exact) == pytest.approx(2, abs=0.05)


def test_residuals_belong_to_their_steps():
    results = taylor_to_dict(functional("exp"), 0.0, 1.0)
    steps = np.array(results["eps"])
    for order, leading in enumerate([steps, steps**2 / 2, steps**3 / 6]):
        assert results[f"R{order}"]["Residual"] == pytest.approx(leading, rel=0.02, abs=0)


def test_linear_and_quadratic_functionals_are_exact():
    assert taylor_test(functional("linear")) == math.inf
    results = taylor_to_dict(functional("quadratic"))
    assert results["R1"]["Rate"] == pytest.approx([2, 2, 2], abs=0.01)
    assert results["R2"]["Rate"] == [math.inf] * 3


def test_a_constant_with_a_slope_fails():
    f = differentiable(lambda x: 1.0)
    f.adjoint(lambda x, y, bar: 1e-3 * bar)
    with Tape():
        m = AdjFloat(2.0)
        assert taylor_test(ReducedFunctional(f(m), Control(m))) == pytest.approx(1)


@pytest.mark.parametrize(
    ("program", "at"),
    [
        (lambda a: (a - 2) ** 2, 2.0),
        (lambda a: 1 + (a - 2) ** 4, 2.0),
        (lambda a: a**4, 0.0),
        (lambda a: abs(a), -1.0),
        (lambda a: abs(a - 1.001) + a**3, 1.0),
        (lambda a: np.maximum(a, 0), -1.0),
        (lambda a: np.log(1.000001 - a), 1.0),
        (lambda a: a**3 if a < 1.0001 else a, 1.0),
        (lambda a: np.log(np.exp(a)), 1.3),
    ],
)
def test_stationary_points_and_nearby_kinks_pass(program, at):
    with Tape():
        a = AdjFloat(at)
        report = check_derivatives(ReducedFunctional(program(a), Control(a)))
    assert report, report


def test_a_test_that_cannot_decide_says_so():
    with Tape():
        a = AdjFloat(1.0)
        rf = ReducedFunctional(a * a if a <= 1 else a, Control(a))
    with pytest.warns(AdjointFEMWarning, match="undecided.*comparison"):
        assert math.isnan(taylor_test(rf))
    assert not check_derivatives(rf)


def test_the_functional_stays_at_its_point_and_nothing_is_recorded():
    with Tape() as tape:
        a = AdjFloat(1.0)
        rf = ReducedFunctional(a**4, Control(a))
        rf(3.0)
        for check in (taylor_test, taylor_to_dict, dot_product_test, check_derivatives):
            check(rf, 5.0)
            assert rf.derivative().value == 108
    assert len(tape.entries) == 1


def test_array_outputs_mixed_units_and_fixed_controls():
    with Tape():
        p, q = AdjArray([2e11, 0.3, 0.0]), AdjFloat(2.0)
        y = np.stack([np.log(p[0]) * q, np.sqrt(0.5 - p[1]), np.exp(p[2])])
        rf = ReducedFunctional(y, [Control(p), Control(q)], derivative_components=[0])
    assert taylor_test(rf) == pytest.approx(2, abs=0.05)
    assert taylor_test(rf) == taylor_test(rf) != taylor_test(rf, seed=1)


def test_misuse_is_refused():
    rf = functional("exp")
    with pytest.raises(InputError, match="not zero"):
        taylor_test(rf, 1.0, 0.0)
    with pytest.raises(InputError, match="along h"):
        taylor_test(rf, dJdm=1.0)
    with pytest.raises(InputError, match="one number"):
        taylor_test(rf, 1.0, 1.0, dJdm=np.ones(3))
    with pytest.raises(InputError, match="ReducedFunctional"):
        taylor_test(AdjFloat(1.0))
