"""Nested dissection by straight cuts through the mesh."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from adjointfem.linalg.frontal.simd import compiled, internal
from adjointfem.linalg.pattern import Pattern

_DIRECTIONS = {
    1: [[1]],
    2: [[1, 0], [0, 1], [1, 1], [1, -1]],
    3: [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1], [1, 1, -1], [1, -1, 1], [-1, 1, 1]],
}
_LEAF_UNKNOWNS = 8
_SAMPLES = 31
_LEFT, _RIGHT, _SEPARATOR, _GONE = range(4)


class Graph(NamedTuple):
    """Node i stands for the unknowns from ``groups[i]`` to ``groups[i + 1]``, with equal rows."""

    adjacency: sp.csr_array
    groups: np.ndarray


def compressed(pattern: Pattern) -> Graph:
    labels = np.random.default_rng(0).integers(2**40, size=pattern.size)
    marks = np.add.reduceat(labels.take(pattern.indices), pattern.indptr[:-1])
    firsts = np.flatnonzero(np.diff(marks, prepend=-1) | np.diff(pattern.row_lengths, prepend=0))
    adjacency = pattern.csr(np.ones(pattern.entries, bool))
    if len(firsts) < pattern.size:
        adjacency = adjacency[firsts][:, firsts]
    return Graph(adjacency, np.append(firsts, pattern.size))


def nested_dissection(graph: Graph, positions: np.ndarray) -> np.ndarray:
    """The nodes in their order of elimination. ``positions`` has a row for each unknown."""
    indptr, indices = (
        a.astype(np.int32) for a in (graph.adjacency.indptr, graph.adjacency.indices)
    )
    count, degrees = len(indptr) - 1, np.diff(indptr)
    points = positions[graph.groups[:-1]]
    points = (points - points.min(axis=0)) / (np.ptp(points) or 1.0)
    # Rounding puts the nodes of one straight line at exactly the same height.
    heights = np.einsum("ij,kj->ik", points, _DIRECTIONS[points.shape[1]], order="C").round(10)
    # A multiplier that meets everything goes last, and so do the nodes that meet nothing.
    is_apart = (degrees > 100 + 10 * count**0.5) | (degrees == 1)
    order = np.argsort(is_apart, kind="stable").astype(np.int32)
    states = np.where(is_apart, _GONE, _LEFT).astype(np.int8)
    extents = np.repeat(heights[:, :, None], 3, axis=2)
    _extend(indptr, indices, states, extents)
    scratch = np.empty((7, count + 2), np.int32), np.empty(_SAMPLES)
    nodes = indptr, indices, np.diff(graph.groups), extents, states
    _dissect(nodes, order, count - np.count_nonzero(is_apart), *scratch)
    return order


@compiled
def _extend(indptr: Any, indices: Any, states: Any, extents: Any) -> None:
    """Beside each height, put the least and the greatest of the neighbours'."""
    for node in range(len(states)):
        for entry in range(indptr[node], indptr[node + 1]):
            other = np.uint32(indices[entry])
            if states[other] != _GONE:
                for axis in range(extents.shape[1]):
                    extents[node, axis, 1] = min(extents[node, axis, 1], extents[other, axis, 0])
                    extents[node, axis, 2] = max(extents[node, axis, 2], extents[other, axis, 0])


