"""The marked edges of newest-vertex bisection.

The rules are those of Arnold, Mukherjee and Pouly for marked tetrahedra, which need nothing of the
first mesh. A simplex lists its vertices so that it is cut between the first two, a and b. Each face
of a tetrahedron also has a marked edge, given by its *peak*, the vertex opposite that edge. The two
faces that hold ab are marked there, so a tetrahedron's state is the peaks of acd and bcd, and a
flag. A cell's descendants take finitely many shapes, and closure ends.
"""

from functools import cache
from itertools import product

import numpy as np

from adjointfem.mesh.data import MeshData
from adjointfem.mesh.reference import local_entities


def initial_marks(mesh: MeshData) -> np.ndarray:
    """Mark the longest edge of each cell and face. A row is ordered vertices and a state."""
    topology = mesh.topology
    if topology.dimension == 1:
        return np.pad(topology.cells, ((0, 0), (0, 1)))
    edges = local_entities(topology.cell_type, 1)
    ranks = _edge_ranks(mesh)[topology.cell_entities(1)]
    corners = range(topology.dimension + 1)
    orders = np.array([[*edge, *(v for v in corners if v not in edge)] for edge in edges])
    order = orders[ranks.argmax(axis=1)]
    states = np.zeros(topology.num_cells, dtype=np.int32)
    if topology.dimension == 3:
        edge_of = np.zeros((4, 4), dtype=int)
        edge_of[edges[:, 0], edges[:, 1]] = edge_of[edges[:, 1], edges[:, 0]] = range(6)
        peaks = []
        for face in ([0, 2, 3], [1, 2, 3]):
            opposite = edge_of[order[:, np.roll(face, 1)], order[:, np.roll(face, 2)]]
            peaks.append(np.take(face, np.take_along_axis(ranks, opposite, 1).argmax(axis=1)))
        states[:] = _state(peaks[0], peaks[1], 0)
    return np.column_stack([np.take_along_axis(topology.cells, order, axis=1), states])


@cache
def child_tables(dimension: int) -> tuple[np.ndarray, np.ndarray]:
    """By state and child: its vertices among the parent's (the midpoint last), and its state."""
    if dimension == 1:
        return np.array([[[0, 2], [2, 1]]]), np.zeros((1, 2), dtype=np.int32)
    if dimension == 2:
        return np.array([[[0, 2, 3], [1, 2, 3]]]), np.zeros((1, 2), dtype=np.int32)
    midpoint = 4
    vertices, states = np.zeros((32, 2, 4), dtype=int), np.zeros((32, 2), dtype=np.int32)
    for peak_a, peak_b, flagged in product((0, 2, 3), (1, 2, 3), (0, 1)):
        planar = peak_a == peak_b
        parent = _state(peak_a, peak_b, flagged)
        for child, peak in enumerate((peak_a, peak_b)):
            # The child is cut along the marked edge of the face that it inherits whole.
            first, second = (vertex for vertex in (child, 2, 3) if vertex != peak)
            vertices[parent, child] = first, second, peak, midpoint
            # Other faces peak at the midpoint (place 3), but for a flagged planar cell's new face.
            states[parent, child] = _state(
                3, 2 if planar and flagged else 3, planar and not flagged
            )
    return vertices, states


def _state(peak_a: np.ndarray | int, peak_b: np.ndarray | int, flagged: int) -> np.ndarray | int:
    return peak_a + 4 * peak_b + 16 * flagged


def _edge_ranks(mesh: MeshData) -> np.ndarray:
    """A strict order of the edges by length, the same from every cell."""
    topology = mesh.topology
    squares = np.empty(topology.num_entities(1))
    for local, (start, end) in enumerate(local_entities(topology.cell_type, 1)):
        ends = (mesh.points.take(mesh.cell_nodes[:, corner], 0) for corner in (start, end))
        vectors = np.subtract(*ends)
        squares[topology.cell_entities(1)[:, local]] = np.einsum("eg,eg->e", vectors, vectors)
    # Lengths that differ only by rounding are ties, which the edges' numbers then break regularly.
    order = np.argsort(squares.view(np.int64) + 2**19 >> 20, kind="stable")
    ranks = np.empty(len(order), dtype=np.int32)
    ranks[order] = np.arange(len(order))
    return ranks
