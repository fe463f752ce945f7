import numpy as np
import pytest
from model.point_meshes import MESHES, assert_taylor, random_function, scattered
from numpy.testing import assert_allclose

from adjointfem import *


def sampled(expression, cloud):
    space = TensorFunctionSpace(cloud, "DG", 0, shape=expression.ufl_shape)
    return assemble(interpolate(expression, space)).dat.data_ro


@pytest.mark.parametrize("kind", MESHES)
def test_values_and_gradients_in_the_callers_order(kind):
    mesh = MESHES[kind]()
    x, points = SpatialCoordinate(mesh), scattered(mesh)
    # Squares of the coordinates lie in this space, on curved cells too.
    V = FunctionSpace(mesh, "DG" if kind == "periodic" else "CG", 4 if kind == "curved" else 2)
    u, cloud = Function(V).interpolate(dot(x, x)), VertexOnlyMesh(mesh, points)
    assert_allclose(cloud.coordinates.dat.data_ro, points)
    assert_allclose(u.at(points), (points**2).sum(axis=1), atol=1e-12)
    assert_allclose(sampled(grad(u) + x, cloud), 3 * points, atol=1e-11)
    if kind != "hexahedron":
        assert_allclose(sampled(div(grad(u)), cloud), 2 * points.shape[1], atol=1e-9)


def test_piola_mapped_and_mixed_fields():
    mesh = MESHES["triangle"]()
    x, y = SpatialCoordinate(mesh)
    W = (
        FunctionSpace(mesh, "RT", 2)
        * FunctionSpace(mesh, "N1curl", 2)
        * FunctionSpace(mesh, "CR", 1)
    )
    w = Function(W).interpolate(as_vector([x + 2 * y, 3 * y, -y, 2 * x, x - y]))
    points = scattered(mesh)
    cloud, (a, b) = VertexOnlyMesh(mesh, points), points.T
    flux, field, scalar = split(w)
    assert_allclose(sampled(w, cloud).T, [a + 2 * b, 3 * b, -b, 2 * a, a - b], atol=1e-12)
    assert_allclose(sampled(div(flux) * curl(field) + scalar, cloud), 12 + a - b)
    values = w.at(points[0])
    assert isinstance(values, tuple)
    assert_allclose(np.hstack(values), sampled(w, cloud)[0])
    assert_allclose(np.hstack(w.at(points)[3]), sampled(w, cloud)[3])


def test_cell_geometry_constants_and_the_clouds_own_fields():
    mesh = RectangleMesh(2, 2, 2.0, 1.0)
    cloud = VertexOnlyMesh(mesh, [[0.3, 0.1], [1.5, 0.7]])
    data = Function(FunctionSpace(cloud, "DG", 0), np.array([1.0, 2.0]))
    size = Constant(2.0) * CellVolume(mesh) * data + CellDiameter(mesh) ** 2
    assert_allclose(sampled(size, cloud), [1.75, 2.25])
    assert assemble(1 * dx(domain=cloud)) == 2
    assert assemble(data * SpatialCoordinate(cloud)[0] * dx) == pytest.approx(3.3)
    assert_allclose(assemble(data * TestFunction(data.function_space()) * dx).dat.data_ro, [1, 2])
    assert_allclose(data.function_space().dof_coordinates(), [[0.3, 0.1], [1.5, 0.7]])
    assert DirichletBC(data.function_space(), 0, lambda x: x[0] > 1).nodes.tolist() == [1]
    assert VectorFunctionSpace(cloud, "DG", 0).value_shape == (2,)


def test_gradient_on_a_surface():
    mesh = Mesh.from_arrays([[0, 0, 0], [1, 0, 1], [0, 1, 0], [1, 1, 1]], [[0, 1, 2], [1, 3, 2]])
    u = Function(FunctionSpace(mesh, "CG", 1)).interpolate(SpatialCoordinate(mesh)[0])
    assert_allclose(
        sampled(grad(u), VertexOnlyMesh(mesh, [[0.2, 0.3, 0.2]])), [[0.5, 0, 0.5]], atol=1e-14
    )


