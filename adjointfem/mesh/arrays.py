"""Small array helpers that the mesh modules share."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np

from adjointfem.errors import MeshError


def frozen(values: Any, dtype: type = np.int32) -> np.ndarray:
    """`values` as a read-only C array. It takes over an array that already fits."""
    array: np.ndarray = np.ascontiguousarray(values, dtype=dtype)
    array.flags.writeable = False
    return array


def as_numbers(values: Any, what: str) -> np.ndarray:
    """A user's `values` as an array of integers or floats."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise MeshError(f"The rows of {what} must all have the same length.") from None
    if array.dtype.kind not in "iuf":
        raise MeshError(f"{what} must hold real numbers, not values of type {array.dtype}.")
    return array


def as_count(value: Any, what: str, *, least: int) -> int:
    """A user's whole number."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise MeshError(f"{what} must be an integer of at least {least}, not {value!r}.")
    return int(value)


def chunks(count: int, size: int = 16384) -> Iterator[slice]:
    """Slices that cover `range(count)`, so that temporaries stay in the cache."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def compact(used: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The numbers below `count` that occur in `used`, and each one's rank (-1 if absent)."""
    present = np.zeros(count, dtype=bool)
    present[used] = True
    return np.flatnonzero(present), np.where(present, np.cumsum(present, dtype=np.int32) - 1, -1)


def format_point(point: np.ndarray) -> str:
    """A point as it appears in a message."""
    return "(" + ", ".join(f"{coordinate:.6g}" for coordinate in point) + ")"


def row_ids(rows: np.ndarray) -> np.ndarray:
    """A number for each row, equal for equal rows, counting from 0 in lexicographic order."""
    order = np.lexsort(rows.T[::-1])
    ordered = rows.take(order, 0)
    ids = np.zeros(len(rows), dtype=np.int64)
    ids[order[1:]] = np.cumsum((ordered[1:] != ordered[:-1]).any(axis=1))
    return ids


def first_uses(numbers: np.ndarray) -> np.ndarray:
    """For each number up to the largest, where it first occurs in the flattened array, or -1."""
    flat = numbers.ravel()
    first = np.full(flat.max() + 1, -1, dtype=np.int64)
    first[flat[::-1]] = np.arange(len(flat) - 1, -1, -1)
    return first


class Preimages:
    """Answers "which positions hold one of these labels?" in time proportional to the answer."""

    def __init__(self, labels: np.ndarray) -> None:
        self._order = np.argsort(labels, kind="stable")
        self._sorted = labels[self._order]

    def of(self, labels: np.ndarray) -> np.ndarray:
        """The positions, label by label."""
        labels = labels.astype(self._sorted.dtype, copy=False)
        starts = np.searchsorted(self._sorted, labels)
        counts = np.searchsorted(self._sorted, labels, side="right") - starts
        shifts = np.repeat(starts - (np.cumsum(counts) - counts), counts)
        return self._order[shifts + np.arange(len(shifts))]
