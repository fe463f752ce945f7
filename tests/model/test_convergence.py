"""Manufactured solutions, on meshes with shuffled numbers and mixed orientation."""

import numpy as np
import pytest
from fem_support import CELLS, shuffled_mesh

from adjointfem import *


def order(error_on, cell, degree):
    coarse = {"interval": 8, "triangle": 6, "quadrilateral": 6}.get(cell, 6 if degree < 2 else 2)
    errors = [error_on(shuffled_mesh(cell, n, distort=0.05)) for n in (coarse, 2 * coarse)]
    return np.log2(errors[0] / errors[1])


def smooth(mesh):
    x = SpatialCoordinate(mesh)
    return sin(sum((1 + 0.25 * i) * x[i] for i in range(len(x))))


def lagrange_error(family, degree):
    def error_on(mesh):
        V, exact = FunctionSpace(mesh, family, degree), smooth(mesh)
        u, v, solution = TrialFunction(V), TestFunction(V), Function(V)
        load = -div(grad(exact)) * v * dx(degree=2 * degree + 2)
        bc = DirichletBC(V, exact, "on_boundary")
        solve(inner(grad(u), grad(v)) * dx == load, solution, bc)
        return errornorm(exact, solution)

    return error_on


@pytest.mark.parametrize(
    ("cell", "degree"),
    [(cell, degree) for cell in CELLS for degree in (1, 2, 3)]
    + [("triangle", 5), ("quadrilateral", 4), ("tetrahedron", 4)],
)
def test_lagrange(cell, degree):
    assert order(lagrange_error("CG", degree), cell, degree) > degree + 0.7


@pytest.mark.parametrize("cell", ["triangle", "tetrahedron"])
def test_crouzeix_raviart(cell):
    assert order(lagrange_error("CR", 1), cell, 1) > 1.8


@pytest.mark.parametrize(("cell", "degree"), [(cell, 1) for cell in CELLS] + [("triangle", 3)])
def test_interior_penalty(cell, degree):
    def error_on(mesh):
        V, exact, n = FunctionSpace(mesh, "DG", degree), smooth(mesh), FacetNormal(mesh)
        u, v = Function(V), TestFunction(V)
        penalty = 4 * (degree + 1) ** 2 * FacetArea(mesh)
        volume = CellVolume(mesh)
        F = (inner(grad(u), grad(v)) + div(grad(exact)) * v) * dx(degree=2 * degree + 1)
        F -= (dot(avg(grad(u)), jump(v, n)) + dot(jump(u, n), avg(grad(v)))) * dS(degree=2 * degree)
        F += penalty / avg(volume) * jump(u) * jump(v) * dS(degree=2 * degree)
        gap = u - exact
        F += (penalty / volume * gap * v - Dn(u) * v - gap * Dn(v)) * ds(degree=2 * degree + 1)
        solve(F == 0, u)
        return errornorm(exact, u)

    assert order(error_on, cell, degree) > degree + 0.7


@pytest.mark.parametrize("cell", ["triangle", "tetrahedron"])
@pytest.mark.parametrize(("family", "degree"), [("RT", 1), ("RT", 2), ("BDM", 1), ("BDM", 2)])
def test_mixed_poisson(cell, family, degree):
    def error_on(mesh):
        W = FunctionSpace(mesh, family, degree) * FunctionSpace(mesh, "DG", degree - 1)
        (s, p), (t, q), exact = TrialFunctions(W), TestFunctions(W), smooth(mesh)
        L = div(grad(exact)) * q * dx + exact * dot(t, FacetNormal(mesh)) * ds(
            degree=2 * degree + 2
        )
        w = Function(W)
        solve((dot(s, t) + p * div(t) + div(s) * q) * dx == L, w)
        return errornorm(grad(exact), w.sub(0))

    assert order(error_on, cell, 2) > degree + (family == "BDM") - 0.3


