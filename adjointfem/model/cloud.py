"""Sets of points that stand where a mesh does."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import ufl

from adjointfem.blocks.indexing import Take
from adjointfem.blocks.locate import Locate
from adjointfem.errors import (
    FormError,
    InputError,
    MeshError,
    UnsupportedError,
)
from adjointfem.fem.domain import Domain
from adjointfem.fem.points import PointBasis
from adjointfem.fem.region import Region
from adjointfem.kernels.elements import Element, Field
from adjointfem.mesh import MeshData, Topology
from adjointfem.model.function import Function
from adjointfem.model.mesh import Mesh
from adjointfem.model.operation import Derived, Fixed, Operand, Operation
from adjointfem.model.space import FunctionSpace, space_on
from adjointfem.tape.numbers import as_version
from adjointfem.tape.recording import no_annotations, record
from adjointfem.tape.version import Version

TOLERANCE = 1e-6
"""How far outside the mesh a point may be, as a fraction of the nearest cell's size."""

_CLOUDS_KEPT = 8
Kept = TypeVar("Kept")


class _CloudDomain(Domain):
    """To the kernels each point is the same interval of length one, so that dx is a sum."""

    def __init__(self, count: int, dimension: int) -> None:
        cells = np.tile(np.arange(2, dtype=np.int32), (count, 1))
        topology, ends = Topology("interval", cells, 2), np.eye(2, dimension, -1)
        super().__init__(MeshData(topology, ends, topology.cells, cells[0], np.arange(count)))

    def region(self, kind: str, tag: int | str | None) -> Region:
        if kind != "cell":
            raise FormError("Points have no facets, so no ds or dS. Use dx, which sums over them.")
        return super().region(kind, tag)


class Cloud(Mesh):
    """Physical points, at which fields of any mesh round them can be evaluated.

    ``points`` are the flat values of its coordinates. A point on a facet belongs to the cell that
    holds its hint, if there are ``hints``. ``remedy`` ends the error for a point outside a mesh.
    """

    def __init__(
        self,
        points: Version | Derived,
        dimension: int,
        tolerance: float,
        remedy: str,
        hints: Operand | None = None,
    ) -> None:
        is_version = isinstance(points, Version)
        count = (points if is_version else points.tape_version()).value.size // dimension  # type: ignore[union-attr]
        self._set_up(_CloudDomain(count, dimension), "points")
        self.tolerance = tolerance
        self.locations: dict[Mesh, Operand] = {}
        self.coordinates = Function(self.space((dimension,)), points, "coordinates")
        self._remedy = remedy
        self._hints = [] if hints is None else [hints]
        self._searches: dict[Mesh, Operation] = {}
        self._bases: dict[tuple[Domain, Element], PointBasis] = {}

    def space(self, shape: tuple[int, ...]) -> FunctionSpace:
        """The space with a value of this shape at each point."""
        return space_on(self, (Field("DG", "interval", 0, shape),))

    def basis(self, space: FunctionSpace) -> PointBasis:
        key = space.domain, space.element
        return self._bases.setdefault(key, PointBasis(*key))

    def location(self, mesh: Mesh) -> Operand:
        """Where the points are in a mesh. It follows them and the mesh's coordinates."""
        if mesh not in self.locations:
            self.locations[mesh] = Derived(self._search(mesh))
        return self.locations[mesh]

    @no_annotations
    def inside(self, mesh: Mesh) -> np.ndarray:
        """Whether each point lies in a mesh now."""
        search = self._search(mesh)
        assert isinstance(search.block, Locate)
        return search.block.search([version.value for version in search.versions()])[:, -1] >= 0

    def _search(self, mesh: Mesh) -> Operation:
        if isinstance(mesh, Cloud):
            raise FormError(
                f"A function on {mesh} has values only at its own points. Read them from "
                ".dat.data_ro or .as_array()."
            )
        if mesh.domain.dimension != self.domain.dimension:
            raise MeshError(
                f"Points with {self.domain.dimension} coordinates cannot lie in {mesh}, whose "
                f"points have {mesh.domain.dimension}."
            )
        if mesh not in self._searches:
            block = Locate(mesh.domain, self.tolerance, self._remedy)
            operands = [mesh.coordinates, self.coordinates, *self._hints]
            self._searches[mesh] = Operation(block, operands)
        return self._searches[mesh]

    @cached_property
    def geometry(self) -> Operand:
        return Fixed(Version(self.domain.initial_coordinates))

    @property
    def data(self) -> MeshData:
        raise UnsupportedError(
            f"{self} has no cells to mark, refine, draw or save. Its points are in "
            ".coordinates.dat.data_ro."
        )

    def num_vertices(self) -> int:
        return self.num_cells()

    def num_facets(self) -> int:
        return 0

    def require_element(self, element: Element) -> None:
        if any(field.degree for field in element):
            raise InputError(f"A space on {self} has one value at each point: use 'DG', 0.")

    def node_positions(self, field: Field) -> np.ndarray:
        return self.coordinates.dat.data_ro  # type: ignore[no-any-return]

    def stand_in(self, quantity: Any) -> Function | None:
        if quantity._domain is not self:
            return None
        if not isinstance(quantity, ufl.SpatialCoordinate):
            raise FormError(
                f"Points have no {type(quantity).__name__}. Interpolate that of the parent mesh."
            )
        return self.coordinates

    def __repr__(self) -> str:
        return f"VertexOnlyMesh(number {self.ufl_id()}, {self.num_cells()} points)"

    __str__ = __repr__


def dofs_of(nodes: np.ndarray, block_size: int) -> np.ndarray:
    return (nodes[:, None] * np.intp(block_size) + np.arange(block_size)).ravel()


def some_points(points: Version, chosen: np.ndarray, dimension: int) -> Version:
    index = dofs_of(chosen, dimension)
    return record(Take(index, points.value.shape, index.shape), [points])[0]


def read_points(given: Any, mesh: Mesh) -> tuple[Version, bool]:
    """A user's points, which may be taped, as flat values; and whether they were a single one."""
    version, dimension = as_version(given), mesh.domain.dimension
    shape, size = version.value.shape, version.value.size
    is_single = len(shape) < 2 and size == dimension
    if not size or not (is_single or shape[1:] == (dimension,) or len(shape) == dimension == 1):
        raise MeshError(
            f"The points have shape {shape}, but this mesh needs ({dimension},) for one point or "
            f"(n, {dimension}) for several."
        )
    return record(Take(slice(None), shape, (size,)), [version])[0], is_single


def recent(mesh: Mesh, key: Hashable, make: Callable[[], Kept]) -> Kept:
    """What ``make`` returns, kept for the last few keys, so that a time loop searches once."""
    kept = mesh.recent_clouds
    found = kept.pop(key) if key in kept else make()
    kept[key] = found
    if len(kept) > _CLOUDS_KEPT:
        del kept[next(iter(kept))]
    return found  # type: ignore[no-any-return]
