"""Reference cells, and the equispaced Lagrange elements that describe geometry."""

from functools import cache
from typing import Any

import basix
import numpy as np

from adjointfem.mesh.arrays import frozen

DIMENSIONS = {"interval": 1, "triangle": 2, "quadrilateral": 2, "tetrahedron": 3, "hexahedron": 3}
SIMPLICES = ("interval", "triangle", "tetrahedron")
# Swaps between Basix's order of corners and the cyclic order of mesh files.
CYCLIC_CORNERS = {
    "interval": [0, 1],
    "triangle": [0, 1, 2],
    "quadrilateral": [0, 1, 3, 2],
    "tetrahedron": [0, 1, 2, 3],
    "hexahedron": [0, 1, 3, 2, 4, 5, 7, 6],
}


@cache
def local_entities(cell_type: str, dimension: int) -> np.ndarray:
    """The local vertices of each of a cell's entities, in Basix's order."""
    return frozen(basix.topology(basix.CellType[cell_type])[dimension])


@cache
def reference_vertices(cell_type: str) -> np.ndarray:
    """The reference cell's corners, shape (vertices, tdim)."""
    return frozen(basix.geometry(basix.CellType[cell_type]), np.float64)


@cache
def geometry_element(cell_type: str, degree: int) -> Any:
    """The Basix element whose dofs are a cell's nodes."""
    return basix.create_element(
        basix.ElementFamily.P, basix.CellType[cell_type], degree, basix.LagrangeVariant.equispaced
    )


@cache
def reference_nodes(cell_type: str, degree: int) -> np.ndarray:
    """The nodes' positions in the reference cell, shape (nodes, tdim). The corners come first."""
    return frozen(geometry_element(cell_type, degree).points, np.float64)


def shape_functions(cell_type: str, degree: int, points: np.ndarray) -> np.ndarray:
    """Values (index 0) and first derivatives at `points`, shape (1 + tdim, points, nodes)."""
    return geometry_element(cell_type, degree).tabulate(1, np.ascontiguousarray(points))[..., 0]


def nodes_at(cell_type: str, degree: int, positions: np.ndarray) -> np.ndarray:
    """For each reference position, the local number of the node that stands there."""
    offsets = positions[:, None] - reference_nodes(cell_type, degree)
    return np.abs(offsets).sum(axis=2).argmin(axis=1)


def facet_nodes(cell_type: str, degree: int) -> np.ndarray:
    """The local nodes on each facet, its rim included."""
    closures = geometry_element(cell_type, degree).entity_closure_dofs
    return np.array(closures[DIMENSIONS[cell_type] - 1])