@compiled
def _dissect(nodes: Any, order: Any, count: int, scratch: Any, samples: Any) -> None:
    """Rearrange each range of ``order`` into its left part, its right part and their separator."""
    _, _, weights, extents, states = nodes
    starts, stops, copy = scratch[0], scratch[1], scratch[2]
    starts[0], stops[0], depth = 0, count, 1
    while depth:
        depth -= 1
        start, stop = np.int64(starts[depth]), np.int64(stops[depth])
        weight = 0
        for place in range(start, min(stop, start + _LEAF_UNKNOWNS + 1)):
            weight += weights[order[place]]
        axis, height = -1, 0.0
        if weight > _LEAF_UNKNOWNS:
            axis, height = _best_cut(nodes, order, start, stop, samples)
        if axis >= 0:
            for place in range(start, stop):
                node = copy[place] = order[place]
                states[node] = _LEFT if extents[node, axis, 0] <= height else _RIGHT
            _separate(nodes, order, start, stop, axis, height, scratch)
            end = start
            for state in range(_GONE):
                first = end
                for place in range(start, stop):
                    if states[copy[place]] == state:
                        order[end] = copy[place]
                        end += 1
                if state != _SEPARATOR and end > first:
                    starts[depth], stops[depth] = first, end
                    depth += 1
        # Whatever is outside the range in hand must not count as a neighbour.
        for place in range(start, stop):
            states[order[place]] = _GONE


@internal
def _best_cut(nodes: Any, order: Any, start: int, stop: int, samples: Any) -> tuple[int, float]:
    """Of some cuts near the middle, the one with the least separator for the sizes of its parts."""
    _, _, weights, extents, _ = nodes
    count, best, best_axis, best_height = min(len(samples), stop - start), np.inf, -1, 0.0
    for axis in range(extents.shape[1]):
        for sample in range(count):
            # Golden-ratio steps, since a fixed stride can follow one line of a regular mesh.
            share = sample * 0.6180339887 % 1 if count < stop - start else (sample + 0.5) / count
            value, place = extents[order[start + int(share * (stop - start))], axis, 0], sample
            while place and samples[place - 1] > value:
                samples[place] = samples[place - 1]
                place -= 1
            samples[place] = value
        middle, spread = (count - 1) // 2, 2 if count < stop - start else 0
        for sample in range(middle - spread, middle + spread + 1, 2):
            height = samples[sample]
            left = right = left_rim = right_rim = 0.0
            for place in range(start, stop):
                node = np.uint32(order[place])
                on_left = weights[node] * (extents[node, axis, 0] <= height)
                on_right = weights[node] - on_left
                left, right = left + on_left, right + on_right
                left_rim += on_left * (extents[node, axis, 2] > height)
                right_rim += on_right * (extents[node, axis, 1] <= height)
            if left and right:
                rim = min(left_rim, right_rim)
                parts = (left - rim) * right if rim == left_rim else left * (right - rim)
                score = (rim + 0.5) / (parts + 0.1)
                if score < best:
                    best, best_axis, best_height = score, axis, height
    return best_axis, best_height


@internal
def _separate(
    nodes: Any, order: Any, start: int, stop: int, axis: int, height: float, scratch: Any
) -> None:
    """Mark the fewest nodes that cover the cut edges, from a maximum matching (König)."""
    indptr, indices, _, extents, states = nodes
    mates, seen, queue, reached_from = scratch[3], scratch[4], scratch[5], scratch[6]
    for place in range(start, stop):
        mates[order[place]], seen[order[place]] = -1, -1
    # A search that fails leaves its marks: nothing that it reached can lie on a later path.
    for place in range(start, stop):
        root = order[place]
        if states[root] != _LEFT or extents[root, axis, 2] <= height:
            continue
        queue[0], head, tail, free = root, 0, 1, -1
        while head < tail and free < 0:
            node = queue[head]
            head += 1
            for entry in range(indptr[node], indptr[node + 1]):
                other = indices[entry]
                if states[other] == _RIGHT and seen[other] < 0:
                    reached_from[other] = node
                    if mates[other] < 0:
                        free = other
                        break
                    seen[other], queue[tail] = 1, mates[other]
                    tail += 1
        if free >= 0:
            for visited in range(1, tail):
                seen[mates[queue[visited]]] = -1
        while free >= 0:
            node = reached_from[free]
            mates[free], mates[node], free = node, free, mates[node]
    for place in range(start, stop):
        node = order[place]
        if states[node] == _RIGHT and mates[node] >= 0:
            states[node if seen[node] > 0 else mates[node]] = _SEPARATOR
