"""Vectors of eight doubles for Numba, on flat arrays. Nothing here checks bounds."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
# Eight sums fill all the registers of a processor with narrower vectors.
_ROWS_AT_ONCE = 8 if binding.get_host_cpu_features().get("avx512f") else 4

# Without reference counts, which would cost more than the work on a small front.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
compiled = numba.njit(cache=True, nogil=True, **_OPTIONS)
# For what only compiled code calls. Its Python wrapper would take as long again to compile.
internal = numba.njit(no_cpython_wrapper=True, **_OPTIONS)


class _VectorType(numba.types.Type):
    def __init__(self) -> None:
        super().__init__(name="adjointfem.Vector")


vector = _VectorType()
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _instruction(result: Any, write: Callable[..., Any]) -> Callable[..., Any]:
    """Code that gets a pointer for each array and an int64 for each integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def plain(kind: Any, value: Any) -> Any:
            if isinstance(kind, numba.types.Array):
                return context.make_array(kind)(context, builder, value).data
            is_integer = isinstance(kind, numba.types.Integer)
            return context.cast(builder, value, kind, numba.int64) if is_integer else value

        value = write(builder, *map(plain, signature.args, arguments))
        return context.get_dummy_value() if result is numba.void else value

    return lambda *kinds: (result(*kinds), generate)


def _address(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def _load(builder: Any, data: Any, index: Any) -> Any:
    return builder.load(_address(builder, data, index), align=8)


def _store(builder: Any, data: Any, index: Any, value: Any) -> None:
    builder.store(value, _address(builder, data, index), align=8)


def _splat(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])


def _total(builder: Any, value: Any) -> Any:
    for shift in (4, 2, 1):
        order = ir.VectorType(ir.IntType(32), WIDTH)([lane ^ shift for lane in range(WIDTH)])
        value = builder.fadd(value, builder.shuffle_vector(value, value, order))
    return builder.extract_element(value, ir.IntType(32)(0))


def _tile(builder: Any, out: Any, to: Any, out_stride: Any, data: Any, *places: Any) -> None:
    source, left, right, stride, depth = places
    for group in range(0, WIDTH, _ROWS_AT_ONCE):
        rows = [to.type(row) for row in range(group, group + _ROWS_AT_ONCE)]
        starts = [_load(builder, data, builder.add(source, builder.mul(r, stride))) for r in rows]
        sums = [cgutils.alloca_once_value(builder, start) for start in starts]
        with cgutils.for_range(builder, depth) as loop:
            line = builder.gep(data, [builder.mul(loop.index, stride)])
            factors = builder.fsub(_VECTOR([-0.0] * WIDTH), _load(builder, line, right))
            for row, total in zip(rows, sums, strict=True):
                weight = _splat(builder, builder.load(builder.gep(line, [builder.add(left, row)])))
                builder.store(_multiply_add(builder, weight, factors, builder.load(total)), total)
        for row, total in zip(rows, sums, strict=True):
            _store(builder, out, builder.add(to, builder.mul(row, out_stride)), builder.load(total))


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    return _instruction(vector, _load)(array, index)


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    return _instruction(numba.void, _store)(array, index, value)


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    return _instruction(vector, _splat)(number)


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    return _instruction(vector, _multiply_add)(a, b, c)


@intrinsic
def total(typing: Any, value: Any) -> Any:
    return _instruction(numba.float64, _total)(value)


@intrinsic
def tile(
    typing: Any, out: Any, to: Any, out_stride: Any, data: Any, source: Any, left: Any, right: Any,
    stride: Any, depth: Any,
) -> Any:  # fmt: skip
    """An 8 by 8 block of out = source − leftᵀ right, where left and right have ``depth`` rows."""
    kinds = out, to, out_stride, data, source, left, right, stride, depth
    return _instruction(numba.void, _tile)(*kinds)


@intrinsic
def get(typing: Any, array: Any, index: Any) -> Any:
    """array[index], without the test for a negative index."""
    return _instruction(array.dtype, lambda b, data, i: b.load(b.gep(data, [i])))(array, index)


@intrinsic
def put(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """array[index] = value for an array of doubles, likewise."""

    def write(builder: Any, data: Any, position: Any, number: Any) -> None:
        builder.store(number, builder.gep(data, [position]))

    return _instruction(numba.void, write)(array, index, value)
