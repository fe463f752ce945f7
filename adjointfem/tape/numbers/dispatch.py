"""NumPy's dispatch protocols, and the table of functions that they look up."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from adjointfem.errors import TapeError, UnsupportedError
from adjointfem.tape.protocol import Taped

Implementation = TypeVar("Implementation", bound=Callable[..., Any])

IMPLEMENTATIONS: dict[Any, Callable[..., Any]] = {}
"""By NumPy function or ufunc, by (ufunc, method), or by the name of a ufunc of scipy.special."""


def implements(*functions: Any) -> Callable[[Implementation], Implementation]:
    """Registers the decorated function as the taped version of these NumPy functions."""

    def register(implementation: Implementation) -> Implementation:
        IMPLEMENTATIONS.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def array_ufunc(self: Any, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
    """The `__array_ufunc__` of a taped number."""
    if method == "__call__":
        name = ufunc.__name__
        implementation = IMPLEMENTATIONS.get(ufunc) or IMPLEMENTATIONS.get(name)
    else:
        name, implementation = f"{ufunc.__name__}.{method}", IMPLEMENTATIONS.get((ufunc, method))
    return _call(name, implementation, inputs, options)


def array_function(
    self: Any, function: Any, types: Any, args: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """The `__array_function__` of a taped number."""
    name = f"{function.__module__}.{function.__name__}"
    return _call(name, IMPLEMENTATIONS.get(function), args, dict(options))


_signature = functools.cache(inspect.signature)


def _call(
    name: str,
    implementation: Callable[..., Any] | None,
    args: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    if implementation is None:
        raise UnsupportedError(
            f"'{name}' has no derivative rule for taped numbers. Write it with functions that "
            "have one, wrap it with @differentiable, or pass .value if no derivative is needed."
        )
    out: Any = options.pop("out", None)
    out = out[0] if isinstance(out, tuple) else out
    if out is not None and not isinstance(out, Taped):
        raise TapeError(
            f"'{name}' cannot write a taped result into a plain array, as in `plain += taped`: "
            "the derivative would be lost. Write `plain = plain + taped`, start from an AdjArray, "
            "or use .value if no derivative is needed."
        )
    dtype = options.pop("dtype", None)
    if dtype is not None and np.dtype(dtype) != np.float64:
        raise UnsupportedError(f"Taped numbers are float64, but '{name}' was asked for {dtype}.")
    try:
        result = implementation(*args, **options)
    except TypeError:
        _require_supported(name, implementation, args, options)
        raise
    if out is None:
        return result
    cast(Any, out)[...] = result
    return out


def _require_supported(
    name: str, implementation: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]
) -> None:
    try:
        _signature(implementation).bind(*args, **options)
    except TypeError as error:
        raise UnsupportedError(
            f"'{name}' does not take these arguments with taped numbers: {error}."
        ) from None
