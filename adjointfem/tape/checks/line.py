"""A functional along one direction, and its Taylor remainders there."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from adjointfem.errors import InputError
from adjointfem.tape.block import Value
from adjointfem.tape.checks.ladder import Ladder, Remainder, step
from adjointfem.tape.checks.probing import OUTSIDE_DOMAIN, Probe, pairing
from adjointfem.tape.checks.search import measure


class Line:
    """ε ↦ J(m + εh). Each step is evaluated once, whichever orders are measured."""

    def __init__(self, probe: Probe, direction: Sequence[Value]) -> None:
        pairs = zip(probe.point, direction, strict=True)
        sizes = [(np.max(abs(m[h != 0])), np.max(abs(h))) for m, h in pairs if np.any(h)]
        if not sizes or not np.isfinite(sizes).all():
            raise InputError("The direction of a Taylor test must be finite, and not zero.")
        self._probe = probe
        self._direction = direction
        self._scale = min(m / h for m, h in sizes)
        self._values: dict[float, float] = {}
        self._value, self._granularity = pairing([probe.weights], [probe.output])
        self.failure: Exception | None = None

    def slope(self) -> tuple[float, float]:
        """J'h by the adjoint, and its size without cancellation."""
        gradient = self._probe.gradient()
        self._granularity += pairing(gradient, self._probe.point)[1]
        return pairing(gradient, self._direction)

    def curvature(self) -> tuple[float, float]:
        """½ hᵀJ''h, and its size without cancellation."""
        value, size = pairing(self._probe.hessian(self._direction), self._direction)
        return value / 2, size / 2

    def ladder(self, terms: Sequence[tuple[float, float]]) -> Ladder:
        """The expansion with these terms, as `slope` and `curvature` give them, at every step."""
        return Ladder(self._at, self._value, terms, self._granularity)

    def remainder(self, terms: Sequence[tuple[float, float]]) -> Remainder:
        """What that expansion leaves, at the steps where its rate shows best."""
        found = measure(self.ladder(terms), self._scale)
        if math.isnan(found.rate) and self.failure is None:
            # Two terms of the remainder that cancel on this side add up on the other.
            mirrored = [((-1) ** (i + 1) * term, size) for i, (term, size) in enumerate(terms)]
            behind = functools.partial(self._at, sign=-1)
            found = measure(Ladder(behind, self._value, mirrored, self._granularity), self._scale)
        return found

    def _at(self, level: int, sign: int = 1) -> float:
        size = sign * step(level)
        if size not in self._values:
            probe = self._probe
            try:
                with np.errstate(all="ignore"):
                    point = probe.moved(self._direction, size)
                    value = float(np.sum(probe.weights * probe.function.evaluate_values(point)))
            except OUTSIDE_DOMAIN as error:
                self.failure, value = error, math.nan
            self._values[size] = value if math.isfinite(value) else math.nan
        return self._values[size]
