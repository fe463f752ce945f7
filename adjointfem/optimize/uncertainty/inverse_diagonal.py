"""The diagonal of a sparse matrix's inverse, for about the cost of factorising it.

Nested dissection orders the unknowns in a tree of dense fronts. With a front's own unknowns as 1
and the later ones that they touch as 2, elimination keeps P = F₁₁⁻¹ and X = P F₁₂. Going back down
the tree, the inverse Z has Z₁₂ = −X Z₂₂ and Z₁₁ = P − Z₁₂ Xᵀ, where the parent's front holds Z₂₂.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from adjointfem.mesh import require_size

_LEAF_SIZE = 64


@dataclass
class _Front:
    own: np.ndarray
    children: list["_Front"]
    later: np.ndarray = field(init=False)
    places: np.ndarray = field(init=False)
    """Where ``later`` stand in the parent's front."""
    pivot: np.ndarray = field(init=False)
    coupling: np.ndarray = field(init=False)


def inverse_diagonal(matrix: Any, positions: np.ndarray) -> np.ndarray:
    """For a symmetric matrix with a definite real part, whose unknowns sit at ``positions``."""
    matrix, size = sparse.csr_array(matrix), len(positions)
    edges = np.array(sparse.triu(matrix, 1).tocoo().coords)
    root = _dissect(np.arange(size), edges, positions)
    entries = _find_later(root, matrix, np.zeros(size, dtype=bool))
    require_size(f"The pointwise variance at {size:,} nodes", size, 2 * 16 * entries)
    _eliminate(root, matrix, np.full(size, -1))
    diagonal = np.empty(size, dtype=matrix.dtype)
    _invert(root, np.empty((0, 0)), diagonal)
    return diagonal


def _dissect(nodes: np.ndarray, edges: np.ndarray, positions: np.ndarray) -> _Front:
    """Halve the nodes along the axis that cuts the fewest. ``edges`` number them from 0."""
    if len(nodes) <= _LEAF_SIZE:
        return _Front(nodes, [])
    cuts = [_cut(coordinate, edges) for coordinate in positions[nodes].T]
    sides = min(cuts, key=lambda cut: np.count_nonzero(cut == 2))
    children, ends = [], sides[edges]
    for side in (0, 1):
        if (members := sides == side).any():
            inner = (np.cumsum(members) - 1)[edges[:, (ends == side).all(axis=0)]]
            children.append(_dissect(nodes[members], inner, positions))
    return _Front(nodes[sides == 2], children)


def _cut(coordinate: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """0 and 1 for the two halves, and 2 for the nodes that keep them apart."""
    sides, half = np.zeros(len(coordinate), dtype=np.int8), len(coordinate) // 2
    sides[np.argsort(coordinate, kind="stable")[half:]] = 1
    crossing = edges[:, sides[edges[0]] != sides[edges[1]]].ravel()
    sides[min((np.unique(crossing[sides[crossing] == side]) for side in (0, 1)), key=len)] = 2
    return sides


def _find_later(front: _Front, matrix: sparse.csr_array, is_done: np.ndarray) -> int:
    """Sets ``later`` throughout the tree, and counts the entries that elimination will keep."""
    entries = sum(_find_later(child, matrix, is_done) for child in front.children)
    is_done[front.own] = True
    touched = np.concatenate([matrix[front.own].indices, *(c.later for c in front.children)])
    front.later = np.unique(touched[~is_done[touched]])
    return entries + len(front.own) * (len(front.own) + len(front.later))


def _eliminate(front: _Front, matrix: sparse.csr_array, place: np.ndarray) -> np.ndarray:
    """The Schur complement on the front's later unknowns. ``place`` is all -1 between calls."""
    updates = [_eliminate(child, matrix, place) for child in front.children]
    unknowns, count = np.concatenate([front.own, front.later]), len(front.own)
    place[unknowns] = np.arange(len(unknowns))
    dense, rows = np.zeros((len(unknowns),) * 2, dtype=matrix.dtype), matrix[front.own].tocoo()
    is_new = place[rows.col] >= 0
    dense[rows.row[is_new], place[rows.col[is_new]]] = rows.data[is_new]
    for child in reversed(front.children):
        child.places = place[child.later]
        dense[np.ix_(child.places, child.places)] += updates.pop()
    place[unknowns] = -1
    front.pivot = np.linalg.inv(dense[:count, :count])
    front.coupling = front.pivot @ dense[:count, count:]
    return np.asarray(dense[count:, count:] - dense[:count, count:].T @ front.coupling)


def _invert(front: _Front, later: np.ndarray, diagonal: np.ndarray) -> None:
    mixed = -front.coupling @ later
    own = front.pivot - mixed @ front.coupling.T
    diagonal[front.own] = own.diagonal()
    del front.pivot, front.coupling
    if front.children:
        inverse = np.block([[own, mixed], [mixed.T, later]])
        for child in front.children:
            _invert(child, inverse[np.ix_(child.places, child.places)], diagonal)