def test_the_ways_to_call_at():
    mesh, line = UnitSquareMesh(2, 2), UnitIntervalMesh(3)
    u = Function(FunctionSpace(mesh, "CG", 1)).interpolate(SpatialCoordinate(mesh)[0])
    assert type(u.at([0.2, 0.4])) is float
    assert u.at(0.2, 0.4) == u((0.2, 0.4)) == pytest.approx(0.2)
    assert_allclose(u.at([0.2, 0.4], [1.0, 1.0]), [0.2, 1.0])
    assert_allclose(mesh.coordinates.at(0.2, 0.4), [0.2, 0.4])
    assert u.at([2.0, 0.0], dont_raise=True) is None
    assert u.at([2.0, 0.0], [0.5, 0.5], dont_raise=True) == [None, 0.5]
    assert u.at([1.01, 0.3], tolerance=0.1) == pytest.approx(1.01)
    assert assemble(u("+") * dS) > 0
    f = Function(FunctionSpace(line, "CG", 1)).interpolate(SpatialCoordinate(line)[0])
    assert f.at(0.3) == f.at([0.3]) == pytest.approx(0.3)
    assert_allclose(f.at([0.3, 0.1]), [0.3, 0.1])
    with Tape():
        assert isinstance(u.at(0.2, 0.4), AdjFloat)
        assert isinstance(u.at([[0.2, 0.4]]), AdjArray)


