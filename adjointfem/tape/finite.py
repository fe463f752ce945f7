"""Naming the block at which a value or a derivative stops being finite."""

import numpy as np

from adjointfem.errors import ConvergenceError, TapeError
from adjointfem.tape.block import Batches
from adjointfem.tape.history import Entry, History


class NonFiniteError(TapeError, ConvergenceError):
    """A value or a derivative is infinite or NaN at this point."""


def is_finite(arrays: Batches) -> bool:
    """Whether no entry is infinite or NaN."""
    return all(array is None or np.isfinite(array).all() for array in arrays)


def check_finite(entry: Entry, quantity: str, results: Batches) -> None:
    """Raise unless an entry's results are finite."""
    if not is_finite(results):
        raise NonFiniteError(
            f"The {quantity} of {entry} is not finite at this point. Typical causes are a "
            "division by zero, an overflow, and a root, logarithm or norm at or below zero; "
            "bound the controls or smooth the expression."
        )


def check_values(history: History, entry: Entry, inputs: Batches, outputs: Batches) -> None:
    """As ``check_finite``, but follows inputs that were never finite back through the tape."""
    if is_finite(outputs):
        return
    faulty = [n for n, value in zip(entry.inputs, inputs, strict=False) if not is_finite([value])]
    while faulty:
        if faulty[0] not in history.producers:
            raise NonFiniteError(f"The data that {entry} reads are not finite.")
        entry = history.entries[history.producers[faulty[0]]]
        faulty = [n for n in entry.inputs if not is_finite([history.values.get(n)])]
    check_finite(entry, "value", outputs)
