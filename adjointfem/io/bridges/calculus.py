"""A functional J and its derivatives as pure operations on flat arrays, for any framework.

    value(x) = J              tangent(x, h) = J'h           adjoint(x, w) = J'ᵀw
    hessian(x, w, h) = (w·J)''h                             curvature(x, h, k) = J''[h, k]

Each is linear in all its arguments but x, and its own derivatives are again among them.
"""

import itertools
import math
import threading
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from adjointfem.errors import InputError, TapeError, UnsupportedError
from adjointfem.io.bridges.state import are_equal, parameter_values, return_to
from adjointfem.tape.abstract_functional import AbstractReducedFunctional
from adjointfem.tape.audit import warn
from adjointfem.tape.protocol import ValueSpace
from adjointfem.tape.recording import stop_annotating

MOST_CURVATURE_OUTPUTS = 1000
SECOND_ORDER = ("hessian", "curvature")
_ROWS_PER_SWEEP = 64
_DERIVATIVES = {"value": "tangent", "tangent": "curvature", "adjoint": "hessian"}
_TRANSPOSES = {"tangent": "adjoint", "adjoint": "tangent", "curvature": "hessian"}
# JAX calls back from threads of its own, and a functional stands at one point at a time.
_one_at_a_time = threading.RLock()

Call = tuple[str, tuple[Any, ...]]


def forward_rule(name: str, arguments: Sequence[Any], position: int, change: Any) -> Call:
    """The operation that gives the effect of a change in one argument."""
    if position:
        return name, (*arguments[:position], change, *arguments[position + 1 :])
    if name in SECOND_ORDER:
        refuse_third_order()
    return _DERIVATIVES[name], (*arguments, change)


def reverse_rule(name: str, arguments: Sequence[Any], position: int, seed: Any) -> Call:
    """The operation that carries a seed on the result back to one argument."""
    if not position:
        name, arguments = forward_rule(name, arguments, 0, None)
        position = len(arguments) - 1
    x, *others = arguments
    del others[position - 1]
    if name == "hessian":
        return ("curvature" if position == 1 else "hessian"), (x, *others, seed)
    return _TRANSPOSES[name], (x, seed, *others)


def refuse_third_order() -> NoReturn:
    raise UnsupportedError(
        "A functional has first and second derivatives, but this asks for a third. Take a "
        "difference of Hessian actions instead."
    )


def natural_shape(values: ValueSpace) -> tuple[int, ...]:
    """For a Function, the shape of ``dat.data``."""
    return values.space.data_shape if hasattr(values, "space") else values.shape  # type: ignore[no-any-return]


def check_arguments(rf: AbstractReducedFunctional, shapes: Sequence[Sequence[int]]) -> None:
    if len(shapes) != len(rf.controls):
        raise InputError(
            f"The functional has {len(rf.controls)} controls, so it takes as many arguments, "
            f"not {len(shapes)}."
        )
    for index, (control, shape) in enumerate(zip(rf.controls, shapes, strict=True)):
        if tuple(shape) not in (control.space.shape, natural := natural_shape(control.space)):
            raise InputError(
                f"Argument {index} has shape {tuple(shape)}, but {control} has shape {natural}. "
                "For a batch, use vmap."
            )


class Calculus:
    """The operations, for the parameters that the functional has now."""

    def __init__(self, rf: AbstractReducedFunctional) -> None:
        self._rf = rf
        with _one_at_a_time:
            self._parameters = parameter_values(rf)
        self._outputs = math.prod(rf.output_space.shape)
        self._shapes = [control.space.shape for control in rf.controls]
        *self._cuts, self._inputs = itertools.accumulate(map(math.prod, self._shapes))

    def result_size(self, name: str) -> int:
        return self._inputs if name in ("adjoint", "hessian") else self._outputs

    def apply(self, name: str, *arguments: Any) -> np.ndarray:
        """The arguments share their leading axes, over which this maps, and their precision."""
        *leading, _ = np.shape(arguments[0])
        rows = [np.asarray(a, np.float64).reshape(-1, np.shape(a)[-1]) for a in arguments]
        results = np.empty((len(rows[0]), self.result_size(name)))
        shared = rows[: 2 if name == "hessian" else 1]
        with _one_at_a_time, stop_annotating():
            self._require_same_parameters()
            # Rows that share a point (and a Hessian's seed) share a sweep.
            for _, run in itertools.groupby(
                range(len(results)), lambda i: [a[i].tobytes() for a in shared]
            ):
                members = list(run)
                for start in members[::_ROWS_PER_SWEEP]:
                    part = slice(start, min(start + _ROWS_PER_SWEEP, members[-1] + 1))
                    results[part] = self._sweep(name, *(a[part] for a in rows))
        return _rounded(results.reshape(*leading, results.shape[1]), arguments[0].dtype)

    def _sweep(self, name: str, points: np.ndarray, *rows: np.ndarray) -> np.ndarray:
        rf, shape = self._rf, self._rf.output_space.shape
        point = [batch[0] for batch in self._split(points[:1])]
        if name == "value":
            return np.ravel(rf.evaluate_values(point))
        return_to(rf, point)
        if name == "tangent":
            return _joined([rf.tangent_values(self._split(rows[0]))])
        if name == "adjoint":
            return _joined(rf.adjoint_values(rows[0].reshape(-1, *shape)))
        if name == "hessian":
            return self._hessian(rows[0][0], rows[1])
        if self._outputs > MOST_CURVATURE_OUTPUTS:
            raise UnsupportedError(
                f"Forward mode over forward mode takes a sweep for each of the {self._outputs:,} "
                f"outputs, and the limit is {MOST_CURVATURE_OUTPUTS:,}. Reduce the output to a "
                "number and take one of the two derivatives in reverse mode."
            )
        actions = (self._hessian(seed, rows[0]) for seed in np.eye(self._outputs))
        return np.column_stack([(action * rows[1]).sum(axis=1) for action in actions])

    def _hessian(self, seed: np.ndarray, directions: np.ndarray) -> np.ndarray:
        rf = self._rf
        seed = seed.reshape(rf.output_space.shape)[()]
        return _joined(rf.hessian_values(self._split(directions), seed))

    def _split(self, rows: np.ndarray) -> list[np.ndarray]:
        pairs = zip(np.split(rows, self._cuts, axis=1), self._shapes, strict=True)
        return [piece.reshape(len(rows), *shape) for piece, shape in pairs]

    def _require_same_parameters(self) -> None:
        if not are_equal(self._parameters, parameter_values(self._rf)):
            raise TapeError(
                "update_parameters has changed the functional since this call was made or traced. "
                "Take the derivative before the update; or make the data a control and pass them "
                "as an argument, which is the way under jit."
            )


def _joined(batches: Sequence[np.ndarray]) -> np.ndarray:
    return np.hstack([batch.reshape(len(batch), -1) for batch in batches])


def _rounded(results: np.ndarray, dtype: Any) -> np.ndarray:
    largest, limits = np.abs(results).max(initial=0), np.finfo(dtype)
    if dtype != np.float64 and largest and not limits.tiny <= largest <= limits.max:
        warn(f"A result of size {largest:.1e} does not fit {dtype}. Use float64, or rescale.")
    with np.errstate(over="ignore"):
        return results.astype(dtype, copy=False)
