"""Sparse LDL^T and LU by rslab, with one analysis of the pattern for all its matrices."""

import os
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from adjointfem.errors import SolverError
from adjointfem.linalg import costs
from adjointfem.linalg.factors import Factors, ZeroPivotError
from adjointfem.linalg.matrix import is_symmetric
from adjointfem.linalg.pattern import Pattern
from adjointfem.linalg.scaling import Scaling


@cache
def _rslab() -> ModuleType:
    import rslab

    requested = os.environ.get("OMP_NUM_THREADS", "")
    rslab.set_threads(int(requested) if requested.isdecimal() else min(os.cpu_count() or 1, 4))
    rslab.set_log_level("error")
    return rslab


class Supernodal:
    """Factorises the matrices of one pattern. ``cost`` is a guess until the first analysis."""

    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern
        self._analyses: dict[bool, tuple[Any, np.ndarray, costs.Direct]] = {}
        self.cost = costs.guess_direct(pattern.size, pattern.entries, pattern.layout.dimension)

    def factorize(self, scaled: np.ndarray, scaling: Scaling) -> Factors:
        """Factorise the scaled values."""
        symmetric = is_symmetric(self._pattern, scaled)
        if symmetric not in self._analyses:
            self._analyses[symmetric] = self._analyse(scaled, symmetric)
        analysis, positions, self.cost = self._analyses[symmetric]
        if self.cost.nbytes > costs.LARGEST_FACTOR_BYTES:
            raise SolverError(
                f"No iterative method solves this system of {self._pattern.size} unknowns, and its "
                f"factors would take {self.cost.nbytes / 1e9:.0f} GB, above the limit of "
                f"{costs.LARGEST_FACTOR_BYTES / 1e9:.0f} GB. Use a coarser mesh."
            )
        try:
            factor = analysis.factor(scaled.take(positions))
        except RuntimeError as error:
            raise ZeroPivotError from error

        def solve(rhs: np.ndarray, transpose: bool) -> np.ndarray:
            if symmetric or not transpose:
                return (factor.solve if rhs.ndim == 1 else factor.solve_many)(rhs)
            if rhs.ndim == 1:
                return factor.solve_transpose(rhs)
            return np.array([factor.solve_transpose(row) for row in rhs.T.copy()]).T

        factors = Factors("LDL^T" if symmetric else "LU", solve, scaling, factor.heap_bytes)
        factors.symmetric = symmetric
        factors.regular = symmetric and factor.diagnostics()["numeric"]["min_pivot"] > 1e-5
        return factors

    def _analyse(self, scaled: np.ndarray, symmetric: bool) -> tuple[Any, np.ndarray, costs.Direct]:
        pattern = self._pattern
        matrix = pattern.csr(np.arange(pattern.entries, dtype=np.int32))
        if symmetric:  # The upper triangle by rows is the lower one by columns.
            upper = pattern.indices >= pattern.rows()
            matrix = pattern.restricted(upper).csr(matrix.data[upper]).T
        else:
            matrix = matrix.tocsc()
        positions, matrix.data = matrix.data, scaled.take(matrix.data)
        # On a plane scalar problem, nested dissection takes longer than it can ever save.
        plane = pattern.layout.dimension < 3 and len(pattern.layout.fields) == 1
        ordering = "amd" if plane and pattern.size > costs.LARGEST_ORDERING_RACE else "auto"
        try:
            analysis = _rslab().analyze(matrix, "ldlt" if symmetric else "lu", ordering=ordering)
        except RuntimeError as error:
            raise ZeroPivotError from error
        flops = analysis.estimate_memory()["factor_flops"] * (1 if symmetric else 2)
        return (
            analysis,
            positions,
            costs.direct(pattern.size, analysis.factor_nnz, flops, symmetric),
        )
