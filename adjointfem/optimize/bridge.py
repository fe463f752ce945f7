"""One call of ``scipy.optimize.minimize``, in scaled variables round the current iterate."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from adjointfem.optimize.merit import Merit
from adjointfem.optimize.problem import REJECTIONS, Sample
from adjointfem.optimize.run import Run
from adjointfem.optimize.scales import Scales
from adjointfem.optimize.variables import Variables

ROUNDING = 4 * float(np.finfo(np.float64).eps)

_DENSE_BFGS_ENTRIES = 400
_MEMORY_ENTRIES = 2**26
_REJECTIONS_IN_A_SEARCH = 4


class StartAgain(Exception):
    """Leaves SciPy, whose memory of the problem has stopped being of use."""


@dataclass(eq=False)
class Trial:
    """What SciPy is told about a point. A point that failed has no sample."""

    x: np.ndarray
    value: float
    gradient: np.ndarray
    sample: Sample | None


class Bridge:
    """Hands SciPy a merit function, and hands each of its iterates to ``on_iterate``."""

    def __init__(
        self, run: Run, merit: Merit, scales: Scales, on_iterate: Callable[[Sample], None]
    ) -> None:
        self._run, self._merit, self._on_iterate = run, merit, on_iterate
        self._method = run.settings.method
        start, lengths, self._unit = run.state.sample, scales.lengths, scales.value
        if self._method.name == "Newton-CG":
            # Its inner tolerance follows the gradient's 1-norm, which grows with the mesh, and it
            # takes a curvature below 1e-15 for zero. These units defuse both tests.
            lengths, self._unit = lengths * 1e30, self._unit * 1e30
        self._variables = Variables(run.problem, start.m, lengths, self._growing())
        gradient = self._variables.pull(merit.derivative(start))
        if self._method.name == "Newton-CG":
            self._unit = 1e2 * float(np.abs(gradient).sum()) or self._unit
        self._offset = merit.value(start)
        self._iterate = self._last = Trial(
            np.zeros(len(gradient)), 0.0, gradient / self._unit, start
        )
        self._rejections = 0

    def solve(self) -> None:
        """Iterate until ``on_iterate`` raises, or SciPy can do no more."""
        from scipy import optimize

        arguments = self._arguments()
        arguments["options"] = {
            **self._method.presets,
            **arguments["options"],
            **self._run.settings.passed_on,
        }
        with suppress(StartAgain), warnings.catch_warnings():
            # What SciPy warns of concerns its own variables, and ends in a fresh start here.
            warnings.filterwarnings("ignore", module=r"scipy\.optimize")
            optimize.minimize(lambda x: self._trial(x).value, method=self._method.name, **arguments)

    def _growing(self) -> list[bool]:
        """BFGS keeps a dense matrix, so a basis serves it for every large control."""
        problem = self._run.problem
        is_dense = self._method.name == "BFGS"
        return [
            is_whole or (is_dense and entries.stop - entries.start > _DENSE_BFGS_ENTRIES)
            for is_whole, entries in zip(
                problem.metric.is_whole, problem.layout.slices, strict=True
            )
        ]

    def _arguments(self) -> dict[str, Any]:
        from scipy.optimize import Bounds

        size = free = self._variables.size
        arguments: dict[str, Any] = {
            "x0": np.zeros(size),
            "jac": lambda x: self._trial(x).gradient.copy(),
            "callback": self._advance,
            "options": {},
        }
        if self._method.takes_hessian:
            arguments["hessp"] = self._hessian
        if not self._run.problem.box.is_open:
            box = self._variables.box()
            arguments["bounds"] = Bounds(box.lower, box.upper)
            free = int(np.count_nonzero(box.lower < box.upper))
        if self._method.name == "L-BFGS-B":  # 30 pairs take half the iterations of SciPy's 10.
            arguments["options"] = {"maxcor": int(np.clip(_MEMORY_ENTRIES // (2 * size), 10, 30))}
        if self._method.name == "TNC":  # It would scale each variable by its bounds.
            arguments["options"] = {"scale": np.ones(free), "offset": np.zeros(free)}
        return arguments

    def _trial(self, x: np.ndarray) -> Trial:
        for known in (self._last, self._iterate):
            if np.array_equal(x, known.x):
                return known
        self._last = self._evaluate(x.copy())
        return self._last

    def _evaluate(self, x: np.ndarray) -> Trial:
        merit, base = self._merit, self._iterate
        predicted = abs(float(base.gradient @ (x - base.x)))
        if not np.isfinite(predicted) or self._is_lost_in_rounding(predicted):
            raise StartAgain
        try:
            sample = merit.sample(self._variables.point(x))
            gradient = self._variables.pull(merit.derivative(sample))
        except REJECTIONS as error:
            merit.problem.reject(error)
            self._rejections += 1
            if self._rejections >= _REJECTIONS_IN_A_SEARCH and not self._method.takes_hessian:
                raise StartAgain from None
            return self._rejection(x, predicted)
        gradient /= self._unit
        return Trial(x, (merit.value(sample) - self._offset) / self._unit, gradient, sample)

    def _is_lost_in_rounding(self, predicted: float) -> bool:
        """Whether no line search could see this change. TNC takes tiny steps on purpose."""
        value = self._offset + self._unit * self._iterate.value
        return self._method.name != "TNC" and predicted * self._unit <= ROUNDING * abs(value)

    def _rejection(self, x: np.ndarray, predicted: float) -> Trial:
        """The far side of a parabola whose lowest point is a quarter of the way along the step.

        A line search or a trust region shortens the step on this, where infinity would derail it.
        """
        return Trial(x, self._iterate.value + predicted, -3 * self._iterate.gradient, None)

    def _sample(self, x: np.ndarray) -> Sample:
        sample = self._trial(x).sample
        if sample is None:
            raise StartAgain
        return sample

    def _hessian(self, x: np.ndarray, direction: np.ndarray) -> np.ndarray:
        if not np.abs(direction).max() < 1e90:  # Conjugate gradients found no curvature.
            raise StartAgain
        step = self._variables.push(direction)
        size = float(np.abs(step).max())
        if size == 0:
            return np.zeros(len(direction))
        action = self._merit.hessian(self._sample(x), step / size)
        return self._variables.pull(action) * (size / self._unit)

    def _advance(self, x: np.ndarray) -> None:
        trial = self._trial(x)
        if trial is self._iterate:  # a trust region has shrunk
            return
        self._on_iterate(self._sample(x))
        self._iterate, self._rejections = trial, 0
        if self._variables.is_full:
            raise StartAgain
