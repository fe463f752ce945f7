"""Taped arrays, and their views."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.tape.numbers.blocks.moves import Gather, Overwrite
from adjointfem.tape.numbers.condition import Condition, plain_index
from adjointfem.tape.numbers.number import TapedNumber
from adjointfem.tape.numbers.operands import as_version, label_entries
from adjointfem.tape.numbers.scalar import AdjFloat, own_version
from adjointfem.tape.recording import annotate_tape, get_working_tape, record
from adjointfem.tape.version import Version


def wrap(version: Version) -> Any:
    """The AdjFloat or the AdjArray that stands for this very version."""
    return AdjArray.of(version) if version.value.shape else AdjFloat.of(version)


def _in_place(ufunc: np.ufunc) -> Any:
    def method(self: "AdjArray", other: Any) -> "AdjArray":
        result = ufunc(self, other)
        if result.shape != self.shape:
            raise InputError(f"A result of shape {result.shape} does not fit into {self.shape}.")
        if self._owner is None:
            self._version = result.tape_version()
        else:
            self[...] = result
        return self

    return method


class AdjArray(TapedNumber):
    """A float64 array whose operations are recorded. `.value` is the plain, read-only array.

    It may be written to, and has views where a NumPy array has them. Underneath, every write
    makes a new version of the array that owns the entries, and a view is a set of positions in it.
    """

    __slots__ = ("_labels", "_owner", "_read_from", "_version")
    _labels: np.ndarray | None
    _owner: "AdjArray | None"
    _read_from: tuple[int, object]

    def __init__(self, values: Any) -> None:
        self._version, self._owner, self._labels = own_version(values), None, None
        if not self._version.value.shape:
            raise InputError(f"AdjArray takes an array, but got the number {values}. Use AdjFloat.")

    @classmethod
    def of(cls, version: Version) -> "AdjArray":
        """The array that stands for this very version."""
        array = object.__new__(cls)
        array._version, array._owner, array._labels = version, None, None
        return array

    def tape_version(self) -> Version:
        owner = self._owner
        if owner is not None:
            number, epoch = reading = owner._reading()
            if number != self._read_from[0] or epoch not in (None, self._read_from[1]):
                self._version = owner._gather("view", self._positions())
                self._read_from = reading
        return self._version

    def tape_origin(self) -> tuple[Version, np.ndarray | None]:
        if self._owner is None:
            return self._version, None
        return self._owner._version, self._positions().ravel()

    @property
    def value(self) -> np.ndarray:
        """The plain, read-only array. Nothing computed from it is recorded."""
        if self._owner is None:
            return self._version.value
        entries = self._owner.value.ravel()[self._positions()]
        entries.setflags(write=False)
        return entries

    @property
    def shape(self) -> tuple[int, ...]:
        return self._version.value.shape

    def select(self, name: str, choose: Callable[[np.ndarray], Any]) -> Any:
        """choose(self), for a function that picks entries: a view exactly if NumPy gives one."""
        labels, owner = self._positions(), self._root()
        positions = np.asanyarray(choose(labels))
        result = wrap(owner._gather(name, positions))
        if positions.ndim and np.may_share_memory(positions, labels):
            result._owner, result._labels = owner, positions
            result._read_from = owner._reading()
        return result

    def __getitem__(self, key: Any) -> Any:
        key = plain_index(key)
        return self.select("getitem", lambda labels: labels[key])

    def __setitem__(self, key: Any, values: Any) -> None:
        labels, owner, written = self._positions(), self._root(), as_version(values)
        if not labels.flags.writeable:
            raise InputError("This view is read-only, as it is in NumPy. Write to a .copy().")
        if isinstance(key, Condition) and key.shape == self.shape and not written.value.shape:
            # As a selection, the write follows the condition to other points.
            key, written = ..., as_version(np.where(key, wrap(written), self))
        targets = np.asarray(labels[plain_index(key)])
        sources = np.empty_like(targets)
        try:
            sources[...] = label_entries(written.value)
        except ValueError:
            raise InputError(
                f"Cannot write values of shape {written.value.shape} to entries of shape "
                f"{targets.shape}."
            ) from None
        # Of several writes to one entry, the last one stays.
        targets, last = np.unique(targets.ravel()[::-1], return_index=True)
        block = Overwrite([owner.shape, written.value.shape], targets, sources.ravel()[::-1][last])
        (owner._version,) = record(block, [owner._version, written])

    __iadd__, __isub__, __imul__ = map(_in_place, (np.add, np.subtract, np.multiply))
    __itruediv__, __ipow__, __imatmul__ = map(_in_place, (np.divide, np.power, np.matmul))
    __ifloordiv__, __imod__ = map(_in_place, (np.floor_divide, np.remainder))

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, axis: int = -1) -> None:
        self[...] = np.sort(self, axis)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(np.any(self == value))

    def _root(self) -> "AdjArray":
        return self if self._owner is None else self._owner

    def _reading(self) -> tuple[int, object]:
        """A view is read again after a write, and on a tape that lacks its last reading."""
        return self._version.number, get_working_tape().epoch if annotate_tape() else None

    def _positions(self) -> np.ndarray:
        if self._labels is None:
            self._labels = label_entries(self._version.value)
        return self._labels

    def _gather(self, name: str, positions: np.ndarray) -> Version:
        return record(Gather(name, [self.shape], positions), [self._version])[0]
