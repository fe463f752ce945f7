"""Which vertices, edges, faces and cells touch which."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.arrays import chunks, frozen, row_ids
from adjointfem.mesh.limits import require_size
from adjointfem.mesh.numbering import number_entities
from adjointfem.mesh.reference import DIMENSIONS, SIMPLICES, local_entities


class NonManifoldError(MeshError):
    """More than two cells, those numbered `cells`, share a facet."""

    def __init__(self, cells: np.ndarray) -> None:
        super().__init__(f"The cells {cells.tolist()} share one facet; at most two may.")
        self.cells = cells


def require_mesh_size(
    cell_type: str, num_cells: int, *, degree: int = 1, bytes_each: int = 32
) -> None:
    """Refuse a mesh too large to number, or to hold at `bytes_each` for each edge of each cell."""
    dimension = DIMENSIONS[cell_type]
    per_cell = max(len(local_entities(cell_type, d)) for d in range(dimension))
    entries = num_cells * max(per_cell, degree**dimension)
    require_size(f"A mesh of {num_cells:,} {cell_type} cells", entries, bytes_each * entries)


@dataclass(frozen=True, eq=False, repr=False)
class Topology:
    """The connectivity of a conforming mesh. Edges and faces are numbered on first use.

    `cells` lists vertices in Basix's order, ascending for a simplex, and uses every number below
    `num_vertices`. The constructor trusts it: `from_arrays` is the one that checks.
    """

    cell_type: str
    cells: np.ndarray
    num_vertices: int
    _numberings: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict, init=False)
    _entities: dict[int, np.ndarray] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "cells", frozen(self.cells))

    def __repr__(self) -> str:
        return f"Topology({self.num_cells} {self.cell_type} cells, {self.num_vertices} vertices)"

    @property
    def dimension(self) -> int:
        return DIMENSIONS[self.cell_type]

    @property
    def is_simplex(self) -> bool:
        return self.cell_type in SIMPLICES

    @property
    def num_cells(self) -> int:
        return len(self.cells)

    def num_entities(self, dimension: int) -> int:
        if dimension == 0:
            return self.num_vertices
        if dimension == self.dimension:
            return self.num_cells
        return len(self._numbering(dimension)[1])

    def cell_entities(self, dimension: int) -> np.ndarray:
        """Each cell's entities in Basix's local order, shape (cells, local entities)."""
        if dimension == 0:
            return self.cells
        if dimension == self.dimension:
            return self._cell_numbers
        return self._numbering(dimension)[0]

    def entities(self, dimension: int) -> np.ndarray:
        """Each entity's vertices, ascending.

        A hexahedron's face has its lowest vertex, that one's neighbours ascending, then the last.
        """
        if dimension == self.dimension:
            return self.cells
        if dimension not in self._entities:
            self._entities[dimension] = frozen(self._list_vertices(dimension))
        return self._entities[dimension]

    @cached_property
    def facet_cells(self) -> np.ndarray:
        """The cells beside each facet, the lower number first; -1 for no second side."""
        uses, sides = self._numbering(self.dimension - 1)
        return frozen(sides // uses.shape[1])

    @cached_property
    def facet_local(self) -> np.ndarray:
        """Each facet's local number in the cells of `facet_cells`; -1 for no second side."""
        uses, sides = self._numbering(self.dimension - 1)
        local = sides % uses.shape[1]
        local[self.exterior_facets, 1] = -1
        return frozen(local)

    @cached_property
    def exterior_facets(self) -> np.ndarray:
        return frozen(np.flatnonzero(self._numbering(self.dimension - 1)[1][:, 1] < 0))

    @cached_property
    def interior_facets(self) -> np.ndarray:
        return frozen(np.flatnonzero(self._numbering(self.dimension - 1)[1][:, 1] >= 0))

    def first_sides(self, facets: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Column 0 of `facet_cells` and `facet_local` for some facets, without building those."""
        uses, sides = self._numbering(self.dimension - 1)
        return np.divmod(sides[facets, 0], uses.shape[1])

    def find_facets(self, wanted: np.ndarray) -> np.ndarray:
        """The facet with each row's vertices, or -1. A vertex may be -1 too."""
        facets = self.entities(self.dimension - 1)
        mentioned = np.zeros(self.num_vertices + 1, dtype=bool)
        mentioned[wanted] = True
        candidates = np.flatnonzero(mentioned[facets].all(axis=1))
        ids = row_ids(np.sort(np.concatenate([facets[candidates], wanted]), axis=1))
        facet_with_id = np.full(len(ids), -1)
        facet_with_id[ids[: len(candidates)]] = candidates
        return facet_with_id[ids[len(candidates) :]]

    @cached_property
    def _cell_numbers(self) -> np.ndarray:
        return frozen(np.arange(self.num_cells, dtype=np.int32)[:, None])

    def _numbering(self, dimension: int) -> tuple[np.ndarray, np.ndarray]:
        if dimension not in self._numberings:
            local = local_entities(self.cell_type, dimension)
            numbers, sides, crowded = number_entities(self.cells, local, self.num_vertices)
            if crowded >= 0 and dimension == self.dimension - 1:
                raise NonManifoldError(np.nonzero(numbers == crowded)[0])
            self._numberings[dimension] = frozen(numbers), sides
        return self._numberings[dimension]

    def _list_vertices(self, dimension: int) -> np.ndarray:
        if dimension == 0:
            return np.arange(self.num_vertices, dtype=np.int32)[:, None]
        local = local_entities(self.cell_type, dimension)
        sides = self._numbering(dimension)[1]
        vertices = np.empty((len(sides), local.shape[1]), dtype=np.int32)
        for part in chunks(len(sides)):
            cells, entities = np.divmod(sides[part, 0], len(local))
            rows = self.cells.take(cells[:, None] * self.cells.shape[1] + local.take(entities, 0))
            vertices[part] = rows if self.is_simplex else _lowest_first(rows)
        return vertices


def _lowest_first(rows: np.ndarray) -> np.ndarray:
    """Reflect edges or quadrilaterals into the one order that depends on no cell."""
    # In tensor-product order, exclusive or with a corner's number is a reflection.
    rows = np.take_along_axis(rows, rows.argmin(axis=1)[:, None] ^ np.arange(rows.shape[1]), 1)
    rows[:, 1:3].sort(axis=1)
    return rows
