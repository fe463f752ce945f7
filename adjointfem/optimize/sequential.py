"""Running SLSQP or trust-constr, which keep the constraints themselves."""

import numpy as np

from adjointfem.optimize.bridge import StartAgain
from adjointfem.optimize.constrained_bridge import ConstrainedBridge, Jacobians
from adjointfem.optimize.problem import Sample
from adjointfem.optimize.run import Run, Stop
from adjointfem.optimize.stopping import Convergence, converged

_PATIENCE = 30
"""Iterations without a better objective, optimality or violation, after which SciPy is left."""


def solve_directly(run: Run) -> Stop | None:
    """Iterate to convergence. None if the method comes to a halt before that.

    The run then stands at the iterate that came closest to the optimality conditions.
    """
    problem, state = run.problem, run.state
    jacobians = Jacobians(problem)
    convergence = Convergence(run, run.settings.gtol, state.sample.value)
    records, idle = np.full(3, np.inf), 0

    def error(sample: Sample, optimality: float) -> float:
        excess = problem.constraints.excess(sample.constraints) / state.sensitivities
        return max(optimality, float(np.max(np.abs(excess), initial=0.0)))

    first = _first_order(run, state.sample, jacobians.at(state.sample))[1]
    closest = error(state.sample, first), state.sample, state.multipliers

    def on_iterate(sample: Sample) -> None:
        nonlocal records, idle, closest
        state.multipliers, optimality = _first_order(run, sample, jacobians.at(sample))
        run.accept(sample, optimality, state.multipliers)
        if error(sample, optimality) <= closest[0]:
            closest = error(sample, optimality), sample, state.multipliers
        verdict = convergence.verdict(sample, sample.value, optimality)
        # The objective also rests while a barrier is being lowered, so a gradient must confirm it.
        is_confirmed = optimality <= np.sqrt(run.settings.gtol)
        if verdict is not None and is_confirmed and run.violation(sample) <= run.settings.ctol:
            raise verdict
        run.check_limits()
        measures = np.array([sample.value, optimality, run.violation(sample)])
        margins = np.array([1e-12, 1e-2, 1e-2]) * np.abs(measures)
        idle = 0 if np.any(measures + margins < records) else idle + 1
        records = np.minimum(records, measures)
        if idle >= _PATIENCE:
            raise StartAgain

    if closest[0] == 0:
        return converged("the gradient is zero, or points out of the bounds")
    run.check_limits()
    ConstrainedBridge(run, jacobians, on_iterate).solve()
    state.sample = closest[1] if problem.constraints.size else run.best
    state.multipliers = closest[2]
    return None


def _first_order(run: Run, sample: Sample, jacobian: np.ndarray) -> tuple[np.ndarray, float]:
    """Least-squares multipliers, and how far they leave the optimality conditions from holding."""
    problem, state, scales = run.problem, run.state, run.state.scales
    derivative, box, limits = problem.derivative(sample), problem.box, problem.constraints.box
    if not len(jacobian):
        return state.multipliers, scales.optimality(problem, sample.m, derivative)
    sizes = [entries.stop - entries.start for entries in problem.layout.slices]
    units = np.repeat(scales.lengths, sizes) / np.sqrt(problem.metric.diagonal)
    # An entry at a bound has a multiplier of its own, and a slack constraint should have none.
    room = np.minimum(sample.m - box.lower, box.upper - sample.m) / units
    weights = units * np.minimum(room * np.sqrt(len(units)), 1.0)
    above = np.maximum(limits.upper - sample.constraints, 0.0) / state.sensitivities
    below = np.maximum(sample.constraints - limits.lower, 0.0) / state.sensitivities
    slack = np.minimum(np.minimum(above, below), 1e8)
    matrix = np.vstack([(jacobian * weights).T / state.sensitivities, np.diag(slack)])
    target = np.concatenate([-derivative * weights / scales.value, np.zeros(len(slack))])
    scaled = np.linalg.lstsq(matrix, target)[0]
    multipliers = scaled * scales.value / state.sensitivities
    stationarity = scales.optimality(problem, sample.m, derivative + multipliers @ jacobian)
    complementarity = np.minimum(np.abs(scaled), np.where(scaled > 0, above, below))
    return multipliers, float(np.hypot(stationarity, np.linalg.norm(complementarity)))
