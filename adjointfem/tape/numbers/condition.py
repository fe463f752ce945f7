"""The results of comparisons."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from adjointfem.tape.numbers.blocks.rules import piecewise_constant
from adjointfem.tape.numbers.number import TapedNumber, numpy_method
from adjointfem.tape.numbers.operands import as_version
from adjointfem.tape.recording import record, record_comparison
from adjointfem.tape.version import Version


class Condition(TapedNumber):
    """The truth values of a comparison of taped numbers, held on the tape as ones and zeros.

    In `where` and in arithmetic it follows the values to other points. Once Python sees it, in an
    `if` or as a mask, the recording holds only where it comes out the same.
    """

    __slots__ = ("_description", "_operands", "_test", "_version")

    def __init__(self, description: str, test: Callable[..., Any], operands: Sequence[Any]) -> None:
        block = piecewise_constant(
            description, lambda *values: np.asarray(test(*values), dtype=float)[()], len(operands)
        )
        self._description, self._test = description, test
        self._operands = [as_version(operand) for operand in operands]
        (self._version,) = record(block, self._operands)

    def tape_version(self) -> Version:
        return self._version

    @property
    def value(self) -> Any:
        """The plain truth values. Nothing decided with them is recorded."""
        return self._version.value != 0

    __invert__ = numpy_method(np.logical_not)

    def __bool__(self) -> bool:
        return bool(record_comparison(self._test, self._operands, self._description))

    def __len__(self) -> int:
        return len(self._version.value)

    def __iter__(self) -> Any:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Any) -> "Condition":
        key = plain_index(key)
        return self.select("getitem", lambda truths: truths[key])

    def select(self, name: str, choose: Callable[..., Any]) -> "Condition":
        """choose(self), for a function that picks entries."""
        return Condition(self._description, choose, [self])

    def _convert(self, description: str) -> Any:
        return np.array(record_comparison(self._test, self._operands, self._description), bool)


def plain_index(key: Any) -> Any:
    """An index that later changes to its arrays do not reach, with its conditions decided."""
    if isinstance(key, tuple):
        return tuple(plain_index(part) for part in key)
    if isinstance(key, Condition | np.ndarray):
        return np.array(key)
    return list(key) if isinstance(key, list) else key


def decide(description: str, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """A discrete result, such as an argmax. The recording holds only where it stays the same."""
    versions = [as_version(operand) for operand in operands]
    outcome = function(*(version.value for version in versions))
    kept = np.array(outcome)
    record_comparison(
        lambda *values: np.array_equal(function(*values), kept), versions, description
    )
    return outcome
