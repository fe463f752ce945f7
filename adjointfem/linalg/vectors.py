"""Vectors (n,) and batches (n, k): their memory, and norms that are safe from overflow."""

from collections.abc import Callable
from math import sqrt
from typing import Any

import numpy as np
from scipy.linalg.blas import ddot, dnrm2

EPSILON = float(np.finfo(float).eps)
TINY = float(np.finfo(float).tiny)
_PIECE = 8192
# Between these, a sum of squares has lost nothing to underflow or overflow.
LEAST_SQUARE, GREATEST_SQUARE = 1e-280, 1e280


def aligned(size: float, make: Callable[[int], np.ndarray] = np.empty) -> np.ndarray:
    """A new array that starts on a boundary of 128 bytes, that of the widest vector."""
    space = make(int(size) + 16)
    return space[-space.ctypes.data // 8 % 16 :][: int(size)]


def dot(x: np.ndarray, y: np.ndarray) -> float:
    """In pieces too short for BLAS to start its threads, which would spin on our second core."""
    if len(x) <= _PIECE:
        return ddot(x, y)  # type: ignore[no-any-return]
    whole = (len(x) - 1) // _PIECE * _PIECE
    with np.errstate(all="ignore"):
        pieces = np.vecdot(x[:whole].reshape(-1, _PIECE), y[:whole].reshape(-1, _PIECE))
        return float(pieces.sum() + ddot(x[whole:], y[whole:]))


def norm(values: np.ndarray) -> Any:
    """The Euclidean norm: a float for a vector, an array for a batch."""
    if values.ndim == 1:
        square = dot(values, values)
        return sqrt(square) if LEAST_SQUARE < square < GREATEST_SQUARE else dnrm2(values)
    squares = np.einsum("ij,ij->j", values, values)
    norms = np.sqrt(squares)
    for column in np.flatnonzero(~((squares > LEAST_SQUARE) & (squares < GREATEST_SQUARE))):
        norms[column] = dnrm2(values[:, column])
    return norms


def worst_ratio(sizes: Any, bounds: Any) -> float:
    """The largest of ``sizes / bounds``, where 0 / 0 is 0."""
    ratios = sizes / (bounds + TINY)
    return ratios if isinstance(ratios, float) else float(ratios.max())
