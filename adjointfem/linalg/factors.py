"""Exact factors, and the simple kinds: banded, block-diagonal and SuperLU's."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import dgbtrf, dgbtrs

from adjointfem.linalg import costs
from adjointfem.linalg.accounting import active_usages
from adjointfem.linalg.pattern import Pattern
from adjointfem.linalg.scaling import Scaling

Solve = Callable[[np.ndarray, bool], np.ndarray]


class ZeroPivotError(Exception):
    """Elimination broke down. Another pivoting strategy may still succeed."""


def count_factorization() -> None:
    """Note that a factor or a hierarchy has been built."""
    for usage in active_usages():
        usage.factorizations += 1


class Factors:
    """The inverse of a scaled matrix. ``solve(rhs, transpose)`` takes (n,) or (n, k)."""

    __slots__ = ("name", "nbytes", "regular", "scaling", "solve", "symmetric")

    def __init__(self, name: str, solve: Solve, scaling: Scaling, nbytes: int) -> None:
        self.name = name
        self.solve = solve
        self.scaling = scaling
        self.nbytes = nbytes
        self.symmetric = False
        # Whether the pivots already prove that the matrix is not singular.
        self.regular = False

    def approximate(self, rhs: np.ndarray, transpose: bool, tolerance: float) -> np.ndarray:
        """One solve, as a step of iterative refinement."""
        return self.solve(rhs, transpose)


class Band:
    """LAPACK's banded LU, for a pattern that is narrow in the given order."""

    def __init__(self, pattern: Pattern, order: np.ndarray | None) -> None:
        rows, columns = pattern.rows().astype(np.intp), pattern.indices.astype(np.intp)
        self._order = order
        self._rank = None if order is None else np.argsort(order)
        if self._rank is not None:
            rows, columns = self._rank[rows], self._rank[columns]
        self.width = int(np.abs(rows - columns).max())
        self._shape = pattern.size, 3 * self.width + 1
        self._positions = columns * self._shape[1] + 2 * self.width + rows - columns

    @classmethod
    def find(cls, pattern: Pattern) -> "Band | None":
        """The band of a pattern, if it is narrow enough to beat a sparse factorisation."""
        if pattern.layout.dimension > 1 and pattern.size > costs.LARGEST_BANDED_MESH:
            return None
        band = cls(pattern, None)
        if 2 * band.width > pattern.row_lengths.max() + 1:
            from scipy.sparse.csgraph import reverse_cuthill_mckee

            order = reverse_cuthill_mckee(pattern.csr(np.ones(pattern.entries, np.int8)))
            band = min(band, cls(pattern, order.astype(np.intp)), key=lambda band: band.width)
        return band if costs.band_is_best(pattern.size, band.width) else None

    def factorize(self, scaled: np.ndarray, scaling: Scaling) -> Factors:
        """Factorise the scaled values."""
        width, order, rank = self.width, self._order, self._rank
        storage = np.zeros(self._shape)
        storage.ravel()[self._positions] = scaled
        lu, pivots, info = dgbtrf(storage.T, width, width, overwrite_ab=True)
        if info:
            raise ZeroPivotError

        def solve(rhs: np.ndarray, transpose: bool) -> np.ndarray:
            if order is None:
                return dgbtrs(lu, width, width, rhs, pivots, transpose)[0]
            return dgbtrs(lu, width, width, rhs[order], pivots, transpose)[0][rank]

        return Factors("banded LU", solve, scaling, lu.nbytes + pivots.nbytes)


class Blocks:
    """The explicit inverse, for a pattern of small, dense, uncoupled blocks."""

    def __init__(self, pattern: Pattern, labels: np.ndarray) -> None:
        self._pattern = pattern
        order = np.argsort(labels, kind="stable")
        lengths = pattern.row_lengths[order]
        self._positions = [
            pattern.indptr[order[lengths == size]].reshape(-1, size, 1) + np.arange(size, dtype="i")
            for size in np.unique(lengths)
        ]

    @classmethod
    def find(cls, pattern: Pattern) -> "Blocks | None":
        """The blocks of a pattern, if it consists of such."""
        labels = pattern.indices[pattern.indptr[:-1]]
        if (
            pattern.row_lengths.max() <= costs.LARGEST_DIAGONAL_BLOCK
            and np.array_equal(np.bincount(labels)[labels], pattern.row_lengths)
            and np.array_equal(labels[pattern.indices], labels.repeat(pattern.row_lengths))
        ):
            return cls(pattern, labels)
        return None

    def factorize(self, scaled: np.ndarray, scaling: Scaling) -> Factors:
        """Invert the scaled values."""
        pattern, inverse = self._pattern, np.empty_like(scaled)
        try:
            for positions in self._positions:
                inverse[positions] = np.linalg.inv(scaled[positions])
        except np.linalg.LinAlgError as error:
            raise ZeroPivotError from error

        def solve(rhs: np.ndarray, transpose: bool) -> np.ndarray:
            return pattern.multiply(inverse, rhs, transpose)

        return Factors("block inverse", solve, scaling, inverse.nbytes)


def superlu(pattern: Pattern, scaled: np.ndarray, scaling: Scaling) -> Factors:
    """LU with unrestricted partial pivoting: slow, but it works on any regular matrix."""
    from scipy.sparse.linalg import splu

    try:
        lu = splu(sp.csc_array(pattern.csr(scaled)))
    except RuntimeError as error:
        raise ZeroPivotError from error

    def solve(rhs: np.ndarray, transpose: bool) -> np.ndarray:
        return lu.solve(rhs, "T" if transpose else "N")

    return Factors("SuperLU", solve, scaling, 12 * lu.nnz)
