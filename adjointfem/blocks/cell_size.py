"""Lengths between the corners of curved cells."""

from collections.abc import Callable, Sequence

import numpy as np

from adjointfem.errors import UnsupportedError
from adjointfem.kernels.symbolic import no_shape_derivative
from adjointfem.tape.block import Block, Value


class CellSize(Block):
    """For each cell, the largest or least ‖xᵢ − xⱼ‖ over pairs of corners. It has no derivative."""

    def __init__(
        self,
        label: str,
        cell_nodes: np.ndarray,
        pairs: np.ndarray,
        dimension: int,
        reduce: Callable[..., np.ndarray],
    ) -> None:
        self._label = label
        self._cell_nodes = cell_nodes
        self._pairs = pairs
        self._dimension = dimension
        self._reduce = reduce

    @property
    def name(self) -> str:
        return self._label

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        points, nodes = inputs[0].reshape(-1, self._dimension), self._cell_nodes
        sides = (
            points[nodes[:, first]] - points[nodes[:, second]] for first, second in self._pairs
        )
        return [self._reduce([np.linalg.norm(side, axis=1) for side in sides], axis=0)]

    def _missing(self, rule: str) -> UnsupportedError:  # type: ignore[override]
        return no_shape_derivative(self._label)
