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


def _with_options(function: Any, arity: int, make: Callable[..., Any]) -> None:
    """Registers a function of `arity` numbers, whose other arguments go to NumPy as they are."""

    @implements(function)
    def implementation(*args: Any, **options: Any) -> Any:
        rest = args[arity:]
        return make(
            f"{function.__name__}(...)",
            lambda *values: function(*values, *rest, **options),
            args[:arity],
        )


def _truth(description: str, test: Callable[..., Any], operands: Any) -> bool:
    return bool(Condition(description, test, operands))


for _ufunc in _TESTS:
    implements(_ufunc)(functools.partial(_test, _ufunc))
for _ufunc, _logical in _BITWISE.items():
    implements(_ufunc)(functools.partial(_bitwise, _logical))
for _function, _arity, _make in [
    (np.all, 1, Condition),
    (np.any, 1, Condition),
    (np.isclose, 2, Condition),
    (np.allclose, 2, _truth),
    (np.array_equal, 2, _truth),
    (np.argmax, 1, decide),
    (np.argmin, 1, decide),
    (np.argsort, 1, decide),
    (np.nonzero, 1, decide),
    (np.flatnonzero, 1, decide),
    (np.count_nonzero, 1, decide),
    (np.searchsorted, 2, decide),
]:
    _with_options(_function, _arity, _make)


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
