"""Finds the block at fault, by running a check that has failed on each block alone."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from adjointfem.tape.block import Batch, Batches, Block, State, Value
from adjointfem.tape.checks.battery import Battery, Check
from adjointfem.tape.checks.probing import Probe
from adjointfem.tape.history import Entry
from adjointfem.tape.version import Version


class BlockMap:
    """One block as a map from the inputs that vary to its outputs, joined into one vector."""

    def __init__(self, block: Block, state: State, wanted: Sequence[bool]) -> None:
        self._block = block
        self._state = State(state.inputs, state.outputs)
        self._wanted = wanted

    @property
    def point(self) -> list[Value]:
        return [x for x, varies in zip(self._state.inputs, self._wanted, strict=True) if varies]

    def evaluate_values(self, values: Sequence[Value]) -> Value:
        if any(new is not old for new, old in zip(values, self.point, strict=True)):
            inputs = self._among([Version(value).value for value in values], self._state.inputs)
            self._state = State(inputs, [Version(y).value for y in self._block.evaluate(inputs)])
        return np.concatenate(self._state.outputs, axis=None)

    def tangent_values(self, batches: Batches) -> Batch:
        results = self._block.tangent(self._state, self._among(batches))
        return np.concatenate(_dense(results, self._state.outputs), axis=None)[None]

    def adjoint_values(self, seed_batch: Batch) -> list[Batch]:
        return self._varied(self._block.adjoint(self._state, self._split(seed_batch), self._wanted))

    def hessian_values(self, batches: Batches, seed: Value | None = None) -> list[Batch]:
        block, state, wanted = self._block, self._state, self._wanted
        tangents, adjoints = self._among(batches), self._split(seed)
        moved = block.tangent(state, tangents)
        block.adjoint(state, adjoints, wanted)
        zero = [None] * len(adjoints)
        return self._varied(block.second_order(state, tangents, moved, adjoints, zero, wanted))

    def _among(self, items: Sequence[Any], others: Sequence[Any] | None = None) -> list[Any]:
        given, rest = iter(items), others or [None] * len(self._wanted)
        return [next(given) if varies else x for x, varies in zip(rest, self._wanted, strict=True)]

    def _varied(self, batches: Batches) -> list[Batch]:
        chosen = [batch for batch, varies in zip(batches, self._wanted, strict=True) if varies]
        return _dense(chosen, self.point)

    def _split(self, seed: Batch) -> list[Batch]:
        outputs = self._state.outputs
        parts = np.split(np.ravel(seed), np.cumsum([np.size(y) for y in outputs])[:-1])
        return [part.reshape(1, *np.shape(y)) for part, y in zip(parts, outputs, strict=True)]


def _dense(batches: Batches, values: Sequence[Value]) -> list[Batch]:
    pairs = zip(batches, values, strict=True)
    return [np.zeros((1, *np.shape(value))) if batch is None else batch for batch, value in pairs]


def find_culprit(rf: Any, name: str, seed: int) -> tuple[Entry, Check] | None:
    """The first block that fails this check at rf's point, and how it fails."""
    found: list[tuple[Entry, Check]] = []
    uses: Counter[Any] = Counter()

    def visit(entry: Entry, step: int | None, state: State, wanted: Sequence[bool]) -> None:
        uses[entry.site, entry.block.name] += 1
        count = uses[entry.site, entry.block.name]
        # A Taylor test is dear, so in a loop it is run on passes 1, 2, 4, 8, ... only.
        if found or (name in ("gradient", "Hessian") and count & (count - 1)):
            return
        function = BlockMap(entry.block, state, wanted)
        if any(map(np.size, function.point)):
            check = Battery(Probe(function, function.point, seed)).run(name)
            if not check.passed and not math.isnan(check.value):
                found.append((entry, check))

    rf.visit_states(visit)
    return found[0] if found else None
