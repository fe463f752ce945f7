"""Turns whatever users compute with into versions."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.tape.numbers.blocks.moves import Gather
from adjointfem.tape.protocol import Taped, ValueSpace
from adjointfem.tape.recording import record
from adjointfem.tape.version import Version

_SHARED_FROM_SIZE = 256
_snapshots: "weakref.WeakValueDictionary[int, np.ndarray]" = weakref.WeakValueDictionary()


class Numeric(Taped):
    """A taped object that is known to be a number or an array, without asking for its space."""

    __slots__ = ()


class NumberSpace(ValueSpace):
    """A space whose objects count as numbers or arrays. The space of a field is not one."""


def is_numeric(operand: Any) -> bool:
    """Whether `as_version` is meant for this kind of operand."""
    if isinstance(operand, Taped):
        return isinstance(operand, Numeric) or isinstance(operand.tape_space(), NumberSpace)
    return isinstance(operand, float | int | np.ndarray | np.generic | list | tuple)


def as_version(operand: Any) -> Version:
    """The version of a taped number, or a new one for a number, an array or a nested list.

    The entries of a list may be taped, and the result then depends on them.
    """
    if isinstance(operand, float):
        return Version(np.float64(operand))
    if isinstance(operand, Numeric):
        return operand.tape_version()
    if isinstance(operand, Taped):
        if not is_numeric(operand):
            raise InputError(
                f"A {type(operand).__name__} is a field, not an array of numbers. "
                "Use its .as_array() to compute with its values."
            )
        return operand.tape_version()
    if isinstance(operand, np.ndarray) and operand.dtype == object:
        operand = operand.tolist()
        if isinstance(operand, Taped):
            return as_version(operand)
    if _has_taped_entry(operand):
        return rearrange("array", lambda *labels: np.stack(labels), operand)
    return Version(_snapshot(operand))


def rearrange(name: str, move: Callable[..., Any], operands: Sequence[Any]) -> Version:
    """Records move(*operands), for a function that only copies entries and fills in zeros.

    It is run on arrays of labels, which shows where each entry goes; so NumPy itself interprets
    the axes, the shapes and the indices.
    """
    versions = [as_version(operand) for operand in operands]
    labels, start = [], 1
    for version in versions:
        labels.append(label_entries(version.value, start))
        start += version.value.size
    positions = np.array(move(*labels))
    if positions.all():
        positions -= 1
    else:
        versions.insert(0, as_version(0.0))
    shapes = [version.value.shape for version in versions]
    return record(Gather(name, shapes, positions), versions)[0]


def label_entries(value: Any, start: int = 0) -> np.ndarray:
    """The flat positions of a value's entries, in an array with the same layout in memory."""
    labels = np.empty_like(value, dtype=np.intp)
    labels[...] = np.arange(start, start + value.size).reshape(value.shape)
    return labels


def _has_taped_entry(operand: Any) -> bool:
    if isinstance(operand, list | tuple):
        return any(not isinstance(entry, float) and _has_taped_entry(entry) for entry in operand)
    return isinstance(operand, Taped) or (
        isinstance(operand, np.ndarray) and operand.dtype == object
    )


def _snapshot(operand: Any) -> Any:
    """A private float64 copy. An unchanged array that a loop uses again shares its first copy."""
    try:
        array = np.asarray(operand)
    except ValueError as error:
        raise InputError(f"Expected a number or a rectangular array. {error}") from None
    if array.dtype.kind not in "biuf" and not isinstance(operand, int):
        raise InputError(
            f"Expected real numbers, but got a {type(operand).__name__} of type {array.dtype}."
        )
    if np.ma.is_masked(operand):
        raise InputError("Masked entries cannot be taped. Use .filled(...) or .compressed().")
    if array.size < _SHARED_FROM_SIZE:
        return array.astype(np.float64)[()]
    copy = _snapshots.get(id(operand))
    if copy is None or not np.array_equal(copy, array):
        copy = _snapshots[id(operand)] = array.astype(np.float64)
    return copy
