"""Ufuncs and selections."""

import functools
import importlib
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.tape.numbers.blocks.elementwise import Elementwise, Root
from adjointfem.tape.numbers.blocks.rules import RULES, SPECIAL, WHERE, piecewise_constant, unary
from adjointfem.tape.numbers.condition import Condition
from adjointfem.tape.numbers.dispatch import implements
from adjointfem.tape.numbers.functions.calls import apply, taped


def _special(name: str, x: Any) -> Any:
    return apply(_special_block(name), x)


@functools.cache
def _special_block(name: str) -> Elementwise:
    return unary(name, getattr(importlib.import_module("scipy.special"), name), *SPECIAL[name])


for _ufunc, _block in RULES.items():
    implements(_ufunc)(functools.partial(apply, _block))
for _name in SPECIAL:
    implements(_name)(functools.partial(_special, _name))


def _arithmetic_or_logic(block: Elementwise, logical: Any, a: Any, b: Any) -> Any:
    if (type(a) is Condition or type(b) is Condition) and _are_masks(a, b):
        return logical(a, b)
    return apply(block, a, b)


for _ufunc, _logical in ((np.add, np.logical_or), (np.multiply, np.logical_and)):
    implements(_ufunc)(functools.partial(_arithmetic_or_logic, RULES[_ufunc], _logical))


def _are_masks(*operands: Any) -> bool:
    """For arrays of truth values + is `or` and * is `and`, while Python's True + True is 2."""
    return all(getattr(x, "dtype", None) == np.bool_ for x in operands) and any(
        x.ndim for x in operands
    )


@implements(np.divmod)
def _divmod(a: Any, b: Any) -> Any:
    return np.floor_divide(a, b), np.remainder(a, b)


@implements(np.where)
def _where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return np.nonzero(condition)
    if len(choices) != 2:
        raise InputError("numpy.where takes a condition and two values, or a condition alone.")
    return apply(WHERE, condition, *choices)


@implements(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    lower, upper = min if a_min is None else a_min, max if a_max is None else a_max
    a = np.copy(taped(a)) if lower is None else np.maximum(taped(a), lower)
    return a if upper is None else np.minimum(a, upper)


@implements(np.round, np.around)
def _round(a: Any, decimals: int = 0) -> Any:
    return apply(piecewise_constant("round", lambda x: np.round(x, decimals), 1), a)


@implements(np.real)
def _real(val: Any) -> Any:
    return val


@implements(np.linspace)
def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    start, stop = taped(start), taped(stop)
    weights = np.linspace(0, 1, num, endpoint).reshape(-1, *[1] * max(start.ndim, stop.ndim))
    return (1 - weights) * start + weights * stop


@implements(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    x = taped(x)
    return functools.reduce(lambda y, coefficient: y * x + coefficient, taped(p), np.zeros_like(x))


@implements(np.interp)
def _interp(x: Any, xp: Any, fp: Any) -> Any:
    """The interval of each point is a recorded decision if the points or the knots are taped."""
    x, xp, fp = taped(x), taped(xp), taped(fp)
    if xp.ndim != 1 or xp.shape != fp.shape or xp.size < 2:
        raise InputError(
            f"numpy.interp needs two or more knots and as many values, but got the shapes "
            f"{xp.shape} and {fp.shape}."
        )
    left = np.searchsorted(xp[1:-1], x, side="right")
    weight = np.clip((x - xp[left]) / (xp[left + 1] - xp[left]), 0.0, 1.0)
    return (1 - weight) * fp[left] + weight * fp[left + 1]


_ROOT = Root("norm")


def root(squares: Any) -> Any:
    """The square root of a sum of squares."""
    return apply(_ROOT, squares)
