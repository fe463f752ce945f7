"""Global numbers for the nodes of an element. A node carries one dof for each component."""

from typing import NamedTuple

import basix
import numpy as np

from adjointfem.kernels.elements import Field, basix_element
from adjointfem.mesh import Topology, require_size
from adjointfem.mesh.reference import local_entities, reference_vertices


class NodeMap(NamedTuple):
    cell_nodes: np.ndarray
    size: int


def number_nodes(topology: Topology, field: Field) -> NodeMap:
    cells, per_cell = topology.num_cells, field.nodes_per_cell
    entries = cells * per_cell
    require_size(f"A {field.family}{field.degree} space on {cells:,} cells", entries, 16 * entries)
    if field.family == "R":
        return NodeMap(np.broadcast_to(np.int32(0), (cells, 1)), 1)
    if field.family == "DG":
        return NodeMap(np.arange(entries, dtype=np.int32).reshape(cells, -1), entries)
    if field.numbering == ("P", 1):
        return NodeMap(topology.cells, topology.num_vertices)

    entity_dofs = basix_element(field).entity_dofs
    dimensions = [d for d, dofs in enumerate(entity_dofs) if dofs[0]]
    # Nodes follow the lowest vertex of their entity, so that neighbours get close numbers.
    lowest = [_lowest_vertices(topology, d) for d in dimensions]
    sizes = np.repeat([len(entity_dofs[d][0]) for d in dimensions], [len(v) for v in lowest])
    order = np.argsort(np.concatenate(lowest), kind="stable")
    starts = np.empty(len(order), dtype=np.int32)
    starts[order] = np.cumsum(sizes[order]) - sizes[order]
    by_dimension = np.split(starts, np.cumsum([len(v) for v in lowest[:-1]], dtype=int))

    cell_nodes = np.empty((cells, per_cell), dtype=np.int32)
    for dimension, first_nodes in zip(dimensions, by_dimension, strict=True):
        entities = topology.cell_entities(dimension)
        for local, dofs in enumerate(entity_dofs[dimension]):
            places = _places_on_entity(topology, field, dimension, local)
            cell_nodes[:, dofs] = first_nodes[entities[:, local], None] + places
    return NodeMap(cell_nodes, int(sizes.sum()))


def _lowest_vertices(topology: Topology, dimension: int) -> np.ndarray:
    if dimension == topology.dimension and not topology.is_simplex:
        return topology.cells.min(axis=1)
    return topology.entities(dimension)[:, 0]


def _places_on_entity(topology: Topology, field: Field, dimension: int, local: int) -> np.ndarray:
    """Where each of an entity's local dofs stands in an order that all its cells agree on."""
    element = basix_element(field)
    dofs = element.entity_dofs[dimension][local]
    # Sorted simplices see a shared entity the same way round.
    if topology.is_simplex or len(dofs) == 1 or dimension == topology.dimension:
        return np.arange(len(dofs), dtype=np.int32)
    corners = local_entities(field.cell, dimension)[local]
    multilinear = basix.create_element(basix.ElementFamily.P, basix.CellType[field.cell], 1)
    weights = multilinear.tabulate(0, element.points[dofs])[0, :, :, 0][:, corners].round(10)
    rankings = np.argsort(topology.cells[:, corners], axis=1)
    codes = rankings @ len(corners) ** np.arange(len(corners))
    _, examples, which = np.unique(codes, return_index=True, return_inverse=True)
    places = [np.argsort(np.lexsort(weights[:, ranking].T)) for ranking in rankings[examples]]
    return np.array(places, dtype=np.int32)[which]


def reference_positions(field: Field) -> np.ndarray:
    """Where each local node sits: its point, or the centre of its entity if it is a moment."""
    element = basix_element(field)
    if field.is_nodal:
        return np.asarray(element.points)
    positions = np.empty((element.dim, element.points.shape[1]))
    for dimension, entities in enumerate(element.entity_dofs):
        for corners, dofs in zip(local_entities(field.cell, dimension), entities, strict=True):
            positions[dofs] = reference_vertices(field.cell)[corners].mean(axis=0)
    return positions
