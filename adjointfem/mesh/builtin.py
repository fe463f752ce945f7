"""Meshes of intervals, rectangles, boxes and the unit disk."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.arrays import as_count
from adjointfem.mesh.data import MeshData
from adjointfem.mesh.orientation import oriented_mesh, plain_mesh
from adjointfem.mesh.reference import local_entities
from adjointfem.mesh.tags import Tags
from adjointfem.mesh.topology import require_mesh_size

# The cells of one grid box, by its corners: x counts 1, y counts 2, z counts 4.
# In a crossed square, 4 is the centre.
_TRIANGLES = {
    "left": [[0, 1, 2], [1, 2, 3]],
    "right": [[0, 1, 3], [0, 2, 3]],
    "crossed": [[0, 1, 4], [0, 4, 2], [1, 4, 3], [4, 2, 3]],
}
_TETRAHEDRA = [[0, 1, 3, 7], [0, 1, 5, 7], [0, 2, 3, 7], [0, 2, 6, 7], [0, 4, 5, 7], [0, 4, 6, 7]]


def interval_mesh(n: int, left: float, right: float, *, periodic: bool = False) -> MeshData:
    """`n` equal cells. The left end has tag 1 and the right end tag 2."""
    return _grid_mesh("interval", [[0, 1]], [n], [left], [right], [periodic])


def rectangle_mesh(
    nx: int,
    ny: int,
    lower: Sequence[float],
    upper: Sequence[float],
    *,
    diagonal: str = "left",
    quadrilateral: bool = False,
    periodic: Sequence[bool] = (False, False),
) -> MeshData:
    """`nx` by `ny` rectangles. Tags 1 to 4 are the sides x low, x high, y low and y high."""
    if not isinstance(diagonal, str) or diagonal not in _TRIANGLES:
        raise MeshError(f"diagonal must be 'left', 'right' or 'crossed', not {diagonal!r}.")
    if quadrilateral:
        return _grid_mesh("quadrilateral", [range(4)], [nx, ny], lower, upper, periodic)
    return _grid_mesh("triangle", _TRIANGLES[diagonal], [nx, ny], lower, upper, periodic)


def box_mesh(
    nx: int,
    ny: int,
    nz: int,
    lower: Sequence[float],
    upper: Sequence[float],
    *,
    hexahedral: bool = False,
    periodic: Sequence[bool] = (False, False, False),
) -> MeshData:
    """`nx` by `ny` by `nz` boxes. Tags 1 to 6 are the low and high sides in x, y and z."""
    if hexahedral:
        return _grid_mesh("hexahedron", [range(8)], [nx, ny, nz], lower, upper, periodic)
    return _grid_mesh("tetrahedron", _TETRAHEDRA, [nx, ny, nz], lower, upper, periodic)


def unit_disk_mesh(refinement_level: int = 0) -> MeshData:
    """8 * 4**refinement_level triangles, with the boundary (tag 1) on the unit circle."""
    level = as_count(refinement_level, "refinement_level", least=0)
    require_mesh_size("triangle", 8 * 4 ** min(level, 32))
    side = 2 * 2**level
    points = _grid_points([np.linspace(-1, 1, side + 1)] * 2)
    # Each square's diagonal points away from the centre; concentric squares then become circles.
    x, y = _grid_points([np.arange(side)] * 2).T
    rising = ((x < side // 2) == (y < side // 2))[:, None, None]
    offsets = np.array([0, 1, side + 1, side + 2])
    cells = (x + (side + 1) * y)[:, None, None] + offsets[
        np.where(rising, _TRIANGLES["right"], _TRIANGLES["left"])
    ]
    radii = np.linalg.norm(points, axis=1)
    points *= (np.abs(points).max(axis=1) / np.where(radii > 0, radii, 1))[:, None]
    mesh = plain_mesh("triangle", points, cells.reshape(-1, 3))
    return mesh.with_tags(facets=Tags({1: mesh.topology.exterior_facets}))


def _grid_mesh(
    cell_type: str, pattern: Any, sizes: Any, lower: Any, upper: Any, periodic: Sequence[bool]
) -> MeshData:
    sizes = [as_count(size, "The number of cells in a direction", least=1) for size in sizes]
    require_mesh_size(cell_type, len(pattern) * math.prod(sizes))
    axes = [_axis(*row) for row in zip(sizes, lower, upper, periodic, strict=True)]
    points, grid, centres = _grid_nodes(axes, crossed=pattern is _TRIANGLES["crossed"])

    # The grid's axes run z, y, x, so this lists a box's corners with x fastest.
    corners = [
        grid[tuple(slice(at, at + size) for at, size in zip(corner, sizes[::-1], strict=True))]
        for corner in np.ndindex((2,) * len(sizes))
    ]
    first = corners[0].ravel()
    offsets = np.array([corner.flat[0] for corner in corners + centres], dtype=np.int32)
    cells = (first[:, None] + offsets[np.ravel(pattern)]).reshape(-1, len(pattern[0]))

    if any(periodic):
        owners = np.arange(len(points), dtype=np.int32)
        wrapped = [
            np.arange(n + 1) % (n if p else n + 1) for n, p in zip(sizes, periodic, strict=True)
        ]
        owners[grid] = grid[np.ix_(*wrapped[::-1])]
        mesh = oriented_mesh(cell_type, points, cells, owners=owners)
    else:
        mesh = plain_mesh(cell_type, points, cells)
    return mesh.with_tags(facets=_side_tags(mesh, axes, periodic))


def _grid_nodes(
    axes: list[np.ndarray], *, crossed: bool
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """The points, the node at each grid position, and a list with the squares' centres, if any."""
    points = _grid_points(axes)
    if not crossed:
        shape = [len(axis) for axis in axes[::-1]]
        return points, np.arange(len(points), dtype=np.int32).reshape(shape), []
    # Rows of corners and rows of centres alternate, which keeps neighbours close in number.
    width, height = map(len, axes)
    numbers = np.arange(height * (2 * width - 1), dtype=np.int32).reshape(height, -1)
    grid, centres = numbers[:, :width], numbers[:-1, width:]
    merged = np.empty((grid.size + centres.size, 2))
    merged[grid.ravel()] = points
    merged[centres.ravel()] = _grid_points([(axis[1:] + axis[:-1]) / 2 for axis in axes])
    return merged, grid, [centres]


