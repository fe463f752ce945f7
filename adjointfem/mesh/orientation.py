"""From cells in any orientation to a `MeshData`."""

from functools import cache
from itertools import permutations

import numpy as np

from adjointfem.mesh.arrays import compact
from adjointfem.mesh.data import MeshData
from adjointfem.mesh.reference import (
    SIMPLICES,
    nodes_at,
    reference_nodes,
    reference_vertices,
)
from adjointfem.mesh.topology import Topology


def oriented_mesh(
    cell_type: str,
    points: np.ndarray,
    cell_nodes: np.ndarray,
    *,
    degree: int = 1,
    owners: np.ndarray | None = None,
) -> MeshData:
    """Number the vertices as their nodes come and sort each simplex. Nothing is checked.

    Every point must belong to a cell. On a periodic mesh, `owners` gives each corner node the
    corner node that stands for its vertex. The input indices refer to the arguments.
    """
    if degree == 1 and owners is None:
        cells = np.sort(cell_nodes, axis=1) if cell_type in SIMPLICES else cell_nodes
        return plain_mesh(cell_type, points, cells)
    corners = cell_nodes[:, : len(reference_vertices(cell_type))]
    if owners is not None:
        corners = owners[corners]
    vertex_nodes, vertex_of = compact(corners, len(points))
    cells = vertex_of[corners]
    if cell_type in SIMPLICES:
        order = np.argsort(cells, axis=1)
        cells = np.take_along_axis(cells, order, axis=1)
        node_order = _node_orders(cell_type, degree)[tuple(order.T)]
        cell_nodes = np.take_along_axis(cell_nodes, node_order, axis=1)
    topology = Topology(cell_type, cells, len(vertex_nodes))
    return MeshData(
        topology,
        points,
        cell_nodes,
        vertex_nodes,
        np.arange(len(cells)),
        degree=degree,
        periodic=owners is not None,
    )


def plain_mesh(cell_type: str, points: np.ndarray, cells: np.ndarray) -> MeshData:
    """The straight-sided mesh of cells that are already as a `Topology` wants them."""
    topology = Topology(cell_type, cells, len(points))
    indices = np.arange(max(len(points), len(cells)), dtype=np.int32)
    return MeshData(topology, points, topology.cells, indices[: len(points)], indices[: len(cells)])


@cache
def _node_orders(cell_type: str, degree: int) -> np.ndarray:
    """Indexed by a reordering of a simplex's vertices: the matching reordering of its nodes."""
    vertices, nodes = reference_vertices(cell_type), reference_nodes(cell_type, degree)
    table = np.zeros((len(vertices),) * len(vertices) + (len(nodes),), dtype=np.int16)
    for order in permutations(range(len(vertices))):
        moved = vertices[list(order)]
        table[order] = nodes_at(cell_type, degree, moved[0] + nodes @ (moved[1:] - moved[0]))
    return table
