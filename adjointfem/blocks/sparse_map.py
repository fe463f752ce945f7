"""Fixed sparse matrices applied to vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from adjointfem.tape.block import Batches, LinearBlock, State, Value, total


class SparseMap(LinearBlock):
    """y = Σ Aᵢ xᵢ. Then ẏ = Σ Aᵢ ẋᵢ and x̄ᵢ = Aᵢᵀ ȳ."""

    def __init__(self, matrices: Sequence[Any]) -> None:
        self.matrices = tuple(matrices)

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return [total(matrix @ x for matrix, x in zip(self.matrices, inputs, strict=True))]

    def tangent(self, state: State, tangents: Batches) -> Batches:
        pairs = zip(self.matrices, tangents, strict=True)
        return [total((matrix @ rows.T).T for matrix, rows in pairs if rows is not None)]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        pairs = zip(self.matrices, wanted, strict=True)
        return [adjoints[0] @ matrix if is_wanted else None for matrix, is_wanted in pairs]


def placing(positions: np.ndarray, size: int) -> sparse.csr_array:
    """The matrix that puts a vector's entries at these positions of a longer one."""
    count = len(positions)
    return sparse.csr_array((np.ones(count), (positions, np.arange(count))), shape=(size, count))