def test_bad_input_is_named():
    mesh = UnitSquareMesh(2, 2)
    u, cloud = Function(FunctionSpace(mesh, "CG", 1)), VertexOnlyMesh(mesh, [[0.1, 0.2]])
    P = FunctionSpace(cloud, "DG", 0)
    for error, message, call in [
        (PointNotInDomainError, r"Point 1 at \(1.5, 0.25\)", lambda: u.at([0, 0], [1.5, 0.25])),
        (PointNotInDomainError, r"Point 0 at \(0, -1\)", lambda: VertexOnlyMesh(mesh, [[0, -1]])),
        (PointNotInDomainError, "None of", lambda: VertexOnlyMesh(mesh, [[0, -1]], None, "ignore")),
        (MeshError, r"shape \(2, 3\)", lambda: u.at(np.zeros((2, 3)))),
        (MeshError, r"shape \(0,\)", lambda: VertexOnlyMesh(mesh, [])),
        (MeshError, "finite", lambda: u.at(np.nan, 0.0)),
        (InputError, "'skip'", lambda: VertexOnlyMesh(mesh, [[0, 0]], None, "skip")),
        (InputError, "'DG', 0", lambda: FunctionSpace(cloud, "CG", 1)),
        (FormError, "no facets", lambda: assemble(Function(P) * ds)),
        (FormError, "only on facets", lambda: interpolate(FacetNormal(mesh)[0], P)),
        (FormError, "PointSource", lambda: interpolate(TestFunction(u.function_space()), P)),
        (FormError, "only at its own points", lambda: u.interpolate(Function(P))),
        (FormError, "only at its own points", lambda: Function(P).at(0.1, 0.2)),
        (UnsupportedError, "another function", lambda: derivative(interpolate(u, P) * dx, u)),
        (UnsupportedError, "no cells", cloud.refine),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_missing_points_and_input_ordering(recording):
    mesh, points = UnitSquareMesh(2, 2), [[0.9, 0.1], [3.0, 0.0], [0.2, 0.6]]
    with pytest.warns(AdjointFEMWarning, match=r"point 1 at \(3, 0\)"):
        cloud = VertexOnlyMesh(mesh, points, missing_points_behaviour="warn")
    assert cloud.input_vertex_indices.tolist() == [0, 2]
    assert_allclose(cloud.input_ordering.coordinates.dat.data_ro, points)
    P, given = FunctionSpace(cloud, "DG", 0), FunctionSpace(cloud.input_ordering, "DG", 0)
    data = Function(given, np.array([1.0, 2.0, 3.0]))
    kept = Function(P).interpolate(data)
    assert_allclose(kept.dat.data_ro, [1, 3])
    assert_allclose(Function(given, np.nan).interpolate(2 * kept).dat.data_ro, [2, np.nan, 6])
    rf = ReducedFunctional(assemble(interpolate(kept, given) ** 2 * dx), Control(data))
    assert_allclose(rf.derivative().dat.data_ro, [2, 0, 6])


def test_an_interpolant_follows_its_field_and_a_moved_mesh():
    mesh = UnitSquareMesh(3, 3)
    u = Function(FunctionSpace(mesh, "CG", 1)).interpolate(SpatialCoordinate(mesh)[0])
    observed = interpolate(u, FunctionSpace(VertexOnlyMesh(mesh, [[0.8, 0.3]]), "DG", 0))
    assert u.at(0.8, 0.3) == pytest.approx(0.8)
    mesh.coordinates.dat.data[:] *= 2
    assert u.at(0.8, 0.3) == pytest.approx(0.4)
    u *= 3
    assert_allclose(observed.dat.data_ro, [1.2])
    mesh.coordinates.dat.data[:] /= 4
    with pytest.raises(PointNotInDomainError, match=r"\(0.8, 0.3\)"):
        assemble(observed * dx)


@pytest.mark.parametrize(
    ("kind", "family"),
    [
        ("interval", "CG"),
        ("quadrilateral", "CG"),
        ("curved", "RT"),
        ("tetrahedron", "CG"),
        ("periodic", "CG"),
    ],
)
def test_derivatives_in_the_field_the_mesh_and_the_points(kind, family, recording):
    mesh = MESHES[kind]()
    u = random_function(FunctionSpace(mesh, family, 2))
    cloud = VertexOnlyMesh(mesh, scattered(mesh))
    fields = [u, mesh.coordinates, cloud.coordinates]
    value = u[0] * u[1] if family == "RT" else u * u.dx(0)
    J = assemble(interpolate(value, FunctionSpace(cloud, "DG", 0)) ** 2 * dx)
    rf = ReducedFunctional(J, [Control(field) for field in fields])
    pause_annotation()
    point, direction = (
        [random_function(field.function_space(), seed, 0.005) for field in fields]
        for seed in (1, 2)
    )
    point = [Function(shift).assign(shift + f) for shift, f in zip(point, fields, strict=True)]
    assert_taylor(rf, point, direction)


def test_replay_moves_a_point_through_the_cells(recording):
    mesh, stretch = UnitIntervalMesh(10), Constant(1.0)
    u = Function(FunctionSpace(mesh, "CG", 2)).interpolate(SpatialCoordinate(mesh)[0] ** 2)
    mesh.coordinates.assign(stretch * mesh.coordinates)
    rf = ReducedFunctional(u.at(0.93), Control(stretch))
    assert float(rf(2.0)) == pytest.approx(0.93**2 / 4)
    assert float(rf.derivative()) == pytest.approx(-2 * 0.93**2 / 8)
    assert float(rf.hessian(1.0)) == pytest.approx(6 * 0.93**2 / 16)
    with pytest.raises(PointNotInDomainError):
        rf(0.5)
    rf(0.93 / 0.5)
    with pytest.raises(UnsupportedError, match="between cells"):
        rf.derivative()


def test_a_taped_point(recording):
    mesh, position = UnitSquareMesh(3, 3), AdjArray([0.2, 0.3])
    x, y = SpatialCoordinate(mesh)
    u = Function(FunctionSpace(mesh, "CG", 3)).interpolate(x * x * y)
    rf = ReducedFunctional(u.at(position), Control(position))
    rf([0.8, 0.9])
    assert_allclose(np.asarray(rf.derivative()), [1.44, 0.64])
    assert_allclose(rf.hessian_matrix(), [[1.8, 1.6], [1.6, 0]], atol=1e-11)


@pytest.mark.parametrize("schedule", [None, Revolve(6, 2)])
def test_observations_in_a_time_loop(schedule, recording):
    if schedule:
        recording.enable_checkpointing(schedule)
    mesh, rate = UnitIntervalMesh(4), Constant(1.0)
    u, J = Function(FunctionSpace(mesh, "CG", 1)).interpolate(SpatialCoordinate(mesh)[0]), 0
    for _ in recording.timestepper(range(6)):
        u.assign(rate * u)
        J += u.at(0.3)
    assert sum(block.name == "Locate" for block in recording.get_blocks()) == 1
    rf = ReducedFunctional(J, Control(rate))
    assert float(rf(2.0)) == pytest.approx(0.3 * 126)
    assert float(rf.derivative()) == pytest.approx(0.3 * 321)
