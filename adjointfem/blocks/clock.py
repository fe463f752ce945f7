"""The passing of time in a step."""

from collections.abc import Sequence

from adjointfem.tape.block import Batches, LinearBlock, State, Value, total


class Clock(LinearBlock):
    """t_new = t + dt, so both inputs get the adjoint of t_new.

    It is the part of a step that is kept apart from the solve, so that the time does not seem to
    depend on whatever the state does.
    """

    is_listed = False

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return [inputs[0] + inputs[1]]

    def tangent(self, state: State, tangents: Batches) -> Batches:
        return [total(tangents)]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        return [adjoints[0] if is_wanted else None for is_wanted in wanted]
