import numpy as np
import pytest
from optimize.problems import *

from adjointfem import *

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("method", BOUNDED_METHODS)
def test_hock_schittkowski_71(method):
    rf, arguments = hock_schittkowski_71()
    result = run(rf, method, **arguments)
    assert result.success and result.violation <= 1e-7
    assert result.x == pytest.approx(HOCK_SCHITTKOWSKI_71, abs=1e-5)
    assert result.fun == pytest.approx(17.0140173, abs=1e-5)
    assert np.ravel(result.multipliers) == pytest.approx([-0.55229366, 0.16146857], abs=1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("optimiser", "sign"), [(minimize, -1), (maximize, 1)])
def test_a_linear_objective_on_a_disc(method, optimiser, sign):
    rf, squares = recorded(lambda x: (np.sum(x), np.sum(x * x)), [0, 0])
    result = run(rf, method, optimiser=optimiser, constraints=Constraint(squares, upper=2))
    assert result.x == pytest.approx([sign, sign], abs=1e-6)
    assert result.jac + result.multipliers[0] * 2 * result.x == pytest.approx([0, 0], abs=1e-5)


@pytest.mark.parametrize("method", ["L-BFGS-B", "Newton-CG", "SLSQP", "trust-constr"])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_and_an_infeasible_start_without_a_gradient(method, unit):
    rf, total = recorded(lambda x: (np.sum(x * x) / unit, np.sum(x) / unit**2), [0, 0, 0])
    result = run(rf, method, constraints=[Constraint(total, lower=3 / unit, upper=3 / unit)])
    assert result.x / unit == pytest.approx([1, 1, 1], rel=1e-6)


@pytest.mark.parametrize("method", ["L-BFGS-B", "trust-ncg", "SLSQP", "trust-constr"])
def test_an_array_of_constraints_of_which_one_is_slack(method):
    units = np.array([1e-6, 1.0, 1e6])
    rf, scaled = recorded(lambda x: (np.sum((x - 2) ** 2), units * x**2), [0.5, 0.5, 3])
    result = run(rf, method, constraints=Constraint(scaled, upper=units * np.array([1, 9, 1])))
    assert result.x == pytest.approx([1, 2, 1], rel=1e-5)
    assert result.multipliers[0] * units == pytest.approx([1, 0, 1], abs=1e-4)


@pytest.mark.parametrize("method", ["L-BFGS-B", "Newton-CG", "SLSQP"])
@pytest.mark.parametrize(("unit", "start"), [(1e-9, 0), (1e9, 0), (1, 1e-12)])
def test_a_constraint_that_has_no_gradient_at_the_start(method, unit, start):
    rf, squares = recorded(lambda x: (np.sum((x - 3) ** 2), unit * np.sum(x * x)), [start, start])
    result = run(rf, method, constraints=Constraint(squares, upper=2 * unit))
    assert result.x == pytest.approx([1, 1], rel=1e-6)


def test_a_constraint_on_one_of_the_controls(recording):
    a, b = AdjFloat(0.0), AdjFloat(0.0)
    rf = ReducedFunctional((a - b) ** 2 + (b - 5) ** 2, [Control(a), Control(b)])
    limit = Constraint(ReducedFunctional(b**3 + b, Control(b)), upper=10)
    assert run(rf, constraints=limit).x == pytest.approx([2, 2], rel=1e-6)


@pytest.mark.parametrize("method", ["L-BFGS-B", "Newton-CG", "SLSQP", "trust-constr"])
def test_constraints_written_as_classes(method):
    class InDisc(InequalityConstraint):
        def function(self, m):
            return [2 - m @ m]

        def jacobian(self, m):
            return [-2 * m]

    class Level(EqualityConstraint):
        def function(self, m):
            return m[2]

        def jacobian(self, m):
            return [np.array([0, 0, 1])]

    result = run(recorded(np.sum, [0, 0, 1]), method, constraints=[InDisc(), Level()])
    assert result.x == pytest.approx([-1, -1, 0], abs=1e-6)


@pytest.mark.parametrize("method", ["L-BFGS-B", "SLSQP", "trust-constr"])
def test_failed_points_under_a_constraint(method):
    prices = np.array([1, 30, 1000])
    rf, cost = recorded(lambda x: (-np.sum(np.log(x)), np.sum(prices * x)), [5, 5, 5])
    result = run(rf, method, constraints=Constraint(cost, upper=3))
    assert result.rejected > 0 and result.x == pytest.approx(1 / prices, rel=1e-4)


def test_a_volume_constraint_on_a_hundred_thousand_controls(recording):
    """The nearest field to x within [0, 1] whose mean is 1/8 is max(x − 1/2, 0)."""
    mesh = UnitIntervalMesh(100_000)
    (x,) = SpatialCoordinate(mesh)
    f = Function(FunctionSpace(mesh, "DG", 0))
    rf = ReducedFunctional(assemble((f - x) ** 2 * dx), Control(f))
    volume = Constraint(ReducedFunctional(assemble(f * dx), Control(f)), upper=1 / 8)
    result = run(rf, bounds=(0, 1), constraints=volume)
    assert errornorm(max_value(x - 0.5, 0), result.found) < 1e-5
    assert result.multipliers[0] == pytest.approx([1], rel=1e-5) and result.nit < 40


def test_methods_agree_on_a_constrained_pde():
    results = []
    for method in BOUNDED_METHODS:
        problem = PoissonControl(6, alpha=1e-4)
        limit = Constraint(problem.total_source(), upper=0.2)
        results.append(run(problem.rf, method, bounds=(0, 0.7), constraints=limit))
        assert assemble(results[-1].found * dx) == pytest.approx(0.2, rel=1e-6)
    for result in results[1:]:
        assert result.x == pytest.approx(results[0].x, abs=1e-3)


def test_a_pointwise_limit_on_the_state():
    problem = PoissonControl(8, alpha=1e-4)
    state = ReducedFunctional(problem.u, problem.control, tape=problem.tape)
    start, limit = problem.rf.point, Constraint(state, upper=0.03)
    result = run(problem.rf, constraints=limit)
    assert state(result.found).dat.data_ro.max() == pytest.approx(0.03, rel=1e-6)
    problem.rf.evaluate_values(start)
    assert run(problem.rf, "SLSQP", constraints=limit).fun == pytest.approx(result.fun, rel=1e-5)


@pytest.mark.parametrize("method", BOUNDED_METHODS)
def test_constraints_that_cannot_be_met(method):
    rf, total = recorded(lambda x: (rosenbrock(x), np.sum(x)), [0, 1])
    with pytest.raises(ConvergenceError, match=r"cannot be met: constraint 0 .* 2 to \[3, inf\]"):
        run(rf, method, bounds=(0, 1), constraints=Constraint(total, lower=3))
    with pytest.raises(ConvergenceError, match="cannot be met"):
        run(rf, method, constraints=[Constraint(total, lower=3), Constraint(total, upper=1)])


def test_bad_constraints():
    rf, total = recorded(lambda x: (rosenbrock(x), np.sum(x)), [0, 1])
    with pytest.raises(InputError, match="neither"):
        Constraint(total)
    with pytest.raises(InputError, match="cross"):
        Constraint(total, lower=1, upper=0)
    with pytest.raises(InputError, match="needs a ReducedFunctional"):
        Constraint(AdjFloat(1.0), upper=0)
    with pytest.raises(InputError, match="Constraint 0 is the dict"):
        minimize(rf, constraints={"type": "eq"})
    with pytest.raises(InputError, match="not among the objective's controls"):
        minimize(rf, constraints=Constraint(recorded(np.sum, [0, 1]), upper=1))
