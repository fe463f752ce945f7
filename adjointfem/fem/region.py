"""Cells or facets in batches, with the tables through which kernels reach their dofs."""

from collections.abc import Callable
from functools import cache

import numpy as np

from adjointfem.errors import FormError
from adjointfem.kernels.jit import BATCH_COLUMNS, LANES
from adjointfem.mesh import Topology
from adjointfem.mesh.reference import local_entities


class Region:
    """``cells`` is indexed [batch, lane, side]. A batch's facets have the same local numbers."""

    def __init__(
        self,
        cells: np.ndarray,
        batches: np.ndarray,
        facets: np.ndarray | None = None,
        owned_nodes: np.ndarray | None = None,
    ) -> None:
        self.cells = cells
        self.batches = np.ascontiguousarray(batches, dtype=np.int32)
        self._facets = facets
        self._owned_nodes = owned_nodes
        self._tables: dict[tuple[str, int], np.ndarray] = {}

    def table(self, numbering: tuple[str, int], nodes: Callable[[], np.ndarray]) -> np.ndarray:
        """Node numbers, indexed [batch, side and local node, lane]."""
        if numbering not in self._tables:
            if numbering[0] == "dual":
                found = self._owned_nodes
            elif numbering[0] == "facet":
                if self._facets is None:
                    raise FormError("FacetArea has a meaning only in ds and dS integrals.")
                found = np.broadcast_to(self._facets[..., None], self.cells.shape)
            else:
                found = nodes().take(self.cells, axis=0)
            assert found is not None
            by_lane = found.reshape(len(self.batches), LANES, -1)
            self._tables[numbering] = np.ascontiguousarray(by_lane.swapaxes(1, 2), dtype=np.int32)
        return self._tables[numbering]


def _in_lanes(members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Members in rows of LANES, the last one repeated to fill up, and their batch table."""
    padded = np.concatenate([members, members[-1:].repeat(-len(members) % LANES)])
    batches = np.zeros((len(padded) // LANES, BATCH_COLUMNS), dtype=np.int32)
    batches[:, 0] = np.minimum(len(members) - LANES * np.arange(len(batches)), LANES)
    return padded.reshape(-1, LANES), batches


def cell_region(cells: np.ndarray) -> Region:
    lanes, batches = _in_lanes(cells)
    return Region(lanes[..., None], batches)


def interpolation_region(cell_nodes: np.ndarray, owners: np.ndarray) -> Region:
    """The cells that compute some nodes. ``owners`` are places in the flattened ``cell_nodes``."""
    is_owner = np.zeros(cell_nodes.shape, dtype=bool)
    is_owner.flat[owners] = True
    is_needed = np.zeros(len(cell_nodes), dtype=bool)
    is_needed[owners // cell_nodes.shape[1]] = True
    lanes, batches = _in_lanes(np.flatnonzero(is_needed))
    owned = np.where(is_owner.take(lanes, axis=0), cell_nodes.take(lanes, axis=0), -1)
    return Region(lanes[..., None], batches, owned_nodes=owned)


def facet_region(topology: Topology, facets: np.ndarray, sides: int) -> Region:
    if not len(facets):
        return cell_region(facets)
    views = np.zeros((len(facets), 3), dtype=np.int32)
    if sides == 1:
        first_cells, views[:, 0] = topology.first_sides(facets)
        cells = first_cells[:, None]
    else:
        cells, views[:, :2] = topology.facet_cells[facets], topology.facet_local[facets]
        if not topology.is_simplex:
            views[:, 2] = _permutations(topology, cells, views)
    codes = views @ np.array([64, 8, 1])
    groups = [_in_lanes(np.flatnonzero(codes == code)) for code in np.unique(codes)]
    members, batches = (np.concatenate(arrays) for arrays in zip(*groups, strict=True))
    batches[:, 1:] = views[members[:, 0]]
    # Interleaving the groups makes one pass over the mesh instead of one for each.
    order = np.argsort(members[:, 0])
    return Region(cells[members[order]], batches[order], facets[members[order]])


def _permutations(topology: Topology, cells: np.ndarray, local: np.ndarray) -> np.ndarray:
    """For each facet, the permutation that puts the second side's points on the first side's."""
    corners = local_entities(topology.cell_type, topology.dimension - 1)
    first, second = (topology.cells[cells[:, s, None], corners[local[:, s]]] for s in (0, 1))
    matches = [
        (second[:, image] == first).all(axis=1) for image in _corner_images(corners.shape[1])
    ]
    return np.argmax(matches, axis=0)


@cache
def _corner_images(corners: int) -> list[list[int]]:
    """Where FFCx's quadrature permutations take the corners of a reference facet."""
    if corners == 2:
        return [[0, 1], [1, 0]]
    images, points = [], [(0, 0), (1, 0), (0, 1), (1, 1)]
    for _ in range(4):
        images += [[x + 2 * y for x, y in points], [y + 2 * x for x, y in points]]
        points = [(y, 1 - x) for x, y in points]
    return images
