"""A mesh with all that is worked out from it once: numberings, regions, spaces and forms."""

import warnings
import weakref
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from adjointfem.errors import AdjointFEMWarning, InvertedCellError, MeshError
from adjointfem.fem.numbering import NodeMap, number_nodes
from adjointfem.fem.region import Region, cell_region, facet_region, interpolation_region
from adjointfem.kernels.elements import Field
from adjointfem.mesh import MeshData
from adjointfem.mesh.jacobians import cell_orientations

Kept = TypeVar("Kept")


class Domain:
    """``data`` keeps the points that the mesh was made with; current coordinates are passed in."""

    def __init__(self, data: MeshData) -> None:
        self.data = data
        self.topology = data.topology
        self.dimension = data.points.shape[1]
        self.coordinate_field = Field(
            "DG" if data.periodic else "P",
            self.topology.cell_type,
            data.degree,
            (self.dimension,),
            "equispaced",
        )
        self.owner: Callable[[], Any] = lambda: None  # a weak reference to the user's mesh
        self._kept: dict[Hashable, Any] = {}
        self._sound: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()
        self._last_moved: tuple[np.ndarray, MeshData] | None = None

    def keep(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        """What ``make`` returns, made once for each key."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]  # type: ignore[no-any-return]

    def nodes(self, field: Field) -> NodeMap:
        field = field._replace(dual=False)
        if field.family == "facet":
            facets = self.topology.dimension - 1
            return NodeMap(self.topology.cell_entities(facets), self.topology.num_entities(facets))
        return self.keep(field.numbering, lambda: number_nodes(self.topology, field))

    def node_owners(self, field: Field) -> np.ndarray:
        """For each node, one place where it stands in the flattened ``cell_nodes``."""

        def find() -> np.ndarray:
            cell_nodes, count = self.nodes(field)
            owners = np.empty(count, dtype=np.int32)
            owners[cell_nodes.ravel()] = np.arange(cell_nodes.size, dtype=np.int32)
            return owners

        return self.keep(("owners", field.numbering), find)

    @cached_property
    def initial_coordinates(self) -> np.ndarray:
        """The dofs of the coordinate field."""
        data = self.data
        if data.cell_nodes is self.topology.cells and not data.periodic:
            values = data.points.reshape(-1)
        else:
            rows = data.cell_nodes.ravel()[self.node_owners(self.coordinate_field)]
            values = data.points[rows].reshape(-1)
        self._sound[id(values)] = values
        return values

    def moved(self, coordinates: np.ndarray) -> MeshData:
        """The mesh data with its nodes at these coordinates."""
        data = self.data
        if coordinates is self.initial_coordinates:
            return data
        last = self._last_moved
        if last is None or last[0] is not coordinates or not _same_tags(last[1], data):
            points = data.points.copy()
            nodes = self.nodes(self.coordinate_field).cell_nodes
            points[data.cell_nodes] = coordinates.reshape(-1, self.dimension)[nodes]
            last = self._last_moved = coordinates, data.with_points(points)
        return last[1]

    def require_sound(self, coordinates: np.ndarray) -> None:
        """Refuse coordinates that fold the mesh. Mirroring all of it is no fold."""
        if self._sound.get(id(coordinates)) is coordinates:
            return
        if not np.isfinite(coordinates).all():
            raise MeshError("The mesh's coordinates hold NaN or infinity.")
        before = self.keep("orientations", lambda: self._orientations(self.initial_coordinates))
        change = self._orientations(coordinates) * before
        if not (change == -1).all() and len(inverted := np.flatnonzero(change != 1)):
            where = self.data.cell_midpoints()[inverted[0]].round(6).tolist()
            raise InvertedCellError(
                f"The mesh's coordinates turn {len(inverted)} of its {len(change)} cells inside "
                f"out or flat, such as the one first centred at {where}. Move the mesh less, or "
                "spread the motion more smoothly."
            )
        self._sound[id(coordinates)] = coordinates

    def _orientations(self, coordinates: np.ndarray) -> np.ndarray:
        field, points = self.coordinate_field, coordinates.reshape(-1, self.dimension)
        return cell_orientations(field.cell, field.degree, points, self.nodes(field).cell_nodes)

    def region(self, kind: str, tag: int | str | None) -> Region:
        """The cells or facets of one kind of integral that have a tag, or all of them."""
        tags = self.data.cell_tags if kind == "cell" else self.data.facet_tags
        members = None if tag is None else tags.lookup(tag)
        # The members stay with their region, so that their id is not used again.
        make = lambda: (self._make_region(kind, members, tag), members)  # noqa: E731
        return self.keep(("region", kind, id(members)), make)[0]

    def _make_region(self, kind: str, members: np.ndarray | None, tag: Any) -> Region:
        topology = self.topology
        if kind == "cell":
            everywhere = np.arange(topology.num_cells, dtype=np.int32)
            return cell_region(everywhere if members is None else members)
        is_interior = kind == "interior_facet"
        facets = topology.interior_facets if is_interior else topology.exterior_facets
        if members is not None:
            facets = members[np.isin(members, facets)]
            if not len(facets):
                used, other = ("dS", "ds") if is_interior else ("ds", "dS")
                place = "on the boundary" if is_interior else "inside the mesh"
                message = (
                    f"{used}({tag!r}) is zero: every facet with that tag lies {place}. "
                    f"Use {other}({tag!r}) to integrate over them."
                )
                warnings.warn(message, AdjointFEMWarning, stacklevel=2)
        return facet_region(topology, facets, 2 if is_interior else 1)

    def interpolation_region(self, field: Field, nodes: np.ndarray | None = None) -> Region:
        """The cells that interpolate these nodes, or all of the field's."""

        def make() -> Region:
            owners = self.node_owners(field)
            chosen = owners if nodes is None else owners[nodes]
            return interpolation_region(self.nodes(field).cell_nodes, chosen)

        subset = None if nodes is None else nodes.tobytes()
        return self.keep(("interpolation", field.numbering, subset), make)


def _same_tags(first: MeshData, second: MeshData) -> bool:
    return first.facet_tags is second.facet_tags and first.cell_tags is second.cell_tags
