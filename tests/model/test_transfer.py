import numpy as np
import pytest
from model.point_meshes import MESHES, assert_taylor, random_function, scattered
from numpy.testing import assert_allclose

from adjointfem import *


@pytest.mark.parametrize(
    ("kind", "family", "degree", "variant"),
    [
        ("interval", "DG", 2, "equispaced"),
        ("triangle", "CG", 3, None),
        ("triangle", "DG", 0, None),
        ("triangle", "DG", 1, "equispaced"),
        ("triangle", "RT", 2, None),
        ("triangle", "BDM", 1, None),
        ("tetrahedron", "N1curl", 1, None),
        ("quadrilateral", "DG", 1, "equispaced"),
        ("hexahedron", "CG", 2, None),
        ("curved", "DG", 1, "equispaced"),
        ("periodic", "CG", 2, None),
    ],
)
def test_nested_spaces_transfer_exactly(kind, family, degree, variant):
    coarse = MESHES[kind]()
    fine = coarse.refine([0, 3] if kind in ("triangle", "tetrahedron") else None)
    u = random_function(FunctionSpace(coarse, family, degree, variant=variant))
    moved = Function(FunctionSpace(fine, family, degree, variant=variant)).interpolate(u)
    points = scattered(coarse, 200)
    assert_allclose(moved.at(points), u.at(points), atol=1e-10)


def test_mixed_spaces_and_expressions_of_both_meshes():
    coarse = MESHES["triangle"]()
    fine, points = coarse.refine(), scattered(coarse, 50)
    W, finer = (FunctionSpace(m, "RT", 1) * VectorFunctionSpace(m, "CG", 2) for m in (coarse, fine))
    w = random_function(W)
    assert_allclose(Function(finer).interpolate(w).at(points), w.at(points), atol=1e-11)
    D = FunctionSpace(fine, "DG", 1, variant="equispaced")
    own = random_function(D)
    total = Function(D).interpolate(div(split(w)[1]) + own)
    alone = Function(FunctionSpace(coarse, "DG", 1)).interpolate(div(split(w)[1]))
    assert_allclose(total.at(points), alone.at(points) + own.at(points), atol=1e-10)


def test_nodes_projected_onto_a_curved_boundary():
    coarse = UnitDiskMesh(0)
    fine = coarse.refine(project=lambda x: x / np.hypot(x[0], x[1]))
    moved = Function(fine.coordinates.function_space()).interpolate(coarse.coordinates)
    assert_allclose(moved.dat.data_ro, fine.coordinates.dat.data_ro, atol=1e-14)


def test_nodes_outside_the_source():
    small, large = UnitIntervalMesh(10), IntervalMesh(4, 2.0)
    u, V = Function(FunctionSpace(small, "CG", 1), 1.0), FunctionSpace(large, "CG", 1)
    order = np.argsort(V.dof_coordinates()[:, 0])
    with pytest.raises(PointNotInDomainError, match="allow_missing_dofs"):
        Function(V).interpolate(u)
    kept = Function(V, 7.0).interpolate(u, allow_missing_dofs=True)
    assert_allclose(kept.dat.data_ro[order], [1, 1, 1, 7, 7])
    marked = interpolate(u, V, allow_missing_dofs=True, default_missing_val=np.nan)
    assert_allclose(marked.dat.data_ro[order], [1, 1, 1, np.nan, np.nan])
    DirichletBC(V, 3 * u, 1).apply(kept)
    assert_allclose(kept.dat.data_ro[order], [3, 1, 1, 7, 7])


@pytest.mark.parametrize(("family", "degree"), [("CG", 2), ("RT", 1)])
def test_projection_is_exact_in_both_directions(family, degree):
    coarse = MESHES["triangle"]()
    V, finer = (FunctionSpace(m, family, degree) for m in (coarse, coarse.refine()))
    u, rough, points = random_function(V), random_function(finer), scattered(coarse, 50)
    assert_allclose(project(u, finer).at(points), u.at(points), atol=1e-9)
    # What a projection leaves out is orthogonal to the coarse space.
    rest = rough - interpolate(project(rough, V), finer)
    assert assemble(inner(rest, interpolate(u, finer)) * dx) == pytest.approx(0, abs=1e-9)


def test_projection_between_unrelated_meshes_keeps_polynomials():
    source, target = UnitSquareMesh(7, 5), UnitSquareMesh(3, 3, quadrilateral=True)
    x, y = SpatialCoordinate(source)
    u = Function(FunctionSpace(source, "CG", 2)).interpolate(x * y)
    assert project(u, FunctionSpace(target, "CG", 1)).at(0.3, 0.8) == pytest.approx(0.24)


def test_derivatives_in_the_field_and_both_meshes(recording):
    source, target = (
        RectangleMesh(3, 3, 1.31, 1.23, originX=-0.2, originY=-0.1),
        UnitSquareMesh(2, 2),
    )
    u = random_function(FunctionSpace(source, "CG", 2))
    fields = [u, source.coordinates, target.coordinates]
    moved = Function(FunctionSpace(target, "CG", 1)).interpolate(u**2)
    projected = project(u, moved.function_space())
    rf = ReducedFunctional(assemble(moved * projected * dx), [Control(f) for f in fields])
    pause_annotation()
    shifts = [random_function(f.function_space(), 3, 0.003) for f in fields]
    point = [Function(s).assign(s + f) for s, f in zip(shifts, fields, strict=True)]
    assert_taylor(rf, point, shifts)
