import numpy as np
import pytest
from estimation.smooth_goals import poisson_solution, square

from adjointfem import *

pytestmark = pytest.mark.usefixtures("recording")


def refused(J, block, reason):
    pattern = rf"{block} recorded at .*test_refusals.py:\d+ cannot be estimated.*{reason}"
    with pytest.raises(UnsupportedError, match=pattern):
        estimate_error(J)


def test_arithmetic_on_dofs():
    refused(np.sum(poisson_solution(4).as_array()), "Take", "works on the dofs")


def test_a_load_assembled_before_recording():
    V, u, v, _, _ = square(4)
    load = assemble(v * dx, annotate=False)
    solve(TrialFunction(V) * v * dx == load, u)
    refused(assemble(u * dx), "Solve", "Assemble it while recording")


def test_a_goal_that_rests_on_the_null_space():
    V, u, v, x, _ = square(4)
    a, L = inner(grad(TrialFunction(V)), grad(v)) * dx, (x - 0.5) * v * dx
    solve(a == L, u, nullspace=VectorSpaceBasis(constant=True))
    refused(assemble(x * u * dx), "Solve", "null vector")


def test_a_finite_volume_scheme():
    V, u, v, _, _ = square(4, 0, "DG")
    solve(jump(u) * jump(v) / avg(CellDiameter(V.mesh())) * dS + (u - 1) * v * dx == 0, u)
    refused(assemble(u * dx), "Solve", "fluxes alone")


def test_a_pinned_dof_that_the_richer_space_lacks():
    V, u, v, _, _ = square(4, 2)
    pin = DirichletBC(V, 0, lambda x: np.isclose(x[0], 0.125) & np.isclose(x[1], 0))
    solve((u - 1) * v * dx == 0, u, pin)
    refused(assemble(u * dx), "Solve", "selects no dof")


def test_a_condition_that_has_changed():
    V, u, v, _, _ = square(4)
    reach = [0.1]
    solve((u - 1) * v * dx == 0, u, DirichletBC(V, 0, lambda x: x[0] < reach[0]))
    reach[0] = 0.6
    refused(assemble(u * dx), "Solve", "no longer selects")


def test_explicit_steps_that_a_richer_space_cannot_take():
    V = FunctionSpace(UnitIntervalMesh(16), "CG", 1)
    v, start = TestFunction(V), cos(pi * SpatialCoordinate(V.mesh())[0])
    u = Function(V).interpolate(start)
    F = u.dx(0) * v.dx(0) * dx
    ThetaMethod(F, u, 5e-4, theta=0).step()
    refused(assemble(u**2 * dx), "ThetaStep", "theta from 0.5 up")
    u.interpolate(start)
    for _ in range(20):
        solve(TrialFunction(V) * v * dx == u * v * dx - 5e-4 * F, u)
    assert np.abs(u.dat.data_ro).max() < 1
    refused(assemble(u**2 * dx), "Solve", "shorter steps")


def test_two_meshes():
    u = poisson_solution(4)
    refused(assemble(u * dx) + assemble(square(3)[1] * dx), "Assemble", "another mesh")


def test_a_mesh_moved_by_a_computed_field():
    V, u, _, x, y = square(4)
    V.mesh().coordinates.interpolate(as_vector((x, y + x**2)))
    refused(assemble(u * dx), "Assemble", "moved by a computed field")


def test_a_solution_overwritten_through_its_array():
    u = poisson_solution(4)
    u.dat.data[:] *= 2
    with pytest.raises(TapeError, match="overwritten through"):
        estimate_error(assemble(u * dx))


def test_a_number_that_left_the_tape_gets_a_warning():
    u = poisson_solution(4)
    J = float(assemble(u * dx)) * assemble(u * dx)
    with pytest.warns(AdjointFEMWarning, match="left the tape"):
        estimate_error(J)


def test_an_initial_guess_may_come_from_anywhere():
    V, u, v, x, _ = square(4)
    F = (u + u**3 - x) * v * dx
    solve(F == 0, u)
    plain = estimate_error(assemble(u * dx))
    u.assign(np.sqrt(np.abs(u.as_array())))
    solve(F == 0, u)
    assert estimate_error(assemble(u * dx)).value == pytest.approx(plain.value, rel=1e-5)
    assert plain.dofs == V.dim()


def test_bad_arguments():
    u, c = poisson_solution(4), AdjFloat(2.0)
    J = assemble(u * dx)
    with pytest.raises(InputError, match="one number"):
        estimate_error(u)
    with pytest.raises(TapeError, match="carries no recording"):
        estimate_error(J.value)
    with pytest.raises(UnsupportedError, match="no recorded solve"):
        estimate_error(c * c)
    with pytest.raises(InputError, match="estimate_optimum_error"):
        estimate_error(ReducedFunctional(c * J, Control(c)))
    with pytest.raises(InputError, match="enrichment must be"):
        estimate_error(J, enrichment=0)
    with pytest.raises(MeshError, match="project takes a function"):
        estimate_error(J, project=3)
