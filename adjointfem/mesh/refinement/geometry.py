"""Vertex numbers and nodes for the pieces of a mesh."""

import numpy as np

from adjointfem.mesh.arrays import chunks, first_uses, frozen, row_ids
from adjointfem.mesh.data import MeshData, combine
from adjointfem.mesh.lattice import lattice_numbers
from adjointfem.mesh.reference import reference_nodes, shape_functions
from adjointfem.mesh.refinement.pieces import Pieces
from adjointfem.mesh.topology import Topology


def fine_mesh(coarse: MeshData, pieces: Pieces) -> tuple[MeshData, np.ndarray]:
    """The pieces as an untagged mesh, and their parent coordinates in its order of vertices."""
    cell_type, degree = coarse.topology.cell_type, coarse.degree
    cells, coordinates = _in_order_of_use(pieces.cells), pieces.coordinates
    marks = None if pieces.states is None else frozen(np.column_stack([cells, pieces.states]))
    if coarse.topology.is_simplex:
        order = np.argsort(cells, axis=1)
        order += np.arange(0, cells.size, cells.shape[1])[:, None]
        cells = cells.take(order)
        coordinates = coordinates.reshape(cells.size, -1).take(order, 0)
    topology = Topology(cell_type, cells, int(cells.max()) + 1)

    nodes = topology.cells
    if coarse.periodic:
        nodes = _unwrapped(coarse, nodes, pieces.parents, coordinates)
    if degree > 1:
        corners = Topology(cell_type, nodes, int(nodes.max()) + 1) if coarse.periodic else topology
        nodes = _in_order_of_use(lattice_numbers(corners, degree))
    mesh = MeshData(
        topology,
        _points(coarse, nodes, pieces.parents, coordinates),
        nodes,
        np.arange(topology.num_vertices),
        np.arange(topology.num_cells),
        degree=degree,
        periodic=coarse.periodic,
        bisection_marks=marks,
    )
    return mesh, coordinates


def _in_order_of_use(numbers: np.ndarray) -> np.ndarray:
    """Renumber by first use, so that the fine mesh inherits the locality of the coarse cells."""
    first = first_uses(numbers)
    renumbered = np.empty(len(first), dtype=np.int32)
    renumbered[numbers.take(np.sort(first[first >= 0]))] = np.arange(np.count_nonzero(first >= 0))
    return renumbered.take(numbers)


def _unwrapped(
    coarse: MeshData, cells: np.ndarray, parents: np.ndarray, coordinates: np.ndarray
) -> np.ndarray:
    """Corner nodes for a periodic mesh: a vertex on a seam gets one for each side.

    The side is told by the coarse nodes of the edge or face that the vertex lies in.
    """
    topology = coarse.topology
    corners = coarse.cell_nodes[:, : topology.cells.shape[1]]
    is_copy = corners != coarse.vertex_nodes[topology.cells]
    on_seam = np.zeros(topology.num_vertices, dtype=bool)
    on_seam[topology.cells[is_copy]] = True
    near = np.flatnonzero(on_seam[topology.cells].any(axis=1)[parents])

    places = coordinates[near].reshape(-1, topology.dimension)
    owners = np.repeat(parents[near], cells.shape[1])
    within = shape_functions(topology.cell_type, 1, places)[0] > 1e-13
    # Away from the seam all cells agree on those nodes, and the vertex's own number will do.
    split = (within & is_copy[owners]).any(axis=1)
    supports = np.sort(np.where(within, corners[owners], -1)[split], axis=1)
    nodes, numbers = cells.copy(), cells[near].ravel()
    numbers[split] = cells.max() + 1 + row_ids(np.column_stack([numbers[split], supports]))
    nodes[near] = numbers.reshape(-1, cells.shape[1])
    return _in_order_of_use(nodes)


def _points(
    coarse: MeshData, nodes: np.ndarray, parents: np.ndarray, coordinates: np.ndarray
) -> np.ndarray:
    """Evaluate the coarse geometry at each node, which leaves the domain exactly as it was."""
    cell_type = coarse.topology.cell_type
    corner_weights = shape_functions(cell_type, 1, reference_nodes(cell_type, coarse.degree))[0]
    first = first_uses(nodes)
    points = np.empty((len(first), coarse.points.shape[1]))
    for part in chunks(len(first)):
        cells, local = np.divmod(first[part], nodes.shape[1])
        places = (corner_weights[local, None] @ coordinates.take(cells, 0))[:, 0]
        weights = shape_functions(cell_type, coarse.degree, places)[0]
        parent_nodes = coarse.cell_nodes.take(parents[cells], 0)
        points[part] = combine(weights, coarse.points, parent_nodes, slice(None))
    return points
