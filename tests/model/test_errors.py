"""Bad input gets an error that says what is wrong, before any compiled code runs."""

from types import SimpleNamespace

import numpy as np
import pytest
import ufl

from adjointfem import *

CASES = {
    "must be a bilinear form": lambda m: solve(m.f * m.v * dx == m.v * dx, m.f),
    "right-hand side has a test function and a trial": lambda m: solve(m.a == m.a, m.f),
    "right-hand side has no test": lambda m: solve(m.a == m.f * dx, m.f),
    "residual has no test": lambda m: solve(m.f**2 * dx == 0, m.f),
    "lhs": lambda m: solve(m.a - m.v * dx == 0, m.f),
    "linear in the same": lambda m: assemble(m.v**2 * dx),
    "Every term": lambda m: assemble(m.v * dx + m.f * ds),
    "does not depend on its unknown": lambda m: solve(m.v * dx == 0, m.f),
    "same space": lambda m: solve(m.a == m.v * dx, Function(m.W)),
    "needs an equation": lambda m: solve(m.a, m.f),
    "must go into a Function": lambda m: solve(m.a == m.v * dx, m.u),
    "Multiply it by dx": lambda m: assemble(m.f**2),
    "different meshes": lambda m: assemble(m.f * m.other * dx),
    "different meshes meet": lambda m: assemble(m.other * dx(domain=m.mesh)),
    "meshes meet": lambda m: solve(m.a == m.other * m.v * dx(domain=m.mesh), m.f),
    "two spaces": lambda m: assemble(m.v * dx + TestFunction(m.W)[0] * dx),
    "domain=mesh": lambda m: Constant(1) * dx,
    "inner or dot": lambda m: grad(m.f) * dx,
    r"avg\(f\)": lambda m: assemble(m.v * dS),
    "must be restricted": lambda m: assemble(m.f.dx(0) * dS),
    r"shape \(2,\), but": lambda m: DirichletBC(m.V, (0, 1), 1),
    r"shape \(3,\), but": lambda m: DirichletBC(m.W, Constant((0, 1, 2)), 1),
    r"shape \(\), but": lambda m: DirichletBC(m.W, m.f, 1),
    "Impose it weakly": lambda m: DirichletBC(FunctionSpace(m.mesh, "DG", 1), 0, 1),
    r"choose it with .sub": lambda m: DirichletBC(m.V * m.V, 0, 1),
    "condition belongs to": lambda m: solve(m.a == m.v * dx, m.f, DirichletBC(m.W, 0, 1)),
    "true for none": lambda m: DirichletBC(m.V, 0, lambda x: x[0] > 2),
    "booleans": lambda m: m.mesh.mark_cells(1, lambda x: x[0]),
    "'Argyris' is not supported": lambda m: FunctionSpace(m.mesh, "Argyris", 5),
    "not on quadrilateral": lambda m: FunctionSpace(m.quadrilaterals, "RT", 1),
    "'DG' of degree 0": lambda m: FunctionSpace(m.mesh, "CG", 0),
    "degree from 1 to 15, not 1.5": lambda m: FunctionSpace(m.mesh, "CG", 1.5),
    "for interval cells": lambda m: FunctionSpace(m.mesh, FiniteElement("CG", interval, 1)),
    "vectors already": lambda m: VectorFunctionSpace(m.mesh, "RT", 1),
    "on one mesh": lambda m: m.V * m.other.function_space(),
    "no sub": lambda m: m.W.sub(2),
    "Circumradius": lambda m: assemble(Circumradius(m.quadrilaterals) * dx),
    "does not fit": lambda m: m.f.assign(np.zeros(3)),
    "node by node": lambda m: m.f.assign(Function(FunctionSpace(m.mesh, "CG", 2))),
    "not point values": lambda m: m.flux.assign(m.flux * sqrt(m.flux**2)),
    "riesz_representation": lambda m: m.f.assign(assemble(m.v * dx)),
    "The expression has shape": lambda m: m.f.interpolate(grad(m.f)),
    "SpatialCoordinate": lambda m: m.f.interpolate(lambda x: x[0]),
    "test or trial function has no values": lambda m: m.f.interpolate(m.v),
    "varies in space": lambda m: Constant(0.0).assign(m.f),
    "cannot take a value of shape": lambda m: Constant(0.0).assign([1, 2]),
    "plain UFL": lambda m: assemble(ufl.Coefficient(m.V) * dx),
    "limit is 100": lambda m: assemble(m.f * dx(degree=500)),
    "unknown": lambda m: norm(m.f, "H7"),
    "bounds": lambda m: m.solver().solve(bounds=(m.f, m.f)),
    "pre_function_callback": lambda m: m.solver(pre_function_callback=print),
    "vinewtonrsls": lambda m: m.solver(solver_parameters={"snes_type": "vinewtonrsls"}),
    "of the unknown": lambda m: solve((m.f + interpolate(m.f**2, m.V)) * m.v * dx == 0, m.f),
    "inside out": lambda m: (m.mesh.coordinates.dat.data.__setitem__(5, 9), assemble(m.f * dx)),
}


@pytest.mark.parametrize("message", CASES)
def test_bad_input(message):
    mesh = UnitSquareMesh(3, 3)
    V = FunctionSpace(mesh, "CG", 1)
    u, v, f = TrialFunction(V), TestFunction(V), Function(V)
    model = SimpleNamespace(mesh=mesh, V=V, u=u, v=v, f=f, a=u * v * dx)
    model.W = VectorFunctionSpace(mesh, "CG", 1)
    model.flux = Function(FunctionSpace(mesh, "RT", 1))
    model.other = Function(FunctionSpace(UnitSquareMesh(2, 2), "CG", 1))
    model.quadrilaterals = UnitSquareMesh(2, 2, quadrilateral=True)
    problem = NonlinearVariationalProblem((f - 1) * v * dx, f)
    model.solver = lambda **options: NonlinearVariationalSolver(problem, **options)
    with pytest.raises(AdjointFEMError, match=message):
        CASES[message](model)


def test_a_tag_on_the_other_kind_of_facet_is_zero_with_a_warning():
    mesh = UnitSquareMesh(2, 2)
    mesh.mark_facets("middle", lambda x: x[0] == 0.5)
    assert assemble(1 * dS("middle", domain=mesh)) == pytest.approx(1)
    with pytest.warns(AdjointFEMWarning, match=r"Use dS\('middle'\)"):
        assert assemble(1 * ds("middle", domain=mesh)) == 0
