"""Taped scalars."""

from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.tape.copy import Copy
from adjointfem.tape.numbers.number import TapedNumber
from adjointfem.tape.numbers.operands import as_version
from adjointfem.tape.protocol import Taped
from adjointfem.tape.recording import record
from adjointfem.tape.version import Version


def own_version(given: Any) -> Version:
    """A version for a new object: a recorded copy if the given one is taped itself."""
    version = as_version(given)
    return record(Copy(), [version])[0] if isinstance(given, Taped) else version


class AdjFloat(TapedNumber):
    """An immutable real number whose arithmetic is recorded. `.value` is the plain float."""

    __slots__ = ("_version",)

    def __init__(self, value: Any = 0.0) -> None:
        self._version = own_version(value)
        if self._version.value.shape:
            raise InputError(
                f"AdjFloat takes one number, but got an array of shape "
                f"{self._version.value.shape}. Use AdjArray."
            )

    @classmethod
    def of(cls, version: Version) -> "AdjFloat":
        """The number that stands for this very version."""
        number = object.__new__(cls)
        number._version = version
        return number

    def tape_version(self) -> Version:
        return self._version

    @property
    def value(self) -> float:
        """The plain float. Nothing computed from it is recorded."""
        return float(self._version.value)

    def __hash__(self) -> int:
        return hash(self._version.value)

    def __round__(self, digits: int | None = None) -> Any:
        if digits is None:
            return round(float(self._convert("round()")))
        return np.round(self, digits)
