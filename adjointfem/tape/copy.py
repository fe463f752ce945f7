"""The identity."""

from collections.abc import Sequence

from adjointfem.tape.block import Batches, LinearBlock, State, Value


class Copy(LinearBlock):
    """y = x, sharing the array. Sweeps never run it: they give x and y one slot."""

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return inputs

    def tangent(self, state: State, tangents: Batches) -> Batches:
        return tangents

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        return adjoints
