"""A graph pruned to one output, with everything that its sweeps need worked out in advance."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate

import numpy as np

from adjointfem.errors import CheckpointError, InputError
from adjointfem.tape.block import LinearBlock
from adjointfem.tape.graph import (
    DROPPED,
    MOVING,
    ON_CONTROLS,
    VARIED,
    ZERO,
    Graph,
    Operation,
    Source,
    Variation,
)
from adjointfem.tape.history import History
from adjointfem.tape.parts import Part
from adjointfem.tape.version import Version


class Step:
    """The operations of one time step, and the life of the values that are not kept."""

    __slots__ = ("advancing", "expiring", "exports", "operations")

    def __init__(self, operations: list[Operation], program: "Program") -> None:
        kept, last_step = program.kept, program.last_step
        made = {slot for op in operations for slot in op.outputs if not kept[slot]}
        self.operations = operations
        self.expiring = tuple(s for op in operations for s in op.last_uses if not kept[s])
        self.exports = tuple(slot for slot in made if last_step[slot] > operations[0].step)
        self.advancing = self.producing(self.exports, lambda slot: slot not in made)

    def producing(self, slots: Iterable[int], is_there: Callable[[int], bool]) -> list[Operation]:
        """The fewest operations of this step that make those of the slots that are not there."""
        missing = {slot for slot in slots if not is_there(slot)}
        chosen = []
        for operation in reversed(self.operations):
            if not missing.isdisjoint(operation.outputs):
                chosen.append(operation)
                missing.difference_update(operation.outputs)
                missing.update([slot for slot in operation.inputs if not is_there(slot)])
        if missing:
            raise CheckpointError(
                f"A value that time step {self.operations[0].step} reads is in no snapshot."
            )
        return chosen[::-1]


class Program:
    """The operations between the sources and the output, and the comparisons on the sources.

    After pruning, VARIED marks the active operations: those on a differentiable path from a control
    to the output. With everything stored, ``before`` holds all the operations and ``steps`` none.
    """

    def __init__(
        self,
        history: History,
        output: Part,
        sources: Sequence[Source] = (),
        *,
        end: int | None = None,
        variation: Variation | None = None,
    ) -> None:
        variation = variation or Variation()
        end = len(history.entries) if end is None else end
        graph = Graph(history, output, sources, end, variation)
        self.history, self.output, self.sources = history, output, sources
        self.graph = graph
        self.is_substituted = bool(variation.blocks or variation.leaves)
        self.needed = bytearray(len(graph.flags))
        self.last_step = [-2] * len(graph.flags)
        self.operations = graph.operations = self._prune()
        in_loop = [op.step for op in self.operations if 0 <= op.step < graph.steps]
        self.step_count = in_loop[-1] + 1 if in_loop else 0
        self.checkpoints = history.checkpoints if self.step_count else None
        self.kept = self._kept_slots()
        self.curved = self._mask(
            (*op.varied_inputs, *op.outputs) for op in self.operations if op.curved
        )
        self.before, self.after = self.operations, list[Operation]()
        self.steps: list[Step] = []
        self.snapshot_bytes = 0
        growth = self._substitute_leaves(variation)
        if self.checkpoints is not None:
            self._split_into_steps()
            self.snapshot_bytes = int(growth * self._largest_state(self.checkpoints.sizes))

    def _prune(self) -> list[Operation]:
        graph, needed, last_step = self.graph, self.needed, self.last_step
        feeds_derivative = bytearray(len(needed))
        needed[graph.output_slot] = feeds_derivative[graph.output_slot] = True
        operations = []
        for op in reversed(graph.operations):
            used = [slot for slot in op.outputs if needed[slot]]
            # Other blocks and leaves follow the recorded path, whatever their comparisons say.
            if not used and (op.outputs or self.is_substituted):
                continue
            if op.flags & VARIED and any(feeds_derivative[slot] for slot in used):
                _activate(op)
                for slot in op.varied_inputs:
                    feeds_derivative[slot] = True
            else:
                op.flags &= MOVING
                if not op.flags and all(graph.values[slot] is not None for slot in used):
                    continue
            op.last_uses = tuple({s for s in (*op.inputs, *op.outputs) if not needed[s]})
            for slot in op.last_uses:
                needed[slot], last_step[slot] = True, op.step
            op.name = op.block.name
            operations.append(op)
        operations.reverse()
        for index, op in enumerate(operations):
            op.index = index
        return operations

    def _kept_slots(self) -> bytearray:
        """The slots whose values stay in memory from one sweep to the next."""
        graph = self.graph
        if self.checkpoints is not None:
            return bytearray(value is not None for value in graph.values)
        kept = self._mask(op.reads for op in self.operations)
        for slot, flags in enumerate(graph.flags):
            kept[slot] |= not flags & ON_CONTROLS
        for slot in (*graph.source_slots, graph.output_slot):
            kept[slot] = True
        return kept

    def _mask(self, groups: Iterable[Iterable[int]]) -> bytearray:
        mask = bytearray(len(self.needed))
        for group in groups:
            for slot in group:
                mask[slot] = True
        return mask

    def _substitute_leaves(self, variation: Variation) -> float:
        """Puts the new leaves in, and returns the largest factor by which one has grown."""
        growth = 1.0
        for number, value in variation.leaves.items():
            if number in self.history.producers:
                maker = self.history.entries[self.history.producers[number]]
                raise InputError(f"Version {number} is no leaf: it is an output of {maker}.")
            if slot := self.graph.slot_of.get(number):
                growth = max(growth, np.size(value) / max(np.size(self.graph.values[slot]), 1))
                self.graph.values[slot] = Version(value).value
        return growth

    def _split_into_steps(self) -> None:
        groups: list[list[Operation]] = [[] for _ in range(self.step_count + 2)]
        for op in self.operations:
            groups[min(op.step, self.step_count) + 1].append(op)
            if not all(self.kept[slot] for slot in op.outputs):
                op.flags |= DROPPED
        self.before, self.after = groups[0], groups[-1]
        self.steps = [Step(operations, self) for operations in groups[1:-1]]

    def _largest_state(self, sizes: dict[int, int]) -> int:
        changes = [0] * (self.step_count + 1)
        for index, step in enumerate(self.steps):
            for slot in step.exports:
                size = sizes[self.graph.numbers[slot]]
                changes[index] += size
                changes[self.last_step[slot]] -= size
        return max(accumulate(changes))


def _activate(op: Operation) -> None:
    block = op.block
    op.varied_inputs = tuple([s if w else ZERO for s, w in zip(op.inputs, op.wanted, strict=True)])
    op.curved = type(block).second_order is not LinearBlock.second_order
    reads = [s for i, s in enumerate(op.inputs) if op.selected or block.derivatives_read_input(i)]
    reads += [
        s for i, s in enumerate(op.outputs) if op.selected or block.derivatives_read_output(i)
    ]
    op.reads = tuple(reads)
