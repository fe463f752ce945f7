"""Taking a sweep through a program, under the tape's schedule if it has one."""

from collections.abc import Iterable, Sequence

from adjointfem.checkpointing.actions import Action, Advance, Discard, Restore, Store
from adjointfem.checkpointing.schedules import Revolve
from adjointfem.checkpointing.stores import Snapshot, Snapshots
from adjointfem.tape.checkpoints import Trail
from adjointfem.tape.graph import DROPPED, MOVING, Operation
from adjointfem.tape.meter import Statistics
from adjointfem.tape.program import Program
from adjointfem.tape.sweep import Sweep


class Traversal:
    """One sweep's way forward and back. In snapshots, a tangent goes wherever its value goes.

    ``point`` identifies the trails that fit the sweep's values. ``directions`` counts its tangents.
    """

    def __init__(
        self,
        program: Program,
        sweep: Sweep,
        statistics: Statistics,
        point: object,
        directions: int = 0,
    ) -> None:
        self.program, self.sweep, self.statistics = program, sweep, statistics
        self._point = point
        self._directions = directions
        self._in_hand: set[int] = set()  # the filled slots that are not kept
        self._end_state: Snapshot = {}  # what the step to be reversed next has made

    def forward(self, stale: int = 0, *, leave_trail: bool = False) -> None:
        """Compute the values with a flag in ``stale``, and the tangents if there are any."""
        program = self.program
        if program.checkpoints is None:
            self._forward_stored(stale)
        elif leave_trail:
            program.checkpoints.leave(self._forward_with_snapshots(stale))
        else:
            self._first_run(program.before, stale)
            for index in range(program.step_count):
                self._first_run_of_step(index, stale)
                self._move_past(index)
            self._first_run(program.after, stale)

    def reverse(self) -> None:
        """Run the sweep's adjoints from the output to the sources, after its tangents."""
        program, sweep, checkpoints = self.program, self.sweep, self.program.checkpoints
        if checkpoints is None:
            sweep.push_tangents(
                program.before if self._directions else (), program.curved, "tangent"
            )
            sweep.reverse(program.before)
            return
        trail = None if self._directions else checkpoints.take(self._point)
        trail = trail or self._forward_with_snapshots(0)
        snapshots, end = trail.snapshots, program.step_count
        sweep.reverse(program.after)
        if trail.last_step == end - 1:
            end -= 1
            self._unpack(trail.last_values, end)
        del trail
        if end < program.step_count:
            self._reverse_step(end)
        for action in self._schedule().reversal(end, dict(snapshots.held)):
            self._perform(action, snapshots)
        checkpoints.leave(Trail(None, snapshots, -1, {}))  # so that its file is used again
        sweep.reverse(program.before)

    def _schedule(self) -> Revolve:
        assert self.program.checkpoints is not None
        size = self.program.snapshot_bytes * (1 + self._directions)
        return self.program.checkpoints.schedule.sized(size)

    def _forward_stored(self, stale: int) -> None:
        program, sweep = self.program, self.sweep
        if stale:
            sweep.evaluate(
                [op for op in program.before if op.flags & stale], program.kept, "forward"
            )
            self.statistics.forward_steps += program.step_count
        sweep.push_tangents(program.before, bytearray(len(program.kept)), "tangent")

    def _forward_with_snapshots(self, stale: int) -> Trail:
        program, last = self.program, self.program.step_count - 1
        assert program.checkpoints is not None
        snapshots = program.checkpoints.take_empty()
        self._first_run(program.before, stale)
        for action in self._schedule().first_sweep(program.step_count):
            if isinstance(action, Advance):
                for index in range(action.start, action.stop):
                    self._first_run_of_step(index, stale)
                    self._move_past(index)
            else:
                self._perform(action, snapshots)
        self._first_run_of_step(last, stale)
        self._first_run(program.after, stale)
        self._in_hand.update(program.steps[last].expiring)
        last_values = self._pack(self._in_hand)
        self._release(tuple(self._in_hand))
        return Trail(self._point, snapshots, last, last_values)

    def _first_run(self, operations: Sequence[Operation], stale: int) -> None:
        flags = stale & MOVING | DROPPED
        self.sweep.evaluate([op for op in operations if op.flags & flags], None, "forward")
        self.sweep.push_tangents(operations, None, "forward")

    def _first_run_of_step(self, index: int, stale: int) -> None:
        self._first_run(self.program.steps[index].operations, stale)
        self.statistics.forward_steps += 1

    def _run_again(self, operations: Sequence[Operation]) -> None:
        if operations:
            self.sweep.evaluate(operations, None, None)
            self.sweep.push_tangents(operations, None, None)
            self.statistics.forward_steps += 1

    def _perform(self, action: Action, snapshots: Snapshots) -> None:
        if isinstance(action, Advance):
            for index in range(action.start, action.stop):
                self._run_again(self.program.steps[index].advancing)
                self._move_past(index)
        elif isinstance(action, Store):
            snapshots.store(action.step, self._pack(self._in_hand), on_disk=action.on_disk)
        elif isinstance(action, Restore):
            self._unpack(snapshots.restore(action.step), action.step)
        elif isinstance(action, Discard):
            snapshots.discard(action.step)
        else:
            self._reverse_step(action.step)

    def _move_past(self, index: int) -> None:
        step = self.program.steps[index]
        self._in_hand.update(step.exports)
        self._release(step.expiring)

    def _reverse_step(self, index: int) -> None:
        """Its start state is in hand, and its end state was the start of the step just reversed.

        So the step runs again only as far as its rules read something in between.
        """
        step, values = self.program.steps[index], self.sweep.values
        self._unpack(self._end_state, index)
        needs = [slot for op in step.operations for slot in op.reads]
        if self._directions:
            curved = [op for op in step.operations if op.curved]
            needs += [s for op in curved for s in (*op.varied_inputs, *op.outputs) if s]
        self._run_again(step.producing(needs, lambda slot: values[slot] is not None))
        self.sweep.reverse(step.operations)
        self._end_state = self._pack(self.program.steps[index - 1].exports if index else ())
        self._release((*self._in_hand, *step.exports, *step.expiring))

    def _pack(self, slots: Iterable[int]) -> Snapshot:
        """Values under their version numbers, and tangents under the complements of those."""
        numbers, values, tangents = (
            self.program.graph.numbers,
            self.sweep.values,
            self.sweep.tangents,
        )
        packed = {numbers[slot]: values[slot] for slot in slots if values[slot] is not None}
        if tangents is not None:
            packed.update({~numbers[s]: tangents[s] for s in slots if tangents[s] is not None})
        return packed

    def _unpack(self, packed: Snapshot, index: int) -> None:
        """Take in hand what this step or a later one reads. The recording run keeps more."""
        program, values, tangents = self.program, self.sweep.values, self.sweep.tangents
        for number, value in packed.items():
            slot = program.graph.slot_of.get(number)
            if slot and not program.kept[slot] and program.last_step[slot] >= index:
                values[slot] = value
                self._in_hand.add(slot)
                if tangents is not None:
                    tangents[slot] = packed.get(~number)

    def _release(self, slots: Sequence[int]) -> None:
        values, tangents = self.sweep.values, self.sweep.tangents
        self._in_hand.difference_update(slots)
        for slot in slots:
            values[slot] = None
            if tangents is not None:
                tangents[slot] = None
