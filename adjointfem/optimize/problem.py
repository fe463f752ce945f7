"""The problem to solve, on flat vectors in the user's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from adjointfem.errors import InvertedCellError, SolverError
from adjointfem.optimize.bounds import read_bounds
from adjointfem.optimize.constraints import Constraints
from adjointfem.optimize.flat import MappedFunctional, scalar_layout
from adjointfem.optimize.metric import Metric
from adjointfem.tape import AbstractReducedFunctional, NonFiniteError

REJECTIONS = (SolverError, InvertedCellError)
"""What a trial point may raise without ending the run. ``NonFiniteError`` is a SolverError."""


@dataclass(eq=False)
class Sample:
    """The objective ``sign * J`` and the constraints at a point, and the derivative once known."""

    m: np.ndarray
    value: float
    constraints: np.ndarray
    derivative: np.ndarray | None = None


class Problem:
    """Minimise ``sign * J(m)`` for m in ``box``, subject to ``constraints``."""

    def __init__(
        self, rf: AbstractReducedFunctional, sign: float, bounds: Any, constraints: Any
    ) -> None:
        self.layout = scalar_layout(rf)
        self.sign = sign
        self.box = read_bounds(self.layout, bounds)
        self.start = self.box.clip(self.layout.join(rf.point))
        self.constraints = Constraints(constraints, self.layout, self.start)
        self.metric = Metric(self.layout, self.box)
        self.rank: int = getattr(getattr(rf, "comm", None), "rank", 0)
        self.evaluations = self.derivatives = self.hessian_actions = self.rejections = 0
        self.last_rejection = ""
        self._objective = MappedFunctional(rf, self.layout)

    def sample(self, m: np.ndarray) -> Sample:
        """Evaluate at a point inside the box."""
        self.evaluations += 1
        _require_finite(m, "The point")
        value = _require_finite(self._objective.value(m), "The functional")
        constraints = _require_finite(self.constraints.value(m), "A constraint")
        return Sample(m, self.sign * float(value[0]), constraints)

    def derivative(self, sample: Sample) -> np.ndarray:
        """The derivative of the objective."""
        if sample.derivative is None:
            self.derivatives += 1
            row = self._objective.adjoint(sample.m, np.ones((1, 1)))[0]
            row *= self.sign
            sample.derivative = _require_finite(row, "The derivative")
        return sample.derivative

    def hessian(self, sample: Sample, direction: np.ndarray) -> np.ndarray:
        """The action of the objective's Hessian."""
        self.hessian_actions += 1
        return self.sign * self._objective.hessian(sample.m, direction, np.ones(1))

    def reject(self, error: Exception) -> None:
        """Note that a trial point failed."""
        self.rejections += 1
        self.last_rejection = f"{type(error).__name__}: {error}"

    def move(self, m: np.ndarray) -> None:
        """Leave the user's functionals at a point."""
        self.constraints.move(m)
        self._objective.move(m)


def _require_finite(values: np.ndarray, name: str) -> np.ndarray:
    if not np.isfinite(values).all():
        raise NonFiniteError(f"{name} is not finite: it holds {values[~np.isfinite(values)][0]}.")
    return values
