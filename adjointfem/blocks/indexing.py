"""Reading and writing some of a function's dofs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adjointfem.fem.domain import Domain
from adjointfem.fem.space import Where
from adjointfem.kernels.elements import Element
from adjointfem.tape.block import Batches, LinearBlock, State, Value


class Selection(NamedTuple):
    """What some dofs of a space stand for, to find their like on other spaces."""

    domain: Domain
    element: Element
    field: int
    component: int | None
    where: Where | None = None


class Take(LinearBlock):
    """y = x[index], reshaped. Then ẏ = ẋ[index], and x̄ is ȳ at the index and zero elsewhere."""

    def __init__(
        self,
        index: slice | np.ndarray,
        source: tuple[int, ...],
        shape: tuple[int, ...],
        selection: Selection | None = None,
    ) -> None:
        self.selection = selection
        self.index = index
        self.source = source
        self.shape = shape

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return [np.ascontiguousarray(inputs[0].reshape(-1)[self.index]).reshape(self.shape)[()]]

    def tangent(self, state: State, tangents: Batches) -> Batches:
        rows = np.reshape(tangents[0], (len(tangents[0]), -1))  # type: ignore[arg-type]
        return [rows[:, self.index].reshape(len(rows), *self.shape)]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        rows = len(adjoints[0])  # type: ignore[arg-type]
        result = np.zeros((rows, *self.source))
        result.reshape(rows, -1)[:, self.index] = np.reshape(adjoints[0], (rows, -1))  # type: ignore[arg-type]
        return [result]


class Put(LinearBlock):
    """y = x, except that y[index] = z. Then x̄ = ȳ with zeros at the index, and z̄ = ȳ[index]."""

    def __init__(
        self, index: slice | np.ndarray, size: int, selection: Selection | None = None
    ) -> None:
        self.selection = selection
        self.index = index
        self.size = size

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        result = inputs[0].copy()
        result[self.index] = inputs[1]
        return [result]

    def tangent(self, state: State, tangents: Batches) -> Batches:
        whole, part = tangents
        result = np.zeros((len(part), self.size)) if whole is None else whole.copy()  # type: ignore[arg-type]
        result[:, self.index] = 0.0 if part is None else part
        return [result]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        seed, rest = np.asarray(adjoints[0]), None
        if wanted[0]:
            rest = seed.copy()
            rest[:, self.index] = 0.0
        return [rest, seed[:, self.index] if wanted[1] else None]
