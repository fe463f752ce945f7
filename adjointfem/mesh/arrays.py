"""Small array helpers that the mesh modules share."""

from collections.abc import Iterator
from typing import Any

import numpy as np


def frozen(values: Any, dtype: type = np.int32) -> np.ndarray:
    """`values` as a read-only C array. It takes over an array that already fits."""
    array: np.ndarray = np.ascontiguousarray(values, dtype=dtype)
    array.flags.writeable = False
    return array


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
