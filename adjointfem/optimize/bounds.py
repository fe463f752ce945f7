"""Reading lower and upper bounds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.optimize.flat import Layout
from adjointfem.tape.protocol import Taped, ValueSpace


@dataclass(frozen=True)
class Box:
    """lower <= v <= upper for each entry of a flat vector. An absent bound is infinite."""

    lower: np.ndarray
    upper: np.ndarray

    @cached_property
    def limited(self) -> np.ndarray:
        """Which entries have a bound."""
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    @cached_property
    def is_open(self) -> bool:
        """Whether there is no bound at all."""
        return not self.limited.any()

    def clip(self, vector: np.ndarray) -> np.ndarray:
        """The nearest vector inside."""
        return vector if self.is_open else np.minimum(np.maximum(vector, self.lower), self.upper)

    def part(self, entries: slice | np.ndarray) -> "Box":
        """The bounds of some entries."""
        return Box(self.lower[entries], self.upper[entries])

    @staticmethod
    def joined(boxes: Sequence["Box"]) -> "Box":
        """The bounds of several vectors, end to end."""
        return Box(
            np.concatenate([[], *(box.lower for box in boxes)]),
            np.concatenate([[], *(box.upper for box in boxes)]),
        )


def read_box(space: ValueSpace, lower: Any, upper: Any, name: str) -> Box:
    """The checked bounds on the values of one space."""
    low = _side(space, lower, -np.inf, f"The lower bound of {name}")
    high = _side(space, upper, np.inf, f"The upper bound of {name}")
    crossed = np.flatnonzero((low > high) | (low == np.inf) | (high == -np.inf))
    if len(crossed):
        first = crossed[0]
        raise InputError(
            f"The bounds of {name} cross at {len(crossed):,} of {len(low):,} entries: at entry "
            f"{first} the lower bound is {low[first]:g} and the upper bound {high[first]:g}. "
            "The order is (lower, upper); with several controls it is "
            "([lower of each], [upper of each])."
        )
    return Box(low, high)


def read_bounds(layout: Layout, bounds: Any) -> Box:
    """``(lower, upper)``, where each side is one bound or a list with one for each control."""
    if bounds is None:
        bounds = None, None
    elif hasattr(bounds, "lb"):  # SciPy's Bounds, on the flat vector
        bounds = [_by_control(layout, np.squeeze(side)) for side in (bounds.lb, bounds.ub)]
    if not _is_sequence(bounds) or len(bounds) != 2:
        given = f"{len(bounds)} items" if _is_sequence(bounds) else repr(bounds)
        raise InputError(
            "bounds must be (lower, upper), or ([lower of each control], [upper of each control]), "
            f"not {given}."
        )
    lowers, uppers = (_listed(layout, side) for side in bounds)
    controls = layout.controls
    return Box.joined(
        [
            read_box(control.space, lower, upper, name)
            for control, lower, upper, name in zip(
                controls, lowers, uppers, controls.names(), strict=True
            )
        ]
    )


def _is_sequence(given: Any) -> bool:
    return isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim > 0)


def _by_control(layout: Layout, side: np.ndarray) -> Any:
    if side.shape != (layout.size,):
        return side
    return [layout.piece(side, index) for index in range(len(layout.slices))]


def _listed(layout: Layout, side: Any) -> Sequence[Any]:
    count = len(layout.controls)
    if not _is_sequence(side) or (count == 1 and len(side) != 1):
        return [side] * count
    if len(side) != count:
        raise InputError(
            f"There are {count} controls, so each side of bounds must be one bound for all or a "
            f"list of {count}, not of {len(side)}."
        )
    return side


def _side(space: ValueSpace, given: Any, absent: float, name: str) -> np.ndarray:
    try:
        entries = _entries(space, given, absent)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} does not fit values of shape {space.shape}. It may be None, a number, a "
            f"Constant, a Function of the same space or an array of that shape. {error}"
        ) from error
    if np.isnan(entries).any():
        raise InputError(f"{name} holds NaN. Use None or an infinity where there is no bound.")
    return entries


def _entries(space: ValueSpace, given: Any, absent: float) -> np.ndarray:
    if isinstance(given, Taped) and given.tape_space().shape == ():
        given = float(given.tape_version().value)
    if given is None or isinstance(given, Real):
        return np.full(math.prod(space.shape), absent if given is None else float(given))
    if isinstance(given, list | tuple):
        given = np.array([absent if item is None else item for item in given], dtype=np.float64)
    if isinstance(given, np.ndarray) and given.dtype.kind in "fiu":
        if given.ndim == 0:
            return _entries(space, float(given), absent)
        if given.size == math.prod(space.shape) and (given.ndim == 1 or len(space.shape) == 1):
            return given.astype(np.float64).ravel()
        if np.isinf(given).any():  # a space takes finite values only, so spread the two apart
            signs = np.ravel(space.unwrap(np.sign(given) * np.isinf(given)))
            finite = np.ravel(space.unwrap(np.where(np.isinf(given), 0.0, given)))
            return np.where(signs == 0, finite, np.copysign(np.inf, signs))
    return np.ravel(space.unwrap(given))
