"""Local refinement of simplices: bisect the chosen cells, then whichever have a hanging vertex."""

import numpy as np

from adjointfem.mesh.data import MeshData
from adjointfem.mesh.reference import local_entities, reference_vertices
from adjointfem.mesh.refinement.marks import child_tables, initial_marks
from adjointfem.mesh.refinement.pieces import REFINEMENT_BYTES, Pieces
from adjointfem.mesh.topology import require_mesh_size


def bisect(mesh: MeshData, marked: np.ndarray, times: int) -> Pieces:
    """The coarsest conforming mesh in which each marked cell has been bisected `times` times."""
    require_mesh_size(
        mesh.topology.cell_type, len(marked) * 2 ** min(times, 64), bytes_each=REFINEMENT_BYTES
    )
    forest = _Leaves(mesh)
    midpoints = _Midpoints(mesh.topology.num_vertices)
    edges = local_entities(mesh.topology.cell_type, 1)
    chosen = marked
    for _ in range(times):
        chosen = forest.cut(chosen, midpoints)
    fresh = np.arange(forest.count)
    while len(fresh):
        # Only a new cell, or one that holds both ends of a newly cut edge, can have become hanging.
        ends = midpoints.take_recent_ends()
        suspects = ends.take(forest.marks[: forest.count, :-1].T).sum(axis=0, dtype=np.int8) >= 2
        suspects[fresh] = True
        cells = np.flatnonzero(suspects)
        vertices = forest.marks.take(cells, 0)
        hanging = np.zeros(len(cells), dtype=bool)
        for start, end in edges:
            hanging |= midpoints.find(_edge_keys(vertices[:, start], vertices[:, end])) >= 0
        fresh = forest.cut(cells[hanging], midpoints)

    order = np.argsort(forest.parents[: forest.count], kind="stable")
    marks = forest.marks.take(order, 0)
    return Pieces(
        marks[:, :-1], forest.parents[order], forest.coordinates.take(order, 0), marks[:, -1]
    )


def _edge_keys(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.minimum(starts, ends).astype(np.int64) << 32 | np.maximum(starts, ends)


class _Midpoints:
    """The vertex in the middle of each edge that has been cut."""

    def __init__(self, num_vertices: int) -> None:
        self._count = num_vertices
        # The last key is beyond every edge's, so that a search always lands on an entry.
        self._keys = np.array([np.iinfo(np.int64).max])
        self._vertices = np.array([-1], dtype=np.int32)
        self._recent: list[np.ndarray] = []

    def find(self, keys: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self._keys, keys)
        return np.where(self._keys[places] == keys, self._vertices[places], -1)

    def create(self, keys: np.ndarray) -> np.ndarray:
        """The edges' midpoints, with new vertices for those that have none yet."""
        vertices = self.find(keys)
        new, which = np.unique(keys[vertices < 0], return_inverse=True)
        vertices[vertices < 0] = self._count + which
        places = np.searchsorted(self._keys, new)
        self._keys = np.insert(self._keys, places, new)
        self._vertices = np.insert(self._vertices, places, self._count + np.arange(len(new)))
        self._count += len(new)
        self._recent.append(new)
        return vertices

    def take_recent_ends(self) -> np.ndarray:
        """For each vertex, 1 if it ends an edge that was cut since the last call."""
        ends = np.zeros(self._count, dtype=np.int8)
        while self._recent:
            keys = self._recent.pop()
            ends[keys >> 32] = ends[keys & 0xFFFFFFFF] = 1
        return ends


class _Leaves:
    """The current cells, in the first `count` rows of arrays with room to grow."""

    def __init__(self, mesh: MeshData) -> None:
        topology = mesh.topology
        self._cell_type, self._dimension = topology.cell_type, topology.dimension
        self.count = topology.num_cells
        self.marks = (
            initial_marks(mesh) if mesh.bisection_marks is None else mesh.bisection_marks.copy()
        )
        self.parents = np.arange(self.count, dtype=np.int32)
        # A cell's vertices are sorted, so a vertex's local number is how many are below it.
        local = sum(self.marks[:, :-1] > column[:, None] for column in topology.cells.T)
        self.coordinates = reference_vertices(topology.cell_type).take(local, 0)

    def cut(self, cells: np.ndarray, midpoints: _Midpoints) -> np.ndarray:
        """Replace each cell by one child and append the other. Returns all the children."""
        added = np.arange(self.count, self.count + len(cells))
        self._grow(self.count + len(cells))
        rows, places = self.marks.take(cells, 0), self.coordinates.take(cells, 0)
        states = rows[:, -1].copy()
        rows[:, -1] = midpoints.create(_edge_keys(rows[:, 0], rows[:, 1]))
        places = np.concatenate([places, (places[:, :1] + places[:, 1:2]) / 2], axis=1)
        child_vertices, child_states = child_tables(self._dimension)
        offsets = np.arange(len(cells))[:, None] * rows.shape[1]
        for child, slots in enumerate((cells, added)):
            picks = offsets + child_vertices[:, child].take(states, 0)
            self.marks[slots, :-1] = rows.take(picks)
            self.marks[slots, -1] = child_states[states, child]
            self.coordinates[slots] = places.reshape(-1, self._dimension).take(picks, 0)
        self.parents[added] = self.parents[cells]
        return np.concatenate([cells, added])

    def _grow(self, count: int) -> None:
        if count > len(self.parents):
            require_mesh_size(self._cell_type, count, bytes_each=REFINEMENT_BYTES)
            self.marks, self.parents, self.coordinates = (
                np.pad(array, [(0, count // 2 + count - len(array))] + [(0, 0)] * (array.ndim - 1))
                for array in (self.marks, self.parents, self.coordinates)
            )
        self.count = count
