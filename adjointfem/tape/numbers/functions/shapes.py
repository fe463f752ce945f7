"""Functions that make arrays, or move their entries about."""

import functools
from typing import Any

import numpy as np

from adjointfem.errors import UnsupportedError
from adjointfem.tape.numbers.array import AdjArray, wrap
from adjointfem.tape.numbers.condition import Condition, plain_index
from adjointfem.tape.numbers.dispatch import implements
from adjointfem.tape.numbers.functions.calls import taped
from adjointfem.tape.numbers.operands import as_version, rearrange
from adjointfem.tape.numbers.scalar import own_version


def _select(function: Any, a: Any, *args: Any, **options: Any) -> Any:
    """A function that only picks entries of its first argument, and may return a view."""
    args = plain_index(args)

    def choose(entries: Any) -> Any:
        return function(entries, *args, **options)

    a = taped(a)
    if isinstance(a, AdjArray | Condition):
        return a.select(function.__name__, choose)
    return wrap(rearrange(function.__name__, choose, [a]))


def _fill(function: Any, a: Any, *args: Any, **options: Any) -> Any:
    """A function that picks entries of its first argument, and puts zeros between them."""
    return wrap(rearrange(function.__name__, lambda x: function(x, *args, **options), [a]))


def _join(function: Any, arrays: Any, *args: Any, **options: Any) -> Any:
    return wrap(rearrange(function.__name__, lambda *x: function(x, *args, **options), arrays))


def _split(function: Any, a: Any, *args: Any, **options: Any) -> list[Any]:
    count = len(function(a.value, *args, **options))
    return [
        a.select(function.__name__, lambda x, i=i: function(x, *args, **options)[i])
        for i in range(count)
    ]


def _each(function: Any, *arrays: Any) -> Any:
    results = tuple(_select(function, array) for array in arrays)
    return results[0] if len(results) == 1 else results


_KINDS: dict[Any, list[Any]] = {
    _select: [
        *(np.reshape, np.ravel, np.squeeze, np.expand_dims, np.broadcast_to, np.diagonal),
        *(np.transpose, np.matrix_transpose, np.swapaxes, np.moveaxis, np.rot90),
        *(np.flip, np.fliplr, np.flipud, np.roll, np.tile, np.repeat),
        *(np.take, np.take_along_axis, np.delete),
    ],
    _fill: [np.tril, np.triu],
    _join: [np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack],
    _split: [np.split, np.array_split, np.hsplit, np.vsplit],
    _each: [np.atleast_1d, np.atleast_2d, np.atleast_3d],
}
for _kind, _functions in _KINDS.items():
    for _function in _functions:
        implements(_function)(functools.partial(_kind, _function))


@implements(np.diag)
def _diag(v: Any, k: int = 0) -> Any:
    return np.diagonal(v, k) if v.ndim == 2 else _fill(np.diag, v, k)


@implements(np.pad)
def _pad(array: Any, pad_width: Any, mode: str = "constant") -> Any:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise UnsupportedError(f"numpy.pad has no derivative rule for the mode {mode!r}.")
    return _fill(np.pad, array, pad_width, mode)


@implements(np.append)
def _append(arr: Any, values: Any, axis: int | None = None) -> Any:
    return _join(np.concatenate, [arr, values], axis=axis)


@implements(np.block)
def _block(arrays: Any) -> Any:
    leaves: list[Any] = []

    def number(part: Any) -> Any:
        if isinstance(part, list):
            return [number(entry) for entry in part]
        leaves.append(part)
        return len(leaves) - 1

    def fill(part: Any, labels: Any) -> Any:
        return [fill(entry, labels) for entry in part] if isinstance(part, list) else labels[part]

    layout = number(arrays)
    return wrap(rearrange("block", lambda *labels: np.block(fill(layout, labels)), leaves))


@implements(np.copy)
def _copy(a: Any) -> Any:
    return a if isinstance(a, Condition) else wrap(own_version(a))


@implements(np.full_like)
def _full_like(a: Any, fill_value: Any, *, shape: Any = None) -> Any:
    if isinstance(a, Condition):
        return np.full_like(a.value, fill_value, shape=shape)
    shape = taped(a).shape if shape is None else shape
    return wrap(rearrange("full_like", lambda x: np.broadcast_to(x, shape).copy(), [fill_value]))


@implements(np.zeros_like, np.empty_like)
def _zeros_like(a: Any, *, shape: Any = None) -> Any:
    return _full_like(a, 0.0, shape=shape)


@implements(np.ones_like)
def _ones_like(a: Any, *, shape: Any = None) -> Any:
    return _full_like(a, 1.0, shape=shape)


@implements(np.array, np.asarray)
def _array_like(object: Any) -> Any:
    """Reached by numpy.array(entries, like=taped)."""
    return wrap(own_version(object))


@implements(np.zeros)
def _zeros(shape: Any) -> Any:
    """Reached by numpy.zeros(shape, like=taped)."""
    return wrap(as_version(np.zeros(shape)))
