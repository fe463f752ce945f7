"""Constraints for any method and any size: a sequence of augmented Lagrangians."""

import math

import numpy as np

from adjointfem.errors import ConvergenceError
from adjointfem.optimize.descent import descend
from adjointfem.optimize.merit import AugmentedLagrangian
from adjointfem.optimize.progress import log
from adjointfem.optimize.run import Run, Status, Stop

_FIRST_BUDGET = 20
"""The iterations before the first update of the multipliers. Later updates wait longer."""

_HOPELESS_PENALTY = 1e9
_LARGEST_PENALTY = 1e18


def solve_by_multipliers(run: Run) -> Stop:
    """Minimise, update the multipliers, and raise the penalty if the violation fell too slowly."""
    problem, state, settings = run.problem, run.state, run.settings
    weights = problem.constraints.weights
    unit_penalties = state.scales.value * weights / state.sensitivities**2
    tolerance, budget, previous = 0.1, float(_FIRST_BUDGET), math.inf
    while True:
        tolerance = max(tolerance, settings.gtol)
        merit = AugmentedLagrangian(problem, state.multipliers, state.penalty * unit_penalties)
        verdict = descend(run, merit, tolerance, budget=budget)
        residual = merit.residual(state.sample)
        is_feasible = state.violation(residual) <= settings.ctol
        state.multipliers = run.estimate = merit.estimate(state.sample)
        if is_feasible and verdict is not None and tolerance <= settings.gtol:
            return verdict
        distance = math.sqrt(weights @ (residual / state.sensitivities) ** 2)
        # A violation below the error of the minimisation is no reason for a stiffer problem.
        is_lagging = distance > state.history[-1].gradient_norm or (
            verdict is not None and (verdict.status or tolerance <= settings.gtol)
        )
        if not is_feasible and distance > previous / 4 and is_lagging:
            is_stuck = state.penalty >= _HOPELESS_PENALTY and distance > 0.9 * previous
            if is_stuck or state.penalty >= _LARGEST_PENALTY:
                return give_up(run, verdict)
            state.penalty *= 10
        if verdict is None:
            budget *= 1.5
        else:
            tolerance = 0.0 if is_feasible else min(tolerance / 3, max(distance, tolerance / 100))
        previous = distance
        log.debug("Multipliers updated; penalty %g, tolerance %g.", state.penalty, tolerance)


def give_up(run: Run, verdict: Stop | None) -> Stop:
    """End a run whose violation no longer falls. Unless it is slight, that is an error."""
    constraints, sample = run.problem.constraints, run.state.sample
    violation = run.violation(sample)
    if violation <= 1e-5:
        return Stop(
            Status.STALLED,
            f"Not converged: the constraints hold to {violation:.1e}, but do not settle within "
            "ctol. They may be noisy, or their gradients dependent.",
        )
    worst = int(np.argmax(np.abs(constraints.excess(sample.constraints)) / run.state.sizes))
    number, entries = next((n, e) for n, e in enumerate(constraints.slices) if worst < e.stop)
    entry = f"entry {worst - entries.start} of " if entries.stop - entries.start > 1 else ""
    stalled = verdict is not None and verdict.status == Status.STALLED and run.problem.rejections
    failure = f" The model failed on the way ({run.problem.last_rejection})" if stalled else ""
    raise ConvergenceError(
        f"The constraints cannot be met: {entry}constraint {number} gets no closer than "
        f"{sample.constraints[worst]:.6g} to [{constraints.box.lower[worst]:.6g}, "
        f"{constraints.box.upper[worst]:.6g}]. They may contradict each other or the bounds. If "
        f"they are not convex, another start may help.{failure}"
    )
