"""Comparisons, and functions with discrete results."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.tape.numbers.condition import Condition, decide
from adjointfem.tape.numbers.dispatch import implements
from adjointfem.tape.numbers.functions.calls import taped
from adjointfem.tape.protocol import Taped

_TESTS: dict[Any, str] = {
    np.less: "a < b",
    np.less_equal: "a <= b",
    np.greater: "a > b",
    np.greater_equal: "a >= b",
    np.equal: "a == b",
    np.not_equal: "a != b",
    np.logical_and: "a & b",
    np.logical_or: "a | b",
    np.logical_xor: "a ^ b",
    np.logical_not: "~a",
    np.isfinite: "isfinite(a)",
    np.isnan: "isnan(a)",
    np.isinf: "isinf(a)",
    np.signbit: "signbit(a)",
}
_BITWISE = {
    np.bitwise_and: np.logical_and,
    np.bitwise_or: np.logical_or,
    np.bitwise_xor: np.logical_xor,
    np.invert: np.logical_not,
}


def _test(ufunc: Any, *operands: Any) -> Condition:
    return Condition(_TESTS[ufunc], ufunc, operands)


def _bitwise(ufunc: Any, *operands: Any) -> Condition:
    if not all(isinstance(x, bool) or getattr(x, "dtype", None) == np.bool_ for x in operands):
        raise InputError(
            "&, |, ^ and ~ combine conditions, not numbers. They bind more tightly than a "
            "comparison, so write (a > 0) & (a < 1) with its brackets."
        )
    return _test(ufunc, *operands)


def _on_operands(make: Callable[..., Any], function: Any, *args: Any, **options: Any) -> Any:
    """make(description, test, operands). Arguments that hold no data go to NumPy as they are."""
    given: dict[Any, Any] = {**dict(enumerate(args)), **options}
    keys = [key for key, x in given.items() if isinstance(x, Taped | np.ndarray | list)]
    fixed, count = {key: x for key, x in given.items() if key not in keys}, len(args)

    def test(*values: Any) -> Any:
        named = fixed | dict(zip(keys, values, strict=True))
        return function(*[named.pop(position) for position in range(count)], **named)

    return make(f"{function.__name__}(...)", test, [given[key] for key in keys])


def _truth(description: str, test: Callable[..., Any], operands: Any) -> bool:
    return bool(Condition(description, test, operands))


for _ufunc in _TESTS:
    implements(_ufunc)(functools.partial(_test, _ufunc))
for _ufunc, _logical in _BITWISE.items():
    implements(_ufunc)(functools.partial(_bitwise, _logical))
_KINDS: dict[Any, list[Any]] = {
    Condition: [np.all, np.any, np.isclose],
    _truth: [np.allclose, np.array_equal],
    decide: [
        *(np.argmax, np.argmin, np.argsort, np.searchsorted),
        *(np.nonzero, np.flatnonzero, np.count_nonzero),
    ],
}
for _make, _functions in _KINDS.items():
    for _function in _functions:
        implements(_function)(functools.partial(_on_operands, _make, _function))


def _on_plain_values(function: Any, *args: Any, **options: Any) -> Any:
    plain = [taped(x).value if isinstance(x, Taped) else x for x in args]
    return function(*plain, **options)


# These read only the shape or the type, or make text.
for _query in (
    np.shape,
    np.ndim,
    np.size,
    np.result_type,
    np.iscomplexobj,
    np.isrealobj,
    np.array2string,
    np.array_str,
):
    implements(_query)(functools.partial(_on_plain_values, _query))


def _saved(function: Any, *args: Any, **options: Any) -> Any:
    """Writing to a file is a conversion: what is read back has lost its history."""

    def convert(x: Any) -> Any:
        return np.asarray(x) if isinstance(x, Taped) else x

    return function(*map(convert, args), **{key: convert(x) for key, x in options.items()})


for _writer in (np.save, np.savez, np.savez_compressed, np.savetxt):
    implements(_writer)(functools.partial(_saved, _writer))
