"""Cells, facets and edges cut into straight pieces that matplotlib can draw."""

import math
from typing import Any

import numpy as np

from adjointfem.io.sampling import sample
from adjointfem.mesh.reference import local_entities, nodes_at, reference_vertices
from adjointfem.model.function import Function
from adjointfem.model.mesh import Mesh


def divisions(count: int, dimension: int, budget: int, most: int) -> int:
    """How often to cut each side of ``count`` entities, so as to make about ``budget`` pieces."""
    return max(1, min(most, math.floor((budget / max(count, 1)) ** (1 / dimension))))


def lattice(corners: int, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Points in a segment, triangle or square, and the segments or triangles that join them."""
    steps = np.arange(n + 1)
    if corners <= 2:
        return (steps / n)[:, None], np.stack([steps[:-1], steps[1:]], axis=1)
    indices = np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=-1).reshape(-1, 2)
    low = (steps[:-1, None] * (n + 1) + steps[:-1]).reshape(-1, 1)
    triangles = np.concatenate([low + np.array(o) for o in ([0, n + 1, 1], [1, n + 1, n + 2])])
    inside = (indices.sum(axis=1) <= n) | (corners == 4)
    kept = triangles[inside[triangles].all(axis=1)]
    return indices[inside] / n, (np.cumsum(inside) - 1)[kept]


def cell_triangles(cell_type: str, n: int) -> np.ndarray:
    """The triangles of a 2D cell's lattice, as local nodes of the Lagrange element of degree n."""
    points, triangles = lattice(len(reference_vertices(cell_type)), n)
    return nodes_at(cell_type, n, points)[triangles]


class Entities:
    """Some cells, facets or edges, each given as a cell and its local number there."""

    def __init__(self, mesh: Mesh, dimension: int, cells: np.ndarray, local: np.ndarray) -> None:
        self.mesh, self.dimension, self.cells, self.local = mesh, dimension, cells, local
        self._corners = local_entities(mesh.domain.topology.cell_type, dimension)

    @classmethod
    def facets(cls, mesh: Mesh, numbers: np.ndarray) -> "Entities":
        topology = mesh.domain.topology
        return cls(mesh, topology.dimension - 1, *topology.first_sides(numbers))

    @classmethod
    def visible(cls, mesh: Mesh) -> "Entities":
        """The cells; or for a solid, the facets on its outside, periodic sides included."""
        topology = mesh.domain.topology
        if topology.dimension < 3:
            cells = np.arange(topology.num_cells)
            return cls(mesh, topology.dimension, cells, np.zeros_like(cells))
        return cls.outside(mesh)

    @classmethod
    def outside(cls, mesh: Mesh) -> "Entities":
        topology = mesh.domain.topology
        if mesh.domain.data.periodic:
            from adjointfem.mesh import Topology

            # Nodes differ across a seam, so the mesh that they define has a boundary there.
            data = mesh.domain.data
            corners = data.cell_nodes[:, : topology.cells.shape[1]]
            topology = Topology(topology.cell_type, corners, len(data.points))
        return cls(mesh, topology.dimension - 1, *topology.first_sides(topology.exterior_facets))

    def __len__(self) -> int:
        return len(self.cells)

    def lattice(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        return lattice(self._corners.shape[1], n)

    def sample(self, function: Function, points: Any) -> np.ndarray:
        """Values at points of the reference entity, shape (entities, points, components)."""
        vertices = reference_vertices(self.mesh.domain.topology.cell_type)
        values = np.empty((len(self), len(points), function.space.element[0].block_size))
        for local, corners in enumerate(vertices[self._corners]):
            chosen = np.flatnonzero(self.local == local)
            sides = corners[1 : self.dimension + 1] - corners[0]
            positions = corners[0] + points[:, : self.dimension] @ sides
            values[chosen] = sample(function, positions, self.cells[chosen])
        return values

    def pieces(self, function: Function, n: int) -> np.ndarray:
        """Values at the corners of the pieces, shape (pieces, corners, components)."""
        points, pieces = self.lattice(n)
        values = self.sample(function, points)[:, pieces]
        return values.reshape(-1, *values.shape[2:])

    def outlines(self, n: int) -> np.ndarray:
        """The rims of 2D entities as polygons, shape (entities, points, coordinates)."""
        square = [[0, 0], [1, 0], [1, 1], [0, 1]]
        starts = np.array(square if self._corners.shape[1] == 4 else square[:2] + square[3:])
        steps = np.arange(n)[:, None] / n
        rim = starts[:, None] + steps * (np.roll(starts, -1, axis=0) - starts)[:, None]
        return self.sample(self.mesh.coordinates, rim.reshape(-1, 2))


def joined(lines: np.ndarray) -> np.ndarray:
    """Many lines as one, with a row of NaN to lift the pen after each."""
    gaps = np.full((len(lines), 1, lines.shape[2]), np.nan)
    return np.concatenate([lines, gaps], axis=1).reshape(-1, lines.shape[2])
