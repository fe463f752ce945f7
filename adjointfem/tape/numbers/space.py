"""The space of taped numbers of one shape."""

from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.tape.block import Batch, Value
from adjointfem.tape.numbers.array import wrap
from adjointfem.tape.numbers.operands import NumberSpace, as_version
from adjointfem.tape.protocol import InnerProduct
from adjointfem.tape.recording import stop_annotating
from adjointfem.tape.version import Version


class Euclidean(InnerProduct):
    """M = I."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape

    def apply(self, primal: Batch) -> Batch:
        return primal

    def solve(self, dual: Batch) -> Batch:
        return dual

    def diagonal(self) -> Value:
        return np.ones(self._shape)[()]


class ArraySpace(NumberSpace):
    """Arrays of one shape, or scalars, with the Euclidean inner product."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = tuple(shape)

    def unwrap(self, given: Any) -> Value:
        with stop_annotating():
            value = as_version(given).value
        if value.shape != self.shape:
            raise InputError(f"Expected {_describe(self.shape)}, but got {_describe(value.shape)}.")
        return value

    def primal(self, value: Value) -> Any:
        return wrap(Version(np.array(value, dtype=np.float64)[()]))

    def inner_product(self, riesz_map: Any) -> InnerProduct:
        if riesz_map is not None and not (
            isinstance(riesz_map, str) and riesz_map in ("L2", "l2", "H1")
        ):
            raise InputError(
                f"Numbers and arrays have the Euclidean inner product, so the Riesz map "
                f"{riesz_map!r} does not apply. Leave riesz_map out, or give 'l2'."
            )
        return Euclidean(self.shape)


def _describe(shape: tuple[int, ...]) -> str:
    return f"an array of shape {shape}" if shape else "a single number"
