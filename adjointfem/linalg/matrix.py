"""One matrix with its scaling, and the loop that checks and refines a solution."""

from collections.abc import Callable
from itertools import count
from math import inf

import numpy as np

from adjointfem.linalg.pattern import Pattern
from adjointfem.linalg.rescaling import rescaled
from adjointfem.linalg.scaling import Scaling, equilibrate
from adjointfem.linalg.vectors import EPSILON, dot, norm, worst_ratio

# (scaled right-hand side, transpose, relative residual wanted) -> scaled solution, or None.
Approximation = Callable[[np.ndarray, bool, float], np.ndarray | None]

# A residual this small beside the solution, both scaled, is round-off.
ROUND_OFF = 8 * EPSILON
_MOST_REFINEMENTS = 10
_numbers = count()


class Matrix:
    """Finite values on a pattern."""

    __slots__ = ("_symmetric", "data", "nbytes", "number", "pattern", "scaling")

    def __init__(self, pattern: Pattern, data: np.ndarray) -> None:
        self.pattern = pattern
        self.data = data
        self.scaling = equilibrate(pattern, data)
        self.nbytes = data.nbytes + 16 * pattern.size + 1000
        self.number = next(_numbers)
        self._symmetric: bool | None = None

    def looks_symmetric(self) -> bool:
        """Whether y^T A z = z^T A y, after scaling, for two random vectors.

        That is enough to choose a Krylov method by, as the true residual is checked afterwards.
        """
        if self._symmetric is None:
            pattern = self.pattern
            y, z = pattern.probe, pattern.probe[::-1] * pattern.free
            self._symmetric = abs(self._form(y, z) - self._form(z, y)) <= 1e-14 * pattern.size
        return self._symmetric

    def energy(self, vector: np.ndarray) -> float:
        """x^T A x, with the scaled matrix."""
        return self._form(vector, vector)

    def _form(self, left: np.ndarray, right: np.ndarray) -> float:
        image = self.pattern.multiply(self.data, right * self.scaling.columns)
        return dot(left * self.scaling.rows, image)

    def solve_checked(
        self,
        approximate: Approximation,
        scaling: Scaling,
        rhs: np.ndarray,
        transpose: bool,
        tolerance: float,
    ) -> np.ndarray | None:
        """Solve for a vector or an (n, k) batch by iterative refinement. None means failure.

        The true residual, scaled, must fall below ``tolerance`` times the right-hand side, or to
        round-off. If the scales are uneven, refinement goes on while it helps some field.
        """
        into, out = scaling.sides(transpose)
        scaled_rhs, rhs_size = rescaled(rhs, into)
        scaled = approximate(scaled_rhs, transpose, tolerance)
        if scaled is None:
            return None
        previous = inf, inf
        for _ in range(_MOST_REFINEMENTS):
            solution, size = rescaled(scaled, out, norm_before=True)
            residual = self.pattern.multiply(
                self.data, solution, transpose, np.negative(rhs, order="C")
            )
            residual, misfit = rescaled(residual, into)
            excess = overall = worst_ratio(misfit, tolerance * rhs_size + ROUND_OFF * size)
            if scaling.uneven and overall <= 1:
                errors, loads = (rescaled(values, out)[0] for values in (residual, scaled_rhs))
                excess = self._field_error(errors, loads, solution) / tolerance
            if excess <= 1:
                return solution
            if not (overall < previous[0] / 2 or excess < previous[1] / 2):
                break
            previous = overall, excess
            correction = approximate(residual, transpose, max(0.3 / excess, tolerance))
            if correction is None:
                return None
            scaled = scaled - correction
        return solution if overall < 100 else None

    def _field_error(self, residual: np.ndarray, rhs: np.ndarray, solution: np.ndarray) -> float:
        """The largest relative residual of a field, with all three in the solution's units."""
        return max(
            worst_ratio(norm(residual[part]), norm(rhs[part]) + norm(solution[part]))
            for part in self.pattern.layout.slices
        )


def is_symmetric(pattern: Pattern, scaled: np.ndarray) -> bool:
    """Whether the values of a scaled matrix are symmetric up to round-off."""
    mirror = pattern.mirror
    if mirror is None:
        return False
    # A sample settles most unsymmetric cases.
    return all(
        np.abs(scaled.take(mirror[::stride]) - scaled[::stride]).max() <= 1e-14
        for stride in (101, 1)
    )
