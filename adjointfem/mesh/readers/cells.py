"""From a file's blocks of cells to one array of one cell type."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.arrays import compact, first_uses, row_ids
from adjointfem.mesh.checked import require_indices
from adjointfem.mesh.readers.node_orders import to_basix_order
from adjointfem.mesh.readers.raw import RawMesh
from adjointfem.mesh.reference import DIMENSIONS, nodes_at, reference_nodes, reference_vertices

# For each of a quadrilateral's two diagonals, the corners of its two triangles.
_HALVES = np.array([[[0, 1, 3], [0, 3, 2]], [[0, 1, 2], [1, 3, 2]]])


@dataclass
class Cells:
    """Cells in Basix's order. `origins` numbers the file's distinct cell that each comes from.

    `distinct` gives that number for each cell as listed, repeats included.
    """

    cell_type: str
    degree: int
    points: np.ndarray
    nodes: np.ndarray
    origins: np.ndarray
    distinct: np.ndarray


def gather_cells(raw: RawMesh) -> Cells:
    """The elements of the highest dimension, without repeats, split into triangles if mixed."""
    kinds = _by_kind(raw)
    cell_type = _common_type(raw, kinds)
    points = raw.points
    firsts = np.arange(sum(len(places) for _, places in kinds.values()))
    parts, origins, degrees = [], [], set()
    for (kind, _), (nodes, places) in kinds.items():
        require_indices(nodes, len(raw.points))
        if raw.repeats_cells:
            ids = row_ids(np.sort(nodes[:, : len(reference_vertices(kind))], axis=1))
            firsts[places] = places[first_uses(ids)[ids]]
            kept = firsts[places] == places
            nodes, places = nodes[kept], places[kept]
        nodes, degree, points = to_basix_order(raw.convention, kind, nodes, points)
        if kind != cell_type:
            nodes, places = _split(nodes, degree, points), np.repeat(places, 2)
        parts.append(nodes)
        origins.append(places)
        degrees.add(degree)
    if len(degrees) > 1:
        raise MeshError(f"It mixes cells of the orders {sorted(degrees)}. Mesh with one order.")
    distinct = compact(firsts, len(firsts))[1][firsts]
    nodes = np.concatenate(parts)
    return Cells(cell_type, degree, points, nodes, distinct[np.concatenate(origins)], distinct)


def _by_kind(raw: RawMesh) -> dict[tuple[str, int], tuple[np.ndarray, np.ndarray]]:
    """For each type and number of nodes: the cells, and their places among all cells."""
    nodes, places = defaultdict(list), defaultdict(list)
    count = 0
    for block in raw.blocks_of(raw.dimension):
        kind = block.cell_type, block.nodes.shape[1]
        nodes[kind].append(block.nodes)
        places[kind].append(np.arange(count, count + len(block.nodes)))
        count += len(block.nodes)
    return {kind: (np.concatenate(nodes[kind]), np.concatenate(places[kind])) for kind in nodes}


def _common_type(raw: RawMesh, kinds: dict) -> str:
    counts: dict[str, int] = defaultdict(int)
    for (kind, _), (nodes, _) in kinds.items():
        counts[kind] += len(nodes)
    listing = " and ".join(f"{count} {kind} cells" for kind, count in counts.items())
    if set(counts) == {"triangle", "quadrilateral"}:
        raw.notices.append(f"It mixes {listing}. Each quadrilateral is split into two triangles.")
        return "triangle"
    if len(counts) > 1 or not counts.keys() <= DIMENSIONS.keys():
        problem = "Mixed cell types are" if len(counts) > 1 else "That cell type is"
        allowed = "tetrahedra or with hexahedra" if raw.dimension == 3 else "triangles"
        raise MeshError(f"It has {listing}. {problem} not supported: mesh with {allowed} alone.")
    return next(iter(counts))


def _split(nodes: np.ndarray, degree: int, points: np.ndarray) -> np.ndarray:
    """Halve each quadrilateral along a diagonal that lies inside it, preferring the shorter."""
    corners = np.pad(points[nodes[:, :4]], ((0, 0), (0, 0), (0, 3 - points.shape[1])))
    halves = corners[:, _HALVES]
    normals = np.cross(halves[..., 1, :] - halves[..., 0, :], halves[..., 2, :] - halves[..., 0, :])
    agreement = (normals[:, :, 0] * normals[:, :, 1]).sum(axis=2)
    lengths = ((corners[:, [0, 1]] - corners[:, [3, 2]]) ** 2).sum(axis=2)
    choices = (agreement * lengths[:, ::-1]).argmax(axis=1)

    weights = reference_nodes("triangle", degree)
    ends = reference_vertices("quadrilateral")[_HALVES]
    positions = ends[:, :, :1] + weights @ (ends[:, :, 1:] - ends[:, :, :1])
    table = nodes_at("quadrilateral", degree, positions.reshape(-1, 2)).reshape(2, -1)
    return np.take_along_axis(nodes, table[choices], axis=1).reshape(-1, len(weights))
