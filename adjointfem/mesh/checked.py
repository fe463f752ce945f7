"""From unchecked points and cells to a valid mesh, numbered for locality."""

from dataclasses import replace

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.arrays import compact, format_point
from adjointfem.mesh.data import MeshData
from adjointfem.mesh.jacobians import FLAT, FOLDED, cell_orientations
from adjointfem.mesh.orientation import oriented_mesh
from adjointfem.mesh.reference import DIMENSIONS, reference_vertices
from adjointfem.mesh.topology import NonManifoldError, require_mesh_size


def checked_mesh(
    cell_type: str,
    points: np.ndarray,
    cell_nodes: np.ndarray,
    *,
    degree: int = 1,
    origins: np.ndarray | None = None,
) -> MeshData:
    """Validate cells whose nodes are in Basix's order, drop unused points and renumber.

    `origins` gives each cell's input index, where that is not its row.
    """
    require_mesh_size(cell_type, len(cell_nodes), degree=degree)
    require_indices(cell_nodes, len(points))
    used, _ = compact(cell_nodes, len(points))
    kept = _trimmed(points[used], used, cell_type)
    order = np.argsort(_morton_codes(kept), kind="stable")
    kept, used = kept[order], used[order]
    renumbered = np.empty(len(points), dtype=np.int32)
    renumbered[used] = np.arange(len(used))
    cell_nodes = renumbered[cell_nodes]

    corners = cell_nodes[:, : len(reference_vertices(cell_type))]
    cell_order = np.argsort(corners.min(axis=1), kind="stable")
    mesh = oriented_mesh(cell_type, kept, cell_nodes[cell_order], degree=degree)
    mesh = replace(
        mesh,
        input_vertex_indices=used[mesh.input_vertex_indices],
        input_cell_indices=cell_order if origins is None else origins[cell_order],
    )
    _require_sound_shapes(mesh)
    require_manifold(mesh)
    return mesh


def require_indices(cell_nodes: np.ndarray, num_points: int) -> None:
    """Refuse cells that name a point which does not exist."""
    if cell_nodes.min() < 0 or cell_nodes.max() >= num_points:
        cell, node = np.argwhere((cell_nodes < 0) | (cell_nodes >= num_points))[0]
        raise MeshError(
            f"Cell {cell} refers to point {cell_nodes[cell, node]}, but the {num_points} points "
            f"are numbered from 0 to {num_points - 1}."
        )


def require_manifold(mesh: MeshData) -> None:
    """Refuse repeated cells, and facets with more than two cells."""
    topology = mesh.topology
    try:
        sides = topology.facet_cells
    except NonManifoldError as error:
        suspects = error.cells
    else:
        # A repeated cell that touches no third has the same neighbour across every facet.
        facets = topology.cell_entities(topology.dimension - 1)
        pair_sums = np.where(sides[:, 1] < 0, -1, sides[:, 0] + sides[:, 1])[facets]
        suspects = np.flatnonzero((pair_sums[:, 0] >= 0) & (np.ptp(pair_sums, axis=1) == 0))
        if not len(suspects):
            return
        suspects = sides[facets[suspects[0], 0]]
    listed = f"The cells {np.sort(mesh.input_cell_indices[suspects]).tolist()}"
    place = format_point(mesh.points[mesh.cell_nodes[suspects[0]]].mean(axis=0))
    if len(np.unique(np.sort(topology.cells[suspects], axis=1), axis=0)) < len(suspects):
        raise MeshError(f"{listed}, near {place}, include duplicates. List each cell once.")
    raise MeshError(
        f"{listed}, near {place}, share one facet, so the mesh is not a manifold. "
        "At most two cells may meet at a facet."
    )


def spanned_dimension(points: np.ndarray) -> int:
    """The number of coordinates left once trailing ones that are zero to rounding are dropped."""
    sizes = np.abs(points).max(axis=0)
    return int(np.flatnonzero(sizes >= 1e-14 * sizes.max())[-1]) + 1


def _trimmed(points: np.ndarray, indices: np.ndarray, cell_type: str) -> np.ndarray:
    if not np.isfinite(points).all():
        row = np.flatnonzero(~np.isfinite(points).all(axis=1))[0]
        raise MeshError(f"Point {indices[row]} is {format_point(points[row])}: it must be finite.")
    if points.shape[1] < DIMENSIONS[cell_type]:
        raise MeshError(
            f"{cell_type} cells need points with at least {DIMENSIONS[cell_type]} coordinates, "
            f"not {points.shape[1]}."
        )
    return points[:, : max(DIMENSIONS[cell_type], spanned_dimension(points))]


def _morton_codes(points: np.ndarray) -> np.ndarray:
    """Positions along a Z-shaped curve through the bounding cube."""
    gdim = points.shape[1]
    if gdim == 1:
        return points[:, 0]
    offsets = points - points.min(axis=0)
    boxes = (offsets / (offsets.max() or 1.0) * (2**20 - 1)).astype(np.int64)
    bits = np.arange(10)
    spread = ((np.arange(1024)[:, None] >> bits & 1) << gdim * bits).sum(axis=1)
    return (spread[boxes >> 10] << 10 * gdim | spread[boxes & 1023]) @ (1 << np.arange(gdim))


def _require_sound_shapes(mesh: MeshData) -> None:
    topology = mesh.topology
    orientations = cell_orientations(topology.cell_type, mesh.degree, mesh.points, mesh.cell_nodes)
    repeated = (np.diff(np.sort(topology.cells, axis=1), axis=1) == 0).any(axis=1)
    measure = ("length", "area", "volume")[topology.dimension - 1]
    remedy = (
        "Check the order of its vertices, and that it is convex."
        if mesh.degree == 1
        else "Refine the mesh there, or let the mesher optimise its curved cells."
    )
    for bad, cause in (
        (repeated, "degenerate: it uses a vertex twice. Remove it, or mesh again."),
        (orientations == FLAT, f"degenerate: it has no {measure}. Remove it, or mesh again."),
        (orientations == FOLDED, f"twisted: its Jacobian changes sign. {remedy}"),
    ):
        if bad.any():
            cells = np.flatnonzero(bad)
            cell = cells[mesh.input_cell_indices[cells].argmin()]
            corners = mesh.points[mesh.cell_nodes[cell, : topology.cells.shape[1]]]
            others = f" The same holds for {len(cells) - 1} more." if len(cells) > 1 else ""
            raise MeshError(
                f"Cell {mesh.input_cell_indices[cell]} (counting from 0), with vertices at "
                f"{', '.join(map(format_point, corners))}, is {cause}{others}"
            )
