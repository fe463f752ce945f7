"""Solving with the factors, in place: on one vector, or on a flattened (n, width) array."""

from typing import Any

from adjointfem.linalg.frontal.simd import (
    compiled,
    get,
    internal,
    load,
    multiply_add,
    put,
    splat,
    store,
    total,
)


@compiled
def forward(
    records: Any, unknowns: Any, factors: Any, inverse_pivots: Any, x: Any, near: Any, _: int
) -> None:
    """x ← D⁻¹ (I + N)⁻ᵀ x. ``near`` holds a front's part of x, after eight spare places."""
    for front in range(len(records)):
        pivots, size, base, cursor = records[front]
        for place in range(size):
            put(near, 8 + place, get(x, get(unknowns, base + place)))
        for block in range(0, pivots, 8):
            store(near, 0, load(near, 8 + block))
            for row in range(min(8, pivots - block)):
                weight = splat(get(near, row))
                for column in range(8 + block, 8 + size, 8):
                    store(
                        near,
                        column,
                        multiply_add(weight, load(factors, cursor), load(near, column)),
                    )
                    cursor += 8
        for place in range(pivots):
            put(near, 8 + place, get(near, 8 + place) * get(inverse_pivots, base + place))
        for place in range(size):
            put(x, get(unknowns, base + place), get(near, 8 + place))


@compiled
def backward(records: Any, unknowns: Any, factors: Any, x: Any, near: Any, _: int) -> None:
    """x ← (I + N)⁻¹ x."""
    for front in range(len(records) - 1, -1, -1):
        pivots, size, base, cursor = records[front]
        for place in range(size):
            put(near, place, get(x, get(unknowns, base + place)))
        padded = (size + 7) // 8 * 8
        cursor += _stored(pivots, padded)
        for block in range((pivots - 1) // 8 * 8, -1, -8):
            count = min(8, pivots - block)
            for row in range(block + count - 1, block - 1, -1):
                products = splat(0.0)
                for column in range(padded - 8, block - 8, -8):
                    cursor -= 8
                    products = multiply_add(load(factors, cursor), load(near, column), products)
                put(x, get(unknowns, base + row), get(near, row) + total(products))
            if block:
                for row in range(block, block + count):
                    put(near, row, get(x, get(unknowns, base + row)))


@internal
def _stored(pivots: int, padded: int) -> int:
    blocks, extra = pivots // 8, pivots % 8
    return pivots * padded - 32 * blocks * (blocks - 1) - 8 * blocks * extra


@compiled
def forward_lanes(
    records: Any, unknowns: Any, factors: Any, inverse_pivots: Any, x: Any, near: Any, width: int
) -> None:
    """The same for rows of ``width`` values, a multiple of eight. It takes four rows at a time."""
    for front in range(len(records)):
        pivots, size, base, start = records[front]
        for lane in range(0, width, 8):
            for place in range(size):
                store(near, 64 + 8 * place, load(x, width * get(unknowns, base + place) + lane))
            cursor = start
            for block in range(0, pivots, 8):
                count, length = min(8, pivots - block), (size + 7) // 8 * 8 - block
                for row in range(8):
                    own = load(near, 64 + 8 * (block + row)) if row < count else splat(0.0)
                    store(near, 8 * row, own)
                for row in range(0, count, 4):
                    i, j, k, m = _four_rows(cursor - block, row, count, length)
                    a, b = load(near, 8 * row), load(near, 8 * row + 8)
                    c, d = load(near, 8 * row + 16), load(near, 8 * row + 24)
                    for column in range(block + row + 1, size):
                        value = load(near, 64 + 8 * column)
                        value = multiply_add(splat(get(factors, i + column)), a, value)
                        value = multiply_add(splat(get(factors, j + column)), b, value)
                        value = multiply_add(splat(get(factors, k + column)), c, value)
                        value = multiply_add(splat(get(factors, m + column)), d, value)
                        store(near, 64 + 8 * column, value)
                cursor += count * length
            for place in range(size):
                scale = splat(get(inverse_pivots, base + place) if place < pivots else 1.0)
                value = multiply_add(load(near, 64 + 8 * place), scale, splat(0.0))
                store(x, width * get(unknowns, base + place) + lane, value)


@compiled
def backward_lanes(
    records: Any, unknowns: Any, factors: Any, x: Any, near: Any, width: int
) -> None:
    for front in range(len(records) - 1, -1, -1):
        pivots, size, base, start = records[front]
        padded = (size + 7) // 8 * 8
        for lane in range(0, width, 8):
            for place in range(size):
                store(near, 64 + 8 * place, load(x, width * get(unknowns, base + place) + lane))
            cursor = start + _stored(pivots, padded)
            for block in range((pivots - 1) // 8 * 8, -1, -8):
                count, length = min(8, pivots - block), padded - block
                cursor -= count * length
                for row in range(0, count, 4):
                    i, j, k, m = _four_rows(cursor - block, row, count, length)
                    a = b = c = d = splat(0.0)
                    for column in range(block + row + 1, size):
                        value = load(near, 64 + 8 * column)
                        a = multiply_add(splat(get(factors, i + column)), value, a)
                        b = multiply_add(splat(get(factors, j + column)), value, b)
                        c = multiply_add(splat(get(factors, k + column)), value, c)
                        d = multiply_add(splat(get(factors, m + column)), value, d)
                    store(near, 8 * row, a)
                    store(near, 8 * row + 8, b)
                    store(near, 8 * row + 16, c)
                    store(near, 8 * row + 24, d)
                for row in range(count):
                    own = 64 + 8 * (block + row)
                    value = multiply_add(load(near, 8 * row), splat(1.0), load(near, own))
                    store(near, own, value)
                    store(x, width * get(unknowns, base + block + row) + lane, value)


@internal
def _four_rows(start: int, row: int, count: int, length: int) -> tuple[int, int, int, int]:
    """Where four rows of a block start. The last row stands in for those beyond it."""
    first, last = start + row * length, start + (count - 1) * length
    return (
        first,
        min(first + length, last),
        min(first + 2 * length, last),
        min(first + 3 * length, last),
    )
