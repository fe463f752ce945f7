import numpy as np
import pytest

from adjointfem import *

ALPHA, QUIET = 1e-2, {"disp": False}
SOURCE_OPTIMUM = ALPHA / (8 * (1 + 4 * ALPHA * np.pi**4))
BOX_OPTIMUM = 1026.557989


def source_control(mesh, scale=1.0):
    V, (x, y) = FunctionSpace(mesh, "CG", 1), SpatialCoordinate(mesh)
    u, v, f = Function(V), TestFunction(V), Function(FunctionSpace(mesh, "DG", 0))
    solve((inner(grad(u), grad(v)) - f * v) * dx == 0, u, DirichletBC(V, 0, "on_boundary"))
    target = sin(pi * x) * sin(pi * y) / (2 * pi**2)
    J = assemble(((u - target) ** 2 + ALPHA * f**2) / 2 * dx)
    return ReducedFunctional(J, Control(f), scale=scale)


def box_control(mesh):
    V, (x, y) = FunctionSpace(mesh, "CG", 1), SpatialCoordinate(mesh)
    u, v, f = Function(V), TestFunction(V), Function(FunctionSpace(mesh, "DG", 0))
    r2 = (x - 0.5) ** 2 + (y - 0.5) ** 2
    offset = 1 - max_value(0, min_value(1, 12 * r2 - 1 / 3))
    solve((inner(grad(u), grad(v)) + (u - f - offset) * v) * dx == 0, u)
    J = assemble(((u + 142 / 3 - 12 * r2) ** 2 + f**2) / 2 * dx - 12 * u * ds)
    return ReducedFunctional(J, Control(f))


@pytest.mark.parametrize("scale", [1.0, 100.0])
def test_the_error_of_a_least_cost(recording, scale):
    rf = source_control(UnitSquareMesh(16, 16), scale)
    best = minimize(rf, options=QUIET)
    point, least = rf.point[0], rf(best).value
    estimate = estimate_optimum_error(rf)
    assert estimate.goal == pytest.approx(least, rel=1e-12)
    assert estimate.value == pytest.approx(scale * SOURCE_OPTIMUM - least, rel=0.02)
    shares = estimate.indicators.dat.data_ro
    assert shares.sum() == pytest.approx(estimate.value)
    assert np.abs(shares).sum() < 2 * abs(estimate.value)
    assert rf.point[0] is point


def test_an_unfinished_optimisation_counts_as_error(recording):
    rf = source_control(UnitSquareMesh(8, 8))
    estimate = estimate_optimum_error(rf)
    assert estimate.goal + estimate.value == pytest.approx(SOURCE_OPTIMUM, rel=1e-3)


def test_bounds_that_are_functions(recording):
    rf = box_control(UnitSquareMesh(16, 16))
    bounds = 0, Function(rf.controls[0].control.function_space()).assign(1.0)
    least = rf(minimize(rf, bounds=bounds, options=QUIET)).value
    estimate = estimate_optimum_error(rf, bounds=bounds)
    assert estimate.value == pytest.approx(BOX_OPTIMUM - least, rel=0.05)


def test_a_number_as_the_control_of_a_time_loop(recording):
    """The least of ½(c e^(−π²/10) 2/π − 1)² + ½c² over the amplitude c."""
    recording.enable_checkpointing(Revolve(8, 2))
    V, c = FunctionSpace(UnitIntervalMesh(16), "CG", 1), Constant(1.0)
    u = Function(V).interpolate(c * sin(pi * SpatialCoordinate(V.mesh())[0]))
    F = u.dx(0) * TestFunction(V).dx(0) * dx
    for _ in ThetaMethod(F, u, 0.1 / 8, bcs=DirichletBC(V, 0, "on_boundary")).steps(8):
        pass
    J = (assemble(u * dx) - 1) ** 2 / 2 + assemble(c**2 / 2 * dx(V.mesh()))
    rf = ReducedFunctional(J, Control(c))
    least = rf(minimize(rf, options=QUIET)).value
    exact = 0.5 / (1 + (2 / np.pi * np.exp(-(np.pi**2) / 10)) ** 2)
    estimate = estimate_optimum_error(rf)
    assert estimate.value == pytest.approx(exact - least, rel=0.02)
    assert abs(estimate.time) > 0.1 * abs(estimate.value)


def test_each_mesh_starts_from_the_last_control():
    starts = []

    def problem(mesh):
        rf, values = source_control(mesh), []
        rf.eval_cb_post = lambda value, _: values.append(value.value)
        starts.append(values)
        return rf

    result = adapt_control(problem, UnitSquareMesh(4, 4), 1e-6, progress=False)
    assert result.converged and 0 < result.value - SOURCE_OPTIMUM < 1e-6
    assert result.functional(result.controls).value == pytest.approx(result.value)
    at_zero = 1 / (32 * np.pi**4)
    assert starts[0][0] == pytest.approx(at_zero, rel=1e-3)
    assert starts[-1][0] - SOURCE_OPTIMUM < (at_zero - SOURCE_OPTIMUM) / 20
