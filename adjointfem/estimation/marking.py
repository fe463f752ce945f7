"""The next mesh, from the indicators on this one."""

from typing import Any

import numpy as np

from adjointfem import mesh as meshing
from adjointfem.model.mesh import Mesh

# At least this share of the cells is refined, so that a few bad ones do not take many rounds.
_LEAST_SHARE = 0.05
# When this much of the indicators' magnitude is left in their sum, the error has a clear sign.
_CLEAR_SIGN = 0.45
_OPPOSING_WEIGHT = 0.4
_MOST_HALVINGS = 4


def refined(mesh: Mesh, indicators: np.ndarray, fraction: float, project: Any) -> Mesh:
    """Bisect the fewest cells that hold a fraction of the indicators' magnitude (Dörfler).

    Then grade the mesh towards single vertices. Without indicators, or without simplices, all
    cells are refined.
    """
    data = mesh.data
    if not (indicators.any() and data.topology.is_simplex):
        return mesh.refine(project=project)
    ratios = _over_threshold(_priorities(indicators), fraction)
    marked, remaining = ratios >= 1, _bisections_at_corners(data, ratios)
    while marked.any():
        refinement = meshing.refine(data, marked, project=project)
        data, inside = refinement.mesh, refinement.parent_coordinates
        weights = np.concatenate([1 - inside.sum(axis=2, keepdims=True), inside], axis=2)
        inherited = remaining[refinement.parent_cells[:, None], weights.argmax(axis=2)]
        remaining = np.where(weights.max(axis=2) == 1, inherited, 0) - 1
        marked = np.asarray((remaining >= 0).any(axis=1))
    return Mesh(data, name=mesh.name)


def _priorities(indicators: np.ndarray) -> np.ndarray:
    """Refining a cell whose share opposes the error makes the error larger, so it can wait."""
    sizes, total = np.abs(indicators), indicators.sum()
    is_opposing = (indicators * np.sign(total) < 0) & (abs(total) > _CLEAR_SIGN * sizes.sum())
    return np.where(is_opposing, _OPPOSING_WEIGHT * sizes, sizes)


def _over_threshold(sizes: np.ndarray, fraction: float) -> np.ndarray:
    ranked = np.sort(sizes[sizes > 0])[::-1]
    totals = np.cumsum(ranked)
    last = max(int(np.searchsorted(totals, fraction * totals[-1])), int(_LEAST_SHARE * len(ranked)))
    # Cells that tie up to rounding go together, which keeps a symmetric mesh so.
    return np.asarray(sizes / ranked[last] * (1 + 1e-6))


def _bisections_at_corners(data: meshing.MeshData, ratios: np.ndarray) -> np.ndarray:
    """How often to bisect at each corner of each cell, by how far its vertex's cells stand out.

    At a singularity, halving the cells' width only halves their indicators. The richer element
    also misses much of their error, so the estimate is sharp only once they no longer dominate.
    """
    cells, dimension = data.topology.cells, data.topology.dimension
    logarithms = np.log2(np.maximum(ratios, 1e-3)).repeat(dimension + 1)
    halvings = np.bincount(cells.ravel(), logarithms) / np.bincount(cells.ravel()) - 1
    return np.asarray(np.floor(dimension * np.minimum(halvings, _MOST_HALVINGS))[cells])
