from functools import partial

import numpy as np
import pytest
from estimation import singular_goals as singular
from estimation import smooth_goals as smooth

from adjointfem import *
from adjointfem.linalg.accounting import Usage, accounting


def effectivities(result, exact):
    return [item.error / (exact - item.value) for item in result.history[-3:]]


@pytest.mark.parametrize(("goal", "n"), smooth.GOALS, ids=lambda x: getattr(x, "__name__", ""))
def test_smooth_goals(recording, goal, n):
    J, exact = goal(n)
    estimate = estimate_error(J)
    assert estimate.value / (exact - J.value) == pytest.approx(1, abs=0.02)
    assert (estimate.goal, estimate.time) == (J.value, 0)
    shares = estimate.indicators.dat.data_ro
    assert shares.sum() == pytest.approx(estimate.space, rel=1e-10)
    # Raw cellwise residuals add up in magnitude to some n times their sum.
    assert np.abs(shares).sum() < 7 * abs(estimate.space)


def test_indicators_are_the_local_energy_error(recording):
    """For this goal, the error's density is known: it is that of the energy norm."""
    u = smooth.poisson_solution(32)
    mesh = u.function_space().mesh()
    indicators = estimate_error(assemble(grad(u) ** 2 * dx)).indicators
    error = u - smooth.bump(*SpatialCoordinate(mesh))
    density = assemble(grad(error) ** 2 * TestFunction(indicators.function_space()) * dx)
    x, y = mesh.data.cell_midpoints().T
    patches = 4 * (4 * x).astype(int) + (4 * y).astype(int)
    ours, exact = (np.bincount(patches, f.dat.data_ro) for f in (indicators, density))
    np.testing.assert_allclose(ours, exact, rtol=0.15)


def test_more_enrichment_is_sharper(recording):
    J, exact = smooth.poisson(4)
    misses = [abs(estimate_error(J, enrichment=k).value - (exact - J.value)) for k in (1, 2)]
    assert misses[1] < misses[0] / 10


def test_square_with_a_hole():
    result = adapt(singular.hole, singular.hole_mesh(), 2.9e-6, progress=False)
    assert result.converged
    assert abs(result.value - singular.HOLE) <= 2.9e-6
    assert result.history[-1].dofs <= 21_799
    assert effectivities(result, singular.HOLE) == pytest.approx([1] * 3, abs=0.05)


def test_square_with_a_hole_at_degree_two():
    result = adapt(partial(singular.hole, degree=2), singular.hole_mesh(), 2.9e-7, progress=False)
    assert abs(result.value - singular.HOLE) <= 2.9e-7
    assert result.history[-1].dofs <= 21_799 / 4
    assert effectivities(result, singular.HOLE) == pytest.approx([1] * 3, abs=0.2)


def test_channel_with_a_notch():
    result = adapt(singular.notch, singular.notch_mesh(), 3e-6, progress=False)
    assert abs(result.value - singular.NOTCH) <= 3e-6
    assert effectivities(result, singular.NOTCH) == pytest.approx([1] * 3, abs=0.2)


@pytest.mark.parametrize("degree", [1, 2])
def test_a_polygon_for_a_disc(recording, degree):
    """At degree two nearly all of the error is that of the domain."""
    V = FunctionSpace(UnitDiskMesh(3), "CG", degree)
    u, v, x = Function(V), TestFunction(V), SpatialCoordinate(V.mesh())
    solve((inner(grad(u), grad(v)) - 4 * v) * dx == 0, u, DirichletBC(V, 0, "on_boundary"))
    for J, exact in ((assemble(u * dx), np.pi / 2), (u.at((0.0, 0.0)), 1.0)):
        estimate = estimate_error(J, project=lambda x: x / np.linalg.norm(x, axis=0))
        assert estimate.value == pytest.approx(exact - J.value, rel=0.05)
    # Boundary values that hold off the circle too leave the solution as it is.
    bc = DirichletBC(V, 1 - x**2, "on_boundary")
    solve((inner(grad(u), grad(v)) - 4 * v) * dx == 0, u, bc)
    J = assemble((1 + u) * dx)
    estimate = estimate_error(J, project=lambda x: x / np.linalg.norm(x, axis=0))
    assert estimate.value == pytest.approx(1.5 * np.pi - J.value, rel=0.05)


