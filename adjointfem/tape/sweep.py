"""The loops over operations: values and tangents forward, adjoints of both orders in reverse."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import numpy as np

from adjointfem.tape.block import Batch, Batches, State, Value
from adjointfem.tape.finite import check_finite, check_values
from adjointfem.tape.graph import VARIED, Operation
from adjointfem.tape.history import History
from adjointfem.tape.meter import Meter


class Notes:
    """What a first-order sweep leaves for second-order ones, by the index of the operation.

    They hold no states or lists, whose number would set off the garbage collector on a long tape.
    """

    def __init__(self, operations: int) -> None:
        self.memos: list[dict[str, Any]] = [{} for _ in range(operations)]
        self.adjoints: list[Batches | None] = [None] * operations


class Sweep:
    """Lists by slot, and the loops that fill them. A list that is None is not computed.

    To find a fault, it can stop at the first derivative that is not finite, or at the first such
    value, whose origin it then looks for in the history ``checks_values_of``.
    """

    def __init__(self, values: list[Value], meter: Meter) -> None:
        self.values = values
        self.tangents: list[Batch] | None = None
        self.adjoints: list[Batch] | None = None
        self.second_adjoints: list[Batch] | None = None
        self.notes: Notes | None = None
        self.visitor: Callable[[Operation, State, Batches], None] | None = None
        self.meter = meter
        self.checks_derivatives = False
        self.checks_values_of: History | None = None

    def seeded(self, slots: Sequence[int], batches: Batches) -> list[Batch]:
        """A list by slot that is zero except in these."""
        result: list[Batch] = [None] * len(self.values)
        for slot, batch in zip(slots, batches, strict=True):
            result[slot] = batch
        return result

    def state(self, op: Operation) -> State:
        """The values that an operation has now."""
        values, memo = self.values, {} if self.notes is None else self.notes.memos[op.index]
        return State([values[s] for s in op.inputs], [values[s] for s in op.outputs], memo)

    def evaluate(
        self, operations: Sequence[Operation], keep: bytearray | None, phase: str | None
    ) -> None:
        """Compute values, and free each after its last use unless it is to be kept (None: all)."""
        values, charge = self.values, self.meter.charge
        for op in operations:
            start = perf_counter()
            try:
                inputs = [values[slot] for slot in op.inputs]
                results = op.block.evaluate(inputs)
                for slot, value in zip(op.outputs, results, strict=True):
                    if type(value) is np.ndarray:
                        value.setflags(write=False)
                    values[slot] = value
            except Exception as error:
                if op.outputs:  # a comparison names its line itself
                    error.add_note(f"It arose in replaying {op.entry}.")
                raise
            if self.checks_values_of is not None:
                check_values(self.checks_values_of, op.entry, inputs, results)
            if keep is not None:
                for slot in op.last_uses:
                    if not keep[slot]:
                        values[slot] = None
            charge(op, start, phase)

    def push_tangents(
        self, operations: Sequence[Operation], keep: bytearray | None, phase: str | None
    ) -> None:
        """Compute tangents, and free them as ``evaluate`` frees values."""
        tangents, charge = self.tangents, self.meter.charge
        if tangents is None:
            return
        for op in operations:
            given = [tangents[slot] for slot in op.varied_inputs]
            if _any(given):
                start = perf_counter()
                try:
                    results = op.block.tangent(self.state(op), given)
                    for slot, batch in zip(op.outputs, results, strict=True):
                        tangents[slot] = batch
                except Exception as error:
                    error.add_note(f"It arose in the tangent of {op.entry}.")
                    raise
                if self.checks_derivatives:
                    check_finite(op.entry, "tangent", results)
                charge(op, start, phase)
            if keep is not None:
                for slot in op.last_uses:
                    if not keep[slot]:
                        tangents[slot] = None

    def reverse(self, operations: Sequence[Operation]) -> None:
        """Compute adjoints, second-order adjoints or both, freeing those of outputs on the way.

        Without ``adjoints``, the first order comes from ``notes``. With both, it is put there.
        """
        adjoints, notes, charge = self.adjoints, self.notes, self.meter.charge
        for op in reversed(operations):
            if not op.flags & VARIED:
                continue
            start = perf_counter()
            state = self.state(op)
            try:
                if adjoints is None:
                    assert notes is not None
                    given = notes.adjoints[op.index]
                else:
                    given = _take(adjoints, op.outputs)
                    if given is not None:
                        self._add(adjoints, op, op.block.adjoint(state, given, op.wanted))
                        if op.selected and self.visitor is not None:
                            self.visitor(op, state, given)
                        if op.curved and notes is not None:
                            notes.adjoints[op.index] = tuple(given)
                if self.second_adjoints is not None:
                    self._second_order(op, state, given)
            except Exception as error:
                error.add_note(f"It arose in the adjoint of {op.entry}.")
                raise
            charge(op, start, "reverse")

    def _second_order(self, op: Operation, state: State, adjoints: Batches | None) -> None:
        tangents, seconds = self.tangents, self.second_adjoints
        assert tangents is not None and seconds is not None
        nothing = [None] * len(op.outputs)
        given = _take(seconds, op.outputs)
        of_inputs = [tangents[slot] for slot in op.varied_inputs]
        of_outputs = _take(tangents, op.outputs)
        if given is not None or (op.curved and adjoints is not None and _any(of_inputs)):
            results = op.block.second_order(
                state,
                of_inputs,
                of_outputs or nothing,
                adjoints or nothing,
                given or nothing,
                op.wanted,
            )
            self._add(seconds, op, results)

    def _add(self, totals: list[Batch], op: Operation, results: Batches) -> None:
        # Never in place: a block may return its argument, or an array that it keeps.
        for slot, batch in zip(op.varied_inputs, results, strict=True):
            if slot and batch is not None:
                total = totals[slot]
                totals[slot] = batch if total is None else total + batch
        if self.checks_derivatives:
            rule = "adjoint" if totals is self.adjoints else "second-order adjoint"
            check_finite(op.entry, rule, [totals[slot] for slot in op.varied_inputs])


def _any(batches: Batches) -> bool:
    for batch in batches:  # noqa: SIM110, as this is three times faster than any()
        if batch is not None:
            return True
    return False


def _take(by_slot: list[Batch], slots: Sequence[int]) -> Batches | None:
    """Remove the batches of these slots and return them, or None if all are zero."""
    batches = []
    found = False
    for slot in slots:
        batch = by_slot[slot]
        batches.append(batch)
        if batch is not None:
            by_slot[slot], found = None, True
    return batches if found else None
