"""The mesh that scripts hold."""

import os
import weakref
from collections.abc import Callable, Hashable
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
import ufl

from adjointfem import mesh as meshing
from adjointfem.errors import InputError, MeshError
from adjointfem.fem.domain import Domain
from adjointfem.fem.space import Where, boundary_nodes, node_positions, select
from adjointfem.kernels.elements import Element, Field, coordinate_element
from adjointfem.model.display import mesh_table
from adjointfem.model.function import Function
from adjointfem.model.operation import Operand
from adjointfem.model.space import space_on
from adjointfem.tape.version import Version


class Mesh(ufl.Mesh):
    """A mesh, read from a file or taken from a live ``gmsh.model``.

    ``periodic=True`` joins the sides that a Gmsh file pairs. ``facet_tags`` is the path of a
    second file with the facets' tags.
    """

    comm = SimpleNamespace(rank=0, size=1)
    """Each process holds its meshes whole."""

    def __init__(
        self,
        meshfile: Any,
        *,
        periodic: bool = False,
        facet_tags: Any = None,
        name: str | None = None,
        dim: int | None = None,
        reorder: bool | None = None,
        comm: Any = None,
        distribution_parameters: Any = None,
    ) -> None:
        if isinstance(meshfile, meshing.MeshData):
            data = meshfile
        elif isinstance(meshfile, str | os.PathLike):
            data = meshing.read_mesh(meshfile, periodic=periodic, facet_tags=facet_tags)
        elif hasattr(meshfile, "getPhysicalGroups"):
            data = meshing.from_gmsh_model(meshfile, periodic=periodic)
        else:
            raise InputError(
                f"Mesh takes the path of a file or gmsh.model, not {meshfile!r}. For arrays use "
                "Mesh.from_arrays; to move a mesh, assign to mesh.coordinates."
            )
        self._set_up(Domain(data), "mesh" if name is None else str(name))
        self.domain.owner = weakref.ref(self)
        if dim not in (None, self.domain.dimension):
            raise MeshError(f"dim is {dim}, but the mesh's points have {self.domain.dimension}.")

    def _set_up(self, domain: Domain, name: str) -> None:
        self.domain, self.name = domain, name
        self.recent_clouds: dict[Hashable, Any] = {}
        self._computed: dict[type, Function | None] = {}
        super().__init__(coordinate_element(self.domain.coordinate_field))

    @classmethod
    def from_arrays(cls, points: Any, cells: Any, *, cell_type: str | None = None) -> "Mesh":
        """A mesh from rows of coordinates, and rows of indices into them that count from 0."""
        return cls(meshing.from_arrays(points, cells, cell_type=cell_type))

    @cached_property
    def coordinates(self) -> Function:
        """The nodes' positions. Assigning to this function moves the mesh."""
        space = space_on(self, (self.domain.coordinate_field,))
        return Function(space, Version(self.domain.initial_coordinates), "coordinates")

    @property
    def geometry(self) -> Operand:
        """The coordinates that kernels read."""
        return self.coordinates

    def require_element(self, element: Element) -> None:
        """Refuse an element that suits the cell type, but not this mesh."""

    def node_positions(self, field: Field) -> np.ndarray:
        """Where a field's nodes are now."""
        return node_positions(self.domain, field, self.coordinates.storage.readable())

    def chosen_nodes(self, field: Field, where: Where) -> np.ndarray:
        """A field's nodes on some tagged facets, or where a function of their positions is true."""
        if callable(where):
            return select(where, self.node_positions(field), "dofs")
        return boundary_nodes(self.domain, field, where, None)

    @property
    def data(self) -> meshing.MeshData:
        """The mesh as plain arrays, where it stands now."""
        return self.domain.moved(self.coordinates.storage.readable())

    def num_cells(self) -> int:
        return self.domain.topology.num_cells

    def num_vertices(self) -> int:
        return self.domain.topology.num_vertices

    def num_facets(self) -> int:
        return self.domain.topology.num_entities(self.topological_dimension - 1)

    @property
    def input_vertex_indices(self) -> np.ndarray:
        """Where each vertex stood in the user's file or arrays."""
        return self.domain.data.input_vertex_indices

    @property
    def input_cell_indices(self) -> np.ndarray:
        """Where each cell stood in the user's file or arrays."""
        return self.domain.data.input_cell_indices

    @property
    def facet_tags(self) -> dict[str, int]:
        """The number of each named group of facets."""
        return dict(self.domain.data.facet_tags.names)

    @property
    def cell_tags(self) -> dict[str, int]:
        """The number of each named group of cells."""
        return dict(self.domain.data.cell_tags.names)

    def mark_facets(self, tag: int | str, where: Callable[[np.ndarray], Any]) -> None:
        """Give a number or a name to the facets at whose midpoints ``where(x)`` is true."""
        data = self.domain.data
        facets = select(where, self.data.facet_midpoints(), "facets")
        self.domain.data = data.with_tags(facets=data.facet_tags.with_members(tag, facets))

    def mark_cells(self, tag: int | str, where: Callable[[np.ndarray], Any]) -> None:
        """Give a number or a name to the cells at whose midpoints ``where(x)`` is true."""
        data = self.domain.data
        cells = select(where, self.data.cell_midpoints(), "cells")
        self.domain.data = data.with_tags(cells=data.cell_tags.with_members(tag, cells))

    def refine(self, marked: Any = None, *, project: Any = None) -> "Mesh":
        """A finer, conforming mesh with the same tags.

        ``marked`` is a DG0 function or an array with a true value for each cell to refine, or a
        list of cell numbers; without it all cells are refined. ``project`` takes the coordinates
        ``x`` of new boundary nodes and returns them on the curved boundary.
        """
        if isinstance(marked, Function):
            if marked.space.domain is not self.domain or marked.space.dim() != self.num_cells():
                raise InputError(f"Marks must be a DG0 function on this mesh, not {marked!r}.")
            marked = marked.storage.readable() != 0
        return Mesh(meshing.refine(self.data, marked, project=project).mesh, name=self.name)

    def stand_in(self, quantity: Any) -> Function | None:
        """The field that holds a geometric quantity for which UFL has no formula on these cells."""
        if self.domain.topology.is_simplex and self.domain.data.degree == 1:
            return None
        if type(quantity) not in self._computed:
            from adjointfem.model.geometry import computed_field

            self._computed[type(quantity)] = computed_field(self, type(quantity))
        return self._computed[type(quantity)]

    def _repr_html_(self) -> str:
        return mesh_table(self)

    def __repr__(self) -> str:
        cells = f"{self.num_cells()} {self.domain.topology.cell_type} cells"
        return f"Mesh(number {self.ufl_id()}, {cells}, {self.num_vertices()} vertices)"

    __str__ = __repr__
