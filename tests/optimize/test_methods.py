import numpy as np
import pytest
from optimize.problems import *

from adjointfem import *

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_rosenbrocks_minimum(method):
    rf = recorded(rosenbrock, [-1.2, 1])
    result = run(rf, method)
    assert result.success and result.status == 0
    assert result.x == pytest.approx([1, 1], abs=1e-4)
    assert (result.nhev > 0) == (method in HESSIAN_METHODS)
    assert np.array_equal(rf.point[0], result.x)


@pytest.mark.parametrize("method", METHODS)
def test_a_mixed_list_of_controls_in_wildly_different_units(method, recording):
    mesh = UnitSquareMesh(3, 3)
    x, _ = SpatialCoordinate(mesh)
    field, young = Function(FunctionSpace(mesh, "CG", 1)), Constant(1e11)
    gap, pair = AdjFloat(0.0), AdjArray([1.0, 1.0])
    controls = [Control(m) for m in (field, young, gap, pair)]
    J = assemble(((1e5 * field - x * young / 2e11) ** 2 + (young / 2e11 - 1) ** 2) * dx)
    J += (gap * 1e9 - pair[0]) ** 2 + np.sum((pair - np.array([2.0, 3.0])) ** 2)
    found = run(ReducedFunctional(J, controls), method).found
    assert [type(m) for m in found] == [Function, Constant, AdjFloat, AdjArray]
    assert errornorm(x / 1e5, found[0]) < 1e-10
    assert [float(found[1]), found[2].value * 1e9] == pytest.approx([2e11, 2], rel=1e-5)
    assert found[3].value == pytest.approx([2, 3], rel=1e-5)


def test_many_scalar_controls_of_all_sizes():
    sizes = 10.0 ** np.linspace(-12, 12, 50)

    def model(*numbers):
        return sum((a / size - 3) ** 2 for a, size in zip(numbers, sizes, strict=True))

    assert run(recorded(model, *sizes)).x == pytest.approx(3 * sizes, rel=1e-5, abs=0)


@pytest.mark.parametrize("method", METHODS)
def test_maximize_reports_the_functional_itself(method):
    result = run(recorded(lambda a: 7 - (a - 2) ** 2, 5.0), method, optimiser=maximize)
    assert (result.found.value, result.fun) == pytest.approx((2, 7))
    assert result.history[0].value == -2


def test_a_negative_scale_maximises():
    assert run(recorded(lambda a: -((a - 2) ** 2), 5.0), scale=-1e6).x == pytest.approx([2])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_a_start_where_the_functional_and_the_control_are_zero(method, unit):
    rf = recorded(lambda a: unit * (a / unit) * (a / unit - 2), 0.0)
    assert run(rf, method).x / unit == pytest.approx([1])


@pytest.mark.parametrize("method", METHODS)
def test_a_start_with_a_zero_gradient_is_returned(method):
    result = run(recorded(rosenbrock, [1, 1]), method)
    assert (result.success, result.nit, list(result.x)) == (True, 0, [1, 1])
    assert "gradient is zero" in result.message


