"""A functional on one flat vector."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.tape.block import Batch
from adjointfem.tape.control import ControlList

if TYPE_CHECKING:
    from adjointfem.tape.abstract_functional import AbstractReducedFunctional


def total_size(controls: ControlList) -> int:
    """The number of entries of all controls."""
    return sum(math.prod(control.space.shape) for control in controls)


def split_rows(controls: ControlList, rows: np.ndarray) -> list[Batch]:
    """One batch for each control, from rows that hold the entries of all in their order."""
    ends = np.cumsum([math.prod(control.space.shape) for control in controls])
    pairs = zip(controls, np.split(rows, ends[:-1], axis=1), strict=True)
    return [piece.reshape(len(rows), *control.space.shape) for control, piece in pairs]


def join_rows(batches: Sequence[Batch]) -> np.ndarray:
    """The inverse of ``split_rows``, as a new array."""
    return np.hstack([batch.reshape(len(batch), -1) for batch in batches])


class FlatFunctional:
    """The callbacks of an outside optimiser. Its vector holds the entries of all controls.

    The derivatives are those with respect to these entries, whatever the Riesz maps. Each call
    moves the functional to its ``x``.
    """

    def __init__(self, rf: "AbstractReducedFunctional") -> None:
        self.rf = rf
        self.x0 = join_rows([np.asarray(value)[None] for value in rf.point])[0]

    def fun(self, x: Any) -> Any:
        """The value: a float, or a flat array for an output that is no scalar."""
        value = self.rf.evaluate_values(self._values(x))
        return np.array(value).ravel() if np.ndim(value) else float(value)

    def jac(self, x: Any) -> np.ndarray:
        """The derivative: a vector, or the Jacobian matrix for an output that is no scalar."""
        self._move(x)
        if self.rf.output_space.shape:
            return self.rf.jacobian()
        return join_rows(self.rf.adjoint_values(np.ones(1)))[0]

    def hessp(self, x: Any, p: Any) -> np.ndarray:
        """The Hessian's action on ``p``."""
        direction = self._batches(p)
        self._move(x)
        return join_rows(self.rf.hessian_values(direction))[0]

    def to_controls(self, x: Any) -> Any:
        """New objects like the controls, with these entries."""
        pairs = zip(self.rf.controls, self._values(x), strict=True)
        return self.rf.controls.delist([control.space.primal(value) for control, value in pairs])

    def _move(self, x: Any) -> None:
        values = self._values(x)
        if not all(map(np.array_equal, values, self.rf.point)):
            self.rf.evaluate_values(values)

    def _values(self, x: Any) -> list[np.ndarray]:
        return [batch[0] for batch in self._batches(x)]

    def _batches(self, x: Any) -> list[Batch]:
        vector = np.asarray(x)
        if vector.shape != self.x0.shape or vector.dtype.kind not in "fiu":
            raise InputError(
                f"The controls have {self.x0.size} entries, so a real vector of that length is "
                f"needed, not {vector.dtype} with shape {vector.shape}."
            )
        return split_rows(self.rf.controls, vector.astype(np.float64)[None])
