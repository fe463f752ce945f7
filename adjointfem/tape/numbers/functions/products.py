"""Products of vectors, matrices and tensors, dense and sparse."""

import math
import operator
import weakref
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from adjointfem.errors import InputError, UnsupportedError
from adjointfem.tape.numbers.blocks.linear import SparseProduct
from adjointfem.tape.numbers.blocks.products import Contraction, MatrixProduct
from adjointfem.tape.numbers.dispatch import implements
from adjointfem.tape.numbers.functions.calls import apply, taped
from adjointfem.tape.numbers.number import is_sparse

_MATMUL = MatrixProduct()
_sparse_blocks: "weakref.WeakValueDictionary[tuple[int, bool], SparseProduct]" = (
    weakref.WeakValueDictionary()
)


@implements(np.matmul)
def _matmul(a: Any, b: Any) -> Any:
    if is_sparse(a) or is_sparse(b):
        return _sparse_operator(operator.matmul, a, b)
    return apply(_MATMUL, a, b)


@implements("sparse")
def _sparse_operator(operation: Any, a: Any, b: Any) -> Any:
    from scipy.sparse import csr_array, spmatrix

    matrix, dense, transposed = (a, b, False) if is_sparse(a) else (b, a, True)
    # For SciPy's older matrix classes, * is the matrix product.
    is_product = operation is operator.matmul or (
        operation is operator.mul and isinstance(matrix, spmatrix)
    )
    dense = taped(dense)
    if not is_product or dense.ndim not in (1, 2) or matrix.ndim != 2 or matrix.dtype.kind == "c":
        raise UnsupportedError(
            "A real sparse matrix S combines with a taped vector or matrix x only as S @ x and "
            "x @ S. For a taped factor a, write a * (S @ x)."
        )
    # A loop that uses one unchanged matrix keeps one copy of it.
    rows, key = csr_array(matrix.T if transposed else matrix), (id(matrix), transposed)
    block = _sparse_blocks.get(key)
    if block is None or not _are_identical(block.matrix, rows):
        block = _sparse_blocks[key] = SparseProduct(rows.copy())
    if transposed and dense.ndim == 2:
        return apply(block, dense.T).T
    return apply(block, dense)


def _are_identical(a: Any, b: Any) -> bool:
    parts = ("shape", "indptr", "indices", "data")
    return all(np.array_equal(getattr(a, part), getattr(b, part)) for part in parts)


@implements(np.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = taped(a), taped(b)
    if isinstance(axes, int):
        axes = (range(-axes, 0), range(axes))
    summed_a, summed_b = (
        normalize_axis_tuple(x, y.ndim) for x, y in zip(axes, (a, b), strict=True)
    )
    lengths = [a.shape[i] for i in summed_a]
    if lengths != [b.shape[i] for i in summed_b]:
        raise InputError(
            f"Cannot contract the axes {summed_a} of shape {a.shape} with the axes {summed_b} of "
            f"shape {b.shape}."
        )
    count, size = len(lengths), math.prod(lengths)
    a, b = np.moveaxis(a, summed_a, range(-count, 0)), np.moveaxis(b, summed_b, range(count))
    rows, columns = a.shape[: a.ndim - count], b.shape[count:]
    product = a.reshape(math.prod(rows), size) @ b.reshape(size, math.prod(columns))
    return product.reshape((*rows, *columns))


@implements(np.dot)
def _dot(a: Any, b: Any) -> Any:
    a, b = taped(a), taped(b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    return a @ b if b.ndim <= 2 else _tensordot(a, b, (-1, -2))


@implements(np.inner)
def _inner(a: Any, b: Any) -> Any:
    a, b = taped(a), taped(b)
    return _dot(a, b) if b.ndim <= 1 or a.ndim == 0 else _tensordot(a, b, (-1, -1))


@implements(np.vdot)
def _vdot(a: Any, b: Any) -> Any:
    return taped(a).ravel() @ taped(b).ravel()


@implements(np.outer)
def _outer(a: Any, b: Any) -> Any:
    return taped(a).reshape(-1, 1) * taped(b).ravel()


@implements(np.cross)
def _cross(a: Any, b: Any) -> Any:
    a, b = taped(a), taped(b)
    if a.shape[-1:] != (3,) or b.shape[-1:] != (3,):
        raise InputError(f"numpy.cross needs three components, but got {a.shape} and {b.shape}.")
    ahead, behind = (..., [1, 2, 0]), (..., [2, 0, 1])
    return a[ahead] * b[behind] - a[behind] * b[ahead]


@implements(np.einsum)
def _einsum(subscripts: Any, *operands: Any, optimize: Any = True) -> Any:
    if not isinstance(subscripts, str) or "." in subscripts:
        raise UnsupportedError(
            "numpy.einsum on taped arrays needs a string that names every axis, with no '...'."
        )
    left, arrow, result = subscripts.replace(" ", "").partition("->")
    if not arrow:
        result = "".join(sorted(i for i in left if i != "," and left.count(i) == 1))
    factors = left.split(",")
    if len(factors) != len(operands):
        raise InputError(f"{subscripts!r} names {len(factors)} arrays, but got {len(operands)}.")
    arrays = [taped(operand) for operand in operands]
    for k, indices in enumerate(factors):
        if len(indices) != arrays[k].ndim:
            raise InputError(f"{indices!r} does not fit an array of shape {arrays[k].shape}.")
        factors[k] = "".join(dict.fromkeys(indices))
        if factors[k] != indices:
            diagonal = f"{indices}->{factors[k]}"
            arrays[k] = arrays[k].select("diagonal", lambda x, d=diagonal: np.einsum(d, x))
    return apply(Contraction(factors, result), *arrays)
