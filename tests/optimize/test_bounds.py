import numpy as np
import pytest
import scipy.optimize
from optimize.problems import *

from adjointfem import *

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def fit(recording):
    """The nearest cellwise field to 4x − 2. Within bounds, that is the clipped target."""
    mesh = UnitIntervalMesh(8)
    V = FunctionSpace(mesh, "DG", 0)
    f, target = Function(V), Function(V).interpolate(4 * SpatialCoordinate(mesh)[0] - 2)
    return ReducedFunctional(assemble((f - target) ** 2 * dx), Control(f)), V, target.dat.data_ro


RAMP = np.linspace(-1, 0, 8)
HALF_OPEN = np.where(np.arange(8) < 2, -np.inf, 0.1)


@pytest.mark.parametrize(
    ("make", "lower", "upper"),
    [
        (lambda V: (-1, 0.3), -1, 0.3),
        (lambda V: [[-1], [0.3]], -1, 0.3),
        (lambda V: np.array([-1, 0.3]), -1, 0.3),
        (lambda V: (None, 0.3), -np.inf, 0.3),
        (lambda V: (0.7, np.inf), 0.7, np.inf),
        (lambda V: (None, None), -np.inf, np.inf),
        (lambda V: (Constant(-1), AdjFloat(0.3)), -1, 0.3),
        (lambda V: (Function(V, RAMP), Constant(1)), RAMP, 1),
        (lambda V: ([Function(V, RAMP)], [None]), RAMP, np.inf),
        (lambda V: (RAMP, RAMP + 1), RAMP, RAMP + 1),
        (lambda V: (HALF_OPEN, 1), HALF_OPEN, 1),
        (lambda V: (RAMP, RAMP), RAMP, RAMP),
        (lambda V: scipy.optimize.Bounds(RAMP, 1), RAMP, 1),
    ],
)
def test_kinds_of_bounds(fit, make, lower, upper):
    rf, V, target = fit
    found, expected = run(rf, bounds=make(V)).found.dat.data_ro, np.clip(target, lower, upper)
    assert found == pytest.approx(expected, abs=1e-6)
    assert np.array_equal(found[expected != target], expected[expected != target])


@pytest.mark.parametrize("method", BOUNDED_METHODS)
def test_no_evaluation_leaves_the_bounds(fit, method):
    rf, _, target = fit
    seen, upper = [], np.where(np.arange(8) == 3, 0.1, 0.9)
    rf.eval_cb_post = lambda value, m: seen.append(m.dat.data_ro)
    result = run(rf, method, bounds=(0.1, upper))
    assert result.x == pytest.approx(np.clip(target, 0.1, upper), abs=1e-6)
    assert np.all(np.array(seen) >= 0.1) and np.all(np.array(seen) <= upper)


@pytest.mark.parametrize("method", BOUNDED_METHODS)
def test_a_linear_objective_goes_to_a_corner(method):
    result = run(recorded(lambda a, b: a - 2e-6 * b, 0.0, 0.0), method, bounds=([-1, 0], [1, 3e6]))
    assert result.x == pytest.approx([-1, 3e6], rel=1e-5)


def test_bounds_for_several_controls():
    def model(a, x):
        return (a - 5) ** 2 + np.sum((x + 5) ** 2)

    assert list(run(recorded(model, 0.0, [0, 0]), bounds=(-1, 1)).x) == [1, -1, -1]
    result = run(recorded(model, 0.0, [0, 0]), bounds=([None, [-2, None]], [3, None]))
    assert result.x == pytest.approx([3, -2, -5])


def test_bounds_on_each_component_of_a_vector_field(recording):
    f = Function(VectorFunctionSpace(UnitSquareMesh(2, 2), "DG", 0))
    rf = ReducedFunctional(assemble((f - as_vector([3, 3])) ** 2 * dx), Control(f))
    for upper in (Constant((1, 5)), (1, np.inf), as_vector([1, 4])):
        found = run(rf, bounds=(None, upper)).found
        assert found.dat.data_ro == pytest.approx(np.tile([1, 3], (8, 1)))


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ((1, 0), "cross at 8 of 8 entries.*lower bound is 1 and the upper bound 0"),
        ((RAMP, -0.5), "cross at 4 of 8"),
        ((np.inf, None), "cross"),
        ((np.zeros(5), 1), r"lower bound of control 0 does not fit values of shape \(8,\)"),
        ((0, "one"), "upper bound of control 0 does not fit"),
        ((0, np.nan), "NaN"),
        ((0, 1, 2), r"must be \(lower, upper\).*3 items"),
        (1, r"must be \(lower, upper\)"),
    ],
)
def test_bad_bounds(fit, bounds, message):
    with pytest.raises(InputError, match=message):
        minimize(fit[0], bounds=bounds)


def test_bounds_of_another_space_or_count(fit):
    rf, V, _ = fit
    with pytest.raises(InputError, match="does not fit"):
        minimize(rf, bounds=(Function(FunctionSpace(V.mesh(), "CG", 1)), None))
    with pytest.raises(InputError, match="There are 2 controls"):
        minimize(recorded(lambda a, b: a * b, 1.0, 1.0), bounds=([0, 0, 0], 1))


def test_an_outside_optimiser_reaches_the_same_minimiser():
    expected = run(PoissonControl(4, alpha=1e-2).rf, bounds=(0.05, None)).x
    flat = PoissonControl(4, alpha=1e-2, scale=1e4).rf.as_numpy()
    bounds = scipy.optimize.Bounds(0.05, np.inf)
    outside = scipy.optimize.minimize(flat.fun, flat.x0, jac=flat.jac, bounds=bounds, tol=1e-12)
    assert flat.to_controls(outside.x).dat.data_ro == pytest.approx(expected, abs=1e-5)
