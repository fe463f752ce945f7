"""Cutting every cell into 2, 4 or 8."""

from functools import cache

import numpy as np

from adjointfem.mesh.data import MeshData
from adjointfem.mesh.lattice import lattice_numbers
from adjointfem.mesh.reference import (
    local_entities,
    nodes_at,
    reference_nodes,
    reference_vertices,
)
from adjointfem.mesh.refinement.pieces import REFINEMENT_BYTES, Pieces
from adjointfem.mesh.topology import require_mesh_size


def split_all(mesh: MeshData) -> Pieces:
    """The children's vertices are the parent's nodes of degree 2."""
    topology = mesh.topology
    children = 2**topology.dimension
    require_mesh_size(
        topology.cell_type, children * topology.num_cells, bytes_each=REFINEMENT_BYTES
    )
    patterns = _patterns(topology.cell_type)
    choices = _shortest_diagonals(mesh) if len(patterns) > 1 else np.zeros(topology.num_cells, int)
    local = patterns.reshape(len(patterns), -1).take(choices, 0)
    cells = np.take_along_axis(lattice_numbers(topology, 2), local, axis=1)
    coordinates = reference_nodes(topology.cell_type, 2)[patterns].take(choices, 0)
    return Pieces(
        cells.reshape(-1, patterns.shape[2]),
        np.repeat(np.arange(topology.num_cells, dtype=np.int32), children),
        coordinates.reshape(-1, *coordinates.shape[2:]),
    )


@cache
def _patterns(cell_type: str) -> np.ndarray:
    """The ways to cut a cell, shape (ways, children, vertices), by local nodes of degree 2."""
    corners = reference_vertices(cell_type)
    shrunk = [nodes_at(cell_type, 2, (corner + corners) / 2).tolist() for corner in corners]
    if cell_type == "triangle":
        shrunk.append([3, 4, 5])
    if cell_type != "tetrahedron":
        return np.array([shrunk], dtype=np.int8)
    # An octahedron is left, whose diagonals join the midpoints 4 + k and 9 - k of opposite edges.
    diagonals = [(4, 9), (5, 8), (6, 7)]
    return np.array(
        [
            shrunk + [[*diagonals[k], a, b] for a in diagonals[k - 1] for b in diagonals[k - 2]]
            for k in range(3)
        ],
        dtype=np.int8,
    )


def _shortest_diagonals(mesh: MeshData) -> np.ndarray:
    """Cutting each octahedron along its shortest diagonal keeps tetrahedra from flattening."""
    edges = local_entities("tetrahedron", 1)
    signs = np.zeros((3, 4))
    for k in range(3):
        signs[k, edges[k]], signs[k, edges[5 - k]] = 1, -1
    return ((signs @ mesh.points.take(mesh.cell_nodes[:, :4], 0)) ** 2).sum(axis=2).argmin(axis=1)
