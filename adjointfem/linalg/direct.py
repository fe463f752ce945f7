"""Direct solves: the fastest factorisation that proves accurate, or an error."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from adjointfem.errors import ConvergenceError
from adjointfem.linalg.diagnosis import null_vector, singular
from adjointfem.linalg.factors import (
    Band,
    Blocks,
    Factors,
    ZeroPivotError,
    count_factorization,
    superlu,
)
from adjointfem.linalg.matrix import Matrix
from adjointfem.linalg.multifrontal import Multifrontal
from adjointfem.linalg.pattern import Pattern
from adjointfem.linalg.scaling import Scaling, equilibrate_rows_first
from adjointfem.linalg.vectors import norm

Method = Band | Blocks | Multifrontal


def best_method(pattern: Pattern) -> Method:
    """The factorisation that suits a pattern."""
    return Blocks.find(pattern) or Band.find(pattern) or Multifrontal(pattern)


def factorize_and_solve(
    method: Method, matrix: Matrix, rhs: np.ndarray, transpose: bool, tolerance: float
) -> tuple[Factors, np.ndarray]:
    """Factors that are known to be good, and the solution that they gave."""
    pattern = matrix.pattern
    vector, overflowed = None, False
    count_factorization()
    for factorize, scaling in _attempts(method, matrix):
        scaled = scaling.apply(pattern, matrix.data)
        try:
            factors = factorize(scaled, scaling)
        except ZeroPivotError:
            continue
        found = None if factors.regular else null_vector(factors.solve, pattern)
        if found is not None:
            vector = found
            if factors.symmetric and norm(pattern.multiply(scaled, vector)) < 1e-14:
                break
            continue
        del scaled
        solution = matrix.solve_checked(factors.approximate, scaling, rhs, transpose, tolerance)
        if solution is not None:
            if isinstance(method, Multifrontal):
                method.is_unfit = factorize != method.factorize
            return factors, solution
        overflowed = vector is None
    if overflowed:
        raise ConvergenceError(
            f"No solver reached a small residual on this system of {pattern.size} unknowns, whose "
            f"right-hand side reaches {np.abs(rhs).max():.3g}. The solution overflows to infinity, "
            "or the matrix is nearly singular."
        )
    raise singular(pattern, "it has a null vector, up to round-off", vector)


def _attempts(
    method: Method, matrix: Matrix
) -> Iterator[tuple[Callable[[np.ndarray, Scaling], Factors], Scaling]]:
    if not (isinstance(method, Multifrontal) and method.is_unfit):
        yield method.factorize, matrix.scaling
    last_resort = partial(superlu, matrix.pattern)
    if isinstance(method, Multifrontal):
        yield last_resort, matrix.scaling
    yield last_resort, equilibrate_rows_first(matrix.pattern, matrix.data)
