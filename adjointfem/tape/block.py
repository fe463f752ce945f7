"""The interface between an operation and the sweeps."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from adjointfem.errors import TapeError

Value: TypeAlias = Any
"""A read-only float64 array, or a ``numpy.float64``. A field is its flat array of dofs."""

Batch: TypeAlias = Any
"""A float64 array of shape ``(k, *value.shape)``: k tangents or adjoints of one value."""

Batches: TypeAlias = Sequence[Batch | None]
"""One batch for each input or output of a block. ``None`` stands for zero."""


def total(batches: Iterable[Batch | None]) -> Batch | None:
    """The sum of batches in which None stands for zero."""
    result = None
    for batch in batches:
        if batch is not None:
            result = batch if result is None else result + batch
    return result


@dataclass(slots=True)
class State:
    """One use of a block at one point: its values, and notes that its rules may keep.

    ``adjoint`` may leave work in ``memo`` for ``second_order``. A sweep that calls ``second_order``
    has called ``adjoint`` with the same state, adjoints and wanted inputs before.
    """

    inputs: Sequence[Value]
    outputs: Sequence[Value]
    memo: dict[str, Any] = field(default_factory=dict)


class Block:
    """A pure function y = f(x) of immutable values, with its derivatives.

    A block holds no value of its inputs and no user's object, so one block may stand on a tape
    many times. Its rules never write to their arguments, and may return them.
    """

    is_listed = True
    """False for bookkeeping that ``Tape.get_blocks`` leaves out."""

    equation: Hashable = None
    """Identifies what a solve solves. In an unmarked loop, a step begins where it recurs."""

    @property
    def name(self) -> str:
        """What messages and pictures call this block."""
        return type(self).__name__

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        """y = f(x)."""
        raise NotImplementedError

    def is_differentiable(self, index: int) -> bool:
        """False for an input that only steers the computation, such as an initial guess."""
        return True

    def derivatives_read_input(self, index: int) -> bool:
        """False if no derivative rule reads this input, which the state may then hold as None."""
        return True

    def derivatives_read_output(self, index: int) -> bool:
        """False if no derivative rule reads this output, which the state may then hold as None."""
        return True

    def tangent(self, state: State, tangents: Batches) -> Batches:
        """ẏ = f'(x) ẋ for each row of the batch. At least one tangent is not None."""
        raise self._missing("tangent")

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        """x̄ = f'(x)ᵀ ȳ for each row, for the wanted inputs. At least one adjoint is not None."""
        raise self._missing("adjoint")

    def second_order(
        self,
        state: State,
        input_tangents: Batches,
        output_tangents: Batches,
        adjoints: Batches,
        second_adjoints: Batches,
        wanted: Sequence[bool],
    ) -> Batches:
        """The tangent of ``adjoint``: f'(x)ᵀ δȳ + (f''(x) ẋ)ᵀ ȳ, for the wanted inputs.

        ``adjoints`` (ȳ) have one row; the tangents and ``second_adjoints`` (δȳ) have k rows. Any
        of the four may be all None.
        """
        raise self._missing("second_order")

    def _missing(self, rule: str) -> TapeError:
        return TapeError(
            f"The block {self.name} has no '{rule}' rule, and this derivative needs it. "
            "Supply the rule, or record the block where it does not depend on a control."
        )


class LinearBlock(Block):
    """y = A x + b. With f'' = 0, the second-order adjoint is the adjoint of δȳ."""

    def derivatives_read_input(self, index: int) -> bool:
        return False

    def derivatives_read_output(self, index: int) -> bool:
        return False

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
        return self.adjoint(state, second_adjoints, wanted)
