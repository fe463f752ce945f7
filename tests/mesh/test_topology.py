from itertools import product

import basix
import numpy as np
import pytest
from mesh.measures import area, euler_characteristic, volume
from mesh.samples import CELL_TYPES, curved, shuffled_mesh, unit_mesh, wavy

from adjointfem.errors import MeshError
from adjointfem.mesh import (
    Tags,
    box_mesh,
    interval_mesh,
    rectangle_mesh,
    require_size,
    unit_disk_mesh,
)


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("cell_type", CELL_TYPES)
def test_entities_agree_with_sets_of_vertices(cell_type, periodic):
    mesh = unit_mesh(cell_type, periodic=True) if periodic else shuffled_mesh(cell_type)
    topology = mesh.topology
    for dimension, local in enumerate(basix.topology(basix.CellType[cell_type])):
        entities, numbers = topology.entities(dimension), topology.cell_entities(dimension)
        assert entities.dtype == numbers.dtype == np.int32
        assert not entities.flags.writeable
        assert not numbers.flags.writeable
        np.testing.assert_array_equal(np.sort(entities[numbers]), np.sort(topology.cells[:, local]))
        assert len({frozenset(row) for row in entities}) == topology.num_entities(dimension)
        if dimension < topology.dimension:
            assert (np.diff(entities[:, 0]) >= 0).all()
    assert euler_characteristic(mesh) == (0 if periodic else 1)
    assert not topology.is_simplex or (np.diff(topology.cells) > 0).all()


@pytest.mark.parametrize("cell_type", CELL_TYPES)
def test_facet_sides(cell_type):
    topology = shuffled_mesh(cell_type).topology
    facets = topology.cell_entities(topology.dimension - 1)
    for facet, sides in enumerate(np.stack([topology.facet_cells, topology.facet_local], axis=2)):
        uses = np.argwhere(facets == facet).tolist()
        assert sides.tolist() == [*uses, [-1, -1]][:2]
        assert facet in (topology.interior_facets if len(uses) == 2 else topology.exterior_facets)


@pytest.mark.parametrize(
    "mesh",
    [
        *(rectangle_mesh(3, 2, (-1, 2), (1, 5), diagonal=d) for d in ("left", "right", "crossed")),
        rectangle_mesh(3, 2, (-1, 2), (1, 5), quadrilateral=True),
        *(box_mesh(3, 2, 1, (-1, 2, 0.1), (1, 5, 0.7), hexahedral=h) for h in (False, True)),
        interval_mesh(5, -1, 1),
    ],
)
def test_sides_are_tagged_in_order(mesh):
    ends = np.array([[-1, 1], [2, 5], [0.1, 0.7]])[: mesh.topology.dimension]
    lengths = np.ptp(ends, axis=1)
    assert volume(mesh) == pytest.approx(lengths.prod())
    assert mesh.cell_nodes is mesh.topology.cells
    for axis, side in product(range(len(ends)), range(2)):
        tag = 2 * axis + side + 1
        assert area(mesh, tag) == pytest.approx(lengths.prod() / lengths[axis])
        on_side = np.flatnonzero(mesh.facet_midpoints()[:, axis] == ends[axis, side])
        np.testing.assert_array_equal(mesh.facet_tags.lookup(tag), on_side)


def test_diagonals():
    def shared(mesh):
        common = set.intersection(*map(set, mesh.topology.cells.tolist()))
        return sorted(mesh.points[list(common)].tolist())

    square = (1, 1, (0, 0), (1, 1))
    assert shared(rectangle_mesh(*square)) == [[0, 1], [1, 0]]
    assert shared(rectangle_mesh(*square, diagonal="right")) == [[0, 0], [1, 1]]
    assert shared(rectangle_mesh(*square, diagonal="crossed")) == [[0.5, 0.5]]
    assert shared(unit_mesh("tetrahedron", 1)) == [[0, 0, 0], [1, 1, 1]]


@pytest.mark.parametrize("diagonal", ["left", "right", "crossed"])
def test_one_periodic_direction(diagonal):
    mesh = rectangle_mesh(3, 1, (0, 0), (2, 1), diagonal=diagonal, periodic=(True, False))
    assert list(mesh.facet_tags.members) == [3, 4]
    assert (volume(mesh), area(mesh)) == pytest.approx((2, 4))


@pytest.mark.parametrize("level", [0, 3])
def test_disk(level):
    mesh = unit_disk_mesh(level)
    assert mesh.topology.num_cells == 8 * 4**level
    rim = mesh.topology.entities(1)[mesh.facet_tags.lookup(1)]
    assert len(rim) == 8 * 2**level
    np.testing.assert_allclose(np.linalg.norm(mesh.points[rim], axis=2), 1)
    assert 0 < np.pi - volume(mesh) < 0.4 / 4**level


def test_midpoints_follow_curved_cells():
    straight = unit_mesh("quadrilateral")
    mesh = curved(straight, 2, wavy)
    expected = wavy(straight.cell_midpoints())[mesh.input_cell_indices]
    np.testing.assert_allclose(mesh.cell_midpoints(), expected)
    found, expected = mesh.facet_midpoints(), wavy(straight.facet_midpoints())
    np.testing.assert_allclose(np.sort(found, axis=0), np.sort(expected, axis=0))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: interval_mesh(0, 0, 1), "at least 1, not 0"),
        (lambda: interval_mesh(2.5, 0, 1), "not 2.5"),
        (lambda: interval_mesh(2, 1, 1), "positive length"),
        (lambda: interval_mesh(2, 0, np.nan), "finite"),
        (lambda: interval_mesh(100, 1e16, 1e16 + 2), "Floating point"),
        (lambda: interval_mesh(2, 0, 1, periodic=True), "at least 3 cells"),
        (lambda: rectangle_mesh(1, 1, (0, 0), (1, 1), diagonal="up"), "'crossed', not 'up'"),
        (lambda: unit_mesh("tetrahedron", np.int32(2000)), "2,147,483,647"),
        (lambda: unit_disk_mesh(10**9), "2,147,483,647"),
        (lambda: require_size("A space", 1, 10**16), "A space is too large.*GB of memory"),
        (lambda: unit_mesh("interval").with_points(np.zeros((2, 1))), r"not \(4, 1\)"),
        (lambda: unit_mesh("interval").with_points(np.full((4, 1), np.inf)), "infinity"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(MeshError, match=message):
        make()


def test_with_points_copies():
    mesh = unit_mesh("triangle")
    points = 2 * mesh.points
    moved = mesh.with_points(points)
    points[:] = 0
    assert (volume(mesh), volume(moved)) == pytest.approx((1, 4))


def test_tags():
    first = Tags({4: [1, 2]})
    tags = first.with_members("wall", [5, 2, 2]).with_members(4, [0])
    assert tags.names == {"wall": 5}
    assert tags.lookup("wall").tolist() == tags.lookup(np.int64(5)).tolist() == [2, 5]
    assert (first.lookup(4).tolist(), tags.lookup(4).tolist()) == ([1, 2], [0])
    for missing in (7, "inlet"):
        with pytest.raises(MeshError, match=r"present are 4, 5 \('wall'\)"):
            tags.lookup(missing)
    with pytest.raises(MeshError, match="integer or a name"):
        tags.lookup(4.0)
