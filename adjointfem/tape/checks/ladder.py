"""A functional on a ladder of step sizes: its Taylor remainder there, and its noise."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

SHOWN, _SAMPLED = 4, 7  # Steps that give the rates, and steps that give the noise.

# At steps that halve exactly, rounding errors and fast oscillations can look smooth.
_RATIO = 2.0137
_NOISE_MARGIN = 200.0  # Noise this far below a remainder moves its rate by about 0.01.
_DERIVATIVE_ACCURACY = 1e-8  # What solver tolerances may leave in a correct derivative.


def step(level: int) -> float:
    """The step size ε, which about halves from each level to the next."""
    return 0.01 * _RATIO**-level


@dataclass(frozen=True)
class Remainder:
    """|J(m + εh) − its expansion| at four steps from `level` down, and the rates between them.

    The rates are infinite if the expansion is exact, and NaN if no step could decide.
    """

    order: int
    level: int
    residuals: list[float]
    rates: list[float]

    @property
    def steps(self) -> list[float]:
        return [step(self.level + i) for i in range(SHOWN)]

    @property
    def rate(self) -> float:
        return float(np.min(self.rates))

    @property
    def passed(self) -> bool:
        return self.rate >= self.order - 0.1

    @property
    def wobble(self) -> float:
        """How far the rates are from one whole number."""
        return max(abs(rate - round(self.rates[-1])) for rate in self.rates)


class Ladder:
    """Compares J along a line with value + Σ terms[i] ε**(i + 1).

    `values(level)` is J at that step, or NaN. Each term comes with the size that it would have
    without cancellation. Rounding moves J by `granularity` times the machine precision.
    """

    def __init__(
        self,
        values: Callable[[int], float],
        value: float,
        terms: Sequence[tuple[float, float]],
        granularity: float,
    ) -> None:
        self._values = values
        self._value = value
        self._sizes = [size for _, size in terms]
        self.terms = [term for term, _ in terms]
        self.order = len(terms) + 1
        self.rounding = float(np.finfo(float).eps) * granularity

    def at(self, level: int, rate: float | None = None) -> Remainder:
        """The remainder from this level down, with its own rates or the given one."""
        residuals = np.abs([self._remainder(level + i) for i in range(SHOWN)])
        if rate is not None:
            return Remainder(self.order, level, residuals.tolist(), [rate] * (SHOWN - 1))
        rates = np.log(residuals[:-1] / residuals[1:]) / math.log(_RATIO)
        return Remainder(self.order, level, residuals.tolist(), rates.tolist())

    def has_moved(self, level: int) -> bool:
        """False if the step has left J exactly as it was."""
        return self._values(level) != self._value

    def noise(self, level: int) -> float:
        """How far J is from any quartic here, whatever its derivatives are said to be.

        It is infinite where the steps are lost in rounding altogether.
        """
        if not self.has_moved(level + _SAMPLED - 1):
            return math.inf
        changes = [self._values(level + i) - self._value for i in range(_SAMPLED)]
        return max(_misfit(changes, range(5)), self.rounding)

    def allowed(self, level: int, noise: float) -> float:
        """The largest remainder that an exact expansion could leave."""
        allowed = _NOISE_MARGIN * noise + _DERIVATIVE_ACCURACY * _series(self._sizes, level)
        return max(allowed, math.ulp(0.0))

    def excess(self, level: int, noise: float) -> float:
        """Above 1, the remainder is real."""
        return abs(self._remainder(level)) / self.allowed(level, noise)

    def last_term(self, level: int) -> float:
        """The size of the highest term that is not zero."""
        sizes = [abs(term) * step(level) ** (i + 1) for i, term in enumerate(self.terms) if term]
        return sizes[-1] if sizes else 0.0

    def has_only_higher_terms(self, level: int) -> bool:
        """Whether the terms that a correct expansion leaves can explain the remainder."""
        remainders = [self._remainder(level + i) for i in range(_SAMPLED)]
        misfit = _misfit(remainders, [0, *range(self.order, self.order + 3)])
        return misfit <= self.allowed(level + 2, self.noise(level)) / 20

    def _remainder(self, level: int) -> float:
        return self._values(level) - self._value - _series(self.terms, level)


def _series(coefficients: Sequence[float], level: int) -> float:
    return sum(c * step(level) ** (i + 1) for i, c in enumerate(coefficients))


def _misfit(samples: Sequence[float], powers: Sequence[int]) -> float:
    """The typical residual of a fit by these powers, to the samples and a zero at the step 0."""
    steps = np.append(_RATIO ** -np.arange(_SAMPLED), 0.0)
    basis, _ = np.linalg.qr(steps[:, None] ** np.array(powers), mode="complete")
    residuals = basis[:-1, len(powers) :].T @ samples
    return math.hypot(*residuals) / math.sqrt(len(residuals))
