import numpy as np
import pytest
from mesh.measures import area, volume
from mesh.samples import CELL_TYPES, shuffled_arrays, unit_mesh

from adjointfem.errors import MeshError
from adjointfem.mesh import from_arrays

SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]]


@pytest.mark.parametrize("cell_type", CELL_TYPES)
def test_any_numbering_with_orphans_and_zero_padding(cell_type):
    points, cells = shuffled_arrays(cell_type)
    dimension = points.shape[1]
    points = np.vstack([[np.nan] * 3, np.pad(points, ((0, 0), (0, 3 - dimension)))])
    mesh = from_arrays(points, (cells + 1).astype(np.uint16))
    assert mesh.topology.cell_type == cell_type
    assert (volume(mesh), area(mesh)) == pytest.approx((1, 2 * dimension))
    np.testing.assert_array_equal(mesh.points, points[mesh.input_vertex_indices, :dimension])
    np.testing.assert_array_equal(
        np.sort(mesh.input_vertex_indices[mesh.topology.cells]),
        np.sort(cells[mesh.input_cell_indices] + 1),
    )
    assert points.flags.writeable


@pytest.mark.parametrize("cell_type", ["quadrilateral", "hexahedron"])
def test_tensor_product_order(cell_type):
    grid = unit_mesh(cell_type)
    assert volume(from_arrays(grid.points, grid.topology.cells)) == pytest.approx(1)


def test_renumbering_brings_neighbours_together():
    points, cells = shuffled_arrays("triangle", 40)
    assert np.median(np.ptp(cells, axis=1)) > 500
    assert np.median(np.ptp(from_arrays(points, cells).topology.cells, axis=1)) < 20


def test_surfaces_and_curves():
    roof = np.c_[SQUARE, [0, 1, 1, 0]]
    assert volume(from_arrays(roof, [[0, 1, 2], [0, 2, 3]])) == pytest.approx(2**0.5)
    quadrilateral = from_arrays(roof, [[0, 1, 2, 3]], cell_type="quadrilateral")
    assert volume(quadrilateral) == pytest.approx(2**0.5)
    loop = from_arrays(SQUARE, [[0, 1], [1, 2], [2, 3], [3, 0]])
    assert (volume(loop), area(loop)) == pytest.approx((4, 0))


@pytest.mark.parametrize("scale", [[1e-15, 1e-15], [1e12, 1e12], [1, 1e-10]])
def test_units_and_thin_cells_are_not_degenerate(scale):
    mesh = from_arrays(np.multiply(SQUARE, scale), [[0, 1, 2], [0, 2, 3]])
    assert volume(mesh) / np.prod(scale) == pytest.approx(1)


@pytest.mark.parametrize(
    ("points", "cells", "message"),
    [
        (SQUARE, [[1, 2, 4]], "Cell 0 refers to point 4"),
        (SQUARE, [[0, 1, -1]], "point -1"),
        (SQUARE, [[0, 1, 2.5]], "holds 2.5"),
        (SQUARE, [[0, 1, 2], [0, 1]], "same length"),
        (SQUARE, [0, 1, 2], r"shape \(3,\)"),
        (SQUARE, np.empty((0, 3)), r"shape \(0, 3\)"),
        (SQUARE, [[0, 1, 2, 3, 0]], "number of columns"),
        (np.transpose(SQUARE), [[0, 1, 2]], "transpose"),
        (np.multiply(SQUARE, 1j), [[0, 1, 2]], "real numbers"),
        ([0, 1, 2], [[0, 1, 2]], "at least 2 coordinates"),
        ([[0, 0], [1, np.nan], [0, 1]], [[0, 1, 2]], r"Point 1 is \(1, nan\)"),
        (SQUARE, [[0, 1, 2], [0, 3, 3]], "Cell 1 .* vertex twice"),
        ([[0.1, 0.1], [0.2, 0.3], [0.3, 0.5]], [[0, 1, 2]], "no area"),
        (np.zeros((3, 2)), [[0, 1, 2]], "no area"),
        (np.c_[SQUARE, [0, 1, 1, 0]], [[0, 1, 2, 3]], "no volume.*quadrilateral"),
        (SQUARE, [[0, 1, 2], [2, 1, 0]], r"\[0, 1\].*duplicates"),
        (SQUARE, [[0, 1, 2], [0, 2, 3], [2, 1, 0]], "duplicates"),
        ([*SQUARE, [2, 0]], [[0, 1, 2], [0, 2, 3], [0, 2, 4]], r"\[0, 1, 2\].*not a manifold"),
        ([[0, 0], [1, 0], [0.2, 0.2], [0, 1]], [[0, 1, 2, 3]], "twisted"),
        ([*SQUARE, [2, 0], [2, 1]], [[0, 1, 2, 3], [1, 4, 2, 5]], "Cell 1 .* twisted"),
    ],
)
def test_refusals(points, cells, message):
    with pytest.raises(MeshError, match=message):
        from_arrays(points, cells)
