"""Linear combinations of functions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adjointfem.tape.block import Batch, Batches, Block, State, Value, total


class Summand(NamedTuple):
    """factor * inputs[weight] * inputs[vector]. A vector that is too short repeats at each node."""

    factor: float
    weight: int | None
    vector: int
    shape: tuple[int, ...]
    """That of the vector's value."""


class Combination(Block):
    """y = Σ c a x, over summands with a number c, a scalar input a (or 1) and a vector input x.

    tangent        ẏ = Σ c (ȧ x + a ẋ)
    adjoint        x̄ = c a ȳ,                ā = c x·ȳ
    second order   δx̄ = c (a δȳ + ȧ ȳ),      δā = c (x·δȳ + ẋ·ȳ)
    """

    def __init__(self, summands: Sequence[Summand], size: int) -> None:
        self.summands = tuple(summands)
        self.size = size
        weighted = [summand for summand in summands if summand.weight is not None]
        self._read = {index for s in weighted for index in (s.weight, s.vector)}

    @property
    def name(self) -> str:
        return "Assign"

    def derivatives_read_input(self, index: int) -> bool:
        return index in self._read

    def derivatives_read_output(self, index: int) -> bool:
        return False

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        rows = _as_rows(inputs)
        result = self._sum(rows, rows, unweighted=True)
        return [np.zeros(self.size) if result is None else result[0]]

    def tangent(self, state: State, tangents: Batches) -> Batches:
        rows = _as_rows(state.inputs)
        by_vectors = self._sum(rows, tangents, unweighted=True)
        return [total([by_vectors, self._sum(tangents, rows, unweighted=False)])]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        return self._pull_back(_as_rows(state.inputs), adjoints[0], wanted, unweighted=True)

    def second_order(
        self,
        state: State,
        input_tangents: Batches,
        output_tangents: Batches,
        adjoints: Batches,
        second_adjoints: Batches,
        wanted: Sequence[bool],
    ) -> Batches:
        linear = self.adjoint(state, second_adjoints, wanted)
        curved = self._pull_back(input_tangents, adjoints[0], wanted, unweighted=False)
        return [total(pair) for pair in zip(linear, curved, strict=True)]

    def _sum(self, weights: Batches, vectors: Batches, *, unweighted: bool) -> Batch | None:
        terms = []
        for summand in self.summands:
            scale, vector = _scale(summand, weights, unweighted), vectors[summand.vector]
            if scale is not None and vector is not None:
                term = scale * vector.reshape(len(vector), -1)
                repeats = self.size // term.shape[1]
                terms.append(term if repeats == 1 else np.tile(term, repeats))
        return total(terms)

    def _pull_back(
        self, factors: Batches, seed: Batch | None, wanted: Sequence[bool], *, unweighted: bool
    ) -> Batches:
        results: list[Batch | None] = [None] * len(wanted)
        for summand in self.summands if seed is not None else ():
            factor, weight, vector, shape = summand
            folded = np.reshape(seed, (len(seed), -1, math.prod(shape)))  # type: ignore[arg-type]
            folded = folded[:, 0] if folded.shape[1] == 1 else folded.sum(axis=1)
            if wanted[vector] and (scale := _scale(summand, factors, unweighted)) is not None:
                results[vector] = total([results[vector], (scale * folded).reshape(-1, *shape)])
            if weight is not None and wanted[weight] and (other := factors[vector]) is not None:
                product = factor * np.vecdot(folded, other.reshape(len(other), -1))
                results[weight] = total([results[weight], product])
        return results


def _as_rows(values: Sequence[Value]) -> Batches:
    return [None if value is None else value[None] for value in values]


def _scale(summand: Summand, weights: Batches, unweighted: bool) -> Batch | None:
    if summand.weight is None:
        return summand.factor if unweighted else None
    weight = weights[summand.weight]
    return None if weight is None else summand.factor * weight[:, None]
