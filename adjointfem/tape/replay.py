"""A program at a point: its values there, and its derivatives, on plain arrays."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

from adjointfem.errors import TapeError
from adjointfem.linalg.accounting import accounting
from adjointfem.linalg.cache import CACHE
from adjointfem.tape.block import Batch, Batches, State, Value
from adjointfem.tape.checkpoints import RECORDED_POINT
from adjointfem.tape.finite import NonFiniteError, is_finite
from adjointfem.tape.graph import MOVING, ON_CONTROLS, ON_PARAMETERS, VARIED, Operation
from adjointfem.tape.history import Entry
from adjointfem.tape.meter import Meter, Statistics
from adjointfem.tape.program import Program
from adjointfem.tape.recording import stop_annotating
from adjointfem.tape.sweep import Notes, Sweep
from adjointfem.tape.tape import Tape
from adjointfem.tape.traversal import Traversal

AdjointVisitor: TypeAlias = Callable[[Entry, int | None, State, Batches], None]
"""Takes an entry, its time step (None outside the loop), its state and its outputs' adjoints."""

StateVisitor: TypeAlias = Callable[[Entry, int | None, State, Sequence[bool]], None]
"""Takes an entry, its time step, its state and which of its inputs depend on a control."""

NOTES_BYTES = 2**27
"""Above this size, a gradient keeps its adjoints only once a Hessian action has needed them."""


