"""The values that Dirichlet conditions give to the dofs they constrain."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from adjointfem.fem.space import Where
from adjointfem.tape.block import Batch, Batches, Block, State, Value, total


class Condition(NamedTuple):
    """u[dofs] = y[sources], where y is the flattened output of ``block``, which has ``shape``.

    ``field``, ``component`` and ``where`` say what is constrained, to find it on other spaces.
    """

    block: Block
    input_count: int
    shape: tuple[int, ...]
    dofs: np.ndarray
    sources: np.ndarray
    field: int
    component: int | None
    where: Where


class _Share(NamedTuple):
    """What is left of a condition once later ones have taken their dofs."""

    block: Block
    inputs: slice
    shape: tuple[int, ...]
    places: np.ndarray
    sources: np.ndarray


class BoundaryValues(Block):
    """g = Σ Sᵢ yᵢ(xᵢ) on the sorted constrained dofs, from the conditions' inputs in turn.

    Sᵢ selects the dofs that condition i owns: each dof belongs to the last condition that lists
    it. The rules are those of the blocks yᵢ, composed with Sᵢ or its transpose.
    """

    def __init__(self, conditions: Sequence[Condition]) -> None:
        self.conditions = tuple(conditions)
        listed = [np.empty(0, dtype=np.intp), *(condition.dofs for condition in conditions)]
        self.dofs, places = np.unique(np.concatenate(listed), return_inverse=True)
        by_condition = np.split(places, np.cumsum([len(dofs) for dofs in listed]))[1:]
        owners = np.empty(len(self.dofs), dtype=int)
        for number in range(len(conditions)):
            owners[by_condition[number]] = number
        self.input_count = 0
        self._shares = []
        for number, (block, count, shape, _, sources, *_) in enumerate(conditions):
            inputs = slice(self.input_count, self.input_count + count)
            owned = owners[by_condition[number]] == number
            share = _Share(block, inputs, shape, by_condition[number][owned], sources[owned])
            self._shares.append(share)
            self.input_count += count

    @property
    def name(self) -> str:
        return "DirichletBC"

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        values = np.empty(len(self.dofs))
        for share in self._shares:
            (output,) = share.block.evaluate(inputs[share.inputs])
            values[share.places] = output.ravel()[share.sources]
        return [values]

    def tangent(self, state: State, tangents: Batches) -> Batches:
        results = []
        for share, part in self._parts(state, [tangent is not None for tangent in tangents]):
            (rows,) = share.block.tangent(part, tangents[share.inputs])
            if rows is not None:
                results.append(np.zeros((len(rows), len(self.dofs))))
                results[-1][:, share.places] = rows.reshape(len(rows), -1)[:, share.sources]
        return [total(results)]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        def rule(share: _Share, part: State) -> Batches:
            return share.block.adjoint(part, [_spread(share, adjoints[0])], wanted[share.inputs])

        return self._collect(state, wanted, rule)

    def second_order(
        self,
        state: State,
        input_tangents: Batches,
        output_tangents: Batches,
        adjoints: Batches,
        second_adjoints: Batches,
        wanted: Sequence[bool],
    ) -> Batches:
        def rule(share: _Share, part: State) -> Batches:
            seeds = [_spread(share, adjoints[0])], [_spread(share, second_adjoints[0])]
            tangents = input_tangents[share.inputs]
            return share.block.second_order(part, tangents, [None], *seeds, wanted[share.inputs])

        return self._collect(state, wanted, rule)

    def _parts(self, state: State, active: Sequence[bool]) -> Iterator[tuple[_Share, State]]:
        for share in self._shares:
            if any(active[share.inputs]):
                yield share, State(state.inputs[share.inputs], [None])

    def _collect(
        self, state: State, wanted: Sequence[bool], rule: Callable[[_Share, State], Batches]
    ) -> Batches:
        results: list[Batch | None] = [None] * len(wanted)
        for share, part in self._parts(state, wanted):
            results[share.inputs] = rule(share, part)
        return results


def _spread(share: _Share, seed: Batch | None) -> Batch | None:
    """Sᵀ seed. Many dofs may have the same source, as when the value is a constant."""
    if seed is None:
        return None
    result = np.zeros((len(seed), *share.shape))
    for row, values in zip(result.reshape(len(seed), -1), seed, strict=True):
        np.add.at(row, share.sources, values[share.places])
    return result
