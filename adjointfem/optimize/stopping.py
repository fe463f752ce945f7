"""The tests of convergence. None depends on the units of J or of a control, or on the mesh."""

import math
from collections import deque

from adjointfem.optimize.problem import Sample
from adjointfem.optimize.run import Run, Status, Stop
from adjointfem.optimize.scales import Scales

_WINDOW = 5
"""The iterations over which ``ftol`` applies."""

_RESOLUTION = 1e-10
"""A relative decrease that the errors of the PDE solves may hide."""


class Convergence:
    """Watches one sequence of iterates."""

    def __init__(self, run: Run, gtol: float, value: float) -> None:
        self._run, self._gtol = run, gtol
        self._previous = run.state.sample
        self._recent = deque([(value, run.problem.rejections)], maxlen=_WINDOW + 1)

    def verdict(self, sample: Sample, value: float, optimality: float) -> Stop | None:
        """Why this iterate is good enough, if it is. ``value`` is that of the merit function."""
        settings, problem = self._run.settings, self._run.problem
        previous, self._previous = self._previous, sample
        self._recent.append((value, problem.rejections))
        if optimality == 0:
            return converged("the gradient is zero")
        if optimality <= self._gtol and self._has_settled(previous, sample):
            return converged(f"the gradient fell to {optimality:.1e} of its size at the start")
        if problem.rejections > self._recent[0][1]:
            return None  # Steps that failures have cut short say nothing.
        values = [entry for entry, _ in self._recent]
        allowed = settings.ftol * min(abs(value), self._run.state.scales.value)
        is_flat = len(values) > _WINDOW and max(values) - min(values) < allowed
        # A method that has merely got stuck leaves a large gradient behind.
        if is_flat and optimality <= settings.ftol ** (1 / 3):
            return converged(
                f"J changed by less than ftol = {settings.ftol:g} in {_WINDOW} iterations"
            )
        if settings.xtol and self._size(sample, previous) <= settings.xtol * self._size(sample):
            return converged(f"the last step was below xtol = {settings.xtol:g}")
        return None

    def at_standstill(
        self, local: Scales, gradient: float, optimality: float, failed: bool
    ) -> Stop:
        """Judge a point from which no method finds a decrease.

        ``gradient`` is its optimality in the ``local`` scales, and ``failed`` says whether trial
        points near it were rejected.
        """
        problem, state = self._run.problem, self._run.state
        size = max(abs(state.sample.value), state.scales.value)
        is_hidden = local.value * gradient**2 <= _RESOLUTION * size
        is_close = gradient <= _RESOLUTION * local.norm(problem, state.sample.m)
        failed = failed and optimality > math.sqrt(self._gtol)
        if optimality <= self._gtol or ((is_hidden or is_close) and not failed):
            return converged("no further decrease is possible within rounding error")
        cause = (
            f"The model fails at every step downhill ({problem.last_rejection}) Bounds or a "
            "regularisation can keep the controls where it works."
            if failed
            else "The functional may be noisy or not smooth, or a hand-written "
            "derivative wrong: try check_derivatives(rf)."
        )
        return Stop(
            Status.STALLED,
            f"Not converged: no step improves J, at a gradient of {optimality:.1e}. {cause}",
        )

    def _has_settled(self, previous: Sample, sample: Sample) -> bool:
        """From a very steep start, a gradient can fall far while the controls still travel.

        So the last step must be short, and so must the way left by the secant of the gradient.
        """
        before, now = (row.gradient_norm for row in self._run.state.history[-2:])
        travelled = self._size(sample, self._run.first)
        short = max(math.sqrt(self._gtol) * self._size(sample), self._gtol * travelled)
        step = self._size(sample, previous)
        return step <= short and step * now <= short * abs(before - now)

    def _size(self, sample: Sample, origin: Sample | None = None) -> float:
        vector = sample.m if origin is None else sample.m - origin.m
        return self._run.state.scales.norm(self._run.problem, vector)


def converged(reason: str) -> Stop:
    """The end of a successful run."""
    return Stop(Status.CONVERGED, f"Converged: {reason}.")
