import runpy
from pathlib import Path

import numpy as np
import pytest
from optimize.problems import *

import adjointfem
from adjointfem import *

pytestmark = pytest.mark.filterwarnings("error::adjointfem.AdjointFEMWarning")

MODELS = Path(__file__).parents[3] / "shared" / "reference" / "models.py"


def spread(counts):
    return max(counts) / min(counts)


@pytest.mark.parametrize(("element", "order"), [(("DG", 0), 1), (("CG", 1), 2)])
def test_the_poisson_control_converges_at_the_right_order(element, order):
    problems = [PoissonControl(n, element=element, alpha=1e-4) for n in (16, 32)]
    coarse, fine = (errornorm(problem.exact, run(problem.rf).found) for problem in problems)
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.1)


@pytest.mark.parametrize(("method", "coarsest"), [("L-BFGS-B", 16), ("Newton-CG", 8)])
def test_iteration_counts_depend_on_neither_mesh_nor_scale(method, coarsest):
    cases = [PoissonControl(coarsest * factor) for factor in (1, 4, 16)]
    cases += [PoissonControl(64, grading=100)]
    cases += [PoissonControl(32, scale=scale) for scale in (1e-5, 1e13)]  # J(0): 1e-9, 1e9
    assert spread([run(case.rf, method).nit for case in cases]) < 1.5


def test_quadratic_controls_need_the_diagonal_and_not_the_row_sums():
    cases = [PoissonControl(n, element=("CG", 2), alpha=1e-3) for n in (8, 32)]
    results = [run(case.rf, bounds=(0, 0.5)) for case in cases]
    assert spread([result.nit for result in results]) < 1.5
    assert results[1].x.max() == 0.5


@pytest.mark.parametrize("method", ["L-BFGS-B", "BFGS", "trust-krylov", "SLSQP"])
def test_an_h1_control_is_independent_of_the_mesh(method):
    cases = [PoissonControl(n, element=("CG", 1), riesz_map="H1") for n in (8, 64)]
    results = [run(case.rf, method) for case in cases]
    assert spread([result.nit for result in results]) < 1.5
    plain = PoissonControl(8, element=("CG", 1), riesz_map="H1")
    assert run(plain.rf, bounds=(-9, 9)).x == pytest.approx(results[0].x, abs=1e-3)


def test_a_basis_that_fills_up_is_begun_afresh(monkeypatch):
    expected = run(PoissonControl(8, element=("CG", 1), riesz_map="H1").rf)
    monkeypatch.setattr("adjointfem.optimize.variables.BASIS_VECTORS", (4, 4))
    for method in ("L-BFGS-B", "Newton-CG"):
        result = run(PoissonControl(8, element=("CG", 1), riesz_map="H1").rf, method)
        assert result.x == pytest.approx(expected.x, abs=1e-4)


def test_an_indefinite_riesz_map_is_refused(recording):
    V = FunctionSpace(UnitSquareMesh(2, 2), "CG", 1)
    f = Function(V).assign(1)
    control = Control(f, riesz_map=TrialFunction(V) * TestFunction(V) * ds)
    with pytest.raises(InputError, match="not positive definite"):
        minimize(ReducedFunctional(assemble(f**2 * dx), control))


def troeltzsch(n):
    mesh = UnitSquareMesh(n, n)
    x = SpatialCoordinate(mesh)
    radial = 12 * ((x[0] - 0.5) ** 2 + (x[1] - 0.5) ** 2)
    exact = min_value(max_value(radial - 1 / 3, 0), 1)
    V = FunctionSpace(mesh, "CG", 1)
    y, v, u = Function(V), TestFunction(V), Function(FunctionSpace(mesh, "DG", 0))
    fine = dx(degree=6)
    with Tape():
        solve((inner(grad(y), grad(v)) + (y - u - 1 + exact) * v) * fine == 0, y)
        J = assemble(((y + 142 / 3 - radial) ** 2 + u**2) / 2 * fine - 12 * y * ds)
        result = run(ReducedFunctional(J, Control(u)), bounds=(0, 1))
    return result.fun, errornorm(exact, result.found)


def test_troeltzschs_box_constrained_problem():
    (coarse_value, coarse), (value, fine) = troeltzsch(32), troeltzsch(64)
    assert value == pytest.approx(1026.557989, abs=2e-4)
    assert abs(value - 1026.557989) < abs(coarse_value - 1026.557989) / 3
    assert fine < 0.02 and np.log2(coarse / fine) == pytest.approx(1, abs=0.1)


def parabolic(n):
    mesh = SquareMesh(n, n, pi)
    x, y = SpatialCoordinate(mesh)
    shape = sin(x) * sin(y)
    V = FunctionSpace(mesh, "CG", 2)
    u, v, q = Function(V).interpolate(shape), TestFunction(V), Function(V)
    with Tape():
        F = (inner(grad(u), grad(v)) - 2 * q * v) * dx
        stepper = ThetaMethod(F, u, 1 / n, theta=0.5, bcs=DirichletBC(V, 0, "on_boundary"))
        for _ in range(n):
            stepper.step()
        wanted = shape * (2 * np.e**2 - 1) / (np.e**2 - 1)
        J = assemble(((u - wanted) ** 2 + q**2) / 2 * dx)
        result = run(ReducedFunctional(J, Control(q)))
    return abs(result.fun - 2.883815820), errornorm(shape, result.found)


def test_the_parabolic_control_problem():
    coarse, fine = np.array(parabolic(12)), np.array(parabolic(24))
    assert np.all(fine < [1e-3, 1e-3]) and np.all(np.log2(coarse / fine) > 1.9)


@pytest.mark.skipif(not MODELS.exists(), reason="needs the shared meshes")
def test_stokes_boundary_control():
    g, _, model = runpy.run_path(str(MODELS))["stokes_control"](adjointfem)
    with Tape():
        rf = ReducedFunctional(model(g), Control(g))
    result = run(rf)
    assert result.history[0].value == pytest.approx(46.078212, abs=1e-6)
    assert result.fun <= 19.8968
