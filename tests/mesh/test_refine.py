import numpy as np
import pytest
from mesh.measures import area, euler_characteristic, push_forward, volume
from mesh.samples import CELL_TYPES, SIMPLICES, curved, shuffled_mesh, unit_mesh, wavy

from adjointfem.errors import InvertedCellError, MeshError
from adjointfem.mesh import from_arrays, rectangle_mesh, refine, unit_disk_mesh
from adjointfem.mesh.reference import local_entities, reference_nodes, shape_functions


def tagged(mesh):
    """Overlapping groups of exterior facets, interior facets and cells."""
    topology = mesh.topology
    facets = mesh.facet_tags.with_members("some", np.arange(0, len(topology.facet_cells), 3))
    facets = facets.with_members("inner", topology.interior_facets[::2])
    cells = mesh.cell_tags.with_members("odd", np.arange(1, topology.num_cells, 2))
    return mesh.with_tags(facets=facets, cells=cells.with_members(7, [0, 1]))


def measures(mesh):
    """A hanging vertex would show as extra boundary, and in the Euler characteristic."""
    return [
        volume(mesh),
        area(mesh),
        euler_characteristic(mesh),
        *(area(mesh, tag) for tag in [*mesh.facet_tags.members, *mesh.facet_tags.names]),
        *(volume(mesh, tag) for tag in [*mesh.cell_tags.members, *mesh.cell_tags.names]),
    ]


def assert_nested(coarse, result):
    """Every fine node is where its parent's map puts it, and no two nodes coincide."""
    fine = result.mesh
    cell_type = fine.topology.cell_type
    weights = shape_functions(cell_type, 1, reference_nodes(cell_type, fine.degree))[0]
    places = (weights @ result.parent_coordinates).reshape(-1, fine.topology.dimension)
    expected = push_forward(coarse, np.repeat(result.parent_cells, len(weights)), places)
    np.testing.assert_allclose(fine.points[fine.cell_nodes.ravel()], expected, atol=1e-13)
    assert len(np.unique(fine.points.round(11), axis=0)) == len(fine.points)
    if fine.topology.is_simplex:
        assert (np.diff(fine.topology.cells) > 0).all()


def qualities(mesh):
    """Volume over the longest edge to the power of the dimension."""
    corners = mesh.points[mesh.cell_nodes]
    edges = np.diff(corners[:, local_entities(mesh.topology.cell_type, 1)], axis=2)
    longest = np.linalg.norm(edges, axis=3).max(axis=(1, 2))
    return np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])) / longest**mesh.topology.dimension


def sample(cell_type, kind):
    if kind == "periodic":
        return tagged(unit_mesh(cell_type, periodic=True))
    return tagged(curved(shuffled_mesh(cell_type, 2), kind, wavy))


@pytest.mark.parametrize("kind", [1, 2, 3, "periodic"])
@pytest.mark.parametrize("cell_type", CELL_TYPES)
def test_uniform(cell_type, kind):
    mesh = sample(cell_type, kind)
    result = refine(mesh)
    assert (np.bincount(result.parent_cells) == 2**mesh.topology.dimension).all()
    assert_nested(mesh, result)
    # The area of a bent facet is no polynomial, so quadrature has an error of its own.
    exact = kind == "periodic" or (kind == 1 and cell_type != "hexahedron")
    assert measures(result.mesh) == pytest.approx(measures(mesh), rel=1e-12 if exact else 1e-6)