@pytest.mark.parametrize("cell", ["triangle", "tetrahedron"])
@pytest.mark.parametrize("degree", [1, 2])
def test_maxwell_with_tangential_data(cell, degree):
    def error_on(mesh):
        V, x = FunctionSpace(mesh, "N1curl", degree), SpatialCoordinate(mesh)
        exact = as_vector([sin(x[(i + 1) % len(x)] + x[i] / 2) for i in range(len(x))])
        u, v, solution = TrialFunction(V), TestFunction(V), Function(V)
        a = (inner(curl(u), curl(v)) + inner(u, v)) * dx
        L = inner(curl(curl(exact)) + exact, v) * dx
        solve(a == L, solution, DirichletBC(V, exact, "on_boundary"))
        return errornorm(exact, solution, "Hcurl")

    assert order(error_on, cell, 2) > degree - 0.2


@pytest.mark.parametrize("cell", CELLS[1:])
def test_high_order_fields_are_continuous(cell):
    mesh = shuffled_mesh(cell, 2, distort=0.1)
    f = RandomGenerator(PCG64(0)).uniform(FunctionSpace(mesh, "CG", 4))
    x = SpatialCoordinate(mesh)
    assert assemble((jump(f) ** 2 + jump(x) ** 2) * dS) < 1e-26


@pytest.mark.parametrize("cell", ["triangle", "tetrahedron"])
@pytest.mark.parametrize("family", ["RT", "BDM", "N1curl"])
def test_interpolation_reproduces_polynomials(cell, family):
    mesh = shuffled_mesh(cell, 2)
    x = SpatialCoordinate(mesh)
    quadratic = as_vector([x[i] * x[(i + 1) % len(x)] + i for i in range(len(x))])
    f = Function(FunctionSpace(mesh, family, 3)).interpolate(quadratic)
    assert errornorm(quadratic, f) < 1e-13


def test_tensor_and_mixed_interpolation():
    mesh = shuffled_mesh("triangle", 3)
    x, y = SpatialCoordinate(mesh)
    tensor = as_matrix([[x, y], [x * y, 2]])
    T = TensorFunctionSpace(mesh, "DG", 2)
    assert errornorm(tensor, Function(T).interpolate(tensor)) < 1e-14
    assert errornorm(tensor, project(tensor, T)) < 1e-12
    W = FunctionSpace(mesh, "RT", 1) * T * FunctionSpace(mesh, "R", 0)
    everything = as_vector([1 + x, y, x, y, x * y, 2, 7])
    assert errornorm(everything, Function(W).interpolate(everything)) < 1e-13


def test_real_multiplier_fixes_the_mean():
    def error_on(mesh):
        W = FunctionSpace(mesh, "CG", 1) * FunctionSpace(mesh, "R", 0)
        (u, c), (v, d), (x, y) = TrialFunctions(W), TestFunctions(W), SpatialCoordinate(mesh)
        exact, w = cos(pi * x) * cos(pi * y), Function(W)
        a = (inner(grad(u), grad(v)) + c * v + u * d) * dx
        solve(a == (2 * pi**2 * exact + 3) * v * dx, w)
        assert float(w.sub(1)) == pytest.approx(3, abs=1e-3)
        return errornorm(exact, w.sub(0))

    assert order(error_on, "triangle", 1) > 1.8


@pytest.mark.parametrize("quadrilateral", [False, True])
def test_periodic(quadrilateral):
    errors = []
    for n in (6, 12):
        mesh = PeriodicRectangleMesh(n, n, 1, 2, quadrilateral=quadrilateral)
        V, (x, y) = FunctionSpace(mesh, "CG", 3), SpatialCoordinate(mesh)
        u, v, exact = Function(V), TestFunction(V), sin(2 * pi * x + 1) * cos(pi * y + 2)
        solve((inner(grad(u), grad(v)) + (u - (1 + 5 * pi**2) * exact) * v) * dx == 0, u)
        errors.append(errornorm(exact, u))
        assert V.dim() == 9 * n * n
        assert assemble(jump(u) ** 2 * dS) < 1e-26
    assert np.log2(errors[0] / errors[1]) > 3.8
