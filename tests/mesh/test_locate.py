import numpy as np
import pytest
from mesh.measures import push_forward
from mesh.samples import CELL_TYPES, curved, shuffled_mesh, unit_mesh, wavy

from adjointfem.errors import MeshError
from adjointfem.mesh import from_arrays, locate_points


def assert_finds_random_points(mesh, count=2000, accuracy=1e-9):
    random = np.random.default_rng(1)
    topology = mesh.topology
    cells = random.integers(topology.num_cells, size=count)
    if topology.is_simplex:
        places = random.dirichlet(np.ones(topology.dimension + 1), count)[:, 1:]
    else:
        places = random.random((count, topology.dimension))
    found, coordinates = locate_points(mesh, push_forward(mesh, cells, places), tolerance=0)
    assert found.dtype == np.int32
    np.testing.assert_array_equal(found, cells)
    np.testing.assert_allclose(coordinates, places, atol=accuracy)


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("cell_type", CELL_TYPES)
def test_points_inside(cell_type, degree):
    assert_finds_random_points(curved(shuffled_mesh(cell_type), degree, wavy))


@pytest.mark.parametrize("cell_type", CELL_TYPES)
def test_periodic(cell_type):
    assert_finds_random_points(unit_mesh(cell_type, periodic=True))


@pytest.mark.parametrize("cell_type", CELL_TYPES)
@pytest.mark.parametrize("shape", ["graded", "stretched", "tiny", "far"])
def test_extreme_shapes(cell_type, shape):
    mesh = unit_mesh(cell_type, 8)
    x = mesh.points
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(x.shape[1],) * 2))[0]
    points = {
        "graded": x**12,
        "stretched": x * [1e-6, 1, 1][: x.shape[1]] @ turn,
        "tiny": x * 1e-12,
        "far": x + 1e6,
    }[shape]
    mesh = mesh.with_points(points)
    assert_finds_random_points(mesh, accuracy=1e-7)
    assert (locate_points(mesh, mesh.facet_midpoints(), tolerance=0)[0] >= 0).all()


@pytest.mark.parametrize("cell_type", CELL_TYPES[1:])
def test_thin_cells_bent_round_a_cylinder(cell_type):
    def bend(x):
        radius, angle = 1 + 1e-3 * x[:, 0], 3 * x[:, 1]
        return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), x[:, 2:]])

    assert_finds_random_points(curved(unit_mesh(cell_type, 6), 2, bend))


@pytest.mark.parametrize("cell_type", CELL_TYPES)
def test_shared_points_go_to_the_lowest_cell(cell_type):
    mesh = curved(shuffled_mesh(cell_type), 2, wavy)
    topology = mesh.topology
    lowest = np.full(len(mesh.points), topology.num_cells)
    np.minimum.at(lowest, mesh.cell_nodes, np.arange(topology.num_cells)[:, None])
    np.testing.assert_array_equal(locate_points(mesh, mesh.points, tolerance=0)[0], lowest)
    found, _ = locate_points(mesh, mesh.facet_midpoints(), tolerance=0)
    np.testing.assert_array_equal(found, topology.facet_cells[:, 0])


@pytest.mark.parametrize("cell_type", CELL_TYPES)
def test_tolerance_is_a_fraction_of_the_cell(cell_type):
    mesh = unit_mesh(cell_type, 4)
    point = np.array([[1 + 0.01 / 4, 0.4, 0.3][: mesh.topology.dimension]])
    cells, coordinates = locate_points(mesh, point, tolerance=0.009)
    assert cells[0] == -1
    assert np.isnan(coordinates).all()
    cells, coordinates = locate_points(mesh, point, tolerance=0.011)
    assert cells[0] >= 0
    np.testing.assert_allclose(push_forward(mesh, cells, coordinates), point)
    assert locate_points(mesh, point, tolerance=0.5)[0] == cells


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("cell_type", ["interval", "triangle", "quadrilateral"])
def test_curves_and_surfaces(cell_type, degree):
    mesh = curved(shuffled_mesh(cell_type), degree, lambda x: np.c_[x, np.sin(x.sum(axis=1))])
    assert_finds_random_points(mesh)
    lifted = mesh.cell_midpoints()
    lifted[:, -1] += 1e-3
    assert (locate_points(mesh, lifted, tolerance=1e-6)[0] == -1).all()
    found, _ = locate_points(mesh, lifted, tolerance=0.1)
    np.testing.assert_array_equal(found, np.arange(len(lifted)))


def test_one_cell_and_no_points():
    mesh = from_arrays([[0, 0], [1, 0], [0, 1]], [[0, 1, 2]])
    assert locate_points(mesh, [[0.2, 0.2], [0.6, 0.6]])[0].tolist() == [0, -1]
    assert locate_points(mesh, [])[1].shape == (0, 2)


def test_the_tree_is_kept_until_the_mesh_moves():
    mesh = unit_mesh("triangle")
    assert mesh.box_tree is mesh.box_tree
    assert locate_points(mesh.with_points(mesh.points + 5), [[5.5, 5.5]])[0] >= 0


@pytest.mark.parametrize(
    ("points", "tolerance", "message"),
    [
        ([[0, 0, 0]], 0, r"needs \(n, 2\)"),
        ([[0, 0], [np.nan, 0]], 0, "Point 1"),
        ([["a", "b"]], 0, "real numbers"),
        ([[0, 0]], -1, "tolerance"),
    ],
)
def test_bad_input(points, tolerance, message):
    with pytest.raises(MeshError, match=message):
        locate_points(unit_mesh("triangle"), points, tolerance=tolerance)
