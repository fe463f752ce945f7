"""Joining the sides of a mesh."""

from dataclasses import replace

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.arrays import first_uses
from adjointfem.mesh.checked import require_manifold
from adjointfem.mesh.data import MeshData
from adjointfem.mesh.orientation import oriented_mesh
from adjointfem.mesh.reference import local_entities

_TOO_COARSE = (
    "A periodic mesh needs at least 3 cells across, and somewhere this one has fewer. "
    "Generate a finer mesh."
)


def join_vertices(mesh: MeshData, pairs: np.ndarray) -> tuple[MeshData, np.ndarray]:
    """Make each pair of vertices one. Also returns the new number of every old vertex.

    A vertex on an axis of rotation is paired with itself. The cells keep their numbers, and the
    result has no tags.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    topology, nodes = mesh.topology, mesh.vertex_nodes
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(nodes), len(nodes)))
    classes = connected_components(links, directed=False)[1]
    leaders, joined_vertices = np.unique(first_uses(classes)[classes], return_inverse=True)
    _require_distinct_edges(mesh, joined_vertices, pairs[pairs[:, 0] == pairs[:, 1], 0])

    owners = np.arange(len(mesh.points))
    owners[nodes] = nodes[leaders[joined_vertices]]
    joined = replace(
        oriented_mesh(
            topology.cell_type, mesh.points, mesh.cell_nodes, degree=mesh.degree, owners=owners
        ),
        input_vertex_indices=mesh.input_vertex_indices[leaders],
        input_cell_indices=mesh.input_cell_indices,
    )
    try:
        require_manifold(joined)
    except MeshError as error:
        raise MeshError(
            f"{_TOO_COARSE} Or else the paired sides are not all on the boundary."
        ) from error
    return joined, joined_vertices


def _require_distinct_edges(mesh: MeshData, joined: np.ndarray, on_axis: np.ndarray) -> None:
    """Entities are known by their vertices, so no vertex may see two copies of a neighbour."""
    topology = mesh.topology
    copied = np.bincount(joined)[joined] > 1
    cells = topology.cells[copied[topology.cells].any(axis=1)]
    edges = cells[:, local_entities(topology.cell_type, 1)].reshape(-1, 2).astype(np.int64)
    start, end = np.concatenate([edges, edges[:, ::-1]]).T
    if (joined[start] == joined[end]).any():
        raise MeshError(_TOO_COARSE)
    start, end = (column[~np.isin(start, on_axis)] for column in (start, end))
    keys = start * topology.num_vertices
    if len(np.unique(keys + joined[end])) < len(np.unique(keys + end)):
        raise MeshError(_TOO_COARSE)
