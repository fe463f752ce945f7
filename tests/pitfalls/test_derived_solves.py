"""Adjoint and tangent solves inherit what was given for the forward one, and its factors."""

import pytest
from fem_support import check_taylor

from adjointfem import *

pytestmark = pytest.mark.usefixtures("recording")


@pytest.fixture
def V():
    return FunctionSpace(UnitSquareMesh(4, 4), "CG", 1)


def rough(V):
    return RandomGenerator(PCG64(0)).uniform(V, 0.5, 2.0)


@pytest.mark.parametrize(
    ("measure", "options"),
    [(dx(degree=1), {}), (dx, {"form_compiler_parameters": {"quadrature_degree": 1}}), (dx, {})],
)
def test_quadrature_degree(V, measure, options):
    k, u, v = rough(V), Function(V), TestFunction(V)
    F = (exp(k) * inner(grad(u), grad(v)) + sinh(3 * u) * k * v - 9 * v) * measure
    solve(F == 0, u, DirichletBC(V, 0, 1), **options)
    check_taylor(assemble(exp(k * u) * dx(degree=1)), [k])


def test_null_space(V):
    k, f, u, v = rough(V), rough(V), Function(V), TestFunction(V)
    F = ((k + grad(u) ** 2) * inner(grad(u), grad(v)) - 9 * (f - assemble(f * dx)) * v) * dx
    u.assign(3.0)
    solve(F == 0, u, nullspace=VectorSpaceBasis(constant=True))
    assert u.dat.data_ro.sum() == pytest.approx(0, abs=1e-12)
    check_taylor(assemble((u + 0.1) ** 4 * dx), [k, f])


def test_tolerance(V, recording):
    f, u, v = rough(V), Function(V), TestFunction(V)
    F = (inner(grad(u), grad(v)) + u * v - f * v) * dx
    solve(F == 0, u, solver_parameters={"ksp_rtol": 1e-14})
    solve(F == 0, u)
    tight, default = (block.operator for block in recording.get_blocks())
    # One operator serves a block's forward, tangent and adjoint solves.
    assert tight is not default and tight.options != default.options


@pytest.mark.parametrize("in_matrix", [False, True])
def test_a_steady_linear_problem_factorises_once(in_matrix):
    V = FunctionSpace(UnitSquareMesh(30, 30), "CG", 1)
    m, u, w, v = rough(V), Function(V), TrialFunction(V), TestFunction(V)
    a = ((m if in_matrix else 1) * inner(grad(w), grad(v)) + w.dx(0) * v) * dx
    solve(a == m * v * dx, u, DirichletBC(V, 0, "on_boundary"))
    rf = ReducedFunctional(assemble(u**4 * dx), Control(m))
    rf(5 * m.dat.data_ro**3)
    rf.derivative()
    for scale in range(1, 12):
        rf.hessian(scale * m.dat.data_ro)
    assert rf.statistics.factorizations <= in_matrix  # the recording's factors serve otherwise
    assert rf.statistics.linear_solves == 2 + 2 * 11