def test_natural_conditions_on_a_curved_boundary(recording):
    V = FunctionSpace(UnitDiskMesh(3), "CG", 2)
    u, v, x = Function(V), TestFunction(V), SpatialCoordinate(V.mesh())
    solve((inner(grad(u), grad(v)) + (u - x**2 + 4) * v) * dx - 2 * v * ds == 0, u)
    J = assemble(u * ds)
    estimate = estimate_error(J, project=lambda x: x / np.linalg.norm(x, axis=0))
    assert estimate.value == pytest.approx(2 * np.pi - J.value, rel=0.1)


def test_a_mesh_size_in_the_form_and_a_curved_boundary(recording):
    V = FunctionSpace(UnitDiskMesh(3), "CG", 1)
    u, v, n, h = Function(V), TestFunction(V), FacetNormal(V.mesh()), CellDiameter(V.mesh())
    nitsche = (10.0 / h * u * v - dot(grad(u), n) * v - dot(grad(v), n) * u) * ds
    solve((inner(grad(u), grad(v)) - 4.0 * v) * dx + nitsche == 0, u)
    J = assemble(u * dx)
    estimate = estimate_error(J, project=lambda x: x / np.linalg.norm(x, axis=0))
    assert estimate.value == pytest.approx(np.pi / 2 - J.value, rel=0.05)


def test_values_and_gradients_on_a_set_of_points(recording):
    u, points = smooth.poisson_solution(16), np.array([[0.31, 0.43], [0.62, 0.77]])
    sensors = FunctionSpace(VertexOnlyMesh(u.function_space().mesh(), points), "DG", 0)
    (sx, sy), cx = np.sin(np.pi * points.T), np.cos(np.pi * points[:, 0])
    for quantity, exact in ((u, sx * sy), (u.dx(0), np.pi * cx * sy)):
        J = assemble(interpolate(quantity, sensors) ** 2 * dx)
        assert estimate_error(J).value == pytest.approx(exact @ exact - J.value, rel=0.1)


def test_data_interpolated_before_recording_count_as_exact():
    V, _, _, x, _ = smooth.square(4)
    before = Function(V).interpolate(x**2)
    with Tape() as tape:
        exact, seen = assemble(before * dx), assemble(Function(V).interpolate(x**2) * dx)
    assert estimate_error(exact, tape=tape).value == pytest.approx(0, abs=1e-15)
    assert estimate_error(seen, tape=tape).value == pytest.approx(1 / 3 - seen.value)


def test_views_conditions_and_constants_in_assignments(recording):
    mesh = UnitSquareMesh(4, 4)
    V, (x, y) = VectorFunctionSpace(mesh, "CG", 1), SpatialCoordinate(mesh)
    w = Function(V * FunctionSpace(mesh, "DG", 0))
    w.sub(0).sub(1).interpolate(x * x)
    w.sub(1).interpolate(y)
    shifted = Function(V).assign(2 * w.sub(0) + Constant((0.0, 1.0)))
    DirichletBC(V.sub(0), y * y, 1).apply(shifted)
    J = assemble((shifted[1] + y * w[2]) * dx) + assemble(shifted[0] * ds(1))
    assert estimate_error(J).value == pytest.approx(7 / 3 - J.value)


def test_a_goal_cut_by_a_circle(recording):
    x = SpatialCoordinate(UnitSquareMesh(40, 40))
    J = assemble(conditional(x**2 < 0.5, 1.0, 0.0) * dx(degree=2))
    assert estimate_error(J).value == pytest.approx(np.pi / 8 - J.value, rel=0.02)


def test_the_model_and_its_tape_are_untouched(recording):
    source = Constant(2.0)
    V, u, v, _, _ = smooth.square(4)
    solve((inner(grad(u), grad(v)) + u * v - source * v) * dx == 0, u)
    J, before = assemble(u**2 * dx), u.dat.data_ro.copy()
    entries = list(recording.entries)
    estimate = estimate_error(J)
    assert estimate.indicators.function_space().mesh() is V.mesh()
    assert recording.entries == entries and get_working_tape() is recording and annotate_tape()
    np.testing.assert_array_equal(u.dat.data_ro, before)
    assert float(compute_derivative(J, Control(source))) == pytest.approx(4)


def test_a_linear_model_takes_one_factorisation(recording):
    J, _ = smooth.poisson(8)
    usage = Usage()
    with accounting(usage, None):
        estimate_error(J)
    assert usage.factorizations == 1
