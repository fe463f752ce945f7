"""Solves with the factors of a tree of fronts."""

from collections.abc import Callable

import numpy as np

from adjointfem.linalg.frontal import substitution
from adjointfem.linalg.frontal.factorization import Eliminated
from adjointfem.linalg.frontal.simd import WIDTH
from adjointfem.linalg.frontal.tree import expand
from adjointfem.linalg.vectors import aligned
from adjointfem.threads import in_parallel


class Inverse:
    """Each thread adds into copies of its own of the unknowns above its subtrees.

    The copies stand after the unknowns, so threads never write to the same place.
    """

    def __init__(
        self, size: int, out: Eliminated, sides: int, shared: list[list[range]], rest: list[range]
    ) -> None:
        self._size = size
        self._unknowns, self._inverse_pivots = out.unknowns, out.inverse_pivots
        self._factors = out.factors.reshape(sides, -1)
        *self._shares, self._rest = (
            np.concatenate([out.records[fronts.start : fronts.stop] for fronts in own])
            for own in (*shared, rest)
        )
        pivots, sizes = out.records[:, 0], out.records[:, 1]
        self._largest = int(sizes.max())
        self.nbytes = int(8 * sides * pivots @ (sizes - pivots // 2 + WIDTH) + 12 * sizes.sum())
        self._top = np.empty(0, np.int32)
        if shared:
            self._top = self._unknowns[expand(self._rest[:, 2], self._rest[:, 0])]
        for number, records in enumerate(self._shares):
            names = np.arange(size, dtype=np.int32)
            names[self._top] = size + number * len(self._top) + np.arange(len(self._top))
            own = slice(records[0, 2], records[-1, 2] + records[-1, 1])
            self._unknowns[own] = names[self._unknowns[own]]

    def solve(self, rhs: np.ndarray, transpose: bool) -> np.ndarray:
        """For a vector or an (n, k) array."""
        lower, upper = self._factors[0 if transpose else -1], self._factors[-1 if transpose else 0]
        size, count = self._size, rhs.size // len(rhs)
        width = 1 if count == 1 else -(-count // WIDTH) * WIDTH
        flat = aligned((size + len(self._shares) * len(self._top)) * width)
        x = flat.reshape(-1, width)
        x[:size, :count], x[:size, count:], x[size:] = rhs.reshape(size, count), 0.0, 0.0

        def near() -> np.ndarray:
            return aligned((self._largest + 2 * WIDTH) * min(width, WIDTH), np.zeros)

        def forward(records: np.ndarray) -> None:
            loop = substitution.forward if width == 1 else substitution.forward_lanes
            loop(records, self._unknowns, lower, self._inverse_pivots, flat, near(), width)

        def backward(records: np.ndarray) -> None:
            loop = substitution.backward if width == 1 else substitution.backward_lanes
            loop(records, self._unknowns, upper, flat, near(), width)

        if self._shares:
            copies = x[size:].reshape(len(self._shares), len(self._top), width)
            self._on_shares(forward)
            x[self._top] += copies.sum(axis=0)
        forward(self._rest)
        backward(self._rest)
        if self._shares:
            copies[:] = x[self._top]
            self._on_shares(backward)
        return x[:size, 0] if rhs.ndim == 1 else x[:size, :count]

    def _on_shares(self, sweep: Callable[[np.ndarray], None]) -> None:
        in_parallel(lambda number: sweep(self._shares[number]), len(self._shares))
