"""The compiled loops. Each is specialised to its block size and to the number of lanes.

Vectors have the shape (n, lanes), with one right-hand side in each lane. The intrinsic lives here
with its caller because Numba's cache only notices changes to a function's own file.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

_compile = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})


@intrinsic(prefer_literal=True)
def _row_product(
    typing: Any, height: Any, width: Any, lanes: Any, arrays: Any, positions: Any
) -> tuple[Any, Any]:
    """One block row of out = base + A x, with a whole block in one SIMD operation."""
    h, w, k = height.literal_value, width.literal_value, lanes.literal_value

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        indices, values, x, base, out = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(arrays, cgutils.unpack_tuple(builder, arguments[3]), strict=True)
        )
        row, base_row, first, count, stride = cgutils.unpack_tuple(builder, arguments[4])

        def address(pointer: Any, index: Any, size: int) -> Any:
            start = builder.gep(pointer, [builder.mul(index, index.type(size))])
            return builder.bitcast(start, ir.VectorType(pointer.type.pointee, size).as_pointer())

        def pick(vector: Any, order: list[int]) -> Any:
            mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
            return builder.shuffle_vector(vector, vector, mask)

        terms = ir.VectorType(ir.DoubleType(), h * w * k)
        sums = cgutils.alloca_once_value(builder, terms(None))
        with cgutils.for_range(builder, count) as loop:
            position = builder.add(first, builder.mul(loop.index, stride))
            column = builder.sext(builder.load(builder.gep(indices, [position])), row.type)
            block = builder.load(address(values, position, h * w), align=4)
            block = builder.fpext(block, ir.VectorType(ir.DoubleType(), h * w))
            factors = builder.load(address(x, column, w * k), align=8)
            product = builder.fmul(
                pick(block, [term // k for term in range(h * w * k)]),
                pick(factors, list(range(w * k)) * h),
                flags=["contract"],
            )
            builder.store(builder.fadd(builder.load(sums), product, flags=["contract"]), sums)
        total = builder.load(address(base, base_row, h * k), align=8)
        for column in range(w):
            order = [(i * w + column) * k + lane for i in range(h) for lane in range(k)]
            total = builder.fadd(total, pick(builder.load(sums), order))
        builder.store(total, address(out, row, h * k), align=8)

    return numba.void(height, width, lanes, arrays, positions), generate


@cache
def product_loop(height: int, width: int, lanes: int) -> Callable[..., None]:
    """out = base + A x, row by row. If ``out`` is ``x``, that is a triangular solve.

    With ``base_stride`` 0, every row starts from the first row of ``base``.
    """

    @_compile
    def product(
        indptr: Any, indices: Any, values: Any, x: Any, base: Any, out: Any, base_stride: int,
        backward: bool,
    ) -> None:  # fmt: skip
        arrays = indices, values, x, base, out
        rows = len(indptr) - 1
        if backward:
            for row in range(rows - 1, -1, -1):
                start, stop = np.int64(indptr[np.uint64(row)]), np.int64(indptr[np.uint64(row + 1)])
                positions = row, row * base_stride, stop - 1, stop - start, np.int64(-1)
                _row_product(height, width, lanes, arrays, positions)
        else:
            for row in range(rows):
                start, stop = np.int64(indptr[np.uint64(row)]), np.int64(indptr[np.uint64(row + 1)])
                positions = row, row * base_stride, start, stop - start, np.int64(1)
                _row_product(height, width, lanes, arrays, positions)

    return product


@cache
def vector_loops(lanes: int) -> tuple[Callable[..., None], Callable[..., None]]:
    """dot(x, y, out) and update(y, a, x, b), which sets y = a x + b y, lane by lane."""

    @_compile
    def dot(x: Any, y: Any, out: Any) -> None:
        x, y = x.reshape(-1), y.reshape(-1)
        if lanes == 1:
            total = 0.0
            for i in range(len(x)):
                total += x[i] * y[i]
            out[0] = total
        else:
            for i in range(len(x) // lanes):
                for lane in range(lanes):
                    out[lane] += x[i * lanes + lane] * y[i * lanes + lane]

    @_compile
    def update(y: Any, a: Any, x: Any, b: Any) -> None:
        x, y = x.reshape(-1), y.reshape(-1)
        for i in range(len(x) // lanes):
            for lane in range(lanes):
                y[i * lanes + lane] = a[lane] * x[i * lanes + lane] + b[lane] * y[i * lanes + lane]

    return dot, update


@_compile
def locate(
    indptr: Any, indices: Any, rank: Any, size: int, block_indptr: Any, block_indices: Any,
    transpose: bool, targets: Any,
) -> None:  # fmt: skip
    """Find where each entry of a CSR matrix goes in the reordered block matrix or its transpose."""
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            i, j = np.uint32(rank[row]), np.uint32(rank[indices[entry]])
            if transpose:
                i, j = j, i
            node, other = i // np.uint32(size), j // np.uint32(size)
            low, high = block_indptr[node], block_indptr[node + 1]
            while high - low > 1:
                middle = (low + high) >> 1
                low, high = (middle, high) if block_indices[middle] <= other else (low, middle)
            targets[entry] = (low * size + i - node * size) * size + j - other * size


@_compile
def scatter(
    indptr: Any, indices: Any, data: Any, rows: Any, columns: Any, targets: Any, out: Any
) -> None:
    """Write the scaled entries of a CSR matrix to their targets."""
    for row in range(len(indptr) - 1):
        scale = rows[row]
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            out[targets[entry]] = scale * data[entry] * columns[np.uint32(indices[entry])]


@cache
def splitting_loop(size: int) -> Callable[..., bool]:
    """Overwrite the blocks of L + D + U with -D^-1 L, D^-1 and -D^-1 U.

    With ``eliminate``, they are first replaced by the ILU(0) factors (D + L) D^-1 (D + U).
    The loop returns False at a pivot that is not positive.
    """

    @_compile
    def split(
        indptr: Any, indices: Any, diagonal: Any, blocks: Any, eliminate: bool, where: Any,
        spare: Any,
    ) -> bool:  # fmt: skip
        for row in range(len(indptr) - 1):
            start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
            pivot = np.uint64(diagonal[row])
            if eliminate:
                for entry in range(start, stop):
                    where[np.uint32(indices[entry])] = entry
                for left in range(start, pivot):
                    above = np.uint64(indices[left])
                    for right in range(
                        np.uint64(diagonal[above] + 1), np.uint64(indptr[above + 1])
                    ):
                        target = np.uint64(where[np.uint32(indices[right])])
                        if target >= start and target > left:  # Older marks lie before this row.
                            for i in range(size):
                                for j in range(size):
                                    total = blocks[target, i, j]
                                    for m in range(size):
                                        total += blocks[left, i, m] * blocks[right, m, j]
                                    blocks[target, i, j] = total
            for m in range(size):  # Gauss-Jordan, in place.
                if not blocks[pivot, m, m] > 1e-14:
                    return False
                scale = 1 / blocks[pivot, m, m]
                blocks[pivot, m, m] = 1.0
                for j in range(size):
                    blocks[pivot, m, j] *= scale
                for i in range(size):
                    if i != m:
                        scale = blocks[pivot, i, m]
                        blocks[pivot, i, m] = 0.0
                        for j in range(size):
                            blocks[pivot, i, j] -= scale * blocks[pivot, m, j]
            for entry in range(start, stop):
                if entry != pivot:
                    for j in range(size):
                        for i in range(size):
                            spare[i] = blocks[entry, i, j]
                        for i in range(size):
                            total = 0.0
                            for m in range(size):
                                total -= blocks[pivot, i, m] * spare[m]
                            blocks[entry, i, j] = total
        return True

    return split