def test_one_control_has_no_gradient_at_the_start():
    rf = recorded(lambda a, b: (a * b / 1e6 - 6) ** 2 + (b - 2) ** 2, 1e6, 0.0)
    assert run(rf).x == pytest.approx([3e6, 2], rel=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_a_second_run_from_the_minimiser_succeeds(method):
    rf = recorded(lambda x: rosenbrock(x) + 1, [-1.2, 1])
    first, second = run(rf), run(rf, method)
    assert second.success and second.fun <= first.fun


@pytest.mark.parametrize("method", ["L-BFGS-B", "Newton-CG", "TNC", "SLSQP"])
def test_a_very_steep_start_does_not_end_the_run_early(method):
    result = run(recorded(lambda a: np.exp(a) - 2 * a, 50.0), method)
    assert result.x == pytest.approx([np.log(2)], rel=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_points_where_the_functional_is_nan_are_rejected(method):
    rf = recorded(lambda x: np.sum(x * np.array([1, 30, 1000]) - np.log(x)), [5, 5, 5])
    result = run(rf, method)
    assert result.rejected > 0 and result.success
    assert result.x == pytest.approx([1, 1 / 30, 1e-3], rel=1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("error", [SingularSystemError, InvertedCellError])
def test_failures_at_any_evaluation_are_rejected(method, error):
    rf = recorded(rosenbrock, [-1.2, 1])
    evaluate, calls = rf.evaluate_values, []

    def unreliable(values):
        calls.append(values)
        if len(calls) in (2, 5, 6, 11, 12, 13, 14, 15):
            raise error("This point fails.")
        return evaluate(values)

    rf.evaluate_values = unreliable
    result = run(rf, method)
    assert result.success and result.x == pytest.approx([1, 1], abs=1e-4)


def test_a_minimum_beyond_where_the_model_works_is_no_success():
    rf = recorded(lambda a: a**2 + 0 * np.log(a - 1), 3.0)
    with pytest.warns(AdjointFEMWarning, match="fails at every step downhill"):
        result = run(rf)
    assert not result.success and result.x == pytest.approx([1])


def test_a_wrong_derivative_is_no_success():
    @differentiable
    def square(a):
        return a**2

    square.adjoint(lambda a, y, y_bar: -2 * a * y_bar)
    with pytest.warns(AdjointFEMWarning, match="check_derivatives"):
        assert run(recorded(square, 3.0)).status == 2


def test_an_unbounded_objective_is_named():
    with pytest.warns(AdjointFEMWarning, match="without limit"):
        assert not run(recorded(lambda a: -(a**2), 1.0)).success


def test_controls_outside_the_derivative_components_stay_fixed(recording):
    a, b = AdjFloat(0.0), AdjFloat(1.0)
    controls = [Control(a), Control(b)]
    rf = ReducedFunctional(np.cosh(a - b) + (b - 9) ** 2, controls, derivative_components=[0])
    result = run(rf, tol=0)
    assert result.x[1] == 1 and result.x[0] == pytest.approx(1)


def test_a_model_with_branches():
    rf = ReducedFunctional.from_model(lambda a: (a + 1) ** 2 if a < 0 else 1 + 2 * a, 3.0)
    assert run(rf).x == pytest.approx([-1])


def test_runs_repeat_exactly():
    first, second = (run(recorded(rosenbrock, [-1.2, 1, 0, 2])) for _ in range(2))
    assert first.history == second.history


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "Nelder-Mead"}, "'Nelder-Mead' is unknown. Choose one of L-BFGS-B"),
        ({"options": {"max_iter": 3}}, "no option 'max_iter'. It takes .*maxiter"),
        ({"options": {"maxiter": -1}}, "maxiter must be"),
        ({"options": 50}, "must be a dict"),
        ({"tol": float("nan")}, "tol must be"),
        ({"scale": 0}, "scale must be"),
        ({"callback": 3}, "callback must be"),
        ({"restart": 3}, "restart must be"),
        ({"method": "Newton-CG", "bounds": (0, 1)}, "cannot keep bounds"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        minimize(recorded(rosenbrock, [0, 0]), **arguments)


def test_what_is_no_scalar_functional_is_refused():
    with pytest.raises(InputError, match="needs a ReducedFunctional"):
        minimize(rosenbrock)
    with pytest.raises(InputError, match=r"shape \(2,\)"):
        minimize(recorded(lambda x: 2 * x, [0, 0]))


def test_a_nan_at_the_start_is_an_error():
    with np.errstate(invalid="ignore"):
        rf = recorded(np.log, -1.0)
    with pytest.raises(ConvergenceError, match=r"cannot start.*not finite"):
        minimize(rf)


def test_dense_methods_at_a_large_size():
    target = np.linspace(0, 1, 100_000)
    rf = recorded(lambda x: np.sum((1 + target) * (x - target) ** 2), np.zeros(100_000))
    with pytest.raises(InputError, match=r"limited to 5,000.*Use L-BFGS-B"):
        minimize(rf, "SLSQP")
    assert np.abs(run(rf, "BFGS").x - target).max() < 1e-5
