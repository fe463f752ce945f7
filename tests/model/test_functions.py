"""Functions, constants and operations behave as scripts written for Firedrake expect."""

import numpy as np
import pytest
from fem_support import shuffled_mesh

from adjointfem import *


@pytest.fixture
def V():
    return FunctionSpace(UnitSquareMesh(3, 3), "CG", 1)


def test_a_held_array_stays_connected_both_ways(V):
    f = Function(V)
    held = f.dat.data
    f.assign(2)
    assert (held == 2).all()
    held[:] = 3
    assert assemble(f * dx) == pytest.approx(3)
    held += 1
    del held
    assert assemble(f * dx) == pytest.approx(4)
    f.dat.data[:] *= 2
    f.dat.data += 1
    assert assemble(f * dx) == pytest.approx(9)
    assert not Function(V).dat.data_ro.any()


def test_copies_do_not_share_writes(V):
    f = Function(V).assign(1)
    others, alias = [f.copy(deepcopy=True), Function(f), Function(V).assign(f)], f.copy()
    f.dat.data[:] = 2
    assert all((other.dat.data_ro == 1).all() for other in others)
    assert (alias.dat.data_ro == 2).all()


def test_views(V):
    W = VectorFunctionSpace(V.mesh(), "CG", 2) * V
    w = Function(W)
    velocity, pressure = w.subfunctions
    pressure.assign(3)
    velocity.sub(1).dat.data[:] = 2
    velocity.sub(0).interpolate(pressure**2)
    assert [assemble(w[i] * dx) for i in range(3)] == pytest.approx([9, 2, 3])
    assert [array.shape for array in w.dat.data_ro] == [(49, 2), (16,)]
    w.assign(0)
    assert norm(velocity) == 0


def test_a_residual_may_use_subfunctions(V):
    w = Function(V * V).assign(1)
    (a, b), (s, t) = w.subfunctions, TestFunctions(V * V)
    solve(((a**2 - 9) * s + (b - a - 1) * t) * dx == 0, w)
    np.testing.assert_allclose(b.dat.data_ro, 4)


def test_a_switch_on_the_unknown_makes_a_problem_nonlinear(V):
    u, v = Function(V).assign(5), TestFunction(V)
    solve((u - conditional(u > 1, 3, 2)) * v * dx == 0, u)
    np.testing.assert_allclose(u.dat.data_ro, 3)


def test_interpolate_is_symbolic_until_written(V):
    c = Constant(1.0)
    live = interpolate(2 * c, V)
    kept = assemble(live)
    c.assign(5)
    assert (assemble(live * dx), assemble(kept * dx)) == pytest.approx((10, 2))
    live += 1
    c.assign(0)
    assert assemble(live * dx) == pytest.approx(11)


def test_solvers_see_every_change(V):
    u, k, w, v = Function(V), Constant(1.0), TrialFunction(V), TestFunction(V)
    bc = DirichletBC(V, 1, "on_boundary")
    problem = LinearVariationalProblem(k * w * v * dx, v * dx, u, bc, constant_jacobian=True)
    solver = LinearVariationalSolver(problem)
    solver.solve()
    k.assign(0.25)
    bc.set_value(4)
    solver.solve()
    np.testing.assert_allclose(u.dat.data_ro, 4)


def test_constants_and_numpy_scalars(V):
    t, f = Constant(1.0), Function(V).assign(2)
    t.assign(t + 0.5)
    t += np.float64(0.5)
    assert (float(t), float(t**2), f"{t:.1f}") == (2, 4, "2.0")
    integrand = (
        np.float64(3) * t * (np.float64(2) * f) + np.int64(1) * f - Constant(np.eye(2))[1, 1]
    )
    assert assemble(integrand * dx) == pytest.approx(25)
    assert float(Constant(3.0, domain=V.mesh())) == 3


def test_tags_by_name_and_by_function(V):
    mesh, x = V.mesh(), SpatialCoordinate(V.mesh())
    mesh.mark_cells("left", lambda x: x[0] < 1 / 3)
    mesh.mark_facets("top", lambda x: x[1] == 1)
    form = x[0] * dx("left") + x[1] * ds(("top", 1)) + 1 * dx(domain=mesh)
    assert assemble(form) == pytest.approx(1 / 18 + 1.5 + 1)
    assert list(mesh.facet_tags) == ["top"]
    u, v = Function(V), TestFunction(V)
    pin = DirichletBC(V, 7, lambda x: (x[0] == 0) & (x[1] == 0))
    solve(inner(grad(u), grad(v)) * dx == 0, u, pin)
    np.testing.assert_allclose(u.dat.data_ro, 7)


@pytest.mark.parametrize("cell", ["quadrilateral", "hexahedron"])
def test_geometry_of_tensor_product_cells(cell):
    mesh = shuffled_mesh(cell, 2, distort=0.1)
    assert assemble(1 / CellVolume(mesh) * dx) == pytest.approx(mesh.num_cells())
    assert assemble(1 / FacetArea(mesh) * (ds + dS)) == pytest.approx(mesh.num_facets(), rel=1e-3)
    x, n = SpatialCoordinate(mesh), FacetNormal(mesh)
    assert assemble(dot(x, n) * ds) == pytest.approx(len(x))
    mesh.coordinates.assign(2 * mesh.coordinates)
    assert assemble(1 / CellVolume(mesh) * dx) == pytest.approx(mesh.num_cells())


def test_riesz_maps_and_matrices(V):
    x = SpatialCoordinate(V.mesh())[0]
    f, v = Function(V).interpolate(x), TestFunction(V)
    for riesz_map in ("L2", "l2", "H1"):
        back = f.riesz_representation(riesz_map).riesz_representation(riesz_map)
        assert errornorm(x, back) < 1e-13
    A = assemble(TrialFunction(V).dx(0) * v * dx)
    np.testing.assert_allclose(A.M.values @ f.dat.data_ro, assemble(v * dx).dat.data_ro)
    np.testing.assert_allclose((A @ f).dat.data_ro, assemble(v * dx).dat.data_ro)
    assert assemble(assemble(v * dx)(f)) == pytest.approx(0.5)
    bc = DirichletBC(V, 5, 1)
    assert not assemble(v * dx, bcs=bc).dat.data_ro[bc.nodes].any()


def test_norms(V):
    f = Function(V).interpolate(SpatialCoordinate(V.mesh())[0])
    norms = [norm(f, kind) for kind in ("L1", "L2", "L4", "H10", "H1")]
    assert norms == pytest.approx([0.5, 3**-0.5, 5**-0.25, 1, (4 / 3) ** 0.5])
