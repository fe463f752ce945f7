"""Runs each block twice, as recorded and improved, within one sweep of the tape.

A value that the improvement changes travels as one array, the recorded value followed by the
improved one. So the tape's snapshots hold both, whatever its schedule. Adjoints are those of the
improved model alone.
"""

import math
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from adjointfem.errors import AdjointFEMError
from adjointfem.kernels.elements import Element
from adjointfem.tape.block import Batches, Block, State, Value
from adjointfem.tape.history import Entry


class Kind(NamedTuple):
    """How a changed value's two forms are laid out.

    With an ``element``, the recorded one is in that and the improved one in its richer counterpart;
    without, they have one layout. A dual value has no interpolant in the richer space.
    """

    element: Element | None = None
    is_dual: bool = False


SAME_LAYOUT = Kind()


@dataclass(frozen=True)
class Improvement:
    """A block's counterpart, and the kind of its outputs.

    ``adapters`` bring inputs to the counterpart's layout. ``guess`` is an input, and the block that
    makes it from the recorded output.
    """

    block: Block
    kind: Kind = SAME_LAYOUT
    adapters: Mapping[int, Block] = field(default_factory=dict)
    guess: tuple[int, Block] | None = None

    def adapted(self, inputs: Sequence[Value]) -> list[Value]:
        adapters = self.adapters
        return [adapters[n].evaluate([x])[0] if n in adapters else x for n, x in enumerate(inputs)]


class Pairs:
    """Joins and parts the two forms of the changed values, by version number.

    ``known`` holds recorded values that need not be computed again. The versions in ``given`` are
    set from outside, and travel in their improved form alone.
    """

    def __init__(self, known: Mapping[int, Value], given: Mapping[int, Value]) -> None:
        self.known, self.given = known, given
        self.shapes: dict[int, list[tuple[int, ...]]] = {}
        self._parts: dict[int, tuple[Any, tuple[Value, Value]]] = {}

    def join(self, number: int, recorded: Value, improved: Value) -> Value:
        self.shapes[number] = [np.shape(recorded), np.shape(improved)]
        return np.concatenate([np.ravel(recorded), np.ravel(improved)])[:]

    def part(self, number: int, value: Value) -> tuple[Value, Value]:
        """The same two arrays for the same value, since solvers know matrices by their arrays."""
        if number in self.given:
            return self.given[number], value
        if number not in self.shapes:
            return value, value
        key, parts = id(value), self._parts
        if key not in parts:
            # The parts must not keep alive the value whose end removes them.
            memory = (value.copy() if value.base is None else value)[:]
            memory.setflags(write=False)
            first, second = self.shapes[number]
            size = math.prod(first)
            pair = memory[:size].reshape(first)[()], memory[size:].reshape(second)[()]
            parts[key] = weakref.ref(value, lambda _: parts.pop(key, None)), pair
        recorded, improved = parts[key][1]
        return self.known.get(number, recorded), improved

    def columns(self, numbers: Sequence[int], values: Sequence[Value]) -> list[list[Value]]:
        """The recorded forms of some values, and their improved forms."""
        pairs = [self.part(*item) for item in zip(numbers, values, strict=True)]
        return [[pair[side] for pair in pairs] for side in (0, 1)]


@contextmanager
def blamed_on(entry: Entry) -> Iterator[None]:
    """Name the block, and the user's line, in errors of its improved counterpart."""
    try:
        yield
    except AdjointFEMError as error:
        error.args = (f"The error of {entry} cannot be estimated. {error}",)
        raise


class Twin(Block):
    """An entry's block beside its improvement. Without one, it runs only as recorded.

    After ``adjoint``, the memo holds the "recorded" and "improved" states, the improved inputs as
    "given" before any adapter, and their "gradients".
    """

    def __init__(
        self, entry: Entry, inputs: Sequence[int], improvement: Improvement | None, pairs: Pairs
    ) -> None:
        self.entry, self.inputs, self.improvement, self._pairs = entry, inputs, improvement, pairs

    @property
    def name(self) -> str:
        return self.entry.block.name

    def is_differentiable(self, index: int) -> bool:
        return self.improvement is not None and self.entry.block.is_differentiable(index)

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        entry, pairs, improvement = self.entry, self._pairs, self.improvement
        recorded, improved = pairs.columns(self.inputs, inputs)
        outputs: Sequence[Value] = [pairs.known.get(number) for number in entry.outputs]
        if any(value is None for value in outputs):
            outputs = entry.block.evaluate(recorded)
        if improvement is None:
            return outputs
        with blamed_on(entry):
            if improvement.guess is not None:
                index, maker = improvement.guess
                (improved[index],) = maker.evaluate(outputs)
            results = improvement.block.evaluate(improvement.adapted(improved))
        return [pairs.join(*item) for item in zip(entry.outputs, outputs, results, strict=True)]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        improvement = self.improvement
        assert improvement is not None
        inputs = self._pairs.columns(self.inputs, state.inputs)
        outputs = self._pairs.columns(self.entry.outputs, state.outputs)
        improved = State(improvement.adapted(inputs[1]), outputs[1])
        with blamed_on(self.entry):
            gradients = list(improvement.block.adjoint(improved, adjoints, wanted))
        for index, adapter in improvement.adapters.items():
            if gradients[index] is not None:
                (gradients[index],) = adapter.adjoint(State([], []), [gradients[index]], [True])
        recorded = State(inputs[0], outputs[0])
        state.memo.update(
            recorded=recorded, improved=improved, given=inputs[1], gradients=gradients
        )
        return gradients
