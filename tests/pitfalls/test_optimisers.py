"""What goes wrong between an adjoint library and SciPy."""

import numpy as np
import pytest
import scipy.optimize
from optimize.problems import METHODS, PoissonControl, recorded, rosenbrock, run

from adjointfem import *


@pytest.mark.parametrize("riesz_map", ["l2", "L2", "H1", "form"])
def test_scipy_gets_the_derivative_in_its_own_variables(riesz_map, recording, monkeypatch):
    mesh = UnitSquareMesh(3, 3)
    V = FunctionSpace(mesh, "CG", 1)
    x, y = SpatialCoordinate(mesh)
    if riesz_map == "form":
        u, v = TrialFunction(V), TestFunction(V)
        riesz_map = (u * v + (1 + x) * inner(grad(u), grad(v))) * dx
    m = Function(V).interpolate(1 + y)
    J = assemble((m**2 - x) ** 2 * dx)
    errors, scipy_minimize = [], scipy.optimize.minimize

    def checking(fun, x0, jac, hessp, **arguments):
        point, step = x0 - 0.3 * jac(x0), 1e-5
        gradient = jac(point)
        direction = hessp(point, gradient)
        action = hessp(point, direction)
        ahead, behind = point + step * direction, point - step * direction
        errors.append((fun(ahead) - fun(behind)) / (2 * step) / (gradient @ direction) - 1)
        difference = (jac(ahead) - jac(behind)) / (2 * step)
        errors.append(np.linalg.norm(difference - action) / np.linalg.norm(action))
        monkeypatch.undo()
        return scipy_minimize(fun, x0, jac=jac, hessp=hessp, **arguments)

    monkeypatch.setattr(scipy.optimize, "minimize", checking)
    run(ReducedFunctional(J, Control(m, riesz_map=riesz_map)), "trust-ncg", tol=1e-2)
    assert errors == pytest.approx([0, 0], abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_the_scale_of_a_misfit_does_not_matter(method):
    results = [run(PoissonControl(6, alpha=1e-4, scale=s).rf, method) for s in (1e-8, 1, 1e8)]
    counts = [result.nit for result in results]
    assert max(counts) <= 1.25 * min(counts)
    for result in results:
        assert result.success and result.x == pytest.approx(results[1].x, abs=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_a_step_on_which_newton_diverges_is_shortened(method, recording):
    """Bratu's equation −u'' = λ exp(u) has no solution above λ = 3.5138."""
    V = FunctionSpace(UnitIntervalMesh(16), "CG", 2)
    v, bc = TestFunction(V), DirichletBC(V, 0, "on_boundary")

    def bratu(load):
        u = Function(V)
        solve((inner(grad(u), grad(v)) - load * exp(u) * v) * dx == 0, u, bcs=bc)
        return u

    wanted, load = bratu(Constant(3.45)), Constant(0.1)
    rf = ReducedFunctional(assemble((bratu(load) - wanted) ** 2 * dx), Control(load))
    result = run(rf, method)
    assert result.rejected > 0 and result.success
    assert float(result.found) == pytest.approx(3.45, rel=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_maxiter_gives_the_best_iterate_and_a_warning(method):
    rf = recorded(rosenbrock, [-1.2, 1])
    with pytest.warns(AdjointFEMWarning, match="maxiter = 4 was reached"):
        result = run(rf, method, options={"maxiter": 4})
    assert (result.nit, result.success, result.status) == (4, False, 1)
    assert rosenbrock(result.found.value) == min(row.value for row in result.history) < 24
    assert np.array_equal(rf.point[0], result.x)
