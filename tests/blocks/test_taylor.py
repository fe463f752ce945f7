"""Second- and third-order Taylor tests of every finite element block, on nonlinear cases."""

import numpy as np
import pytest
from fem_support import check_taylor

from adjointfem import *

pytestmark = pytest.mark.usefixtures("recording")


@pytest.fixture
def V():
    return FunctionSpace(UnitSquareMesh(3, 3), "CG", 1)


def field(space, seed=0):
    return RandomGenerator(PCG64(seed)).uniform(space, 0.5, 1.0)


def goal(u):
    return assemble(inner(u, u) ** 2 * dx)


def test_assemble_functional(V):
    f, c = field(V), Constant(0.7)
    J = assemble(sin(c * f) * dx + f**3 * ds(2) + c**2 * f**2 * avg(inner(grad(f), grad(f))) * dS)
    check_taylor(J**2, [f, c])


def test_assemble_linear_form_and_pairing(V):
    f, c = field(V), Constant([0.7, 0.4])
    load = assemble(exp(c[0] * f) * c[1] * TestFunction(V) * dx)
    check_taylor(assemble(action(2 * load + f * TestFunction(V) * ds, f)) ** 2, [f, c])


def test_linear_solve(V):
    k, f, g, c = field(V), field(V, 1), field(V, 2), Constant(0.3)
    u, w, v = Function(V), TrialFunction(V), TestFunction(V)
    x = SpatialCoordinate(V.mesh())
    a = (k**2 * inner(grad(w), grad(v)) + c * w.dx(0) * v) * dx
    bcs = [DirichletBC(V, g, 1), DirichletBC(V, sin(c * g + x[0]), 3), DirichletBC(V, c, 2)]
    solve(a == f**2 * v * dx, u, bcs)
    check_taylor(goal(u), [k, f, g, c])


def test_right_hand_side_may_hold_the_old_solution(V):
    u, w, v = field(V), TrialFunction(V), TestFunction(V)
    control = Control(u)
    solve((1 + u**2) * w * v * dx == u**2 * v * dx, u)
    check_taylor(goal(u), [control])


def test_nonlinear_solve_with_a_load(V):
    k, g, c = field(V), field(V, 1), Constant(0.3)
    u, v = Function(V), TestFunction(V)
    load = assemble(k**2 * v * ds(2))
    F = (k + u**2) * inner(grad(u), grad(v)) * dx + sin(u) * v * dx - c * load
    solve(F == 0, u, DirichletBC(V, g**2, (1, 3)))
    check_taylor(goal(u), [k, g, c])


def test_assembled_system(V):
    k, f, g = field(V), field(V, 1), field(V, 2)
    controls = [Control(k), Control(f), Control(g)]
    u, w, v = Function(V), TrialFunction(V), TestFunction(V)
    A = assemble(k**2 * inner(grad(w), grad(v)) * dx, bcs=DirichletBC(V, g, 1))
    b = assemble(f**2 * v * dx)
    k.assign(100.0)
    solve(A, u, b)
    check_taylor(goal(u) + assemble(action(A @ f, u)), controls)


def test_mixed_solve_with_a_null_space(V):
    mesh = V.mesh()
    W = VectorFunctionSpace(mesh, "CG", 2) * V
    nu, lid, w = field(V), Constant(1.0), Function(W)
    (u, p), (v, q) = split(w), TestFunctions(W)
    F = (nu * inner(grad(u), grad(v)) + inner(grad(u) * u, v) - p * div(v) - q * div(u)) * dx
    bcs = [DirichletBC(W.sub(0), 0, "on_boundary"), DirichletBC(W.sub(0).sub(0), lid, 4)]
    basis = MixedVectorSpaceBasis(W, [W.sub(0), VectorSpaceBasis(constant=True)])
    solve(F == 0, w, bcs, nullspace=basis)
    check_taylor(goal(w.sub(0)) + 1e-5 * goal(w.sub(1)), [nu, lid])


@pytest.mark.parametrize(("family", "degree"), [("CG", 2), ("RT", 2), ("N1curl", 1), ("DG", 0)])
def test_interpolate(V, family, degree):
    f, c = field(V), Constant(0.6)
    make = VectorFunctionSpace if family in ("CG", "DG") else FunctionSpace
    u = Function(make(V.mesh(), family, degree)).interpolate(as_vector([sin(c * f), f**3]))
    check_taylor(goal(u), [f, c])


def test_project(V):
    f, c = field(V), Constant(0.6)
    target = FunctionSpace(V.mesh(), "CG", 2)
    check_taylor(goal(project(exp(c * f), target, DirichletBC(target, c**2, 1))), [f, c])


def test_assign(V):
    W = VectorFunctionSpace(V.mesh(), "CG", 1)
    f, g, c, d = field(W), field(W, 1), Constant(0.6), Constant([0.2, 0.3])
    r, a = Function(FunctionSpace(V.mesh(), "R", 0), val=0.4), AdjFloat(0.9)
    u = Function(W).assign(c * f - g / (1 + c**2) + r * d + a * f)
    u *= c
    u += d
    u.sub(0).assign(u.sub(1) ** 2 + r)
    check_taylor(goal(u), [f, g, c, d, r, a])


def test_constants_and_scalars(V):
    c, a = Constant(0.6), AdjFloat(0.9)
    d = Constant([0.0, 0.0]).assign(as_vector([sin(c) * a, c**3]))
    mean = assemble(d[0] * field(V) * dx)
    check_taylor(goal(mean * d * field(V)) / (1 + a**2) + np.exp(mean), [c, a])


def test_applied_conditions(V):
    f, c = field(V), Constant(0.6)
    u = f.copy(deepcopy=True)
    DirichletBC(V, c * f, 1).apply(u)
    DirichletBC(V, 1, 4).zero(u)
    check_taylor(goal(u), [f, c])


def test_controls_on_the_fields_of_a_mixed_function(V):
    w = field(V * V * V)
    controls = [Control(w.sub(0)), Control(w.sub(2))]
    check_taylor(goal(w) + goal(w.sub(0)), controls)
