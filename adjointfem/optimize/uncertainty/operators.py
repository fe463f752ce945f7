"""Second derivatives as SciPy operators on the flat entries of all controls."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from adjointfem.blocks.solve import SolveBlock
from adjointfem.errors import InputError, TapeError, UnsupportedError
from adjointfem.optimize.uncertainty.checks import whole
from adjointfem.optimize.uncertainty.linearised import Linearised
from adjointfem.tape.abstract_functional import AbstractReducedFunctional
from adjointfem.tape.block import Batch
from adjointfem.tape.functional import ReducedFunctional, as_controls
from adjointfem.tape.model_functional import ModelFunctional

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

BATCH_SIZE = 32
"""Directions in one sweep. A sweep's memory grows with their number."""


def hessian_operator(
    rf: AbstractReducedFunctional, *, batch_size: int = BATCH_SIZE
) -> "LinearOperator":
    """The Hessian of a scalar functional at its present point, where the operator stays.

    A matrix is multiplied ``batch_size`` columns to a sweep.
    """
    if not is_scalar(rf):
        raise InputError(
            f"A Hessian needs a scalar functional, but the output has shape "
            f"{rf.output_space.shape}. For residuals, use gauss_newton_operator."
        )
    return _operator(rf, rf.hessian_values, batch_size)


def gauss_newton_operator(
    rf: AbstractReducedFunctional, *, observations: Any = (), batch_size: int = BATCH_SIZE
) -> "LinearOperator":
    """The Hessian of a misfit with the model linearised at the present point.

    For a scalar misfit ℓ(u(m), m), the model u is every solve, every taped value or Control among
    ``observations``, and all that feeds them. The result is the Hessian of
    ℓ(u + u′δ, m + δ) in δ, which is positive semidefinite if ℓ is convex.

    If the output is an array or a Function of residuals r, the misfit is ½‖r‖², in the Euclidean
    or the L2 norm, and the result is r′ᵀ M r′.
    """
    marked = as_controls(observations if isinstance(observations, list | tuple) else [observations])
    if is_scalar(rf):
        return hessian_operator(_linearised(rf, marked), batch_size=batch_size)
    if marked:
        raise InputError("Residuals are linearised as a whole, so they take no observations=.")
    product = rf.output_space.inner_product("L2")
    return _operator(
        rf, lambda h: rf.adjoint_values(product.apply(rf.tangent_values(h))), batch_size
    )


def is_scalar(rf: Any) -> bool:
    if not isinstance(rf, AbstractReducedFunctional):
        raise InputError(
            f"Expected a ReducedFunctional, not the {type(rf).__name__} {rf!r}. Write "
            "ReducedFunctional(misfit, Control(m))."
        )
    return not rf.output_space.shape


def _linearised(rf: AbstractReducedFunctional, marked: Sequence[Any]) -> ReducedFunctional:
    recorded = rf.branch if isinstance(rf, ModelFunctional) else rf
    if not isinstance(recorded, ReducedFunctional):
        raise UnsupportedError(
            f"The Gauss-Newton operator of a scalar needs one tape, and a {type(rf).__name__} has "
            "none. Give it the residuals as its output, or use hessian_operator."
        )
    history = recorded.tape.history
    model = [entry for entry in history.entries if isinstance(entry.block, SolveBlock)]
    for number, control in enumerate(marked):
        position = history.producers.get(control.part.version.number)
        if position is None:
            raise TapeError(
                f"Observation {number}, {control.control!r}, was not computed on this functional's "
                "tape. If it has been overwritten since, pass a Control made at the time."
            )
        model.append(history.entries[position])
    return recorded.with_blocks({entry: Linearised(entry.block) for entry in model})


def _operator(
    rf: AbstractReducedFunctional, act: Callable[[list[Batch]], list[Batch]], batch_size: int
) -> "LinearOperator":
    from scipy.sparse.linalg import LinearOperator

    width, point = whole("batch_size", batch_size, 1), rf.point
    shapes = [control.space.shape for control in rf.controls]
    size = sum(map(math.prod, shapes))

    def multiply(columns: np.ndarray) -> np.ndarray:
        rows, elsewhere = columns.reshape(size, -1).T, rf.point
        has_moved = not all(map(np.array_equal, point, elsewhere))
        result = np.empty(rows.shape)
        if has_moved:
            rf.evaluate_values(point)
        try:
            for start in range(0, len(rows), width):
                part = slice(start, start + width)
                result[part] = joined(act(split(rows[part], shapes)))
        finally:
            if has_moved:
                rf.evaluate_values(elsewhere)
        return result.T

    return LinearOperator((size, size), multiply, multiply, multiply, np.float64, multiply)


def split(rows: np.ndarray, shapes: Sequence[tuple[int, ...]]) -> list[Batch]:
    """Flat rows as a batch for each control."""
    pieces = np.split(rows, np.cumsum([math.prod(shape) for shape in shapes])[:-1], axis=1)
    return [piece.reshape(len(rows), *shape) for piece, shape in zip(pieces, shapes, strict=True)]


def joined(batches: Sequence[Batch]) -> np.ndarray:
    return np.hstack([batch.reshape(len(batch), -1) for batch in batches])
