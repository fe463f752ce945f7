"""All that a run needs to go on from its last iterate."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from adjointfem.errors import AdjointFEMError, BranchError
from adjointfem.optimize.calibration import calibrate
from adjointfem.optimize.merit import Merit
from adjointfem.optimize.problem import REJECTIONS, Problem, Sample
from adjointfem.optimize.progress import Iteration
from adjointfem.optimize.scales import Scales, constraint_sizes, sensitivities

FIRST_PENALTY = 10.0


@dataclass
class State:
    """``scales``, ``sensitivities`` and ``sizes`` are those of the start, and never change."""

    sample: Sample
    scales: Scales
    sensitivities: np.ndarray
    sizes: np.ndarray
    multipliers: np.ndarray
    penalty: float = FIRST_PENALTY
    history: list[Iteration] = field(default_factory=list)

    def violation(self, excess: np.ndarray) -> float:
        """The largest relative entry."""
        return float(np.max(np.abs(excess) / self.sizes, initial=0.0))


def first_state(problem: Problem) -> State:
    """Evaluate at the start, and measure the problem there."""
    try:
        sample = problem.sample(problem.start)
        problem.derivative(sample)
    except REJECTIONS as error:
        raise _at_the_start(error) from error
    scales = calibrate(Merit(problem), sample)
    sensitivity = sensitivities(problem, sample, scales)
    if problem.constraints.size:  # A quadratic constraint shows no gradient at a start of zero.
        with suppress(*REJECTIONS, BranchError):
            ahead = problem.box.clip(sample.m - scales.step(problem, problem.derivative(sample)))
            further = sensitivities(problem, problem.sample(ahead), scales)
            sensitivity = np.where(sensitivity < further / 100, further, sensitivity)
    excess = np.abs(problem.constraints.excess(sample.constraints))
    responds = sensitivity > 0
    distance = float(np.max(excess[responds] / sensitivity[responds], initial=0.0))
    # The way to the feasible set may be longer than the objective suggests, or its only measure.
    if distance > 1 or (distance > 0 and not problem.derivative(sample).any()):
        scales, sensitivity = scales.stretched(distance), distance * sensitivity
    limits = problem.constraints.box
    gap = np.abs([limits.lower - sample.constraints, limits.upper - sample.constraints]).min(axis=0)
    for fallback in (np.nan_to_num(gap, posinf=0.0), np.abs(sample.constraints), 1.0):
        sensitivity = np.where(sensitivity > 0, sensitivity, fallback)
    sizes = constraint_sizes(problem, sample, sensitivity)
    return State(sample, scales, sensitivity, sizes, np.zeros(len(sizes)))


def _at_the_start(error: AdjointFEMError) -> AdjointFEMError:
    return type(error)(
        f"The optimisation cannot start, because its first point fails. {error} Move to a better "
        "start with rf(m), and check that it lies within the bounds."
    )
