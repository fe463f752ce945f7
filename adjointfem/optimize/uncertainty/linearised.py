"""Blocks whose second derivatives are left out."""

from collections.abc import Sequence

from adjointfem.tape.block import Batches, Block, State, Value


class Linearised(Block):
    """For Hessian actions only: y = f(x), with f and all that feeds it taken as linear.

    Curvature enters a Hessian action as (f″ẋ)ᵀ ȳ. So this block passes on δx̄ = f′ᵀ δȳ and stops ȳ,
    which leaves nothing to weigh the curvature of the blocks before it either.
    """

    def __init__(self, block: Block) -> None:
        self._block = block

    @property
    def name(self) -> str:
        return self._block.name

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return self._block.evaluate(inputs)

    def is_differentiable(self, index: int) -> bool:
        return self._block.is_differentiable(index)

    def derivatives_read_input(self, index: int) -> bool:
        return self._block.derivatives_read_input(index)

    def derivatives_read_output(self, index: int) -> bool:
        return self._block.derivatives_read_output(index)

    def tangent(self, state: State, tangents: Batches) -> Batches:
        return self._block.tangent(state, tangents)

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        return [None] * len(wanted)

    def second_order(
        self,
        state: State,
        input_tangents: Batches,
        output_tangents: Batches,
        adjoints: Batches,
        second_adjoints: Batches,
        wanted: Sequence[bool],
    ) -> Batches:
        if all(batch is None for batch in second_adjoints):
            return [None] * len(wanted)
        # A state of its own, so that its notes of a whole batch are not kept.
        return self._block.adjoint(State(state.inputs, state.outputs), second_adjoints, wanted)
