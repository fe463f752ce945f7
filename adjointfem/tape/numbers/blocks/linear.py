"""Sums, and products with a fixed sparse matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adjointfem.tape.block import Batch, Batches, LinearBlock, State, Value


class Sum(LinearBlock):
    """y = Σ x over some axes. x̄ is ȳ repeated along them."""

    name = "sum"

    def __init__(self, shape: tuple[int, ...], axes: tuple[int, ...], keepdims: bool) -> None:
        self._shape = shape
        self._axes = axes
        self._keepdims = keepdims

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return (inputs[0].sum(axis=self._axes, keepdims=self._keepdims),)

    def tangent(self, state: State, tangents: Batches) -> Batches:
        axes = tuple(axis + 1 for axis in self._axes)
        return (np.sum(tangents[0], axis=axes, keepdims=self._keepdims),)  # type: ignore[arg-type]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        adjoint: Batch = adjoints[0]
        kept = [1 if axis in self._axes else length for axis, length in enumerate(self._shape)]
        rows = len(adjoint)
        return (np.broadcast_to(adjoint.reshape(rows, *kept), (rows, *self._shape)).copy(),)


class CumulativeSum(LinearBlock):
    """yᵢ = Σ xⱼ over j ≤ i along an axis. x̄ⱼ = Σ ȳᵢ over i ≥ j."""

    name = "cumsum"

    def __init__(self, axis: int) -> None:
        self._axis = axis

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return (inputs[0].cumsum(self._axis),)

    def tangent(self, state: State, tangents: Batches) -> Batches:
        tangent: Batch = tangents[0]
        return (tangent.cumsum(self._axis + 1),)

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        adjoint: Batch = adjoints[0]
        axis = self._axis + 1
        return (np.flip(np.flip(adjoint, axis).cumsum(axis), axis),)


class SparseProduct(LinearBlock):
    """y = S x, for a SciPy sparse matrix S and a vector or a matrix x. x̄ = Sᵀ ȳ."""

    name = "sparse matmul"

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return (self.matrix @ inputs[0],)

    def tangent(self, state: State, tangents: Batches) -> Batches:
        return (_multiply_rows(self.matrix, tangents[0]),)

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        return (_multiply_rows(self.matrix.T, adjoints[0]),)


def _multiply_rows(matrix: Any, batch: Batch) -> Batch:
    columns = batch.swapaxes(0, 1)
    product = matrix @ columns.reshape(len(columns), -1)
    return product.reshape(len(product), *columns.shape[1:]).swapaxes(0, 1)
