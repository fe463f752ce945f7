"""A mesh as plain immutable arrays."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.arrays import chunks, frozen
from adjointfem.mesh.box_tree import BoxTree, build_tree
from adjointfem.mesh.reference import local_entities, reference_vertices, shape_functions
from adjointfem.mesh.tags import Tags
from adjointfem.mesh.topology import Topology


@dataclass(frozen=True, eq=False, repr=False)
class MeshData:
    """Topology, geometry and tags. The constructor trusts its arrays and makes them read-only.

    `cell_nodes` indexes `points` in the dof order of Basix's equispaced Lagrange element of
    `degree`, so a cell's corners come first. On a periodic mesh one vertex may have several
    nodes, one on each side. The input indices say where each vertex and cell stood in the user's
    file or arrays. `bisection_marks` lets the next local refinement go on from the last.
    """

    topology: Topology
    points: np.ndarray
    cell_nodes: np.ndarray
    input_vertex_indices: np.ndarray
    input_cell_indices: np.ndarray
    degree: int = 1
    periodic: bool = False
    facet_tags: Tags = field(default_factory=Tags)
    cell_tags: Tags = field(default_factory=lambda: Tags(kind="cell"))
    bisection_marks: np.ndarray | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", frozen(self.points, np.float64))
        for name in ("cell_nodes", "input_vertex_indices", "input_cell_indices"):
            object.__setattr__(self, name, frozen(getattr(self, name)))

    def __repr__(self) -> str:
        return f"MeshData({self.topology!r}, degree={self.degree}, periodic={self.periodic})"

    def with_points(self, points: Any) -> "MeshData":
        """The same mesh with its nodes moved. A writeable array is copied."""
        points = np.asarray(points, dtype=np.float64)
        if points.shape != self.points.shape:
            raise MeshError(f"The points have shape {points.shape}, not {self.points.shape}.")
        if not np.isfinite(points).all():
            raise MeshError("The mesh's new coordinates contain NaN or infinity.")
        return replace(self, points=points.copy() if points.flags.writeable else points)

    def with_tags(self, *, facets: Tags | None = None, cells: Tags | None = None) -> "MeshData":
        """The same mesh with other facet tags or cell tags."""
        return replace(
            self, facet_tags=facets or self.facet_tags, cell_tags=cells or self.cell_tags
        )

    @cached_property
    def vertex_nodes(self) -> np.ndarray:
        """For each vertex, a row of `points` that lies on it."""
        cells = self.topology.cells
        nodes = np.empty(self.topology.num_vertices, dtype=np.int32)
        nodes[cells] = self.cell_nodes[:, : cells.shape[1]]
        return frozen(nodes)

    @cached_property
    def box_tree(self) -> BoxTree:
        """The search structure of `locate_points`."""
        return build_tree(self.topology.cell_type, self.degree, self.points, self.cell_nodes)

    def cell_midpoints(self) -> np.ndarray:
        """The image of the reference cell's centre in each cell, shape (cells, gdim)."""
        topology = self.topology
        weights = self._midpoint_weights(topology.dimension)
        parts = chunks(topology.num_cells)
        return np.concatenate([combine(weights, self.points, self.cell_nodes[p], 0) for p in parts])

    def facet_midpoints(self) -> np.ndarray:
        """The centre of each facet as its first cell sees it, shape (facets, gdim)."""
        dimension = self.topology.dimension - 1
        weights = self._midpoint_weights(dimension)
        midpoints = np.empty((self.topology.num_entities(dimension), self.points.shape[1]))
        for part in chunks(len(midpoints)):
            cells, local = self.topology.first_sides(part)
            midpoints[part] = combine(weights, self.points, self.cell_nodes.take(cells, 0), local)
        return midpoints

    def _midpoint_weights(self, dimension: int) -> np.ndarray:
        cell_type = self.topology.cell_type
        centres = reference_vertices(cell_type)[local_entities(cell_type, dimension)].mean(axis=1)
        return shape_functions(cell_type, self.degree, centres)[0]


def combine(weights: np.ndarray, points: np.ndarray, nodes: np.ndarray, rows: Any) -> np.ndarray:
    """For each row of `nodes`, the mean of its points under `weights[rows]`, which sum to 1.

    A coordinate that all the weighted points share comes out exactly, so `x[0] == 1` finds a side.
    """
    anchors = nodes[np.arange(len(nodes)), np.abs(weights).argmax(axis=1)[rows]]
    origins = points.take(anchors, 0)
    offsets = points.take(nodes, 0) - origins[:, None]
    # Basix's values carry rounding noise, even where they should be 0 or 1/2.
    plain = np.rint(weights * 1024) / 1024
    cleaned = np.where(np.abs(weights - plain) < 1e-13, plain, weights)
    return origins + (cleaned[rows, None] @ offsets)[:, 0]
