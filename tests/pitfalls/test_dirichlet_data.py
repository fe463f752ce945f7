import numpy as np
import pytest

from adjointfem import *

pytestmark = pytest.mark.usefixtures("recording")


def laplace(V, bcs, source=0):
    u, w, v = Function(V), TrialFunction(V), TestFunction(V)
    solve(inner(grad(w), grad(v)) * dx == source * v * dx, u, bcs)
    return u


def test_an_overridden_condition_gets_no_sensitivity():
    V, a, b = FunctionSpace(UnitSquareMesh(4, 4), "CG", 1), Constant(1.0), Constant(2.0)
    u = laplace(V, [DirichletBC(V, a, "on_boundary"), DirichletBC(V, b, "on_boundary")])
    rf = ReducedFunctional(assemble(u * dx), [Control(a), Control(b)])
    assert rf([5.0, 7.0]) == pytest.approx(7)
    assert list(map(float, rf.derivative())) == pytest.approx([0, 1], abs=1e-13)


def test_the_last_condition_owns_a_shared_corner():
    V = FunctionSpace(UnitSquareMesh(4, 4), "CG", 1)
    left, bottom = Function(V).assign(1), Function(V).assign(2)
    u = laplace(V, [DirichletBC(V, left, 1), DirichletBC(V, bottom, 3)])
    rf = ReducedFunctional(assemble(u * dx), [Control(left), Control(bottom)])
    rf([3.0, -1.0])
    by_left, by_bottom = (d.dat.data_ro for d in rf.derivative())
    (corner,) = np.flatnonzero(~V.dof_coordinates().any(axis=1))
    assert by_left[corner] == 0 and by_bottom[corner] > 0
    assert by_left.sum() + by_bottom.sum() == pytest.approx(1)


def test_end_values_and_source():
    V = FunctionSpace(UnitIntervalMesh(3), "CG", 2)
    a, b, c = Constant(1.0), Constant(2.0), Constant(3.0)
    u = laplace(V, [DirichletBC(V, a, 1), DirichletBC(V, b, 2)], -c)
    rf = ReducedFunctional(assemble(u * dx), [Control(m) for m in (a, b, c)])
    assert rf([4.0, -2.0, 6.0]) == pytest.approx(0.5)
    assert list(map(float, rf.derivative())) == pytest.approx([1 / 2, 1 / 2, -1 / 12])


def test_each_step_replays_with_its_own_boundary_value():
    V, t, m = FunctionSpace(UnitSquareMesh(3, 3), "CG", 1), Constant(0.0), Constant(1.0)
    bc, J = DirichletBC(V, m**2 * t, "on_boundary"), 0.0
    for step in (1, 2, 3):
        t.assign(step)
        J += step * assemble(laplace(V, bc) * dx)
    rf = ReducedFunctional(J, Control(m))
    assert rf(2.0) == pytest.approx(4 * 14)
    assert float(rf.derivative()) == pytest.approx(4 * 14)