class Replay:
    """Owns everything that depends on the point. A move that fails leaves the point as it was."""

    def __init__(
        self,
        tape: Tape,
        program: Program,
        point: Sequence[Value] = (),
        statistics: Statistics | None = None,
        *,
        leaves_trail: bool = True,
    ) -> None:
        graph = program.graph
        self.tape, self.program = tape, program
        self.statistics = Statistics() if statistics is None else statistics
        self._leaves_trail = leaves_trail  # False if no reverse sweep is to follow
        self._values = list(graph.values)
        self.point = [graph.values[slot] for slot in graph.source_slots]
        self._stale = self._changes(point) | (ON_PARAMETERS if program.is_substituted else 0)
        self.point = list(point)
        self._identity = object() if self._stale else RECORDED_POINT
        self._output: Value = None if self._stale else graph.values[graph.output_slot]
        self._gradient: tuple[Batch, list[Batch]] | None = None  # a seed, and its result
        self._notes: Notes | None = None  # of that seed
        outputs = (graph.values[s] for op in program.operations if op.curved for s in op.outputs)
        self._keeps_notes = 8 * sum(map(np.size, outputs)) < NOTES_BYTES

    def output(self) -> Value:
        """The value at the current point."""
        if self._output is None:
            self._evaluate(self.point)
        elif not is_finite([self._output]):
            self._stale |= MOVING
            self._evaluate(self.point)
        return self._output

    def move(self, point: Sequence[Value]) -> Value:
        """Go to a point and return the value there."""
        # An unchanged array keeps its identity, by which solvers recognise their matrices.
        point = [a if np.array_equal(a, b) else b for a, b in zip(self.point, point, strict=True)]
        if changes := self._changes(point):
            self._stale |= changes
            self._evaluate(point)
            self._gradient = None
        return self.output()

    def stored_value(self, number: int) -> Value | None:
        """The value of a version at the current point, if it is in memory."""
        slot = self.program.graph.slot_of.get(number, 0)
        return self._values[slot] if self.program.needed[slot] and not self._stale else None

    def tangent(self, batches: Batches, rows: int) -> Batch:
        """The tangent of the output, for a batch (or None) on each source."""
        graph = self.program.graph

        def run(sweep: Sweep) -> Batches:
            sweep.tangents = sweep.seeded(graph.source_slots, batches)
            sweep.notes = self._notes
            self._traversal(sweep, rows).forward()
            return [sweep.tangents[graph.output_slot]]

        return _results(self._differentiate(run), [self._output], rows)[0]

    def adjoint(self, seed: Batch) -> list[Batch]:
        """The adjoint of each source."""
        if self._gradient is not None and np.array_equal(self._gradient[0], seed):
            return list(self._gradient[1])
        graph, is_single = self.program.graph, len(seed) == 1
        notes: Notes | None = None
        if is_single:
            self._gradient = self._notes = None
            if self._keeps_notes and self.program.checkpoints is None:
                notes = Notes(len(self.program.operations))

        def run(sweep: Sweep) -> Batches:
            sweep.adjoints, sweep.notes = sweep.seeded([graph.output_slot], [seed]), notes
            self._traversal(sweep).reverse()
            return [sweep.adjoints[slot] for slot in graph.source_slots]

        results = _results(self._differentiate(run), self.point, len(seed))
        if is_single:
            self._gradient, self._notes = (seed, results), notes
        return list(results)

    def hessian(self, batches: Batches, rows: int, seed: Batch) -> list[Batch]:
        """The second-order adjoint of each source, for a seed with one row."""
        checkpoints = self.program.checkpoints
        if checkpoints is None:
            if self._notes is None:
                self._keeps_notes, self._gradient = True, None
            self.adjoint(seed)
            return self._hessian_sweep(batches, rows, None)
        width = checkpoints.schedule.directions_per_sweep(self.program.snapshot_bytes, rows)
        pieces = [
            self._hessian_sweep(
                [None if batch is None else batch[start : start + width] for batch in batches],
                min(width, rows - start),
                seed,
            )
            for start in range(0, rows, width)
        ]
        return _results([np.concatenate(p) for p in zip(*pieces, strict=True)], self.point, rows)

    def _hessian_sweep(self, batches: Batches, rows: int, seed: Batch | None) -> list[Batch]:
        """Without a seed, the first order comes from the notes. With one, it is computed too."""
        slots = self.program.graph.source_slots

        def run(sweep: Sweep) -> Batches:
            sweep.tangents = sweep.seeded(slots, batches)
            sweep.second_adjoints, sweep.notes = sweep.seeded((), ()), self._notes
            if seed is not None:
                sweep.adjoints = sweep.seeded([self.program.graph.output_slot], [seed])
            self._traversal(sweep, rows).reverse()
            orders = filter(None, (sweep.second_adjoints, sweep.adjoints))
            return [order[slot] for order in orders for slot in slots]

        results = self._differentiate(run)
        if seed is not None:
            self._gradient = seed, _results(results[len(slots) :], self.point, 1)
        return _results(results[: len(slots)], self.point, rows)

    def visit_adjoints(self, visitor: AdjointVisitor, seed: Batch) -> None:
        """A reverse sweep that shows each selected entry to the visitor after its adjoint ran."""

        def visit(op: Operation, state: State, adjoints: Batches) -> None:
            visitor(op.entry, self._step_of(op), state, adjoints)

        self._refresh()
        with self._sweep(list(self._values)) as sweep:
            sweep.adjoints = sweep.seeded([self.program.graph.output_slot], [seed])
            sweep.visitor, sweep.checks_derivatives = visit, True
            self._traversal(sweep).reverse()

    def visit_states(self, visitor: StateVisitor) -> None:
        """A forward sweep that shows each active entry to the visitor, with all of its values."""
        program = self.program
        with self._sweep(self._with_sources(self.point)) as sweep:
            for op in program.operations:
                sweep.evaluate([op], None, "forward")
                if op.flags & VARIED:
                    visitor(op.entry, self._step_of(op), sweep.state(op), op.wanted)
                for slot in op.last_uses:
                    sweep.values[slot] = None

    def _step_of(self, op: Operation) -> int | None:
        return op.step if 0 <= op.step < self.program.graph.steps else None

    def _changes(self, point: Sequence[Value]) -> int:
        """The flags of what must be replayed to reach a point."""
        flags = 0
        for source, old, new in zip(self.program.sources, self.point, point, strict=True):
            if old is not new:
                flags |= MOVING if source.flags & ON_PARAMETERS else ON_CONTROLS
        return flags

    def _with_sources(self, point: Sequence[Value]) -> list[Value]:
        values = list(self._values)
        for slot, value in zip(self.program.graph.source_slots, point, strict=True):
            values[slot] = value
        return values

    def _evaluate(self, point: list[Value]) -> None:
        """Replay what is stale. The old values go first, so that two sets never fill the memory."""
        program, stale, identity = self.program, self._stale, object()
        self._notes = None
        outdated = [slot for op in program.operations if op.flags & stale for slot in op.outputs]
        moved = [old for old, new in zip(self.point, point, strict=True) if old is not new]
        # The tape keeps the recorded values alive, and would keep their matrices with them.
        CACHE.forget([*moved, *(self._values[slot] for slot in outdated)])
        for slot in outdated:
            self._values[slot] = None
        for checked in (False, True):
            with self._sweep(self._with_sources(point)) as sweep:
                sweep.checks_values_of = program.history if checked else None
                traversal = Traversal(program, sweep, self.statistics, identity)
                traversal.forward(stale, leave_trail=self._leaves_trail)
            output = sweep.values[program.graph.output_slot]
            if is_finite([output]):
                self._values, self._identity, self._stale = sweep.values, identity, 0
                self.point, self._output = point, output
                return
        raise NonFiniteError(f"The functional is not finite at this point: {output}.")

    def _refresh(self) -> None:
        self.output()
        if self._stale:
            self._evaluate(self.point)

    def _differentiate(self, run: Callable[[Sweep], Batches]) -> Batches:
        """Run a sweep. If its result is not finite, run it again to find the block at fault."""
        self._refresh()
        for checked in (False, True):
            with self._sweep(list(self._values)) as sweep:
                sweep.checks_derivatives = checked
                results = run(sweep)
            if is_finite(results):
                return results
        raise NonFiniteError("The derivative is not finite at this point.")

    def _traversal(self, sweep: Sweep, directions: int = 0) -> Traversal:
        return Traversal(self.program, sweep, self.statistics, self._identity, directions)

    @contextmanager
    def _sweep(self, values: list[Value]) -> Iterator[Sweep]:
        meter = Meter(len(self.program.operations))
        counted = accounting(self.statistics, self.program.history.factor_memory)
        try:
            with stop_annotating(), counted, np.errstate(all="ignore"):
                yield Sweep(values, meter)
        finally:
            meter.close()
            self.tape.last_sweep_times = meter.times


def _results(batches: Batches, values: Sequence[Value], rows: int) -> list[Batch]:
    """Read-only arrays that belong to no block, with zeros written out."""
    results = []
    for batch, value in zip(batches, values, strict=True):
        shape = (rows, *np.shape(value))
        result = np.zeros(shape) if batch is None else np.array(batch, np.float64, order="C")
        if result.shape != shape:
            raise TapeError(
                f"A block returned a derivative of shape {result.shape} where {shape} was due: "
                "one row for each direction. check_derivatives(rf) names the block."
            )
        result.setflags(write=False)
        results.append(result)
    return results