@pytest.mark.parametrize("kind", [1, 2, 3, "periodic"])
@pytest.mark.parametrize("cell_type", SIMPLICES)
def test_local(cell_type, kind):
    mesh = first = sample(cell_type, kind)
    random = np.random.default_rng(0)
    for bisections in (1, 2, 1):
        marked = random.choice(mesh.topology.num_cells, 1 + mesh.topology.num_cells // 10)
        result = refine(mesh, marked, bisections=bisections)
        assert (np.bincount(result.parent_cells)[marked] >= 2**bisections).all()
        assert_nested(mesh, result)
        mesh = result.mesh
    assert measures(mesh) == pytest.approx(measures(first), rel=1e-6 if kind in (2, 3) else 1e-12)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("cell_type", ["triangle", "tetrahedron"])
def test_twenty_rounds(cell_type, seed):
    mesh = first = tagged(shuffled_mesh(cell_type, seed=seed))
    random = np.random.default_rng(seed)
    target = random.random(mesh.topology.dimension)
    for _ in range(20):
        nearest = np.argsort(np.linalg.norm(mesh.cell_midpoints() - target, axis=1))[:10]
        mesh = refine(mesh, [*nearest, *random.choice(mesh.topology.num_cells, 10)]).mesh
    assert measures(mesh) == pytest.approx(measures(first), rel=1e-12)
    assert qualities(mesh).min() > qualities(first).min() / 6


@pytest.mark.parametrize(("dimension", "most"), [(2, 4), (3, 72)])
@pytest.mark.parametrize("seed", range(6))
def test_bisection_makes_finitely_many_shapes(dimension, most, seed):
    corners = np.random.default_rng(seed).random((dimension + 1, dimension))
    mesh = from_arrays(corners, [range(dimension + 1)])
    shapes = []
    for _ in range(11):
        mesh = refine(mesh, np.ones(mesh.topology.num_cells, dtype=bool)).mesh
        shapes.extend(qualities(mesh))
    assert 1 + np.count_nonzero(np.diff(np.sort(shapes)) > 1e-10) <= most


@pytest.mark.parametrize("cell_type", ["triangle", "tetrahedron"])
def test_closure_is_proportional_to_what_is_marked(cell_type):
    mesh = first = unit_mesh(cell_type, 4)
    for _ in range(30):
        mesh = refine(mesh, np.argsort(np.linalg.norm(mesh.cell_midpoints(), axis=1))[:2]).mesh
    assert mesh.topology.num_cells - first.topology.num_cells <= 4 * 2 * 30


def test_one_marked_triangle_cuts_one_edge():
    mesh = unit_mesh("triangle", 8)
    assert refine(mesh, [37]).mesh.topology.num_vertices == mesh.topology.num_vertices + 1


@pytest.mark.parametrize("seed", range(4))
def test_uniform_tetrahedra_keep_their_shape(seed):
    mesh = from_arrays(np.random.default_rng(seed).random((4, 3)), [range(4)])
    worst = qualities(mesh).min()
    for _ in range(4):
        mesh = refine(mesh).mesh
    assert qualities(mesh).min() > worst / 2


def test_masks_and_lists_agree():
    mesh = unit_mesh("triangle")
    mask = np.arange(18) % 5 == 0
    expected = refine(mesh, np.flatnonzero(mask)).mesh.points
    for marked in (mask, mask.astype(int), mask.astype(float)):
        np.testing.assert_array_equal(refine(mesh, marked).mesh.points, expected)
    assert refine(mesh, []).mesh.topology.num_cells == 18


def to_circle(x):
    return x / np.linalg.norm(x, axis=0)


@pytest.mark.parametrize("project", [to_circle, {1: to_circle}])
def test_projection_gives_the_inscribed_polygon(project):
    mesh = unit_disk_mesh(0)
    for _ in range(3):
        mesh = refine(mesh, project=project).mesh
    assert volume(mesh) == pytest.approx(32 * np.sin(np.pi / 32), rel=1e-12)


def test_projection_of_curved_cells_converges_at_fourth_order():
    mesh = curved(unit_disk_mesh(1), 2, lambda x: x)
    errors = []
    for _ in range(3):
        mesh = refine(mesh, project=to_circle).mesh
        errors.append(abs(volume(mesh) - np.pi))
    assert errors[1] / errors[2] > 14


def test_projection_moves_only_new_nodes_of_its_tag():
    mesh = rectangle_mesh(1, 1, (0, 0), (1, 1))
    fine = refine(mesh, project={4: lambda x: (x[0], x[1] + 0.1)}).mesh
    assert fine.points[fine.points[:, 1] > 1].tolist() == [[0.5, 1.1]]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"project": lambda x: -x}, InvertedCellError, "inside out"),
        ({"project": lambda x: x.T}, MeshError, "returned shape"),
        ({"project": lambda x: x * np.nan}, MeshError, "NaN"),
        ({"project": {9: to_circle}}, MeshError, "tags present are 1"),
        ({"project": 3}, MeshError, "a function"),
        ({"marked": [8]}, MeshError, "from 0 to 7"),
        ({"marked": [True, False]}, MeshError, "8 booleans"),
        ({"marked": np.full(8, 0.5)}, MeshError, "8 booleans"),
        ({"marked": [0], "bisections": 0}, MeshError, "at least 1"),
        ({"marked": [0], "bisections": 50}, MeshError, "too large"),
    ],
)
def test_bad_input(options, error, message):
    with pytest.raises(error, match=message):
        refine(unit_disk_mesh(0), **options)


def test_quadrilaterals_refuse_local_refinement():
    with pytest.raises(MeshError, match="Refine uniformly"):
        refine(unit_mesh("quadrilateral"), [0])
