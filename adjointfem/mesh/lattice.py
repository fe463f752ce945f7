"""Global numbers for the equispaced nodes of cells, shared wherever cells touch."""

import numpy as np

from adjointfem.mesh.reference import (
    geometry_element,
    local_entities,
    reference_nodes,
    shape_functions,
)
from adjointfem.mesh.topology import Topology


def lattice_numbers(topology: Topology, degree: int) -> np.ndarray:
    """Each cell's nodes of `degree` in Basix's order. The vertices keep their numbers.

    The cells may have any orientation.
    """
    cell_type = topology.cell_type
    nodes = reference_nodes(cell_type, degree)
    corner_weights = shape_functions(cell_type, 1, nodes)[0]
    numbers = np.empty((topology.num_cells, len(nodes)), dtype=np.int32)
    offset = 0
    for dimension, entity_nodes in enumerate(geometry_element(cell_type, degree).entity_dofs):
        per_entity = len(entity_nodes[0])
        if not per_entity:
            continue
        for local, own in enumerate(entity_nodes):
            places = np.arange(per_entity)
            if per_entity > 1 and dimension < topology.dimension:
                corners = local_entities(cell_type, dimension)[local]
                weights = np.rint(corner_weights[own][:, corners] * degree**2)
                places = _agreed_places(topology.cells[:, corners], weights, base=degree**2 + 1)
            entities = topology.cell_entities(dimension)[:, local, None]
            numbers[:, own] = offset + entities * per_entity + places
        offset += topology.num_entities(dimension) * per_entity
    return numbers


def _agreed_places(vertices: np.ndarray, weights: np.ndarray, *, base: int) -> np.ndarray:
    """Rank an entity's nodes in a way that all its cells agree on.

    A node's weights on the entity's vertices, taken by global number, are the digits of its key.
    """
    ranks = vertices.argsort(axis=1).argsort(axis=1)
    return (float(base) ** ranks @ weights.T).argsort(axis=1).argsort(axis=1)
