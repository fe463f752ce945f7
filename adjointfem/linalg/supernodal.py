"""Sparse LDL^T and LU by rslab, with one analysis of the pattern for all its matrices."""

import os
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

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


class _Analysis(NamedTuple):
    symbolic: Any
    positions: np.ndarray  # of the values that rslab reads, in its order
    cost: costs.Direct
    flops: float


class Supernodal:
    """Factorises the matrices of one pattern. ``cost`` is a guess until the first analysis.

    By default rslab pivots only within a supernode, which fails on many saddle points. Once
    ``careful`` is set, every matrix gets LU with row matching and delayed pivots.
    """

    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern
        self._analyses: dict[tuple[bool, bool], _Analysis] = {}
        self._flops_so_far: float | None = 0.0  # None once nested dissection has been tried.
        self.careful = False
        self.cost = costs.guess_direct(pattern.size, pattern.entries, pattern.layout.dimension)

    def factorize(self, scaled: np.ndarray, scaling: Scaling) -> Factors:
        """Factorise the scaled values, on the analysis of an earlier matrix if there is one."""
        symmetric = is_symmetric(self._pattern, scaled)
        triangular = symmetric and not self.careful
        try:
            symbolic, positions, self.cost, _ = self._analysis(scaled, triangular)
            self._check_size()
            factor = symbolic.factor(scaled.take(positions))
        except RuntimeError as error:
            raise ZeroPivotError from error

        def solve(rhs: np.ndarray, transpose: bool) -> np.ndarray:
            if symmetric or not transpose:
                return (factor.solve if rhs.ndim == 1 else factor.solve_many)(rhs)
            if rhs.ndim == 1:
                return factor.solve_transpose(rhs)
            return np.array([factor.solve_transpose(row) for row in rhs.T.copy()]).T

        factors = Factors("LDL^T" if triangular else "LU", solve, scaling, factor.heap_bytes)
        factors.symmetric = symmetric
        report = factor.diagnostics()
        if report["decisions"]["ordering_used"] == "MetisND":
            self._flops_so_far = None
        if triangular:
            numeric = report["numeric"]
            factors.regular = numeric["min_pivot"] > 1e-5 and not numeric["two_by_two"]
        return factors

    def factorize_carefully(self, scaled: np.ndarray, scaling: Scaling) -> Factors:
        """Try again, with the rows matched to these values."""
        self.careful = True
        self._analyses.pop((False, True), None)
        return self.factorize(scaled, scaling)

    def _check_size(self) -> None:
        if self.cost.nbytes > costs.LARGEST_FACTOR_BYTES:
            raise SolverError(
                f"No iterative method solves this system of {self._pattern.size} unknowns, and its "
                f"factors would take {self.cost.nbytes / 1e9:.0f} GB, above the limit of "
                f"{costs.LARGEST_FACTOR_BYTES / 1e9:.0f} GB. Use a coarser mesh."
            )

    def _analysis(self, scaled: np.ndarray, triangular: bool) -> _Analysis:
        """A quick ordering at first, and nested dissection once refactorising has earned it."""
        pattern, key = self._pattern, (triangular, self.careful)
        analysis = self._analyses.get(key)
        if analysis is None:
            plane = pattern.layout.dimension < 3 and len(pattern.layout.fields) == 1
            large = plane and pattern.size > costs.LARGEST_ORDERING_RACE
            analysis = self._analyse(scaled, triangular, "amd" if large else "auto")
        elif self._flops_so_far is not None:
            self._flops_so_far += analysis.flops
            if costs.dissection_pays(pattern.size, pattern.entries, self._flops_so_far):
                self._flops_so_far = None
                dissected = self._analyse(scaled, triangular, "metis")
                analysis = min(analysis, dissected, key=lambda each: each.cost.factor)
        self._analyses[key] = analysis
        return analysis

    def _analyse(self, scaled: np.ndarray, triangular: bool, ordering: str) -> _Analysis:
        pattern = self._pattern
        matrix = pattern.csr(np.arange(pattern.entries, dtype=np.int32))
        if triangular:  # The upper triangle by rows is the lower one by columns.
            upper = pattern.indices >= pattern.rows()
            matrix = pattern.restricted(upper).csr(matrix.data[upper]).T
        else:
            matrix = matrix.tocsc()
        positions, matrix.data = matrix.data, scaled.take(matrix.data)
        path = "ldlt" if triangular else "lu"
        symbolic = _rslab().analyze(matrix, path, ordering=ordering, delayed_pivots=self.careful)
        flops = symbolic.estimate_memory()["factor_flops"] * (1 if triangular else 2)
        cost = costs.direct(pattern.size, symbolic.factor_nnz, flops, triangular)
        return _Analysis(symbolic, positions, cost, flops)
