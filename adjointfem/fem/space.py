"""The layout of a function's dofs: field after field, components interleaved at each node."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from adjointfem.errors import InputError, MeshError
from adjointfem.fem.domain import Domain
from adjointfem.fem.numbering import reference_positions
from adjointfem.kernels.elements import Element, Field, basix_element
from adjointfem.mesh import require_size
from adjointfem.mesh.data import combine
from adjointfem.mesh.reference import shape_functions

Where: TypeAlias = int | str | Sequence[int | str] | Callable[[np.ndarray], Any]


def field_offsets(domain: Domain, element: Element) -> tuple[int, ...]:
    """Where each field starts, and then the number of dofs."""

    def count() -> tuple[int, ...]:
        sizes = (domain.nodes(field).size * field.block_size for field in element)
        offsets = tuple(itertools.accumulate(sizes, initial=0))
        require_size(f"A space of {offsets[-1]:,} dofs", offsets[-1], 16 * offsets[-1])
        return offsets

    return domain.keep(("offsets", element), count)


def node_positions(domain: Domain, field: Field, coordinates: np.ndarray) -> np.ndarray:
    """Shape (nodes, geometric dimension)."""
    geometry = domain.coordinate_field
    cells, local = np.divmod(domain.node_owners(field), field.nodes_per_cell)
    weights = shape_functions(field.cell, geometry.degree, reference_positions(field))[0]
    points = coordinates.reshape(-1, domain.dimension)
    return combine(weights, points, domain.nodes(geometry).cell_nodes[cells], local)


def select(where: Callable[[np.ndarray], Any], positions: np.ndarray, what: str) -> np.ndarray:
    """The numbers of the positions at which a user's function is true."""
    chosen = np.asarray(where(positions.T))
    if chosen.dtype != bool or chosen.shape not in ((), (len(positions),)):
        raise InputError(
            f"The function that chooses {what} must return {len(positions)} booleans, one for "
            f"each column of x, as in `lambda x: x[0] < 0.5`; it returned {chosen.dtype} values "
            f"of shape {chosen.shape}."
        )
    if not chosen.any():
        raise MeshError(
            f"The function is true for none of the {what}, which lie between "
            f"{positions.min(axis=0).tolist()} and {positions.max(axis=0).tolist()}. "
            "Compare coordinates with numpy.isclose."
        )
    return np.flatnonzero(np.broadcast_to(chosen, len(positions)))


def boundary_nodes(domain: Domain, field: Field, where: Where, coordinates: Any) -> np.ndarray:
    """The sorted nodes on some tagged facets, on the boundary, or where a function is true."""
    if callable(where):
        return select(where, node_positions(domain, field, coordinates), "dofs")
    if field.family in ("DG", "R"):
        raise InputError(
            f"A {field.family} space has no dofs on facets, so a Dirichlet condition on "
            f"{where!r} would do nothing. Impose it weakly, with terms in ds."
        )
    is_several = isinstance(where, list | tuple | set | range | np.ndarray)
    tags: Any = tuple(where) if is_several else (where,)  # type: ignore[arg-type]
    if not tags:
        raise InputError("The list of tags for a Dirichlet condition is empty.")
    topology, facet_tags = domain.topology, domain.data.facet_tags
    groups = [
        topology.exterior_facets if tag == "on_boundary" else facet_tags.lookup(tag) for tag in tags
    ]

    def find() -> tuple[np.ndarray, Any]:
        cells, local = topology.first_sides(np.concatenate(groups))
        closures = np.array(basix_element(field).entity_closure_dofs[topology.dimension - 1])
        nodes = np.unique(domain.nodes(field).cell_nodes[cells[:, None], closures[local]])
        nodes.setflags(write=False)
        return nodes, groups  # kept, so that their ids are not used again

    return domain.keep(("boundary", field.numbering, *map(id, groups)), find)[0]
