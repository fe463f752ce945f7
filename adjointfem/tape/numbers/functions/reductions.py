"""Sums, products, extrema and differences along axes."""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from adjointfem.tape.numbers.blocks.linear import CumulativeSum, Sum
from adjointfem.tape.numbers.blocks.moves import Pick
from adjointfem.tape.numbers.dispatch import implements
from adjointfem.tape.numbers.functions.calls import apply, taped
from adjointfem.tape.numbers.functions.elementwise import root


def _axes(a: Any, axis: Any) -> tuple[int, ...]:
    return tuple(range(a.ndim)) if axis is None else normalize_axis_tuple(axis, a.ndim)


def _count(a: Any, axis: Any) -> int:
    return math.prod(a.shape[i] for i in _axes(a, axis))


def _lay_last(a: Any, axis: Any, keepdims: bool) -> Any:
    """The array in the shape of the result, with the entries to reduce along one more axis."""
    axes = _axes(a, axis)
    kept = [1 if i in axes else n for i, n in enumerate(a.shape) if keepdims or i not in axes]
    moved = np.moveaxis(a, axes, range(-len(axes), 0))
    return moved.reshape((*kept, _count(a, axis)))


@implements(np.sum)
def _sum(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    a = taped(a)
    return apply(Sum(a.shape, _axes(a, axis), keepdims), a)


@implements(np.mean)
def _mean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _sum(a, axis, keepdims=keepdims) / _count(taped(a), axis)


@implements(np.average)
def _average(a: Any, axis: int | None = None, weights: Any = None) -> Any:
    if weights is None:
        return _mean(a, axis)
    a, weights = taped(a), taped(weights)
    np.average(a.value, axis, weights.value)  # NumPy checks the shapes.
    if weights.shape != a.shape:
        weights = weights.reshape([n if i in _axes(a, axis) else 1 for i, n in enumerate(a.shape)])
    return _sum(a * weights, axis) / _sum(weights, axis)


@implements(np.var)
def _var(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    squares = np.square(a - _mean(a, axis, keepdims=True))
    return _sum(squares, axis, keepdims=keepdims) / (_count(a, axis) - ddof)


@implements(np.std)
def _std(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    return root(_var(a, axis, ddof=ddof, keepdims=keepdims))


@implements(np.prod)
def _prod(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """Multiplies in pairs. No derivative divides by a factor, so zeros are no special case."""
    factors = _lay_last(taped(a), axis, keepdims)
    while (count := factors.shape[-1]) != 1:
        if count % 2 or not count:
            factors = np.concatenate([factors, np.ones((*factors.shape[:-1], 1))], axis=-1)
        else:
            factors = factors[..., ::2] * factors[..., 1::2]
    return _sum(factors, -1)


def _extremum(name: str, locate: Any, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    block = Pick(name, functools.partial(locate, axis=-1, keepdims=True))
    return _sum(apply(block, _lay_last(taped(a), axis, keepdims)), -1)


implements(np.max, np.amax)(functools.partial(_extremum, "max", np.argmax))
implements(np.min, np.amin)(functools.partial(_extremum, "min", np.argmin))


@implements(np.sort)
def _sort(a: Any, axis: int | None = -1) -> Any:
    if axis is None:
        a, axis = np.ravel(a), -1
    block = Pick("sort", functools.partial(np.argsort, kind="stable"))
    return np.swapaxes(apply(block, np.swapaxes(a, axis, -1)), axis, -1)


@implements(np.cumsum)
def _cumsum(a: Any, axis: int | None = None) -> Any:
    if axis is None:
        a, axis = np.ravel(a), 0
    return apply(CumulativeSum(normalize_axis_index(axis, taped(a).ndim)), a)


def _neighbours(a: Any, axis: int) -> tuple[Any, Any]:
    before = (slice(None),) * normalize_axis_index(axis, a.ndim)
    return a[(*before, slice(1, None))], a[(*before, slice(-1))]


@implements(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    for _ in range(n):
        a = np.subtract(*_neighbours(taped(a), axis))
    return a


@implements(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    if x is not None:
        x = taped(x)
        dx = _diff(x if x.ndim == 1 else np.moveaxis(x, axis, -1))
    return _sum(np.add(*_neighbours(np.moveaxis(taped(y), axis, -1), -1)) * dx, -1) / 2


@implements(np.trace)
def _trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return _sum(np.diagonal(a, offset, axis1, axis2), -1)


@implements((np.add, "reduce"))
def _add_reduce(a: Any, axis: Any = 0, *, keepdims: bool = False) -> Any:
    return _sum(a, axis, keepdims=keepdims)


@implements((np.add, "at"))
def _add_at(a: Any, indices: Any, b: Any) -> None:
    from scipy.sparse import coo_array

    targets = np.arange(a.size).reshape(a.shape)[indices]
    entries = (targets.ravel(), np.arange(targets.size))
    scatter = coo_array((np.ones(targets.size), entries), shape=(a.size, targets.size))
    addend = (scatter @ np.broadcast_to(taped(b), targets.shape).ravel()).reshape(a.shape)
    np.add(a, addend, out=a)
