"""Row and column scales that take the units out of a matrix."""

from math import isfinite, sqrt

import numpy as np

from adjointfem.errors import ConvergenceError
from adjointfem.linalg.diagnosis import singular
from adjointfem.linalg.pattern import Pattern
from adjointfem.linalg.vectors import dot


class Scaling:
    """diag(rows) A diag(columns) has rows and columns of about unit size.

    It is symmetric if A is, and also if A only lacks a factor or a sign on some field's equations.
    """

    __slots__ = ("columns", "rows", "uneven")

    def __init__(self, rows: np.ndarray, columns: np.ndarray, uneven: bool) -> None:
        self.rows = rows
        self.columns = columns
        # Whether a norm of scaled values can hide a large error in a part of the solution.
        self.uneven = uneven

    def sides(self, transpose: bool) -> tuple[np.ndarray, np.ndarray]:
        """The scales of the right-hand side and of the solution."""
        return (self.columns, self.rows) if transpose else (self.rows, self.columns)

    def apply(self, pattern: Pattern, data: np.ndarray) -> np.ndarray:
        """The values of the scaled matrix."""
        scaled = self.rows.repeat(pattern.row_lengths)
        scaled *= data
        scaled *= self.columns.take(pattern.indices)
        return scaled


def equilibrate(pattern: Pattern, data: np.ndarray) -> Scaling:
    """Scale a matrix, after checking that it is finite and has no empty row."""
    sizes = np.abs(data)
    sums = pattern.multiply(sizes, pattern.free)
    if not isfinite(sums.sum()):
        raise ConvergenceError(
            f"The matrix holds NaN or infinity in {np.count_nonzero(~np.isfinite(sums))} of its "
            f"{pattern.size} rows. Check the coefficients, and look for a division by zero or a "
            "root or logarithm of a negative number in the form or its derivative."
        )
    layout = pattern.layout
    largest = sums[sums.argmax()]
    sums[layout.constrained] = largest = largest or 1.0
    smallest = sums[sums.argmin()]
    if smallest == 0:
        raise singular(pattern, f"row {sums.argmin()} is zero")
    diagonal = data.take(pattern.diagonal)
    if len(layout.fields) > 1 or np.count_nonzero(diagonal) < pattern.size:
        return _field_by_field(pattern, data, sizes, diagonal != 0)
    sums[layout.constrained] = 1.0
    columns = 1 / np.sqrt(sums)
    negative = dot(diagonal, pattern.free) < 0
    rows = np.where(layout.free, -columns, 1.0) if negative else columns
    return Scaling(rows, columns, largest > 1e3 * smallest)


def equilibrate_rows_first(pattern: Pattern, data: np.ndarray) -> Scaling:
    """A scaling that gives up symmetry, and in return undoes any scaling of single rows."""
    sizes = np.abs(data)
    rows = 1 / pattern.multiply(sizes, np.ones(pattern.size))
    sums = pattern.multiply(sizes, rows, True)
    if not sums.all():
        raise singular(pattern, f"column {sums.argmin()} is zero")
    return Scaling(rows, 1 / sums, True)


def _field_by_field(
    pattern: Pattern, data: np.ndarray, sizes: np.ndarray, has_diagonal: np.ndarray
) -> Scaling:
    """Scale each group of unknowns against its own block and the groups before it.

    This is Bunch's method on blocks. Iterating on the whole matrix instead can shrink the velocity
    block of a saddle-point system to nothing.
    """
    rows, columns = np.zeros(pattern.size), np.zeros(pattern.size)
    for number, group in enumerate(_groups(pattern, has_diagonal)):
        member = np.zeros(pattern.size)
        member[group] = 1.0
        size = np.sqrt(pattern.multiply(sizes, member)[group])
        balance, sign = 1.0, -1.0 if data[pattern.diagonal[group]].sum() < 0 else 1.0
        if number:
            across = pattern.multiply(sizes, columns)[group]
            down = pattern.multiply(sizes, np.abs(rows), True)[group]
            balance = _balance(size, across, down)
            size = np.maximum(size, np.maximum(across * balance, down / balance))
            signed_across = pattern.multiply(data, columns * pattern.probe)[group]
            signed_down = pattern.multiply(data, rows * pattern.probe, True)[group]
            sign = np.sign(dot(signed_across, signed_down)) or sign
        size[size == 0] = size.max() or 1.0
        rows[group], columns[group] = sign * balance / size, 1 / (balance * size)
    rows[pattern.layout.constrained] = columns[pattern.layout.constrained] = 1.0
    return Scaling(rows, columns, True)


def _groups(pattern: Pattern, has_diagonal: np.ndarray) -> list[np.ndarray]:
    """The free unknowns by field: large fields first, and multipliers last."""
    layout = pattern.layout
    parts = sorted(layout.slices, key=lambda part: part.start - part.stop)
    masks = layout.free & has_diagonal, layout.free & ~has_diagonal
    groups = [part.start + np.flatnonzero(mask[part]) for mask in masks for part in parts]
    return [group for group in groups if len(group)]


def _balance(own: np.ndarray, across: np.ndarray, down: np.ndarray) -> float:
    """The factor to move from a group's columns to its rows so that its couplings match."""
    row_total, column_total = float(across.sum()), float(down.sum())
    if row_total and column_total:
        return sqrt(column_total) / sqrt(row_total)
    own_total = float(own.sum())
    if not own_total:
        return 1.0
    return max(1.0, column_total / own_total) / max(1.0, row_total / own_total)
