"""Functions applied entry by entry, with broadcasting."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from adjointfem.errors import AdjointFEMWarning, TapeError
from adjointfem.tape.block import Batch, Batches, Block, State, Value, total
from adjointfem.tape.numbers.blocks.batching import align, unbroadcast

Partial: TypeAlias = Callable[..., Any]
"""A partial derivative, as a function of the inputs and then the output."""


class Elementwise(Block):
    """y = f(x₀, x₁, ...) at each entry.

    ẏ = Σᵢ fᵢ ẋᵢ,   x̄ᵢ = fᵢ ȳ,   δx̄ᵢ = fᵢ δȳ + Σⱼ fᵢⱼ ẋⱼ ȳ,

    with x̄ᵢ summed over the axes along which xᵢ was broadcast. `first` lists the fᵢ and `second`
    maps (i, j), i ≤ j, to fᵢⱼ; None and missing entries are zero.

    A zero tangent or adjoint gives zero even where fᵢ is not finite, so that an entry which is
    thrown away, as in where(x > 0, log(x), 0), does not spoil the others.
    """

    def __init__(
        self,
        name: str,
        function: Callable[..., Value],
        first: Sequence[Partial | None],
        second: Mapping[tuple[int, int], Partial] | None = None,
    ) -> None:
        self._name = name
        self._function = function
        self._first = first
        self._second = second or {}

    @property
    def name(self) -> str:
        return self._name

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return (self._function(*inputs),)

    def tangent(self, state: State, tangents: Batches) -> Batches:
        shape = state.outputs[0].shape
        result = total(
            self._scale(state, partial, align(tangent, len(shape)))
            for partial, tangent in zip(self._first, tangents, strict=True)
            if partial is not None and tangent is not None
        )
        if result is not None and result.shape[1:] != shape:
            result = np.broadcast_to(result, (len(result), *shape)).copy()
        return (result,)

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        return [
            unbroadcast(self._scale(state, partial, adjoints[0], reverse=True), value.shape)
            if needed and partial is not None and adjoints[0] is not None
            else None
            for partial, value, needed in zip(self._first, state.inputs, wanted, strict=True)
        ]

    def second_order(
        self,
        state: State,
        input_tangents: Batches,
        output_tangents: Batches,
        adjoints: Batches,
        second_adjoints: Batches,
        wanted: Sequence[bool],
    ) -> Batches:
        results = list(self.adjoint(state, second_adjoints, wanted))
        if adjoints[0] is None:
            return results
        for (row, column), partial in self._second.items():
            for i, j in {(row, column), (column, row)}:
                tangent = input_tangents[j]
                if wanted[i] and tangent is not None:
                    self._require_finite_slope(state, i)
                    seed = align(tangent, state.outputs[0].ndim) * adjoints[0]
                    term = unbroadcast(self._scale(state, partial, seed), state.inputs[i].shape)
                    results[i] = total((results[i], term))
        return results

    def _scale(
        self, state: State, partial: Partial, seed: Batch, *, reverse: bool = False
    ) -> Batch:
        factor = partial(*state.inputs, state.outputs[0])
        if _is_finite(factor):
            return factor * seed
        if reverse and np.any((seed == 0) & _is_vertical(factor, state.outputs[0])):
            warnings.warn(
                f"'{self.name}' has an infinite slope at this point, and its result a zero "
                "sensitivity. Their product was taken as zero, which is wrong for a function "
                "such as sqrt(x)**2. Keep the argument away from this point to be sure.",
                AdjointFEMWarning,
                stacklevel=2,
            )
        return np.where(seed == 0, 0.0, factor * seed)

    def _require_finite_slope(self, state: State, index: int) -> None:
        """Otherwise the Hessian of sqrt(x·x)**2 at zero would come out as zero."""
        partial = self._first[index]
        assert partial is not None
        slope = partial(*state.inputs, state.outputs[0])
        if not _is_finite(slope) and np.any(_is_vertical(slope, state.outputs[0])):
            raise TapeError(
                f"'{self.name}' has an infinite slope at this point, so no second derivative "
                "passes through it. Write the square of a norm as a sum or an integral of "
                "squares, or keep the argument away from this point."
            )


class Root(Elementwise):
    """The square root that ends a norm. At zero, its gradient is the subgradient 0."""

    def __init__(self, name: str) -> None:
        super().__init__(
            name,
            np.sqrt,
            [lambda x, y: np.where(y == 0, 0.0, 0.5 / y)],
            {(0, 0): lambda x, y: -0.25 / (x * y)},
        )

    def _require_finite_slope(self, state: State, index: int) -> None:
        if np.any(state.outputs[0] == 0):
            raise TapeError(
                "A norm has no second derivative at zero. Write norm(x)**2 as sum(x**2)."
            )


class Selection(Elementwise):
    """y is one of the inputs at each entry: `first` tells where each one is taken.

    An input that is not taken contributes nothing, even if its tangent is not finite.
    """

    def _scale(
        self, state: State, partial: Partial, seed: Batch, *, reverse: bool = False
    ) -> Batch:
        return np.where(partial(*state.inputs, state.outputs[0]), seed, 0.0)


def _is_finite(factor: Any) -> bool:
    if isinstance(factor, float):
        return factor - factor == 0
    return bool(np.isfinite(factor).all())


def _is_vertical(slope: Any, value: Value) -> Any:
    return np.isinf(slope) & np.isfinite(value)
