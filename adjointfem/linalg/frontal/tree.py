"""The tree of fronts of a structurally symmetric pattern."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from adjointfem.linalg.frontal.simd import compiled, internal

# A child joins its parent if that stores fewer zeros than a front of its own is worth.
_ZEROS_PER_FRONT, _ZEROS_PER_BORDER_UNKNOWN = 80, 4


class Tree(NamedTuple):
    """Fronts, children first. Each lists its own unknowns and then its border, in pivot order."""

    starts: np.ndarray
    unknowns: np.ndarray
    pivots: np.ndarray
    children: np.ndarray
    rank: np.ndarray
    spans: np.ndarray
    """The number of fronts in each one's subtree."""

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def counts(self) -> tuple[float, float, float]:
        """The entries stored, the entries passed from child to parent, and the multiplications."""
        sizes, borders = self.sizes.astype(float), (self.sizes - self.pivots).astype(float)
        stored = (self.pivots * (sizes + borders + 8)).sum() / 2
        return stored, (borders**2).sum() / 2, (sizes**3 - borders**3).sum() / 6


def build_tree(
    graph: sp.csr_array, order: np.ndarray, groups: np.ndarray, late: np.ndarray
) -> Tree:
    """The tree for eliminating the graph's nodes in ``order``.

    Node i stands for the unknowns from ``groups[i]`` to ``groups[i + 1]``. Within a front, the
    ``late`` nodes come last, since their pivots are zero until their neighbours have gone.
    """
    graph = graph[order][:, order]
    indptr, indices = graph.indptr.astype(np.int64), graph.indices.astype(np.int32, copy=False)
    weights, count = np.diff(groups)[order], len(order)
    parents, borders = np.full(count, -1), np.zeros(count, np.int64)
    _count_borders(indptr, indices, weights, parents, borders, np.empty(count, np.int64))

    by_parent = np.lexsort((-borders, parents))
    tops, sizes = np.arange(count), np.ones(count, np.int64)
    _merge(by_parent, parents, borders, weights.copy(), tops, sizes)
    fronts = np.flatnonzero(tops == np.arange(count))
    number = np.empty(count, np.int64)
    _number_children_first(fronts, parents, tops, sizes.copy(), number)
    spans = sizes[fronts][np.argsort(number[fronts])]
    children = np.bincount(
        number[tops[parents[fronts][parents[fronts] >= 0]]], minlength=len(fronts)
    )

    sequence = np.argsort(2 * number[tops] + late[order], kind="stable")
    position = np.empty(count, np.int64)
    position[sequence] = np.arange(count)
    own = np.bincount(number[tops])
    nodes = np.empty(count + borders[fronts].sum(), np.int64)
    starts, scratch = np.zeros(len(fronts) + 1, np.int64), np.full((2, count), -1)
    _list_fronts(indptr, indices, sequence, position, own, children, starts, nodes, *scratch)

    firsts, weights = groups[order][sequence], weights[sequence]
    nodes = nodes[: starts[-1]]
    rank = np.empty(groups[-1], np.int32)
    rank[expand(firsts, weights)] = np.arange(len(rank))
    ends = np.concatenate([[0], np.cumsum(weights[nodes])])
    pivots = ends[starts[:-1] + own] - ends[starts[:-1]]
    return Tree(ends[starts], expand(firsts[nodes], weights[nodes]), pivots, children, rank, spans)


def expand(firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges that start at ``firsts``, one after another."""
    shifts = firsts - (np.cumsum(lengths) - lengths)
    return (shifts.repeat(lengths) + np.arange(lengths.sum())).astype(np.int32)


@compiled
def _count_borders(
    indptr: Any, indices: Any, weights: Any, parents: Any, borders: Any, seen: Any
) -> None:
    """The elimination tree, and the unknowns below the diagonal in each column of the factor."""
    for row in range(len(parents)):
        seen[row] = row
        for entry in range(indptr[row], indptr[row + 1]):
            node = np.int64(indices[entry])
            while node < row and seen[node] != row:
                seen[node] = row
                borders[node] += weights[row]
                if parents[node] < 0:
                    parents[node] = row
                node = parents[node]


@compiled
def _merge(by_parent: Any, parents: Any, borders: Any, pivots: Any, tops: Any, sizes: Any) -> None:
    """Find each node's front, named by its top node, and the number of fronts in each subtree."""
    for child in by_parent:
        parent = parents[child]
        if parent >= 0:
            zeros = pivots[child] * (pivots[parent] + borders[parent] - borders[child])
            sizes[parent] += sizes[child]
            if zeros <= _ZEROS_PER_FRONT + _ZEROS_PER_BORDER_UNKNOWN * borders[child]:
                tops[child] = parent
                pivots[parent] += pivots[child]
                sizes[parent] -= 1
    for node in range(len(tops) - 1, -1, -1):
        tops[node] = tops[tops[node]]


@compiled
def _number_children_first(fronts: Any, parents: Any, tops: Any, sizes: Any, number: Any) -> None:
    """Each subtree gets a range of numbers, which its root ends. ``sizes`` is used up."""
    free = len(fronts)
    for index in range(len(fronts) - 1, -1, -1):
        front = fronts[index]
        if parents[front] < 0:
            end = free
            free -= sizes[front]
        else:
            end = sizes[tops[parents[front]]]
            sizes[tops[parents[front]]] -= sizes[front]
        number[front] = sizes[front] = end - 1


@compiled
def _list_fronts(
    indptr: Any, indices: Any, sequence: Any, position: Any, own: Any, children: Any, starts: Any,
    nodes: Any, seen: Any, waiting: Any,
) -> None:  # fmt: skip
    """A front's border is what lies beyond it among its neighbours and its children's borders."""
    end = depth = last = np.int64(0)
    for front in range(len(own)):
        first, last = last, last + own[front]
        for node in range(first, last):
            nodes[end] = node
            end += 1
        border = end
        for child in waiting[depth - children[front] : depth]:
            for node in nodes[starts[child] + own[child] : starts[child + 1]]:
                if node >= last and seen[node] != front:
                    seen[node], nodes[end] = front, node
                    end += 1
        for row in sequence[first:last]:
            for entry in range(indptr[row], indptr[row + 1]):
                node = position[indices[entry]]
                if node >= last and seen[node] != front:
                    seen[node], nodes[end] = front, node
                    end += 1
        _sort(nodes, border, end)
        depth -= children[front]
        if end > border:
            waiting[depth] = front
            depth += 1
        starts[front + 1] = end


@internal
def _sort(values: Any, start: int, stop: int) -> None:
    """Shell's sort, which compiles in a fraction of the time that Numba's own does."""
    gap = stop - start
    while gap > 1:
        gap = gap // 3 + 1 if gap > 12 else 1
        for index in range(start + gap, stop):
            value, place = values[index], index
            while place - gap >= start and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value
