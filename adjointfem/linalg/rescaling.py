"""Scaling a vector or a batch and taking its norm, in one pass over the memory."""

from math import sqrt
from typing import Any

import numba
import numpy as np

from adjointfem.linalg.vectors import GREATEST_SQUARE, LEAST_SQUARE, aligned, norm

_compile = numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})


def rescaled(values: np.ndarray, scales: np.ndarray, *, norm_before: bool = False) -> Any:
    """Each row of an (n,) or (n, k) array times its scale, and the norm of each column."""
    out: np.ndarray
    if values.ndim == 1:
        out = np.empty(len(values))
        square = _vector(values, scales, out, norm_before)
        if LEAST_SQUARE < square < GREATEST_SQUARE:
            return out, sqrt(square)
    else:
        out, squares = aligned(values.size).reshape(values.shape), np.zeros(values.shape[1])
        _batch(values.ravel(), scales, out.ravel(), squares, norm_before)
        if LEAST_SQUARE < squares.min() <= squares.max() < GREATEST_SQUARE:
            return out, np.sqrt(squares)
    return out, norm(values if norm_before else out)


@_compile
def _vector(values: Any, scales: Any, out: Any, norm_before: bool) -> float:
    square = 0.0
    for row in range(len(out)):
        out[row] = scaled = values[row] * scales[row]
        square += values[row] ** 2 if norm_before else scaled**2
    return square


@_compile
def _batch(values: Any, scales: Any, out: Any, squares: Any, norm_before: bool) -> None:
    width = np.uint64(len(squares))
    for row in range(np.uint64(len(scales))):
        for column in range(width):
            value = values[row * width + column]
            out[row * width + column] = scaled = value * scales[row]
            squares[column] += value**2 if norm_before else scaled**2
