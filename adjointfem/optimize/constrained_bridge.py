"""The call of SLSQP or trust-constr, which take constraints and their dense Jacobian."""

from collections.abc import Callable
from typing import Any

import numpy as np

from adjointfem.optimize.bridge import Bridge, StartAgain, Trial
from adjointfem.optimize.merit import Merit
from adjointfem.optimize.problem import Problem, Sample
from adjointfem.optimize.run import Run

_ROWS_FOR_A_BASIS = 8
"""Each row of each Jacobian takes a vector of a growing basis."""


class Jacobians:
    """The constraints' Jacobian, kept for the last point."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._sample: Sample | None = None
        self._matrix = np.zeros((0, problem.layout.size))

    def at(self, sample: Sample) -> np.ndarray:
        """The Jacobian at a point."""
        if sample is not self._sample and self._problem.constraints.size:
            self._matrix, self._sample = self._problem.constraints.jacobian(sample.m), sample
        return self._matrix


class ConstrainedBridge(Bridge):
    """Each constraint is divided by its sensitivity, so that its gradient has size one too."""

    def __init__(
        self, run: Run, jacobians: Jacobians, on_iterate: Callable[[Sample], None]
    ) -> None:
        super().__init__(run, Merit(run.problem), run.state.scales, on_iterate)
        self._jacobians, self._constraints = jacobians, run.problem.constraints
        self._sizes = run.state.sensitivities

    def _growing(self) -> list[bool]:
        has_room = self._run.problem.constraints.size <= _ROWS_FOR_A_BASIS
        return [has_room and growing for growing in super()._growing()]

    def _arguments(self) -> dict[str, Any]:
        from scipy.optimize import NonlinearConstraint

        arguments, box = super()._arguments(), self._constraints.box
        is_interior = self._method.name == "trust-constr"
        if self._constraints.size:
            arguments["constraints"] = NonlinearConstraint(
                self._values,
                box.lower / self._sizes,
                box.upper / self._sizes,
                jac=self._jacobian,
                **({"hess": self._curvature} if is_interior else {}),
            )
        if is_interior:
            self._prepare_barrier(arguments)
        else:
            # SLSQP calls back before its line search, but asks for a gradient only after it.
            del arguments["callback"]
            arguments["jac"] = self._gradient_at_iterate
        return arguments

    def _prepare_barrier(self, arguments: dict[str, Any]) -> None:
        """Start strictly inside the bounds, and stay there. The barrier's sum has size one."""
        terms = self._constraints.size + int(self._run.problem.box.limited.sum())
        arguments["options"]["initial_barrier_parameter"] = 0.1 / max(terms, 1)
        arguments["options"]["initial_barrier_tolerance"] = 0.1 / np.sqrt(max(terms, 1))
        arguments["callback"] = lambda x, _: self._advance(x)
        if "bounds" in arguments:
            bounds = arguments["bounds"]
            margin = 0.1 * np.minimum(bounds.ub - bounds.lb, 1 / np.sqrt(len(bounds.lb)))
            arguments["x0"] = np.clip(0.0, bounds.lb + margin, bounds.ub - margin)
            bounds.keep_feasible = bounds.lb < bounds.ub

    def _gradient_at_iterate(self, x: np.ndarray) -> np.ndarray:
        self._advance(x)
        return self._trial(x).gradient.copy()

    def _is_lost_in_rounding(self, predicted: float) -> bool:
        """A step that leaves the objective alone may still serve the constraints."""
        return False

    def _rejection(self, x: np.ndarray, predicted: float) -> Trial:
        return super()._rejection(x, predicted + float(np.linalg.norm(x - self._iterate.x)))

    def _values(self, x: np.ndarray) -> np.ndarray:
        sample = self._trial(x).sample or self._sample(self._iterate.x)
        return sample.constraints / self._sizes

    def _jacobian(self, x: np.ndarray) -> Any:
        from scipy.sparse import csr_array

        rows = self._jacobians.at(self._sample(x))
        matrix = np.array([self._variables.pull(row) for row in rows]) / self._sizes[:, None]
        if not np.isfinite(matrix).all():
            raise StartAgain
        is_sparse = self._method.name == "trust-constr" and not self._run.problem.box.is_open
        return csr_array(matrix) if is_sparse else matrix

    def _curvature(self, x: np.ndarray, multipliers: np.ndarray) -> Any:
        from scipy.sparse.linalg import LinearOperator

        m, seed, variables = self._sample(x).m, multipliers / self._sizes, self._variables

        def act(direction: np.ndarray) -> np.ndarray:
            action = self._constraints.hessian(m, variables.push(direction.ravel()), seed)
            return variables.pull(action)

        return LinearOperator((variables.size, variables.size), act, dtype=np.float64)
