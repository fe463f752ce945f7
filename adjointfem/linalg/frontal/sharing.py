"""Subtrees that threads can work on side by side."""

import numpy as np

from adjointfem.linalg.frontal.tree import Tree

# Below this many entries in the factors, waking a thread costs more than it gains.
_SMALLEST_SHARED = 8_000_000
_MOST_SPLITS = 40


def shares(tree: Tree, threads: int) -> list[list[range]]:
    """For each thread, the fronts of some whole subtrees. One thread does the rest afterwards."""
    sizes, pivots = tree.sizes, tree.pivots
    if threads == 1 or pivots @ sizes < _SMALLEST_SHARED:
        return []
    before = np.concatenate([[0.0], np.cumsum(pivots * sizes * (1 + sizes / 400))])
    works = before[1:] - before[np.arange(1, len(sizes) + 1) - tree.spans]
    tops = [int(front) for front in np.flatnonzero((sizes == pivots) & (works > before[-1] / 100))]
    best, best_time = [], before[-1]
    for _ in range(_MOST_SPLITS):
        tops.sort(key=lambda front: -works[front])
        loads, lists = np.zeros(threads), [list[range]() for _ in range(threads)]
        for front in tops:
            lists[loads.argmin()].append(range(front + 1 - tree.spans[front], front + 1))
            loads[loads.argmin()] += works[front]
        if (time := before[-1] - loads.sum() + loads.max()) < best_time:
            best, best_time = [sorted(own, key=lambda fronts: fronts.start) for own in lists], time
        if not tops:
            break
        heaviest = tops.pop(0)
        child = heaviest - 1
        for _ in range(tree.children[heaviest]):
            tops.append(child)
            child -= int(tree.spans[child])
    return [own for own in best if own]


def remainder(tree: Tree, shared: list[list[range]]) -> list[range]:
    """The fronts before each shared subtree, in order, and those after the last."""
    subtrees = sorted((fronts for own in shared for fronts in own), key=lambda fronts: fronts.start)
    starts, stops = (
        [0, *(s.stop for s in subtrees)],
        [*(s.start for s in subtrees), len(tree.pivots)],
    )
    return [range(start, stop) for start, stop in zip(starts, stops, strict=True)]
