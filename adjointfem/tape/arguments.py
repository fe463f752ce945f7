"""Checking the outputs, points and directions that a functional is given."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adjointfem.errors import InputError, TapeError
from adjointfem.tape.audit import unrecorded_error
from adjointfem.tape.block import Batch, Batches, Value
from adjointfem.tape.control import ControlList
from adjointfem.tape.finite import NonFiniteError
from adjointfem.tape.parts import Part
from adjointfem.tape.protocol import Taped
from adjointfem.tape.tape import Tape, current, live_tapes


class NonFiniteInputError(NonFiniteError, InputError):
    """A point, a direction or a seed holds infinity or NaN."""


def locate(functional: Any, tape: Tape | None) -> tuple[Part, Tape]:
    """The output's part, and its tape: the given one, or else the one that recorded it."""
    if not isinstance(tape, Tape | None):
        raise InputError(f"tape= takes a Tape, not {tape!r}.")
    if not isinstance(functional, Taped):
        if isinstance(functional, float) and not (tape or current.tape).entries:
            raise unrecorded_error(0)
        raise TapeError(
            f"The functional is a {type(functional).__name__}, which carries no recording. It must "
            "be a number, array or Function computed while recording: assemble a form first, and "
            "do not pass the result through float() or the math module."
        )
    part = Part.of(functional)
    if tape is None:
        makers = (t for t in live_tapes() if part.version.number in t.history.producers)
        tape = next(makers, current.tape)
    return part, tape


def frozen(given: Any, shape: tuple[int, ...], name: str) -> Value:
    """A finite float64 value of this shape, which nobody can write to."""
    array = np.asarray(given)
    if array.shape != shape or array.dtype.kind not in "fiub":
        raise InputError(
            f"{name} must be real with shape {shape}, not {array.dtype} with shape {array.shape}."
        )
    finite = np.isfinite(array)
    if not finite.all():
        index = int(np.argmin(finite))
        raise NonFiniteInputError(f"{name} is not finite: entry {index} is {array.flat[index]}.")
    is_private = array.flags.owndata and not array.flags.writeable
    if not (is_private and array.dtype == np.float64 and array.flags.c_contiguous):
        array = np.array(array, np.float64, order="C")
        array.setflags(write=False)
    return array if shape else array[()]


def checked_point(controls: ControlList, values: Sequence[Value]) -> list[Value]:
    """One frozen value for each control."""
    _check_length(controls, values)
    items = zip(controls, controls.names(), values, strict=True)
    return [frozen(value, c.space.shape, f"The value of {name}") for c, name, value in items]


def checked_directions(controls: ControlList, batches: Batches) -> tuple[list[Batch], int]:
    """One frozen batch or None for each control, and the number of rows."""
    _check_length(controls, batches)
    rows = next((len(batch) for batch in batches if batch is not None), 1)
    checked = [
        None if batch is None else frozen(batch, (rows, *c.space.shape), f"The direction of {name}")
        for c, name, batch in zip(controls, controls.names(), batches, strict=True)
    ]
    # Kernels and solvers work on all the rows at one dof at once.
    return [
        batch if batch is None or batch.ndim != 2 else _by_column(batch) for batch in checked
    ], rows


def _by_column(batch: Batch) -> Batch:
    batch = np.asfortranarray(batch)
    batch.setflags(write=False)
    return batch


def _check_length(controls: ControlList, items: Sequence[Any]) -> None:
    if len(items) != len(controls):
        raise InputError(f"There are {len(controls)} {controls.role}s but {len(items)} values.")
