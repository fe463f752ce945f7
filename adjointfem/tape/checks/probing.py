"""What all the checks need: a point to stand on, and random directions of a fitting size."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np

from adjointfem.errors import AdjointFEMError, InputError
from adjointfem.tape.abstract_functional import AbstractReducedFunctional
from adjointfem.tape.block import Batch, Batches, Value
from adjointfem.tape.recording import stop_annotating

OUTSIDE_DOMAIN = (AdjointFEMError, ArithmeticError, ValueError)
"""What a model may raise at a trial point that lies too far away."""


class Map(Protocol):
    """The part of a functional that the checks use. A single block can offer it too."""

    @property
    def point(self) -> list[Value]: ...
    def evaluate_values(self, values: Sequence[Value]) -> Value: ...
    def tangent_values(self, batches: Batches) -> Batch: ...
    def adjoint_values(self, seed_batch: Batch) -> list[Batch]: ...
    def hessian_values(self, batches: Batches, seed: Value | None = None) -> list[Batch]: ...


class Probe:
    """A map at one point, weighted to a scalar if its output is none."""

    def __init__(self, function: Map, point: Sequence[Value], seed: int) -> None:
        self.function = function
        self.point = list(point)
        self.output = function.evaluate_values(point)
        self._random = np.random.default_rng(seed)
        shape = np.shape(self.output)
        self.weights = self._draw(shape) if np.size(self.output) > 1 else np.ones(shape)[()]
        self.varied: list[bool] = getattr(function, "varied", [True] * len(point))

    def direction(self, only: int | None = None) -> list[Value]:
        """Each entry in proportion to its value, and positive, which keeps a lower bound."""
        return [
            _magnitudes(value) * self._draw(np.shape(value)) * (varied and only in (None, index))
            for index, (value, varied) in enumerate(zip(self.point, self.varied, strict=True))
        ]

    def moved(self, direction: Sequence[Value], step: float) -> list[Value]:
        return [value + step * h for value, h in zip(self.point, direction, strict=True)]

    def gradient(self, point: Sequence[Value] | None = None) -> list[Value]:
        self.function.evaluate_values(point or self.point)
        return [batch[0] for batch in self.function.adjoint_values(self.weights[None])]

    def tangent(self, direction: Sequence[Value], point: Sequence[Value] | None = None) -> Value:
        self.function.evaluate_values(point or self.point)
        return self.function.tangent_values([h[None] for h in direction])[0]

    def hessian(self, direction: Sequence[Value]) -> list[Value]:
        self.function.evaluate_values(self.point)
        batches = self.function.hessian_values([h[None] for h in direction], self.weights)
        return [batch[0] for batch in batches]

    def _draw(self, shape: tuple[int, ...]) -> Value:
        return self._random.uniform(0.1, 1.0, shape)[()]


@contextmanager
def probing(rf: AbstractReducedFunctional, m: Any, seed: int) -> Iterator[Probe]:
    """A probe at m, or at the current point. Afterwards the functional is back where it was."""
    if not isinstance(rf, AbstractReducedFunctional):
        raise InputError(
            f"The checks take a ReducedFunctional, not a {type(rf).__name__}. "
            "Build one with ReducedFunctional(J, Control(m))."
        )
    before = list(rf.point)
    with stop_annotating():
        point = before if m is None else rf.controls.unwrap(m)
        try:
            yield Probe(rf, point, seed)
        finally:
            if any(now is not then for now, then in zip(rf.point, before, strict=True)):
                rf.evaluate_values(before)


def pairing(duals: Sequence[Value], primals: Sequence[Value]) -> tuple[float, float]:
    """⟨dual, primal⟩, and the size that it would have without cancellation."""
    products = [dual * primal for dual, primal in zip(duals, primals, strict=True)]
    return float(sum(np.sum(p) for p in products)), float(sum(np.sum(abs(p)) for p in products))


def _magnitudes(value: Value) -> Value:
    """|value|. An entry that is zero but for rounding takes the median of the others, or 1."""
    sizes = np.abs(value)
    counts = sizes > 1e-14 * np.max(sizes, initial=0.0)
    typical = np.median(np.extract(counts, sizes)) if counts.any() else 1.0
    return np.where(counts, sizes, typical)[()]
