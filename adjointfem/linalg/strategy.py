"""The choice of solver."""

import numpy as np

from adjointfem.linalg.cache import CACHE, Entry
from adjointfem.linalg.direct import best_method, factorize_and_solve
from adjointfem.linalg.factors import Factors
from adjointfem.linalg.matrix import Matrix
from adjointfem.linalg.options import SolverOptions
from adjointfem.linalg.pattern import Pattern


class Account:
    """One matrix, with what has been bought for it and spent on it."""

    __slots__ = ("entry", "factors", "matrix", "parts")

    def __init__(self, matrix: Matrix, entry: Entry, parts: tuple) -> None:
        self.matrix = matrix
        self.entry = entry
        self.parts = parts
        self.factors: Factors | None = None


class Strategy:
    """Solves the matrices of one pattern."""

    def __init__(self, pattern: Pattern, options: SolverOptions) -> None:
        self.pattern = pattern
        self.entry: Entry | None = None
        self._method = best_method(pattern)

    def solve(
        self, account: Account, rhs: np.ndarray, transpose: bool, tolerance: float
    ) -> np.ndarray:
        """Solve for a vector or an (n, k) batch."""
        matrix, factors = account.matrix, account.factors
        if factors is not None:
            solution = matrix.solve_checked(
                factors.approximate, factors.scaling, rhs, transpose, tolerance
            )
            if solution is not None:
                return solution
        account.factors, solution = factorize_and_solve(
            self._method, matrix, rhs, transpose, tolerance
        )
        CACHE.charge(account.entry, (*account.parts, account.factors))
        return solution
