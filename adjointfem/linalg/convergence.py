"""Convergence tests for Newton's method that do not depend on the units."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np

from adjointfem.linalg.layout import Layout
from adjointfem.linalg.matrix import ROUND_OFF
from adjointfem.linalg.options import SolverOptions
from adjointfem.linalg.system import LinearSystem
from adjointfem.linalg.vectors import TINY, norm

Residual = Callable[[np.ndarray], np.ndarray]

_ACCURACY = 1e-12


class Point(NamedTuple):
    """An iterate, its residual, and the plain norm of that."""

    u: np.ndarray
    r: np.ndarray
    size: float


def evaluate(residual: Residual, u: np.ndarray) -> Point:
    """Freeze ``u`` and evaluate the residual there."""
    u.setflags(write=False)
    r = residual(u)
    return Point(u, r, norm(r))


def is_round_off(residual: Residual, system: LinearSystem, step: np.ndarray, point: Point) -> bool:
    """Whether a step failed only because cancellation inside the residual leaves nothing but noise.

    Then the Jacobian predicts a much longer step well and a much shorter one badly. Curvature and
    jumps do the opposite, and a wrong Jacobian predicts neither.
    """
    change = system.multiply(step)
    size = system.residual_norm(change) + TINY

    def misfit(length: float) -> float:
        moved = evaluate(residual, point.u + length * step)
        return system.residual_norm((moved.r - point.r) / length - change) / size

    # A jump may lie within the short step, but noise spoils a far shorter one too.
    return point.size < inf and misfit(1e-3) > 0.25 and misfit(1e3) < 0.01 and misfit(1e-8) > 0.25


class Progress:
    """Estimates the error of each iterate from the rates at which steps and residuals shrink.

    ``reduction`` is the factor by which the last step cut the residual, ``contraction`` the one
    by which it cut the error, and ``remaining`` the one by which the error has yet to fall.
    """

    def __init__(self, start: Point, options: SolverOptions, layout: Layout) -> None:
        self.start = start
        self.solved_once = self.nearly_converged = False
        self.reduction = self.contraction = self.step_ratio = self.remaining = 1.0
        self._options = options
        self._layout = layout
        self._accuracy = min(_ACCURACY, max(options.newton_rtol or 1.0, 1e-15))
        self._sizes = [start.size]
        self._step: np.ndarray | None = None
        self._previous_step: np.ndarray | None = None
        self._order = 1
        self._noisy_steps = 0
        self._collapses = [0] * len(layout.fields)

    def measure(
        self, system: LinearSystem, point: Point, step: np.ndarray, trial: Point, fresh: bool
    ) -> None:
        """Take in the full step from ``point`` to ``trial``; ``fresh`` if the Jacobian was new."""
        self.solved_once = True
        self._previous_step, self._step = self._step, step
        self._order = 2 if fresh else 1
        weights = system.solution_weights()
        length, size = norm(step * weights), norm(trial.u * weights)
        floor = ROUND_OFF * size
        before, after = system.residual_norm(point.r), system.residual_norm(trial.r)
        if not after < inf:
            self.reduction, self.contraction, self.remaining = inf, 1.0, 0.0
            self.nearly_converged = False
            return
        self.reduction = max(after - floor, 0.0) / (before + TINY)
        self.contraction = min(self.reduction, 1.0)
        factor = 1.0
        if self._previous_step is not None:
            self.step_ratio = length / (norm(self._previous_step * weights) + TINY)
            factor = self.contraction = max(
                self.contraction, min(self.step_ratio, 1) ** self._order
            )
        self.remaining = min(self._accuracy * size / (self.contraction * length + TINY), 1.0)
        # On an ill-conditioned problem the steps stop shrinking before they reach the accuracy.
        at_floor = max(before, after) <= floor and self.step_ratio > 0.3
        self.nearly_converged = factor * length <= self._accuracy * size or (
            at_floor and self._previous_step is not None
        )

    def converged(self, system: LinearSystem, step: np.ndarray, trial: Point) -> bool:
        """Whether the trial point meets the user's tolerances or ours."""
        options = self._options
        wanted = max(options.newton_atol or 0.0, (options.newton_rtol or 0.0) * self.start.size)
        if trial.size <= wanted:
            return True
        stol = options.newton_stol
        if stol and trial.size < inf and norm(step) <= stol * norm(trial.u):
            return True
        return self.nearly_converged and (
            len(self._layout.fields) == 1 or self._fields_converged(system, step, trial)
        )

    def _fields_converged(self, system: LinearSystem, step: np.ndarray, trial: Point) -> bool:
        """A field can be too small to show in the norm of the whole, so test each by itself."""
        open_parts = []
        for part in self._layout.slices:
            length, factor = norm(step[part]), 1.0
            if self._previous_step is not None:
                factor = min(length / (norm(self._previous_step[part]) + TINY), 1.0) ** self._order
            if factor * length > self._accuracy * norm(trial.u[part]):
                open_parts.append(part)
        if open_parts:
            terms = system.multiply(trial.u, magnitudes=True)
            r = system.project(trial.r, transpose=True)
            open_parts = [p for p in open_parts if norm(r[p]) > 10 * ROUND_OFF * norm(terms[p])]
        # A field whose solution is zero holds only noise, which every step replaces.
        self._noisy_steps += all(norm(step[p]) > 0.7 * norm(trial.u[p]) for p in open_parts)
        return not open_parts or self._noisy_steps > 3

    def accept(self, residual: Residual, point: Point) -> Point:
        """Move to a point. No relative test holds on the way to zero, so try zero itself there."""
        assert self._step is not None
        for index, part in enumerate(self._layout.slices):
            size = norm(point.u[part])
            collapsed = 0 < size < 1e-2 * norm(self._step[part])
            self._collapses[index] = self._collapses[index] + 1 if collapsed else 0
            if self._collapses[index] > 1 or (
                len(self._sizes) > 20 and 0 < size < _ACCURACY * norm(self.start.u[part])
            ):
                u = point.u.copy()
                u[part][self._layout.free[part]] = 0.0
                zeroed = evaluate(residual, u)
                if norm(zeroed.r[part]) < norm(point.r[part]) and zeroed.size <= point.size:
                    point = zeroed
        self._sizes.append(point.size)
        return point

    def fell_by(self, factor: float) -> bool:
        """Whether the plain norm of the residual has fallen by this factor."""
        return self._sizes[-1] <= factor * self._sizes[0]

    def history(self) -> str:
        """The norms of the residuals so far."""
        texts = [f"{size:.2e}" for size in self._sizes]
        return ", ".join(texts if len(texts) <= 12 else [*texts[:6], "...", *texts[-5:]])
