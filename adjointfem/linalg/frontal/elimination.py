"""The numeric factorisation A = (I + N₁)ᵀ D (I + N₀), with N₀ and N₁ strictly upper triangular.

Side 0 is the upper triangle of a front and side 1 that of its transpose; a symmetric matrix has
one side. Pivots come from the diagonal, and one that is too small waits for the parent's front.

``work`` holds for each side the front, its eliminated rows, and those rows over their pivots, all
with one stride. Loops run over whole vectors, so what lies below a diagonal is rubbish.
"""

from typing import Any

import numpy as np

from adjointfem.linalg.frontal.simd import (
    compiled,
    get,
    internal,
    load,
    multiply_add,
    put,
    splat,
    store,
    tile,
    total,
)

DONE, OUT_OF_SPACE, NO_PIVOT = range(3)
# Of a row over its pivot, in the Euclidean norm.
_LARGEST_MULTIPLIERS = 300.0


@compiled
def factorize(
    matrix: Any, tree: Any, sides: int, first: int, last: int, space: Any, out: Any
) -> int:
    """Eliminate the fronts from ``first`` up to ``last``, and return what came of it.

    A row of ``records`` gives a front's pivots, its size, and its places in ``unknowns`` and in
    ``factors``. ``cursors`` has the next free places there, their limits, and the state of the
    stack, on which each waiting front has a row of ``waiting``: its number and its place.
    """
    starts, listed, own_pivots, children, rank, _ = tree
    work, stack, waiting, local, cursors = space
    records, unknowns, factors, inverse_pivots = out
    for front in range(first, last):
        base, depth = cursors[0], cursors[4]
        below, own = depth - children[front], own_pivots[front]
        candidates = own
        for level in range(below, depth):
            child = waiting[level, 0]
            candidates += _postponed(records, starts, own_pivots, child)
        size = candidates + starts[front + 1] - starts[front] - own
        stride = (size + 15) // 8 * 8
        area, rows = (size + 8) * stride, (candidates + 8) * stride
        per_side = area + 2 * rows
        if base + size > cursors[2] or 8 + sides * per_side > len(work):
            return OUT_OF_SPACE

        for place in range(own):
            unknowns[base + place] = listed[starts[front] + place]
        place = own
        for level in range(below, depth):
            child = waiting[level, 0]
            for extra in range(_postponed(records, starts, own_pivots, child)):
                unknowns[base + place] = unknowns[records[child, 2] + records[child, 0] + extra]
                place += 1
        for place in range(candidates, size):
            unknowns[base + place] = listed[starts[front] + own + place - candidates]
        for place in range(size):
            local[unknowns[base + place]] = place

        shape = sides, size, stride, per_side, area, rows
        _load_entries(matrix, rank, unknowns, base, own, local, work, shape)
        for level in range(below, depth):
            child = waiting[level, 0]
            border = records[child, 2] + records[child, 0], records[child, 1] - records[child, 0]
            postponed = _postponed(records, starts, own_pivots, child)
            _add_child(stack, waiting[level, 1], unknowns, border, postponed, local, work, shape)
        pivots = _eliminate(work, shape, candidates, unknowns, base, inverse_pivots)

        top = waiting[below, 1] if below < depth else cursors[5]
        rest = (size - pivots + 7) // 8 * 8
        if cursors[1] + pivots * stride > cursors[3] or top + sides * rest * rest > len(stack):
            return OUT_OF_SPACE
        if size == candidates and pivots < size:
            return NO_PIVOT
        records[front, 0], records[front, 1] = pivots, size
        records[front, 2], records[front, 3] = base, cursors[1]
        _complement(work, shape, pivots, stack, top, rest)
        cursors[1] = _pack(work, shape, pivots, factors, cursors[1])
        cursors[0], cursors[4], cursors[5] = base + size, below, top + sides * rest * rest
        if rest:
            waiting[below, 0], waiting[below, 1] = front, top
            cursors[4] += 1
    return DONE


@internal
def _postponed(records: Any, starts: Any, own_pivots: Any, front: int) -> int:
    border = starts[front + 1] - starts[front] - own_pivots[front]
    return records[front, 1] - records[front, 0] - border  # type: ignore[no-any-return]


