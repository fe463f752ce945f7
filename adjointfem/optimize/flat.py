"""Functionals and their controls, on one flat vector of all the controls' entries."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.tape import AbstractReducedFunctional, ControlList
from adjointfem.tape.block import Value


class Layout:
    """Where each control lies in the flat vector."""

    def __init__(self, controls: ControlList) -> None:
        self.controls = controls
        self.shapes = [control.space.shape for control in controls]
        ends = [0, *accumulate(math.prod(shape) for shape in self.shapes)]
        self.slices = [slice(start, stop) for start, stop in pairwise(ends)]
        self.size = ends[-1]

    def join(self, values: Iterable[Value]) -> np.ndarray:
        """The flat vector of one value for each control."""
        return np.concatenate([np.ravel(value) for value in values], dtype=np.float64)

    def piece(self, vector: np.ndarray, index: int) -> Value:
        """The value of one control."""
        return vector[self.slices[index]].reshape(self.shapes[index])[()]

    def wrap(self, vector: np.ndarray) -> Any:
        """New user's objects, listed as the controls were."""
        spaces = enumerate(control.space for control in self.controls)
        return self.controls.delist([space.primal(self.piece(vector, i)) for i, space in spaces])

    def diagonal(self) -> np.ndarray:
        """The diagonal of the controls' inner products."""
        diagonal = self.join(control.inner_product().diagonal() for control in self.controls)
        for name, entries in zip(self.controls.names(), self.slices, strict=True):
            if not np.all(diagonal[entries] > 0):
                raise InputError(
                    f"The Riesz map of {name} is not positive definite: its diagonal goes down to "
                    f"{diagonal[entries].min():g}. Add a term over the whole domain, such as "
                    "inner(u, v)*dx, to its form."
                )
        return diagonal


class MappedFunctional:
    """A functional of the flat vector. ``indices`` says which of the controls it takes."""

    def __init__(
        self, rf: AbstractReducedFunctional, layout: Layout, indices: Sequence[int] | None = None
    ) -> None:
        self._rf, self._layout = rf, layout
        self._indices = range(len(layout.slices)) if indices is None else indices
        self._shape = rf.output_space.shape
        self._vector: np.ndarray | None = None
        self._point: list[Value] = []

    def value(self, m: np.ndarray) -> np.ndarray:
        """The flat output. The caller must not write to ``m`` afterwards."""
        output = self._rf.evaluate_values([self._layout.piece(m, i) for i in self._indices])
        self._vector, self._point = m, self._rf.point
        return np.ravel(output)

    def move(self, m: np.ndarray) -> None:
        """Put the functional at ``m``, unless it is still there."""
        if m is not self._vector or any(
            now is not then for now, then in zip(self._rf.point, self._point, strict=True)
        ):
            self.value(m)

    def adjoint(self, m: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """J'ᵀ w for each row w."""
        self.move(m)
        return self._joined(self._rf.adjoint_values(seeds.reshape(len(seeds), *self._shape)))

    def tangent(self, m: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """J' h."""
        self.move(m)
        return np.ravel(self._rf.tangent_values(self._batches(direction)))

    def hessian(self, m: np.ndarray, direction: np.ndarray, seed: np.ndarray) -> np.ndarray:
        """(w · J)'' h."""
        self.move(m)
        batches = self._rf.hessian_values(self._batches(direction), seed.reshape(self._shape)[()])
        return self._joined(batches)[0]

    def _batches(self, direction: np.ndarray) -> list[np.ndarray]:
        return [np.asarray(self._layout.piece(direction, i))[None] for i in self._indices]

    def _joined(self, batches: Sequence[np.ndarray]) -> np.ndarray:
        rows = np.zeros((len(batches[0]), self._layout.size))
        for index, batch in zip(self._indices, batches, strict=True):
            rows[:, self._layout.slices[index]] = batch.reshape(len(rows), -1)
        return rows


def scalar_layout(rf: Any) -> Layout:
    """The layout of a functional that must have one number as its output."""
    if not isinstance(rf, AbstractReducedFunctional):
        raise InputError(
            f"An optimiser needs a ReducedFunctional, not the {type(rf).__name__} {rf!r}. "
            "Write ReducedFunctional(J, Control(m))."
        )
    if math.prod(rf.output_space.shape) != 1:
        raise InputError(
            "An optimiser needs a functional whose output is one number, but this one's has shape "
            f"{rf.output_space.shape}. Reduce it first, with assemble(inner(u, u)*dx) or numpy.sum."
        )
    return Layout(rf.controls)
