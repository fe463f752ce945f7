"""Shorthands for writing taped functions."""

from typing import Any

from adjointfem.tape.block import Block
from adjointfem.tape.numbers.array import wrap
from adjointfem.tape.numbers.number import TapedNumber
from adjointfem.tape.numbers.operands import as_version
from adjointfem.tape.recording import record


def apply(block: Block, *operands: Any) -> Any:
    """Records a block with one output, and returns that as a taped number."""
    return wrap(record(block, [as_version(operand) for operand in operands])[0])


def taped(operand: Any) -> Any:
    """The operand as a taped number, which NumPy's functions then dispatch on."""
    return operand if isinstance(operand, TapedNumber) else wrap(as_version(operand))