@internal
def _load_entries(
    matrix: Any, rank: Any, unknowns: Any, base: int, own: int, local: Any, work: Any, shape: Any
) -> None:
    indptr, indices, mirror, values = matrix
    sides, size, stride, per_side, _, _ = shape
    for side in range(sides):
        for row in range(size):
            for column in range(row // 8 * 8, stride, 8):
                store(work, 8 + side * per_side + row * stride + column, splat(0.0))
    for row in range(own):
        unknown = unknowns[base + row]
        own_rank, line = rank[unknown], 8 + row * stride
        for entry in range(indptr[unknown], indptr[unknown + 1]):
            other = get(indices, entry)
            # An entry of an earlier front goes to the spare first place, which spares a branch.
            is_later = get(rank, other) >= own_rank
            place = (line + get(local, other)) * is_later
            put(work, place, get(values, entry))
            if sides == 2:
                put(work, (place + per_side) * is_later, get(values, get(mirror, entry)))


@internal
def _add_child(
    stack: Any, top: int, unknowns: Any, border: Any, postponed: int, local: Any, work: Any,
    shape: Any,
) -> None:  # fmt: skip
    """Add what a child left. Only its postponed unknowns can be out of order here."""
    sides, _, stride, per_side, _, _ = shape
    start, count = border
    rest, places = (count + 7) // 8 * 8, len(local) // 2
    for index in range(count):
        local[places + index] = local[unknowns[start + index]]
    for side in range(sides):
        for row in range(count):
            source, target = top + (side * rest + row) * rest, get(local, places + row)
            line = 8 + side * per_side + target * stride
            if row >= postponed:
                for column in range(row, count):
                    place = line + get(local, places + column)
                    put(work, place, get(work, place) + get(stack, source + column))
                continue
            for column in range(row, count):
                other = get(local, places + column)
                flipped = 8 + (sides - 1 - side) * per_side + other * stride + target
                place = line + other if other >= target else flipped
                put(work, place, get(work, place) + get(stack, source + column))


@internal
def _eliminate(
    work: Any, shape: Any, candidates: int, unknowns: Any, base: int, inverse_pivots: Any
) -> int:
    """Eliminate what rows can be, eight at a time, and return their number. The front is kept."""
    sides, size, stride, per_side, area, rows = shape
    done: Any = np.int64(0)  # A literal would have the callees compiled twice.
    before_pass, everything = done, candidates
    while done < everything:
        if done == candidates:
            # The rows that were put off get another try, if anything has changed.
            if done == before_pass:
                break
            before_pass, candidates = done, everything
        block = done
        for side in range(sides):
            front, scaled = 8 + side * per_side, 8 + (sides - 1 - side) * per_side + area + rows
            for column in range(block, size, 8):
                source, right = front + block * stride + column, front + area + column
                tile(
                    work, source + area, stride, work, source, scaled + block, right, stride, block
                )
        while done < min(block + 8, candidates):
            inverse = _finish_row(work, shape, block, done)
            if inverse == 0:
                candidates -= 1
                if done < candidates:
                    _exchange(work, shape, done, candidates)
                    first, second = base + done, base + candidates
                    unknowns[first], unknowns[second] = unknowns[second], unknowns[first]
                break
            inverse_pivots[base + done] = inverse
            done += 1
    return int(done)


@internal
def _finish_row(work: Any, shape: Any, block: int, row: int) -> float:
    """Apply the block's earlier rows and divide by the pivot. Return its inverse, or 0 if unfit."""
    sides, size, stride, per_side, area, rows = shape
    inverse, squares = 0.0, splat(0.0)
    for side in range(sides):
        eliminated = 8 + side * per_side + area
        weights = 8 + (sides - 1 - side) * per_side + area + rows + row
        line = eliminated + row * stride
        for column in range(block, size, 8):
            value = load(work, line + column)
            for above in range(block * stride, row * stride, stride):
                weight = splat(-get(work, weights + above))
                value = multiply_add(weight, load(work, eliminated + above + column), value)
            store(work, line + column, value)
        if not side:
            inverse = 1 / get(work, line + row)
        for column in range(block, size, 8):
            value = multiply_add(load(work, line + column), splat(inverse), splat(0.0))
            store(work, line + rows + column, value)
        store(work, line + rows + row - 7, splat(0.0))
        store(work, line + rows + size, splat(0.0))
        for column in range(block, size, 8):
            value = load(work, line + rows + column)
            squares = multiply_add(value, value, squares)
    is_fit = total(squares) <= _LARGEST_MULTIPLIERS**2 and abs(inverse) < 1e100
    return inverse if is_fit else 0.0


@internal
def _exchange(work: Any, shape: Any, first: int, second: int) -> None:
    """Swap two unknowns that are not yet eliminated, the first of which is next."""
    sides, size, stride, per_side, area, rows = shape
    for side in range(sides):
        front, other = 8 + side * per_side, 8 + (sides - 1 - side) * per_side
        for line in range(front + area, front + area + first * stride, stride):
            _swap(work, line + first, line + second)
            _swap(work, line + rows + first, line + rows + second)
        _swap(work, front + first * stride + first, front + second * stride + second)
        for between in range(first + 1, second):
            _swap(work, front + first * stride + between, other + between * stride + second)
        for column in range(second + 1, size):
            _swap(work, front + first * stride + column, front + second * stride + column)
    corner = 8 + first * stride + second
    _swap(work, corner, corner + (sides - 1) * per_side)


@internal
def _swap(work: Any, first: int, second: int) -> None:
    work[first], work[second] = work[second], work[first]


@internal
def _complement(work: Any, shape: Any, pivots: int, stack: Any, top: int, rest: int) -> None:
    sides, _, stride, per_side, area, rows = shape
    for side in range(sides):
        front = 8 + side * per_side + pivots
        scaled = 8 + (sides - 1 - side) * per_side + area + rows + pivots
        for row in range(0, rest, 8):
            source, to = front + (pivots + row) * stride, top + (side * rest + row) * rest
            for column in range(row, rest, 8):
                right = front + area + column
                tile(
                    stack,
                    to + column,
                    rest,
                    work,
                    source + column,
                    scaled + row,
                    right,
                    stride,
                    pivots,
                )


@internal
def _pack(work: Any, shape: Any, pivots: int, factors: Any, cursor: int) -> int:
    """Store each block of eight rows N as W = (I + N)⁻¹ − I, so that no row waits for another."""
    sides, size, stride, per_side, area, rows = shape
    for block in range(0, pivots, 8):
        count, length = min(8, pivots - block), (size + 7) // 8 * 8 - block
        for side in range(sides):
            to = side * (len(factors) // sides) + cursor
            for row in range(count - 1, -1, -1):
                line = 8 + side * per_side + area + rows + (block + row) * stride + block
                for column in range(0, length, 8):
                    value = load(work, line + column)
                    for later in range(row + 1, count):
                        stored = load(factors, to + later * length + column)
                        value = multiply_add(splat(get(work, line + later)), stored, value)
                    value = multiply_add(value, splat(-1.0), splat(0.0))
                    store(factors, to + row * length + column, value)
        cursor += count * length
    return cursor
