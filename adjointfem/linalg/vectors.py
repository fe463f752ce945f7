"""Vectors (n,) and batches (n, k): their memory, and norms that are safe from overflow."""

from collections.abc import Callable
from math import sqrt
from typing import Any

import numpy as np
from scipy.linalg.blas import ddot, dnrm2

EPSILON = float(np.finfo(float).eps)
TINY = float(np.finfo(float).tiny)


def aligned(size: float, make: Callable[[int], np.ndarray] = np.empty) -> np.ndarray:
    """A new array that starts on a boundary of 128 bytes, that of the widest vector."""
    space = make(int(size) + 16)
    return space[-space.ctypes.data // 8 % 16 :][: int(size)]


def norm(values: np.ndarray) -> Any:
    """The Euclidean norm: a float for a vector, an array for a batch."""
    if values.ndim == 1:
        square = ddot(values, values)
        return sqrt(square) if 1e-280 < square < 1e280 else dnrm2(values)
    squares = np.einsum("ij,ij->j", values, values)
    norms = np.sqrt(squares)
    for column in np.flatnonzero(~((squares > 1e-280) & (squares < 1e280))):
        norms[column] = dnrm2(values[:, column])
    return norms


def worst_ratio(sizes: Any, bounds: Any) -> float:
    """The largest of ``sizes / bounds``, where 0 / 0 is 0."""
    ratios = sizes / (bounds + TINY)
    return ratios if isinstance(ratios, float) else float(ratios.max())
