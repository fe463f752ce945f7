"""VTK's cell types, and the order in which its Lagrange cells list their nodes."""

from functools import cache
from itertools import product
from typing import Any

import numpy as np

from adjointfem.mesh.reference import CYCLIC_CORNERS, SIMPLICES, reference_vertices

VERTEX = 1
LAGRANGE_HEXAHEDRON = 72
_TYPES = {
    "interval": (3, 68),
    "triangle": (5, 69),
    "quadrilateral": (9, 70),
    "tetrahedron": (10, 71),
    "hexahedron": (12, LAGRANGE_HEXAHEDRON),
}
_SQUARE = [(0, 1), (1, 2), (3, 2), (0, 3)]
# Edges and faces by their corners, in cyclic numbering. A square is an origin and two neighbours.
# The hexahedron's last two edges stand as they do from version 2.1 of the file format.
_EDGES: dict[str, list[Any]] = {
    "interval": [],
    "triangle": [(0, 1), (1, 2), (2, 0)],
    "quadrilateral": _SQUARE,
    "tetrahedron": [(0, 1), (1, 2), (2, 0), (0, 3), (1, 3), (2, 3)],
    "hexahedron": _SQUARE + [(a + 4, b + 4) for a, b in _SQUARE] + [(a, a + 4) for a in range(4)],
}
_TETRAHEDRON_FACES = [(0, 1, 3), (2, 3, 1), (0, 3, 2), (0, 2, 1)]
_BOX_INSIDES: dict[str, list[Any]] = {
    "interval": [(0, 1)],
    "quadrilateral": [(0, 1, 3)],
    "hexahedron": [(0, 3, 4), (1, 2, 5), (0, 1, 4), (3, 2, 7), (0, 1, 3), (4, 5, 7), (0, 1, 3, 4)],
}


def cell_code(cell_type: str, degree: int) -> int:
    return _TYPES[cell_type][degree > 1]


@cache
def node_positions(cell_type: str, degree: int) -> np.ndarray:
    """The reference coordinates of a cell's nodes, in VTK's order."""
    corners = reference_vertices(cell_type)[CYCLIC_CORNERS[cell_type]]
    return np.array(_nodes(cell_type, degree * corners, degree)) / degree


def _nodes(cell_type: str, corners: np.ndarray, n: int) -> list[np.ndarray]:
    """Corners, edges, faces, then the inside, which in a simplex is a smaller simplex."""
    if n <= 0:
        return [corners[0]] if n == 0 else []
    nodes = list(corners)
    for part in _EDGES[cell_type] + _BOX_INSIDES.get(cell_type, []):
        origin, *ends = corners[list(part)]
        steps = (np.array(ends[::-1]) - origin) / n
        nodes += [origin + np.array(i) @ steps for i in product(range(1, n), repeat=len(ends))]
    if cell_type == "tetrahedron":
        for face in _TETRAHEDRON_FACES:
            nodes += _inside("triangle", corners[list(face)], n)
    if cell_type in SIMPLICES[1:]:
        nodes += _inside(cell_type, corners, n)
    return nodes


def _inside(cell_type: str, corners: np.ndarray, n: int) -> list[np.ndarray]:
    inner = corners + (corners.sum(axis=0) - len(corners) * corners) / n
    return _nodes(cell_type, inner, n - len(corners))
