"""Minimising a merit function within the bounds, with as many calls of SciPy as it takes."""

import math
from contextlib import suppress

from adjointfem.optimize.bridge import ROUNDING, Bridge
from adjointfem.optimize.calibration import calibrate
from adjointfem.optimize.merit import Merit
from adjointfem.optimize.problem import REJECTIONS, Sample
from adjointfem.optimize.run import Run, Stop
from adjointfem.optimize.scales import Scales
from adjointfem.optimize.stopping import Convergence, converged


class _Finished(Exception):
    def __init__(self, verdict: Stop | None) -> None:
        self.verdict = verdict


def descend(
    run: Run, merit: Merit, gtol: float, *, budget: float = math.inf, scales: Scales | None = None
) -> Stop | None:
    """Iterate from the run's iterate, and say how it ended. None: the ``budget`` ran out.

    Whenever SciPy gives up, the problem is measured again where it stands and SciPy starts anew.
    """
    problem, state = run.problem, run.state
    convergence = Convergence(run, gtol, merit.value(state.sample))
    last_iteration = len(state.history) + budget

    def optimality(sample: Sample, units: Scales = state.scales) -> float:
        return units.optimality(problem, sample.m, merit.derivative(sample))

    def on_iterate(sample: Sample) -> None:
        size = optimality(sample)
        run.accept(sample, size, merit.estimate(sample))
        verdict = convergence.verdict(sample, merit.value(sample), size)
        if verdict is not None or len(state.history) >= last_iteration:
            raise _Finished(verdict)
        run.check_limits()

    if optimality(state.sample) == 0:
        return converged("the gradient is zero, or points out of the bounds")
    try:
        while True:
            run.check_limits()
            start, rejections = state.sample, problem.rejections
            merit.lowest = start
            local = scales or calibrate(merit, start)
            Bridge(run, merit, local, on_iterate).solve()
            if _is_lower(merit, merit.lowest, state.sample) and _has_derivative(
                merit, merit.lowest
            ):
                on_iterate(merit.lowest)  # A line search that failed may have passed a good point.
            if scales is None and not _is_lower(merit, state.sample, start):
                end, failed = state.sample, problem.rejections > rejections
                return convergence.at_standstill(
                    local, optimality(end, local), optimality(end), failed
                )
            scales = None
    except _Finished as finished:
        return finished.verdict


def _is_lower(merit: Merit, sample: Sample, other: Sample) -> bool:
    return merit.value(sample) < merit.value(other) - 8 * ROUNDING * abs(merit.value(other))


def _has_derivative(merit: Merit, sample: Sample) -> bool:
    with suppress(*REJECTIONS):
        merit.derivative(sample)
        return True
    return False
