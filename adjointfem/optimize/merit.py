"""The functions that SciPy's methods minimise: the objective, or its augmented Lagrangian."""

import numpy as np

from adjointfem.optimize.problem import Problem, Sample


class Merit:
    """The objective itself. It remembers the lowest point that it was asked about."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.multipliers = np.zeros(problem.constraints.size)
        self.lowest: Sample | None = None

    def sample(self, m: np.ndarray) -> Sample:
        """Evaluate at a point."""
        sample = self.problem.sample(m)
        if self.lowest is None or self.value(sample) < self.value(self.lowest):
            self.lowest = sample
        return sample

    def value(self, sample: Sample) -> float:
        """The value."""
        return sample.value

    def derivative(self, sample: Sample) -> np.ndarray:
        """The derivative with respect to the controls."""
        return self.problem.derivative(sample)

    def hessian(self, sample: Sample, direction: np.ndarray) -> np.ndarray:
        """The action of the second derivative."""
        return self.problem.hessian(sample, direction)

    def estimate(self, sample: Sample) -> np.ndarray:
        """The multipliers that this point suggests."""
        return self.multipliers


class AugmentedLagrangian(Merit):
    """J + Σ (μ² − λ²) / 2ρ, where μ = ρ · excess(c + λ/ρ), for multipliers λ and penalties ρ.

    Its derivative is J' + c'ᵀ μ, so where that vanishes, μ is the next estimate of λ.
    """

    def __init__(self, problem: Problem, multipliers: np.ndarray, penalties: np.ndarray) -> None:
        super().__init__(problem)
        self.multipliers, self._penalties = multipliers, penalties
        self._derivative: tuple[Sample, np.ndarray] | None = None

    def residual(self, sample: Sample) -> np.ndarray:
        """(μ − λ)/ρ: zero where the constraints hold, and the slack ones have no multiplier."""
        shifted = sample.constraints + self.multipliers / self._penalties
        return sample.constraints - self.problem.constraints.box.clip(shifted)

    def estimate(self, sample: Sample) -> np.ndarray:
        shifted = sample.constraints + self.multipliers / self._penalties
        return self._penalties * self.problem.constraints.excess(shifted)

    def value(self, sample: Sample) -> float:
        residual = self.residual(sample)
        return sample.value + float(residual @ (self.multipliers + self._penalties * residual / 2))

    def derivative(self, sample: Sample) -> np.ndarray:
        if self._derivative is None or self._derivative[0] is not sample:
            objective = self.problem.derivative(sample)
            forces = self.problem.constraints.adjoint(sample.m, self.estimate(sample))
            self._derivative = sample, objective + forces
        return self._derivative[1]

    def hessian(self, sample: Sample, direction: np.ndarray) -> np.ndarray:
        constraints, estimate = self.problem.constraints, self.estimate(sample)
        action = self.problem.hessian(sample, direction)
        action += constraints.hessian(sample.m, direction, estimate)
        active = (estimate != 0) | (constraints.box.lower == constraints.box.upper)
        if active.any():
            change = self._penalties * active * constraints.tangent(sample.m, direction)
            action += constraints.adjoint(sample.m, change)
        return action