def _grid_points(axes: list[np.ndarray]) -> np.ndarray:
    coordinates = np.meshgrid(*axes[::-1], indexing="ij", copy=False)
    return np.stack(coordinates[::-1], axis=-1).reshape(-1, len(axes))


def _side_tags(mesh: MeshData, axes: list[np.ndarray], periodic: Sequence[bool]) -> Tags:
    if all(periodic):
        return Tags()
    topology = mesh.topology
    facets = topology.exterior_facets
    cells, local = topology.first_sides(facets)
    corners = local_entities(topology.cell_type, topology.dimension - 1)[local]
    points = mesh.points[mesh.cell_nodes[cells[:, None], corners]]
    return Tags(
        {
            2 * direction + side: facets[(points[..., direction] == end).all(axis=1)]
            for direction, axis in enumerate(axes)
            if not periodic[direction]
            for side, end in ((1, axis[0]), (2, axis[-1]))
        }
    )


def _axis(size: int, lower: Any, upper: Any, periodic: bool) -> np.ndarray:
    if periodic and size < 3:
        raise MeshError(f"A periodic direction needs at least 3 cells across, not {size}.")
    try:
        lower, upper = float(lower), float(upper)
    except (TypeError, ValueError):
        raise MeshError(f"A mesh's ends must be numbers, not {lower!r} and {upper!r}.") from None
    if not (lower < upper and math.isfinite(upper - lower)):
        raise MeshError(
            f"A mesh needs a finite, positive length; this one runs from {lower} to {upper}."
        )
    axis = np.linspace(lower, upper, size + 1)
    if not (axis[1:] > axis[:-1]).all():
        raise MeshError(
            f"Floating point cannot tell {size} cells between {lower} and {upper} apart. "
            "Move the origin closer, or use fewer cells."
        )
    return axis
