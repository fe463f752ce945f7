"""A recording with its controls cut in, on integer slots."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from adjointfem.tape.block import Block, Value
from adjointfem.tape.copy import Copy
from adjointfem.tape.history import Entry, History, user_site
from adjointfem.tape.parts import Extract, Insert, Part

# The flags of slots and operations.
ON_CONTROLS = 1  # changes with the controls
ON_PARAMETERS = 2  # changes with the parameters
VARIED = 4  # has a derivative with respect to the controls
DROPPED = 8  # makes a value that is not kept between sweeps
MOVING = ON_CONTROLS | ON_PARAMETERS

ZERO = 0
"""A slot that is always empty, for the tangent of an input that has none."""


class Source(NamedTuple):
    """A part whose value a functional sets, in place of whatever made it."""

    part: Part
    flags: int


@dataclass(frozen=True)
class Variation:
    """How a sweep departs from the recording.

    ``select`` picks the blocks whose adjoints are wanted for their own sake. ``blocks`` and
    ``leaves`` replace the block of an entry and the value of a leaf (by version number).
    """

    select: Callable[[Block], bool] | None = None
    blocks: Mapping[Entry, Block] = field(default_factory=dict)
    leaves: Mapping[int, Value] = field(default_factory=dict)


class Operation:
    """An entry on slots. ``step`` is -1 before the time loop, and the number of steps after it."""

    __slots__ = (
        "block",
        "curved",
        "entry",
        "flags",
        "index",
        "inputs",
        "last_uses",
        "name",
        "outputs",
        "reads",
        "selected",
        "step",
        "varied_inputs",
        "wanted",
    )

    def __init__(
        self, entry: Entry, block: Block, inputs: Sequence[int], outputs: Sequence[int], step: int
    ) -> None:
        self.entry, self.block, self.step = entry, block, step
        self.inputs, self.outputs = tuple(inputs), tuple(outputs)
        self.flags = self.index = 0
        self.name = ""
        self.selected = False
        self.curved = False  # its second-order rule reads tangents and first-order adjoints
        self.wanted: tuple[bool, ...] = ()
        self.varied_inputs: tuple[int, ...] = ()  # the inputs, with ZERO for those not wanted
        self.reads: tuple[int, ...] = ()  # the slots that its derivative rules read
        self.last_uses: tuple[int, ...] = ()  # the slots that no later operation reads


class Graph:
    """The operations of ``history.entries[:end]``. A copy shares the slot of its original."""

    def __init__(
        self,
        history: History,
        output: Part,
        sources: Sequence[Source],
        end: int,
        variation: Variation,
    ) -> None:
        self.operations: list[Operation] = []
        self.slot_of: dict[int, int] = {}
        self.numbers = [-1]  # a version of each slot
        self.flags = [0]
        self.values: list[Value] = [None]  # as recorded, or None where dropped
        self.steps = max(len(history.boundaries) - 1, 0)
        self._variation = variation
        self._site = user_site()
        self._cuts: dict[int, list[tuple[Part, int]]] = {}
        self.source_slots = [self._add_source(source) for source in sources]
        for number in self._cuts:
            if history.producers.get(number, end) >= end:
                self._apply_cuts(number, self._displaced(number), -1)
        for position in range(end):
            step = bisect_right(history.boundaries, position) - 1
            self._add_entry(history.entries[position], step)
        self.output_slot = self._add_output(output)
        self._fill_values(history)

    def flags_of(self, number: int) -> int:
        """The flags of a version."""
        return self.flags[self.slot_of.get(number, ZERO)]

    def _new_slot(self, number: int = -1, value: Value = None, flags: int = 0) -> int:
        self.numbers.append(number)
        self.values.append(value)
        self.flags.append(flags)
        return len(self.numbers) - 1

    def _slot(self, number: int) -> int:
        if number not in self.slot_of:
            self.slot_of[number] = self._new_slot(number)
        return self.slot_of[number]

    def _add_source(self, source: Source) -> int:
        slot = self._new_slot(value=source.part.recorded_value(), flags=source.flags)
        self._cuts.setdefault(source.part.version.number, []).append((source.part, slot))
        return slot

    def _displaced(self, number: int) -> int:
        """A slot for what the version would be without the sources on it."""
        return self._new_slot(value=self._cuts[number][0][0].version.value)

    def _apply_cuts(self, number: int, slot: int, step: int) -> None:
        for part, source_slot in self._cuts[number]:
            if part.indices is None:
                slot = source_slot
            else:
                inputs, slot = (slot, source_slot), self._new_slot(value=part.version.value)
                self._add_own(Insert(part), inputs, slot, step)
        self.slot_of[number] = slot

    def _add_entry(self, entry: Entry, step: int) -> None:
        block = self._variation.blocks.get(entry, entry.block)
        inputs = [self._slot(number) for number in entry.inputs]
        cuts = self._cuts
        if type(block) is Copy:
            outputs = inputs
            self.slot_of.update(zip(entry.outputs, inputs, strict=True))
        else:
            outputs = [self._displaced(n) if n in cuts else self._slot(n) for n in entry.outputs]
            operation = Operation(entry, block, inputs, outputs, step)
            select = self._variation.select
            operation.selected = select is not None and select(block)
            self._add(operation)
        for number, slot in zip(entry.outputs, outputs, strict=True):
            if number in cuts:
                self._apply_cuts(number, slot, step)

    def _add_own(self, block: Block, inputs: Sequence[int], output: int, step: int) -> None:
        self._add(Operation(Entry(block, (), (), self._site), block, inputs, (output,), step))

    def _add(self, operation: Operation) -> None:
        slot_flags, block = self.flags, operation.block
        flags = ON_PARAMETERS if self._variation.blocks or self._variation.leaves else 0
        wanted = []
        for index, slot in enumerate(operation.inputs):
            flags |= slot_flags[slot] & MOVING
            wanted.append(bool(slot_flags[slot] & VARIED) and block.is_differentiable(index))
        if operation.selected or True in wanted:
            flags |= VARIED
        operation.flags, operation.wanted = flags, tuple(wanted)
        for slot in operation.outputs:
            slot_flags[slot] = flags
        self.operations.append(operation)

    def _add_output(self, output: Part) -> int:
        slot = self._slot(output.version.number)
        self.values[slot] = output.version.value
        if output.indices is None:
            return slot
        whole, slot = slot, self._new_slot(value=output.recorded_value())
        self._add_own(Extract(output), (whole,), slot, self.steps)
        return slot

    def _fill_values(self, history: History) -> None:
        unfinished = {} if history.checkpoints is None else history.checkpoints.open_values
        values = self.values
        for number, slot in self.slot_of.items():
            if values[slot] is None:
                value = history.values.get(number)
                values[slot] = unfinished.get(number) if value is None else value
