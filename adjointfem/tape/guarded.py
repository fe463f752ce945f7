"""Checks what a user's block returns before the sweeps rely on it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adjointfem.errors import TapeError
from adjointfem.tape.block import Batches, Block, State, Value


class GuardedBlock(Block):
    """Stands for `block`. A result of the wrong shape would otherwise broadcast without a word."""

    def __init__(self, block: Block) -> None:
        self.block = block

    @property
    def name(self) -> str:
        return self.block.name

    def is_differentiable(self, index: int) -> bool:
        return self.block.is_differentiable(index)

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        outputs = self._listed("evaluate", self.block.evaluate(inputs))
        return [self._real("evaluate", output)[()] for output in outputs]

    def tangent(self, state: State, tangents: Batches) -> Batches:
        results = self.block.tangent(state, tangents)
        return self._fitted("tangent", results, state.outputs, tangents, None)

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        results = self.block.adjoint(state, adjoints, wanted)
        return self._fitted("adjoint", results, state.inputs, adjoints, wanted)

    def second_order(
        self,
        state: State,
        input_tangents: Batches,
        output_tangents: Batches,
        adjoints: Batches,
        second_adjoints: Batches,
        wanted: Sequence[bool],
    ) -> Batches:
        seeds = [*input_tangents, *second_adjoints]
        if all(seed is None for seed in seeds):
            return [None] * len(wanted)
        results = self.block.second_order(
            state, input_tangents, output_tangents, adjoints, second_adjoints, wanted
        )
        return self._fitted("second_order", results, state.inputs, seeds, wanted)

    def _fitted(
        self,
        rule: str,
        results: Any,
        values: Sequence[Value],
        seeds: Batches,
        wanted: Sequence[bool] | None,
    ) -> Batches:
        if len(self._listed(rule, results)) != len(values):
            raise TapeError(
                f"'{rule}' of the block {self.name} gave {len(results)} results, not {len(values)}."
            )
        rows = next(len(seed) for seed in seeds if seed is not None)
        batches: list[Any] = [None] * len(values)
        for position, (result, value) in enumerate(zip(results, values, strict=True)):
            if result is not None and (wanted is None or wanted[position]):
                batch = batches[position] = self._real(rule, result)
                if batch.shape != (rows, *value.shape):
                    raise TapeError(
                        f"'{rule}' of the block {self.name} gave shape {batch.shape} in position "
                        f"{position}. It must be {(rows, *value.shape)}: {rows} direction(s) of a "
                        f"value of shape {value.shape}."
                    )
        return batches

    def _listed(self, rule: str, results: Any) -> Sequence[Any]:
        if not isinstance(results, list | tuple):
            raise TapeError(
                f"'{rule}' of the block {self.name} must return a list or a tuple, even of one "
                f"item, but gave a {type(results).__name__}."
            )
        return results

    def _real(self, rule: str, result: Any) -> np.ndarray:
        array = np.asarray(result)
        if array.dtype.kind not in "biuf":
            raise TapeError(
                f"'{rule}' of the block {self.name} must give real numbers, but gave a "
                f"{type(result).__name__} of type {array.dtype}."
            )
        return array.astype(np.float64)
