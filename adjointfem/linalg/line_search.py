"""Ways to shorten a Newton step whose full length does not halve the residual."""

from collections.abc import Callable
from math import inf

import numpy as np

from adjointfem.errors import ConvergenceError
from adjointfem.linalg.convergence import Point, Residual, evaluate
from adjointfem.linalg.system import LinearSystem
from adjointfem.linalg.vectors import norm

# (residual, Jacobian, point, step to subtract, point after the full step) -> next point
Search = Callable[[Residual, LinearSystem, Point, np.ndarray, Point], Point]

_MOST_TRIALS = 40
_SHORTEST_MOVE = 1e-6


def full_step(
    residual: Residual, system: LinearSystem, point: Point, step: np.ndarray, trial: Point
) -> Point:
    """Take the longest step at which the residual is finite."""
    return _backtrack(residual, system, point, step, trial, lambda r: 0.0)


def error_search(
    residual: Residual, system: LinearSystem, point: Point, step: np.ndarray, trial: Point
) -> Point:
    """Reduce |J^-1 F|, which no scaling of the equations affects (Deuflhard's natural test)."""
    weights = system.solution_weights()
    start = norm(step * weights)

    def merit(r: np.ndarray) -> float:
        size = norm(r)  # Normalised, so that the solution cannot overflow.
        return (
            size and size * norm(system.solve(r[None] / size, tolerance=1e-3)[0] * weights) / start
        )

    return _backtrack(residual, system, point, step, trial, merit)


def residual_search(
    residual: Residual, system: LinearSystem, point: Point, step: np.ndarray, trial: Point
) -> Point:
    """Reduce the norm of the scaled residual."""
    start = system.residual_norm(point.r)
    return _backtrack(
        residual, system, point, step, trial, lambda r: system.residual_norm(r) / start
    )


def _backtrack(
    residual: Residual,
    system: LinearSystem,
    point: Point,
    step: np.ndarray,
    trial: Point,
    merit: Callable[[np.ndarray], float],
) -> Point:
    """Shorten the step until ``merit``, which is 1 - t for a short step t, falls enough."""
    weights = system.solution_weights()
    shortest = _SHORTEST_MOVE * min(norm(point.u * weights) / norm(step * weights), 1.0)
    length = 1.0
    for _ in range(_MOST_TRIALS):
        value = merit(trial.r) if trial.size < inf else inf
        if value <= 1 - 0.1 * length:
            return trial
        # The minimum of 1 - t + c t**2, with c from this trial.
        best = length / (2 * (value - 1 + length)) if value < inf else 0.25
        length *= min(max(best, 0.1), 0.5)
        if length < shortest:
            break
        trial = evaluate(residual, point.u - length * step)
    raise ConvergenceError(
        "it stalled, as no step reduces the residual."
        if value < inf
        else "the residual is NaN or infinite along the whole step."
    )
