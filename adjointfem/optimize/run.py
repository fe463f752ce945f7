"""The bookkeeping of one run: its history, its best iterate, its limits and its result."""

import logging
from enum import IntEnum
from typing import Any

import numpy as np

from adjointfem.optimize.problem import Problem, Sample
from adjointfem.optimize.progress import Iteration, log
from adjointfem.optimize.restart import RestartFile
from adjointfem.optimize.settings import Settings
from adjointfem.optimize.state import State


class Status(IntEnum):
    """Why a run ended."""

    CONVERGED = 0
    LIMIT = 1
    STALLED = 2
    INTERRUPTED = 3
    CALLBACK = 99


class Stop(Exception):
    """Ends an iteration, from however deep inside SciPy."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status, self.message = status, message


class Run:
    """Takes each accepted iterate, and raises ``Stop`` at a limit."""

    def __init__(
        self, problem: Problem, settings: Settings, state: State, file: RestartFile | None
    ) -> None:
        self.problem, self.settings, self.state, self._file = problem, settings, state, file
        self.first = self.best = state.sample
        self.estimate = state.multipliers
        self._horizon = 1e25 * max(state.scales.norm(problem, state.sample.m), 1.0)

    def say(self, message: str) -> None:
        """Log a line of progress."""
        is_shown = self.settings.shows_progress and self.problem.rank == 0
        log.log(logging.INFO if is_shown else logging.DEBUG, "%s", message)

    def violation(self, sample: Sample) -> float:
        """The largest relative violation of a constraint."""
        return self.state.violation(self.problem.constraints.excess(sample.constraints))

    def accept(self, sample: Sample, optimality: float, multipliers: np.ndarray) -> None:
        """Make a point the next iterate."""
        problem, history = self.problem, self.state.history
        value, violation = problem.sign * sample.value, self.violation(sample)
        row = Iteration(len(history), value, optimality, violation, problem.evaluations)
        is_worse = sample.value > self.best.value and (
            self.violation(self.best) <= max(violation, self.settings.ctol)
        )
        self.best = self.best if is_worse else sample
        self.state.sample, self.estimate = sample, multipliers
        history.append(row)
        if self._file is not None:
            self._file.write(self.state)
        self.say(row.line(constrained=problem.constraints.size > 0))
        if self.settings.callback is not None and row.iteration > 0:
            problem.move(sample.m)
            report = self.report(sample)
            report.update(controls=problem.layout.wrap(sample.m), gradient_norm=optimality)
            try:
                self.settings.callback(report)
            except StopIteration:
                raise Stop(Status.CALLBACK, "The callback stopped the run.") from None

    def check_limits(self) -> None:
        """Stop if no further iteration is allowed."""
        settings, scales = self.settings, self.state.scales
        if scales.norm(self.problem, self.state.sample.m) > self._horizon:
            raise Stop(
                Status.STALLED,
                "Not converged: the objective seems to fall without limit. Check its sign, and add "
                "bounds or a regularisation.",
            )
        counts = {
            "maxiter": (len(self.state.history) - 1, settings.maxiter, "iterations"),
            "maxfun": (self.problem.evaluations, settings.maxfun, "evaluations"),
        }
        for option, (count, limit, noun) in counts.items():
            if count >= limit:
                raise Stop(
                    Status.LIMIT,
                    f"Not converged: {option} = {limit:.0f} was reached, after {count} {noun} in "
                    f"all, at a gradient of {self.state.history[-1].gradient_norm:.1e}. Raise "
                    f"options={{'{option}': ...}} to go further.",
                )

    def report(self, sample: Sample) -> Any:
        """A SciPy result for a point, in the user's units."""
        from scipy.optimize import OptimizeResult

        problem = self.problem
        return OptimizeResult(
            x=sample.m.copy(),
            fun=problem.sign * sample.value,
            jac=problem.sign * problem.derivative(sample),
            nit=max(len(self.state.history) - 1, 0),
            nfev=problem.evaluations,
            njev=problem.derivatives,
            nhev=problem.hessian_actions,
            rejected=problem.rejections,
            violation=self.violation(sample),
            multipliers=[problem.sign * self.estimate[e] for e in problem.constraints.slices],
            history=list(self.state.history),
        )
