"""The single checks, each with its verdict."""

import math
from collections.abc import Callable
from typing import NamedTuple

from adjointfem.errors import AdjointFEMError
from adjointfem.tape.checks.line import Line
from adjointfem.tape.checks.probing import Probe
from adjointfem.tape.checks.taylor import why_undecided
from adjointfem.tape.checks.transposes import symmetry_mismatch, transpose_mismatch

TOLERANCE = 1e-8
"""The largest relative mismatch that passes. It leaves room for iterative solvers."""

_ALONE_UP_TO = 8  # Each control is tested alone too, since a large term would hide a small one.


class Check(NamedTuple):
    """One test: its mismatch or rate, and a line about it. NaN means that it could not decide."""

    name: str
    passed: bool
    value: float
    detail: str


class Battery:
    """The checks of one probe. Each reports the worst of several random directions."""

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        moving = [i for i, varied in enumerate(probe.varied) if varied and probe.point[i].size]
        alone = moving if 1 < len(moving) <= _ALONE_UP_TO else []
        self._directions = [probe.direction(only) for only in (None, *alone)]
        self._lines = [Line(probe, direction) for direction in self._directions]

    def run(self, name: str) -> Check:
        """The check of this name. An error in a derivative fails it."""
        try:
            return _CHECKS[name](self, name)
        except AdjointFEMError as error:
            return Check(name, False, math.nan, " ".join([str(error), *_notes(error)]))

    def _dot_product(self, name: str) -> Check:
        return _mismatch(name, [transpose_mismatch(self._probe, h) for h in self._directions])

    def _symmetry(self, name: str) -> Check:
        other = self._probe.direction()
        return _mismatch(name, [symmetry_mismatch(self._probe, h, other) for h in self._directions])

    def _taylor(self, name: str) -> Check:
        results = []
        for line in self._lines:
            terms = [line.slope()] if name == "gradient" else [line.slope(), line.curvature()]
            remainder = line.remainder(terms)
            if math.isnan(remainder.rate):
                return Check(name, False, math.nan, why_undecided(line))
            results.append(remainder)
        worst = min(results, key=lambda remainder: remainder.rate)
        detail = f"Taylor rate {worst.rate:.2f}, expected {worst.order}"
        if worst.order == 3 and worst.rate < 1.5:
            detail += "; the first derivative is off, if only by a solver's tolerance"
        if math.isinf(worst.rate):
            detail = f"exact: no remainder beyond degree {worst.order - 1}"
        return Check(name, worst.passed, worst.rate, detail)


_CHECKS: dict[str, Callable[[Battery, str], Check]] = {
    "dot product": Battery._dot_product,
    "gradient": Battery._taylor,
    "Hessian symmetry": Battery._symmetry,
    "Hessian": Battery._taylor,
}


def _mismatch(name: str, values: list[float]) -> Check:
    worst = math.nan if any(map(math.isnan, values)) else max(values)
    return Check(name, worst <= TOLERANCE, worst, f"relative mismatch {worst:.1e}")


def _notes(error: Exception) -> list[str]:
    return getattr(error, "__notes__", [])
