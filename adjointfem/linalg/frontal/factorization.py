"""Runs the elimination over a tree: the memory that it needs, and its threads."""

from typing import Any, NamedTuple

import numpy as np

from adjointfem.linalg.factors import ZeroPivotError
from adjointfem.linalg.frontal import elimination
from adjointfem.linalg.frontal.simd import WIDTH
from adjointfem.linalg.frontal.tree import Tree
from adjointfem.linalg.vectors import aligned
from adjointfem.threads import in_parallel

# Room for postponed pivots, as a multiple of what the tree needs without any. Pages that are never
# touched take no memory.
_SLACKS = (1.25, 4.0)


class Eliminated(NamedTuple):
    records: np.ndarray
    unknowns: np.ndarray
    factors: np.ndarray
    inverse_pivots: np.ndarray


class _OutOfSpaceError(Exception):
    pass


class _Worker:
    """One thread's scratch space, and its part of the output."""

    def __init__(self, tree: Tree, sides: int, slack: float, start: Any, stop: Any) -> None:
        size, area = len(tree.rank), (int(tree.sizes.max()) + 32) ** 2
        self.stack = aligned(slack * sides * (4 * area + 16 * size))
        self.waiting = np.empty((len(tree.pivots), 2), np.int64)
        self.cursors = np.array([*start, *stop, 0, 0])
        self.work = aligned(slack * sides * 3 * area, np.zeros)
        self.local = np.zeros(2 * size, np.int32)

    def run(self, matrix: Any, tree: Tree, sides: int, fronts: range, out: Eliminated) -> None:
        space = self.work, self.stack, self.waiting, self.local, self.cursors
        ends = fronts.start, fronts.stop
        outcome = elimination.factorize(matrix, tuple(tree), sides, *ends, space, tuple(out))
        if outcome != elimination.DONE:
            raise _OutOfSpaceError if outcome == elimination.OUT_OF_SPACE else ZeroPivotError

    def adopt(self, other: "_Worker", front: int) -> None:
        """Put on the stack what the root of another thread's subtree has left, if anything."""
        fronts, starts = other.waiting[: other.cursors[4]].T
        for level in np.flatnonzero(fronts == front):
            left = other.stack[starts[level] : np.append(starts, other.cursors[5])[level + 1]]
            depth, top = self.cursors[4:]
            if top + len(left) > len(self.stack):
                raise _OutOfSpaceError
            self.stack[top : top + len(left)], self.waiting[depth] = left, (front, top)
            self.cursors[4:] = depth + 1, top + len(left)


def eliminate(
    matrix: Any, tree: Tree, sides: int, shared: list[list[range]], rest: list[range]
) -> Eliminated:
    for slack in _SLACKS:
        try:
            return _eliminate(matrix, tree, sides, shared, rest, slack)
        except _OutOfSpaceError:
            continue
    raise ZeroPivotError


def _eliminate(
    matrix: Any, tree: Tree, sides: int, shared: list[list[range]], rest: list[range], slack: float
) -> Eliminated:
    sizes = tree.sizes
    needs = np.stack([sizes, tree.pivots * (sizes + 2 * WIDTH)])
    rooms = [sum(needs[:, f.start : f.stop].sum(axis=1) for f in own) for own in (*shared, rest)]
    edges = np.cumsum(
        [(0, 0), *((slack * np.array(rooms) // WIDTH + 64) * WIDTH)], axis=0, dtype=int
    )
    listed, stored = edges[-1]
    records, unknowns = np.empty((len(sizes), 4), np.int64), np.zeros(listed, np.int32)
    out = Eliminated(records, unknowns, aligned(sides * stored), np.zeros(listed))
    *helpers, main = (_Worker(tree, sides, slack, *edges[n : n + 2]) for n in range(len(rooms)))

    def run_share(number: int) -> None:
        for fronts in shared[number]:
            helpers[number].run(matrix, tree, sides, fronts, out)

    if shared:
        in_parallel(run_share, len(shared))
    done_by = {f.start: (helpers[n], f.stop - 1) for n, own in enumerate(shared) for f in own}
    for fronts in rest:
        main.run(matrix, tree, sides, fronts, out)
        if fronts.stop in done_by:
            main.adopt(*done_by[fronts.stop])
    return out
