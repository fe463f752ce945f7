"""Constraints on the controls, as users state them and as one stacked function."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.optimize.bounds import Box, read_box
from adjointfem.optimize.flat import Layout, MappedFunctional
from adjointfem.tape import AbstractReducedFunctional, ReducedFunctional


class Constraint:
    """lower <= functional(m) <= upper. Equal bounds make an equality.

    The functional takes all of the objective's controls or some of them. If its output is an
    array or a Function, the constraint holds for each entry.
    """

    def __init__(
        self, functional: AbstractReducedFunctional, lower: Any = None, upper: Any = None
    ) -> None:
        if not isinstance(functional, AbstractReducedFunctional):
            raise InputError(
                f"A Constraint needs a ReducedFunctional, not the {type(functional).__name__} "
                f"{functional!r}. Write Constraint(ReducedFunctional(c, control), upper=...)."
            )
        if lower is None and upper is None:
            raise InputError("A Constraint needs lower=, upper= or both, and was given neither.")
        self.functional, self.lower, self.upper = functional, lower, upper
        self.box()

    def box(self) -> Box:
        """The bounds as they are now."""
        return read_box(self.functional.output_space, self.lower, self.upper, "the constraint")


class _WrittenConstraint(ABC):
    """A constraint whose derivative the user writes. ``m`` is the flat array of all controls."""

    upper: float

    @abstractmethod
    def function(self, m: np.ndarray) -> Any:
        """The value: a number, or a list of them."""

    @abstractmethod
    def jacobian(self, m: np.ndarray) -> Any:
        """A list with the derivative of each value, as a flat array or a Cofunction."""


class EqualityConstraint(_WrittenConstraint):
    """Subclass it for ``function(m) == 0``."""

    upper = 0.0


class InequalityConstraint(_WrittenConstraint):
    """Subclass it for ``function(m) >= 0``."""

    upper = np.inf


class _WrittenFunctional:
    """Gives a written constraint the methods of a ``MappedFunctional``."""

    def __init__(self, constraint: _WrittenConstraint, size: int) -> None:
        self._constraint, self._size = constraint, size

    def value(self, m: np.ndarray) -> np.ndarray:
        self._values = _plain(self._constraint.function(m.copy()))
        return self._values

    def move(self, m: np.ndarray) -> None:
        """It has no point of its own."""

    def adjoint(self, m: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        return seeds @ self._jacobian(m)

    def tangent(self, m: np.ndarray, direction: np.ndarray) -> np.ndarray:
        return self._jacobian(m) @ direction

    def hessian(self, m: np.ndarray, direction: np.ndarray, seed: np.ndarray) -> np.ndarray:
        """A difference of the written Jacobians. Its error costs iterations, never accuracy."""
        step = 1e-7 * (np.linalg.norm(m) or 1.0) / (np.linalg.norm(direction) or 1.0)
        return seed @ (self._jacobian(m + step * direction) - self._jacobian(m)) / step

    def _jacobian(self, m: np.ndarray) -> np.ndarray:
        entries = _plain(self._constraint.jacobian(m.copy()))
        if len(entries) != len(self._values) * self._size:
            raise InputError(
                f"{type(self._constraint).__name__}.jacobian must return {len(self._values)} rows "
                f"of {self._size} entries, but returned {len(entries)} entries in all."
            )
        return entries.reshape(-1, self._size)


class Constraints:
    """All constraints as one function c(m), with ``box`` on its entries.

    ``weights`` sum to one over the entries of each constraint, and follow a Function's mesh.
    """

    def __init__(self, given: Any, layout: Layout, start: np.ndarray) -> None:
        listed = given if isinstance(given, list | tuple) else [] if given is None else [given]
        parts = [_read(item, number, layout, start) for number, item in enumerate(listed)]
        self._functions = [function for function, _, _ in parts]
        self._controls = layout.size
        self.box = Box.joined([box for _, box, _ in parts])
        self.weights = np.concatenate([[], *(weights / weights.sum() for _, _, weights in parts)])
        ends = [0, *accumulate(len(weights) for _, _, weights in parts)]
        self.slices = [slice(first, last) for first, last in pairwise(ends)]
        self.size = ends[-1]

    def value(self, m: np.ndarray) -> np.ndarray:
        """c(m)."""
        return np.concatenate([[], *(function.value(m) for function in self._functions)])

    def move(self, m: np.ndarray) -> None:
        """Leave every functional at ``m``."""
        for function in self._functions:
            function.move(m)

    def excess(self, values: np.ndarray) -> np.ndarray:
        """How far each entry lies above its upper bound, or (negative) below its lower one."""
        return values - self.box.clip(values)

    def adjoint(self, m: np.ndarray, seed: np.ndarray) -> np.ndarray:
        """c'ᵀ w."""
        terms = (function.adjoint(m, part[None])[0] for function, part in self._seeded(seed))
        return sum(terms, np.zeros(self._controls))

    def tangent(self, m: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """c' h."""
        return np.concatenate([function.tangent(m, direction) for function in self._functions])

    def hessian(self, m: np.ndarray, direction: np.ndarray, seed: np.ndarray) -> np.ndarray:
        """(w · c)'' h."""
        terms = (function.hessian(m, direction, part) for function, part in self._seeded(seed))
        return sum(terms, np.zeros(self._controls))

    def jacobian(self, m: np.ndarray) -> np.ndarray:
        """The dense c'."""
        pairs = zip(self._functions, self.slices, strict=True)
        return np.vstack([f.adjoint(m, np.eye(part.stop - part.start)) for f, part in pairs])

    def _seeded(self, seed: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
        pairs = zip(self._functions, self.slices, strict=True)
        return ((function, seed[part]) for function, part in pairs if seed[part].any())


def _read(given: Any, number: int, layout: Layout, m: np.ndarray) -> tuple[Any, Box, np.ndarray]:
    if isinstance(given, Constraint):
        rf = given.functional
        weights = np.ravel(rf.output_space.inner_product("L2").diagonal())
        return MappedFunctional(rf, layout, _indices(rf, number, layout)), given.box(), weights
    if isinstance(given, _WrittenConstraint):
        function = _WrittenFunctional(given, layout.size)
        size = len(function.value(m))
        return function, Box(np.zeros(size), np.full(size, given.upper)), np.ones(size)
    raise InputError(
        f"Constraint {number} is the {type(given).__name__} {given!r}. Write "
        "Constraint(ReducedFunctional(c, control), lower=..., upper=...), or subclass "
        "EqualityConstraint or InequalityConstraint."
    )


def _indices(rf: AbstractReducedFunctional, number: int, layout: Layout) -> list[int]:
    """Which of the objective's controls each of the constraint's is."""
    positions = {id(control.control): index for index, control in enumerate(layout.controls)}
    strangers = [control for control in rf.controls if id(control.control) not in positions]
    if not strangers:
        return [positions[id(control.control)] for control in rf.controls]
    # A functional made by from_model takes values, whichever objects it was first given.
    if not isinstance(rf, ReducedFunctional) and Layout(rf.controls).shapes == layout.shapes:
        return list(range(len(layout.shapes)))
    raise InputError(
        f"Constraint {number} depends on {strangers[0]!r}, which is not among the objective's "
        f"controls, {list(layout.controls)}. Build both functionals on the same Control."
    )


def _plain(given: Any) -> np.ndarray:
    """The flat entries of numbers, arrays, taped objects and lists of them."""
    if isinstance(given, list | tuple):
        return np.concatenate([[], *map(_plain, given)])
    if hasattr(given, "tape_version"):
        given = given.tape_version().value
    return np.ravel(np.asarray(given, dtype=np.float64))
