"""The sizes against which steps, gradients and violations are measured."""

from dataclasses import dataclass

import numpy as np

from adjointfem.optimize.problem import Problem, Sample

_ROWS_MEASURED_SINGLY = 32


@dataclass(frozen=True)
class Scales:
    """Units in which the gradient and the curvature are both about one.

    ``lengths`` holds a norm for each control, and ``value`` a change of the objective.
    """

    lengths: np.ndarray
    value: float

    def stretched(self, factor: float) -> "Scales":
        """Longer units with the same curvature."""
        return Scales(factor * self.lengths, factor**2 * self.value)

    def norm(self, problem: Problem, primal: np.ndarray) -> float:
        """The size of a point or a step."""
        return float(np.linalg.norm(problem.metric.norms(primal) / self.lengths))

    def step(self, problem: Problem, derivative: np.ndarray) -> np.ndarray:
        """The gradient, as a step of the controls."""
        gradient = problem.metric.gradient(derivative)
        for entries, length in zip(problem.layout.slices, self.lengths, strict=True):
            gradient[entries] *= length / self.value * length
        return gradient

    def optimality(self, problem: Problem, m: np.ndarray, derivative: np.ndarray) -> float:
        """The size of the gradient, less what the bounds block."""
        step, box = self.step(problem, derivative), problem.box
        if not box.is_open:
            step = np.maximum(np.minimum(step, m - box.lower), m - box.upper)
        return self.norm(problem, step)


def sensitivities(problem: Problem, sample: Sample, scales: Scales) -> np.ndarray:
    """How much each entry of the constraints changes over a step of size one, or else zero."""
    constraints = problem.constraints

    def response(entries: slice | int, seed: np.ndarray | float) -> float:
        seeds = np.zeros(constraints.size)
        seeds[entries] = seed
        derivative = constraints.adjoint(sample.m, seeds)
        return scales.value * scales.norm(problem, scales.step(problem, derivative))

    result = np.empty(constraints.size)
    for entries in constraints.slices:
        weights = constraints.weights[entries]
        if len(weights) <= _ROWS_MEASURED_SINGLY:
            result[entries] = [response(row, 1.0) for row in range(entries.start, entries.stop)]
        else:  # The mean response suits a smooth field. Mixed signs cannot cancel like it.
            signs = np.random.default_rng(0).choice([-1.0, 1.0], len(weights))
            result[entries] = max(response(entries, weights), response(entries, signs * weights))
    return result


def constraint_sizes(problem: Problem, sample: Sample, sensitivity: np.ndarray) -> np.ndarray:
    """What a violation is relative to: the bound, or if that is zero, the size of the values."""
    box, sizes = problem.constraints.box, np.empty(len(sensitivity))
    bounds = np.abs(np.nan_to_num([box.lower, box.upper], posinf=0.0, neginf=0.0))
    nearest = np.where(bounds.all(axis=0), bounds.min(axis=0), bounds.max(axis=0))
    for entries in problem.constraints.slices:
        typical = np.maximum(np.abs(sample.constraints[entries]), sensitivity[entries])
        stated = nearest[entries]
        if len(typical) > _ROWS_MEASURED_SINGLY:
            typical, stated = typical.max(), stated.max()
        sizes[entries] = np.where(
            stated > 0, np.clip(stated, 1e-6 * typical, 1e3 * typical), typical
        )
    return sizes
