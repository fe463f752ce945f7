import gc
import math
import weakref

import numpy as np
import pytest
from estimation.singular_goals import hole, hole_mesh

from adjointfem import *


def torsion(mesh):
    V = FunctionSpace(mesh, "CG", 1)
    u, v = Function(V), TestFunction(V)
    solve((inner(grad(u), grad(v)) - v) * dx == 0, u, DirichletBC(V, 0, "on_boundary"))
    return assemble(u * dx)


# The integral of the solution on the unit interval, square and cube, from their Fourier series.
ODD = np.arange(1, 200, 2) ** 2.0
SQUARE = 64 / np.pi**6 * np.sum(1 / (np.outer(ODD, ODD) * np.add.outer(ODD, ODD)))
PRODUCTS, SUMS = (f.outer(f.outer(ODD, ODD), ODD) for f in (np.multiply, np.add))
CUBE = 512 / np.pi**8 * np.sum(1 / (PRODUCTS * SUMS))


@pytest.mark.parametrize(
    ("make", "exact", "tolerance"),
    [
        (lambda: UnitIntervalMesh(2), 1 / 12, 1e-6),
        (lambda: UnitSquareMesh(2, 2, quadrilateral=True), SQUARE, 1e-4),
        (lambda: UnitCubeMesh(2, 2, 2), CUBE, 1e-3),
    ],
    ids=["interval", "quadrilateral", "tetrahedron"],
)
def test_the_tolerance_is_met(make, exact, tolerance):
    result = adapt(torsion, make(), tolerance, progress=False)
    assert result.converged
    assert tolerance / 10 < exact - result.value <= tolerance
    assert result.error == pytest.approx(exact - result.value, rel=0.05)
    assert torsion(result.mesh) == pytest.approx(result.value)


def test_the_cap_comes_first(capsys):
    with pytest.warns(AdjointFEMWarning, match="max_dofs is 300"):
        result = adapt(hole, hole_mesh(), 1e-9, max_dofs=300)
    assert not result.converged and abs(result.error) > 1e-9
    assert 150 < result.history[-1].dofs == result.mesh.num_vertices() <= 300
    header, *rows = capsys.readouterr().out.splitlines()
    assert header.split()[:3] == ["round", "cells", "dofs"]
    assert [int(row.split()[2]) for row in rows] == [item.dofs for item in result.history]


def test_a_first_mesh_that_is_fine_enough_is_kept():
    mesh = UnitIntervalMesh(20)
    assert adapt(torsion, mesh, 1e-3, progress=False).mesh is mesh


def test_each_mesh_has_its_own_tape_which_is_freed(recording):
    tapes, meshes = [], []

    def model(mesh):
        assert not any(tape() for tape in tapes)
        tapes.append(weakref.ref(get_working_tape()))
        meshes.append(weakref.ref(mesh))
        return torsion(mesh)

    gc.disable()
    try:
        result = adapt(model, UnitIntervalMesh(2), 1e-3, progress=False)
    finally:
        gc.enable()
    assert len(tapes) > 2 and tapes[-1]() is result.tape and not recording.entries
    gc.collect()
    assert not any(mesh() for mesh in meshes[:-1])


@pytest.mark.parametrize("width", [1e-2, 1e-5])
def test_a_source_that_the_first_mesh_misses(width):
    """The narrower one is exactly zero at every point of even the finest rule."""

    def model(mesh):
        V = FunctionSpace(mesh, "CG", 1)
        u, v, (x,) = Function(V), TestFunction(V), SpatialCoordinate(mesh)
        source = exp(-(((x - 0.3) / width) ** 2)) / (width * math.sqrt(math.pi))
        solve((u.dx(0) * v.dx(0) - source * v) * dx == 0, u, DirichletBC(V, 0, "on_boundary"))
        return assemble(u * dx)

    result = adapt(model, UnitIntervalMesh(2), 1e-3, progress=False)
    assert abs(result.history[0].value) < 1e-3
    assert result.value == pytest.approx(0.3 * 0.7 / 2, abs=1e-3)


def test_time_steps_that_are_too_long_are_reported():
    def model(mesh):
        V = FunctionSpace(mesh, "CG", 1)
        u = Function(V).interpolate(sin(pi * SpatialCoordinate(mesh)[0]))
        F = u.dx(0) * TestFunction(V).dx(0) * dx
        for _ in ThetaMethod(F, u, 0.05, bcs=DirichletBC(V, 0, "on_boundary")).steps(2):
            pass
        return assemble(u * dx)

    with pytest.warns(AdjointFEMWarning, match="time steps alone"):
        result = adapt(model, UnitIntervalMesh(4), 1e-3, progress=False)
    assert not result.converged and abs(result.estimate.space) < 1e-3
    assert adapt(model, UnitIntervalMesh(4), 6e-3, progress=False).converged


def test_bad_arguments():
    mesh = UnitIntervalMesh(2)
    for options in ({"tolerance": 0}, {"tolerance": np.nan}, {"tolerance": 1, "fraction": 2}):
        with pytest.raises(InputError, match="must be a number above 0"):
            adapt(torsion, mesh, **options)
    with pytest.raises(InputError, match="mesh that it is given"):
        adapt(lambda _: torsion(UnitIntervalMesh(3)), mesh, 1e-3)
    with pytest.raises(InputError, match="must return a ReducedFunctional"):
        adapt_control(torsion, mesh, 1e-3)
