"""A linear system that can be solved many times, and transposed."""

import numpy as np

from adjointfem.errors import ConvergenceError, InputError
from adjointfem.linalg.accounting import active_usages
from adjointfem.linalg.cache import CACHE, Entry
from adjointfem.linalg.matrix import Matrix
from adjointfem.linalg.nullspace import Bases, NullSpaces, project
from adjointfem.linalg.strategy import Account, Strategy
from adjointfem.linalg.vectors import norm


class LinearSystem:
    """One matrix of a ``SystemFamily``, with whatever has been built to solve with it."""

    __slots__ = ("__weakref__", "_account", "_matrix", "_nullspaces", "_strategy", "_tolerance")

    def __init__(
        self,
        strategy: Strategy,
        matrix: Matrix,
        bases: Bases | None,
        tolerance: float,
        entry: Entry,
    ) -> None:
        self._strategy = strategy
        self._matrix = matrix
        self._tolerance = tolerance
        self._nullspaces = None if bases is None else NullSpaces(matrix, bases)
        if self._nullspaces is None:
            self._account = Account(matrix, entry, (matrix,))
        else:
            regular = self._nullspaces.regular
            self._account = Account(regular, entry, (regular, self._nullspaces))
        CACHE.charge(entry, self._account.parts, strategy.entry)

    def solve(
        self, rhs: np.ndarray, *, transpose: bool = False, tolerance: float | None = None
    ) -> np.ndarray:
        """Solve for each row of the (k, n) array ``rhs``.

        ``tolerance`` is the relative residual that suffices, for an inexact Newton step. A batch
        is fastest in Fortran order, and comes back in it.
        """
        size = self._matrix.pattern.size
        if rhs.shape[1:] != (size,):
            raise InputError(f"Right-hand sides must have shape (k, {size}), not {rhs.shape}.")
        if len(rhs) == 0:
            return np.empty(rhs.shape)
        for usage in active_usages():
            usage.linear_solves += 1
        columns = np.ascontiguousarray(rhs[0] if len(rhs) == 1 else rhs.T, float)
        if not norm(columns.ravel()) < np.inf:
            raise ConvergenceError(
                f"The right-hand side holds NaN or infinity in {(~np.isfinite(rhs)).sum()} entries."
                " Check the coefficients and boundary values, and look for a division by zero or a "
                "root or logarithm of a negative number in the form."
            )
        transpose = bool(transpose)
        if self._nullspaces is not None:
            columns = self.project(columns, transpose=not transpose)
        inexact = tolerance is not None
        tolerance = max(tolerance or self._tolerance, 1e-16)
        solution = self._strategy.solve(self._account, columns, transpose, tolerance, inexact)
        if self._nullspaces is not None:
            solution = self.project(solution, transpose=transpose)
        return solution[None] if solution.ndim == 1 else solution.T

    def project(self, values: np.ndarray, *, transpose: bool = False) -> np.ndarray:
        """Remove the part of a vector that lies in the null space, if there is one."""
        if self._nullspaces is None:
            return values
        return project(self._nullspaces.basis(transpose, self._solve_regular), values)

    def multiply(self, vector: np.ndarray, *, magnitudes: bool = False) -> np.ndarray:
        """A x, or with ``magnitudes`` |A| |x|."""
        matrix = self._matrix
        if magnitudes:
            return matrix.pattern.multiply(np.abs(matrix.data), np.abs(vector))
        return matrix.pattern.multiply(matrix.data, vector)

    def residual_norm(self, residual: np.ndarray) -> float:
        """A norm of the compatible part of a residual that weighs all equations alike."""
        return norm(self.project(residual, transpose=True) * self._matrix.scaling.rows)

    def solution_weights(self) -> np.ndarray:
        """Weights that give the free unknowns the units of ``residual_norm``."""
        return self._matrix.pattern.free / self._matrix.scaling.columns

    def _solve_regular(self, rhs: np.ndarray, transpose: bool) -> np.ndarray:
        return self._strategy.solve(self._account, rhs, transpose, 1e-14, False)
