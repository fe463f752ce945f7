"""Joining the sides of a mesh."""

from dataclasses import replace

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.arrays import first_uses
from adjointfem.mesh.checked import require_manifold
from adjointfem.mesh.data import MeshData
from adjointfem.mesh.orientation import oriented_mesh
from adjointfem.mesh.reference import local_entities
from adjointfem.mesh.refinement.edge_split import split_edge

_MOST_SPLITS = 20
_TOO_COARSE = (
    "A periodic mesh needs at least 3 cells across, and somewhere this one has fewer. "
    "Generate a finer mesh."
)


def join_vertices(mesh: MeshData, pairs: np.ndarray) -> MeshData:
    """Make each pair of vertices one. A vertex on an axis of rotation is paired with itself.

    Entities are known by their vertices, so no vertex may reach two copies of a neighbour. Where
    a few edges of a simplex mesh do, they are halved first, and the result has more cells.
    """
    for _ in range(_MOST_SPLITS + 1):
        leaders, joined = _classes(pairs, mesh.topology.num_vertices)
        edge = _ambiguous_edge(mesh, joined, on_axis=pairs[pairs[:, 0] == pairs[:, 1], 0])
        if edge is None:
            return _joined_mesh(mesh, leaders, joined)
        # An edge within a side has an image, which would have to be halved with it.
        if not mesh.topology.is_simplex or np.isin(edge, pairs).all():
            break
        mesh, renumbered = split_edge(mesh, *edge)
        pairs = renumbered[pairs]
    raise MeshError(_TOO_COARSE)


def _classes(pairs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The lowest old vertex of each new one, and the new vertex of each old one."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    classes = connected_components(links, directed=False)[1]
    return np.unique(first_uses(classes)[classes], return_inverse=True)


def _ambiguous_edge(mesh: MeshData, joined: np.ndarray, on_axis: np.ndarray) -> tuple | None:
    """One of two edges from one vertex that joining would give the same ends."""
    topology = mesh.topology
    copied = np.bincount(joined)[joined] > 1
    cells = topology.cells[copied[topology.cells].any(axis=1)]
    edges = cells[:, local_entities(topology.cell_type, 1)].reshape(-1, 2).astype(np.int64)
    if (joined[edges[:, 0]] == joined[edges[:, 1]]).any():
        raise MeshError(_TOO_COARSE)
    edges = np.concatenate([edges, edges[:, ::-1]])
    start, end = edges[~np.isin(edges[:, 0], on_axis)].T
    start, end = np.divmod(np.unique(start * len(joined) + end), len(joined))
    keys = start * len(joined) + joined[end]
    order = np.argsort(keys, kind="stable")
    repeats = order[1:][np.diff(keys[order]) == 0]
    return (start[repeats[0]], end[repeats[0]]) if len(repeats) else None


def _joined_mesh(mesh: MeshData, leaders: np.ndarray, joined: np.ndarray) -> MeshData:
    topology, nodes = mesh.topology, mesh.vertex_nodes
    owners = np.arange(len(mesh.points))
    owners[nodes] = nodes[leaders[joined]]
    result = oriented_mesh(
        topology.cell_type, mesh.points, mesh.cell_nodes, degree=mesh.degree, owners=owners
    )
    renumbered = np.searchsorted(result.input_vertex_indices, owners[nodes])
    inputs = np.empty(len(leaders), dtype=np.int32)
    inputs[renumbered[leaders]] = mesh.input_vertex_indices[leaders]
    result = replace(
        result, input_vertex_indices=inputs, input_cell_indices=mesh.input_cell_indices
    )
    try:
        require_manifold(result)
    except MeshError as error:
        raise MeshError(
            f"{_TOO_COARSE} Or else the paired sides are not all on the boundary."
        ) from error

    facets, groups = topology.entities(topology.dimension - 1), mesh.facet_tags.members
    tagged = np.unique(np.concatenate([np.empty(0, dtype=int), *groups.values()]))
    found = result.topology.find_facets(renumbered[facets[tagged]])
    members = {tag: np.unique(found[np.searchsorted(tagged, own)]) for tag, own in groups.items()}
    return result.with_tags(facets=replace(mesh.facet_tags, members=members), cells=mesh.cell_tags)
