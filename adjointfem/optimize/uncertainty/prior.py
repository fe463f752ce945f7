"""Gaussian distributions of controls."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.model.values import FieldValues
from adjointfem.optimize.uncertainty.checks import whole
from adjointfem.optimize.uncertainty.operators import joined, split
from adjointfem.tape.numbers import AdjFloat, ArraySpace, as_version, wrap
from adjointfem.tape.protocol import InnerProduct, Taped, ValueSpace
from adjointfem.tape.recording import annotate_tape, no_annotations

_SAMPLES_AT_ONCE = 16


class Gaussian(ABC):
    """Users' objects from a distribution that is written on flat rows of entries."""

    def __init__(self, center: np.ndarray, seed: int) -> None:
        self.center = center
        self._generator = np.random.default_rng(whole("seed", seed, 0))

    @abstractmethod
    def to_user(self, entries: np.ndarray) -> Any:
        """New objects, of the controls' kinds, with these entries."""

    @abstractmethod
    def deviations(self, generator: np.random.Generator, count: int) -> np.ndarray:
        """Rows of independent draws, less the mean."""

    @abstractmethod
    def variances(self) -> np.ndarray:
        """The diagonal of the covariance matrix."""

    @abstractmethod
    def covariance(self, rows: np.ndarray) -> np.ndarray:
        """The covariance matrix times each row."""

    @property
    def mean(self) -> Any:
        return self.to_user(self.center)

    def variance(self) -> Any:
        """The variance of each entry; for a Function, that of its value at each node."""
        return self.to_user(self.variances())

    def sample(self, count: int | None = None) -> Any:
        """A draw, or a list of ``count``. Calls go on along one sequence, which the seed fixes."""
        wanted = 1 if count is None else whole("count", count, 0)
        draws = [
            self.to_user(self.center + row)
            for start in range(0, wanted, _SAMPLES_AT_ONCE)
            for row in self.deviations(self._generator, min(_SAMPLES_AT_ONCE, wanted - start))
        ]
        return draws[0] if count is None else draws


class Prior(Gaussian, InnerProduct):
    """The distribution of one control. ``scales`` are rough standard deviations.

    As a Riesz map it is C⁻¹, in which misfit and cost together are well conditioned.
    """

    def __init__(self, space: ValueSpace, mean: Any, scales: Any, seed: int) -> None:
        super().__init__(np.ravel(mean), seed)
        if not np.isfinite(self.center).all():
            raise InputError("The prior's mean holds NaN or infinity.")
        self.space = space
        self.scales = np.broadcast_to(scales, space.shape).ravel()

    def to_user(self, entries: np.ndarray) -> Any:
        return self.space.primal(entries.reshape(self.space.shape)[()])

    def on(self, space: ValueSpace) -> "Prior":
        if isinstance(self.space, FieldValues):
            fits = isinstance(space, FieldValues) and self.space.space.matches(space.space)
        else:
            fits = self.space.shape == space.shape
        if not fits:
            example = space.primal(np.zeros(space.shape)[()])
            raise InputError(
                f"The prior is for values like {self.mean!r}, and its control for {example!r}."
            )
        return self

    def apply(self, primal: np.ndarray) -> np.ndarray:
        return self.precision(primal.reshape(len(primal), -1)).reshape(primal.shape)

    def solve(self, dual: np.ndarray) -> np.ndarray:
        return self.covariance(dual.reshape(len(dual), -1)).reshape(dual.shape)

    @abstractmethod
    def precision(self, rows: np.ndarray) -> np.ndarray:
        """The inverse of the covariance matrix times each row."""

    @abstractmethod
    def cost(self, m: Any) -> Any:
        """½ (m − mean)ᵀ C⁻¹ (m − mean), the term to add to a misfit. Taped while recording."""


class GaussianPrior(Prior):
    """Independent entries, for a control that is a number, a Constant or an array.

    ``standard_deviation`` is one number or one for each entry.
    """

    @no_annotations
    def __init__(self, mean: Any, standard_deviation: Any, *, seed: int = 0) -> None:
        center, spread = as_version(mean).value, as_version(standard_deviation).value
        if spread.shape not in ((), center.shape) or not ((spread > 0) & (spread < np.inf)).all():
            raise InputError(
                f"standard_deviation must be one positive number, or such numbers in the mean's "
                f"shape {center.shape}, not {standard_deviation!r}."
            )
        space = mean.tape_space() if isinstance(mean, Taped) else ArraySpace(center.shape)
        super().__init__(space, center, spread, seed)

    def deviations(self, generator: np.random.Generator, count: int) -> np.ndarray:
        return self.scales * generator.standard_normal((count, len(self.scales)))

    def variances(self) -> np.ndarray:
        return self.scales**2

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        return rows * self.scales**2

    def precision(self, rows: np.ndarray) -> np.ndarray:
        return rows / self.scales**2

    def diagonal(self) -> np.ndarray:
        return (1 / self.scales**2).reshape(self.space.shape)

    def cost(self, m: Any) -> Any:
        value: Any = wrap(as_version(m))
        if (shape := np.shape(value.value)) != self.space.shape:
            raise InputError(f"The prior is for shape {self.space.shape}, and m has shape {shape}.")
        cost = AdjFloat(np.sum(((np.ravel(value) - self.center) / self.scales) ** 2) / 2)
        return cost if annotate_tape() else cost.value


class JointPrior:
    """Independent priors, on the flat entries of all their controls."""

    def __init__(self, priors: Sequence[Prior]) -> None:
        self._priors = priors
        self._shapes = [(math.prod(prior.space.shape),) for prior in priors]
        self.center = np.concatenate([prior.center for prior in priors])
        self.scales = np.concatenate([prior.scales for prior in priors])

    def deviations(self, generator: np.random.Generator, count: int) -> np.ndarray:
        return joined([prior.deviations(generator, count) for prior in self._priors])

    def variances(self) -> np.ndarray:
        return np.concatenate([prior.variances() for prior in self._priors])

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        pairs = zip(self._priors, split(rows, self._shapes), strict=True)
        return joined([prior.covariance(part) for prior, part in pairs])

    def precision(self, rows: np.ndarray) -> np.ndarray:
        pairs = zip(self._priors, split(rows, self._shapes), strict=True)
        return joined([prior.precision(part) for prior, part in pairs])
