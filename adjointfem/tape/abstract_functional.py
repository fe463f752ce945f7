"""What users call on a functional, written on a small interface of plain arrays."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.tape.block import Batch, Batches, Value
from adjointfem.tape.control import ControlList
from adjointfem.tape.flat import FlatFunctional, join_rows, split_rows, total_size
from adjointfem.tape.protocol import ValueSpace

DENSE_ENTRIES = 2**28
"""The most entries that ``jacobian`` and ``hessian_matrix`` return (2 GiB)."""

_DENSE_ROWS_PER_SWEEP = 64


class AbstractReducedFunctional(ABC):
    """A function of controls, at a current point.

    A subclass sets ``controls`` and ``output_space`` and supplies the five abstract members, which
    take and return one value or batch for each control. Their results are read-only.
    """

    controls: ControlList
    output_space: ValueSpace

    @cached_property
    def varied(self) -> list[bool]:
        """For each control, whether derivatives are taken with respect to it."""
        return [True] * len(self.controls)

    @property
    @abstractmethod
    def point(self) -> list[Value]:
        """The current values of the controls."""

    @abstractmethod
    def evaluate_values(self, values: Sequence[Value]) -> Value:
        """Move to a point and return the output. After an error, the point is as it was."""

    @abstractmethod
    def tangent_values(self, batches: Batches) -> Batch:
        """J' h for each row. None stands for zero."""

    @abstractmethod
    def adjoint_values(self, seed_batch: Batch) -> list[Batch]:
        """J'ᵀ w for each row."""

    @abstractmethod
    def hessian_values(self, batches: Batches, seed: Value | None = None) -> list[Batch]:
        """(w · J)'' h for each row. The seed w is one value of the output's shape, by default 1."""

    def __repr__(self) -> str:
        shape = self.output_space.shape
        output = f"an output of shape {shape}" if shape else "a scalar"
        return f"{type(self).__name__}({output}, of {list(self.controls)})"

    def __call__(self, values: Any) -> Any:
        """The value at a new point. It moves this functional, and none of the user's objects."""
        return self.output_space.primal(self.evaluate_values(self.controls.unwrap(values)))

    def derivative(
        self, adj_input: Any = 1.0, apply_riesz: bool = False, *, options: None = None
    ) -> Any:
        """The derivative (a dual) at the current point, or the gradient with ``apply_riesz``.

        For an output that is no scalar, it is the transposed Jacobian's action on ``adj_input``.
        """
        if options is not None:
            raise InputError(
                f"derivative takes no options, but got {options!r}. Choose the inner product with "
                "Control(m, riesz_map=...), and ask for the gradient with apply_riesz=True."
            )
        return self.derivative_batch([adj_input], apply_riesz=apply_riesz)[0]

    def tlm(self, m_dot: Any) -> Any:
        """The Jacobian's action on a direction."""
        return self.tlm_batch([m_dot])[0]

    def hessian(
        self,
        m_dot: Any,
        hessian_input: Any = None,
        evaluate_tlm: bool = True,
        apply_riesz: bool = False,
        *,
        adj_input: Any = 1.0,
    ) -> Any:
        """The action of the Hessian of ``adj_input · J`` on a direction, plus J'ᵀ hessian_input.

        ``evaluate_tlm`` has no effect: the tangent is always that of ``m_dot``.
        """
        results = self.hessian_values(self._directions([m_dot]), self._seed(adj_input))
        if hessian_input is not None:
            extra = self.adjoint_values(np.stack([self._seed(hessian_input)]))
            results = [first + second for first, second in zip(results, extra, strict=True)]
        return self._wrap(results, apply_riesz)[0]

    def derivative_batch(self, seeds: Iterable[Any], *, apply_riesz: bool = False) -> list[Any]:
        """``derivative`` for each seed, in one sweep."""
        rows = [self._seed(seed) for seed in seeds]
        return self._wrap(self.adjoint_values(np.stack(rows)), apply_riesz) if rows else []

    def tlm_batch(self, directions: Iterable[Any]) -> list[Any]:
        """``tlm`` for each direction, in one sweep."""
        batches = self._directions(directions)
        rows = self.tangent_values(batches) if batches else ()
        return [self.output_space.primal(row) for row in rows]

    def hessian_batch(
        self, directions: Iterable[Any], *, adj_input: Any = 1.0, apply_riesz: bool = False
    ) -> list[Any]:
        """``hessian`` for each direction, in one sweep."""
        batches = self._directions(directions)
        if not batches:
            return []
        return self._wrap(self.hessian_values(batches, self._seed(adj_input)), apply_riesz)

    def jacobian(self) -> np.ndarray:
        """The dense Jacobian, by the entries of the output and those of all controls.

        It takes tangent or adjoint sweeps, whichever are fewer.
        """
        shape = self.output_space.shape
        outputs, inputs = math.prod(shape), total_size(self.controls)
        if inputs < outputs:
            return _dense(inputs, outputs, lambda rows: [self.tangent_values(self._split(rows))]).T
        return _dense(outputs, inputs, lambda rows: self.adjoint_values(rows.reshape(-1, *shape)))

    def hessian_matrix(self, *, adj_input: Any = 1.0) -> np.ndarray:
        """The dense Hessian with respect to all entries of the controls, in their order."""
        size, seed = total_size(self.controls), self._seed(adj_input)
        return _dense(size, size, lambda rows: self.hessian_values(self._split(rows), seed))

    def as_numpy(self) -> FlatFunctional:
        """This functional on one flat vector, for any outside optimiser."""
        return FlatFunctional(self)

    def _split(self, rows: np.ndarray) -> list[Batch]:
        return split_rows(self.controls, rows)

    def _seed(self, given: Any) -> Value:
        return unwrap_seed(self.output_space, given)

    def _directions(self, directions: Iterable[Any]) -> list[Batch]:
        rows = [self.controls.unwrap(direction) for direction in directions]
        return [np.stack(column) for column in zip(*rows, strict=True)]

    def _wrap(self, batches: Sequence[Batch], apply_riesz: bool) -> list[Any]:
        columns = [
            map(control.space.primal, control.inner_product().solve(batch))
            if apply_riesz
            else map(control.space.dual, batch)
            for control, batch in zip(self.controls, batches, strict=True)
        ]
        return [self.controls.delist(row) for row in zip(*columns, strict=True)]


def unwrap_seed(space: ValueSpace, given: Any) -> Value:
    """The plain value of an adjoint seed. A bare number serves for a scalar output only."""
    if not isinstance(given, Real):
        return space.unwrap_dual(given)
    if math.prod(space.shape) != 1:
        raise InputError(
            f"The output has shape {space.shape}, so its derivative needs a seed of that shape "
            f"(adj_input=...), not the number {given!r}. rf.jacobian() gives the whole matrix."
        )
    return np.full(space.shape, float(given))[()]


def _dense(rows: int, columns: int, act: Callable[[np.ndarray], Sequence[Batch]]) -> np.ndarray:
    """The matrix whose row i is the action on the i-th unit vector."""
    if rows * columns > DENSE_ENTRIES:
        raise InputError(
            f"A dense matrix of {rows:,} by {columns:,} exceeds the limit of {DENSE_ENTRIES:,} "
            "entries. Use its actions: tlm, derivative, hessian and their batches."
        )
    matrix = np.empty((rows, columns))
    for start in range(0, rows, _DENSE_ROWS_PER_SWEEP):
        count = min(_DENSE_ROWS_PER_SWEEP, rows - start)
        batches = act(np.eye(count, rows, start))
        matrix[start : start + count] = join_rows(batches)
    return matrix
