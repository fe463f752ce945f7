"""numpy.linalg."""

from typing import Any

import numpy as np

from adjointfem.errors import InputError, UnsupportedError
from adjointfem.tape.numbers.blocks.factorisations import Cholesky, DenseSolve
from adjointfem.tape.numbers.dispatch import implements
from adjointfem.tape.numbers.functions.calls import apply, taped
from adjointfem.tape.numbers.functions.elementwise import root


def _square(name: str, a: Any) -> Any:
    a = taped(a)
    if a.ndim != 2 or a.shape[0] != a.shape[1]:
        raise InputError(f"numpy.linalg.{name} needs one square matrix, but got shape {a.shape}.")
    return a


@implements(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    a, b = _square("solve", a), taped(b)
    if b.ndim not in (1, 2) or len(b) != len(a):
        raise InputError(f"A right-hand side of shape {b.shape} does not fit a {a.shape} matrix.")
    if b.ndim == 2:
        return apply(DenseSolve(), a, b)
    return apply(DenseSolve(), a, b[:, None]).sum(axis=1)


@implements(np.linalg.inv)
def _inv(a: Any) -> Any:
    return _solve(a, np.eye(len(_square("inv", a))))


@implements(np.linalg.cholesky)
def _cholesky(a: Any, *, upper: bool = False) -> Any:
    a = _square("cholesky", a)
    return apply(Cholesky(), a.T).T if upper else apply(Cholesky(), a)


@implements(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = taped(x)
    dimensions = x.ndim if axis is None else np.size(axis)
    if ord is None or (ord, dimensions) in (("fro", 2), (2, 1)):
        return root(np.sum(np.square(x), axis, keepdims=keepdims))
    if dimensions != 1 or isinstance(ord, str) or ord == 0:
        raise UnsupportedError(
            f"numpy.linalg.norm has no derivative rule for ord={ord!r} over {dimensions} axes. "
            "It has the Frobenius norm of a matrix, and the p-norms of a vector."
        )
    if np.isinf(ord):
        return (np.max if ord > 0 else np.min)(abs(x), axis, keepdims=keepdims)
    return np.sum(abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)
