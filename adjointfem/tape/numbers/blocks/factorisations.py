"""Dense linear algebra."""

from collections.abc import Sequence

import numpy as np

from adjointfem.errors import SingularSystemError
from adjointfem.tape.block import Batch, Batches, Block, State, Value, total


class SingularMatrixError(SingularSystemError, np.linalg.LinAlgError):
    """Handlers written for NumPy catch it, and so do optimisers that shorten a failed step."""


class DenseSolve(Block):
    """X = A⁻¹ B, for a matrix B.

    Ẋ = A⁻¹(Ḃ − Ȧ X),   B̄ = A⁻ᵀ X̄,   Ā = −B̄ Xᵀ,
    δB̄ = A⁻ᵀ(δX̄ − Ȧᵀ B̄),   δĀ = −δB̄ Xᵀ − B̄ Ẋᵀ.
    """

    name = "linalg.solve"

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        try:
            return (np.linalg.solve(*inputs),)
        except np.linalg.LinAlgError as error:
            raise SingularMatrixError(f"numpy.linalg.solve failed: {error}.") from None

    def tangent(self, state: State, tangents: Batches) -> Batches:
        matrix, load = tangents
        moved = None if matrix is None else -matrix @ state.outputs[0]
        return (_solve_rows(state.inputs[0], total((load, moved))),)

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        load = state.memo["load"] = _solve_rows(state.inputs[0].T, adjoints[0])
        return (-load @ state.outputs[0].T if wanted[0] else None, load if wanted[1] else None)

    def second_order(
        self,
        state: State,
        input_tangents: Batches,
        output_tangents: Batches,
        adjoints: Batches,
        second_adjoints: Batches,
        wanted: Sequence[bool],
    ) -> Batches:
        load = None if adjoints[0] is None else state.memo["load"]
        seed, matrix = second_adjoints[0], None
        if load is not None and input_tangents[0] is not None:
            seed = total((seed, -input_tangents[0].mT @ load))
        second_load = None if seed is None else _solve_rows(state.inputs[0].T, seed)
        if wanted[0] and second_load is not None:
            matrix = -second_load @ state.outputs[0].T
        if wanted[0] and load is not None and output_tangents[0] is not None:
            matrix = total((matrix, -load @ output_tangents[0].mT))
        return matrix, second_load if wanted[1] else None


def _solve_rows(matrix: Value, batch: Batch) -> Batch:
    """One factorisation serves every row of the batch."""
    columns = batch.swapaxes(0, 1)
    solution = np.linalg.solve(matrix, columns.reshape(len(matrix), -1))
    return solution.reshape(columns.shape).swapaxes(0, 1)


class Cholesky(Block):
    """L with L Lᵀ = A. As in NumPy, only the lower triangle of A is read.

    With Φ the lower triangle with its diagonal halved, and S = L⁻ᵀ Φ(Lᵀ L̄) L⁻¹:

    L̇ = L Φ(L⁻¹ (Φ(Ȧ) + Φ(Ȧ)ᵀ) L⁻ᵀ),   Ā = Φ(S + Sᵀ),   δĀ = Φ(δS + δSᵀ),
    δS = L⁻ᵀ Φ(Lᵀ δL̄ + L̇ᵀ L̄) L⁻¹ − (L̇ L⁻¹)ᵀ S − S L̇ L⁻¹.
    """

    name = "linalg.cholesky"

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        try:
            return (np.linalg.cholesky(inputs[0]),)
        except np.linalg.LinAlgError as error:
            raise SingularMatrixError(f"numpy.linalg.cholesky failed: {error}.") from None

    def derivatives_read_input(self, index: int) -> bool:
        return False

    def tangent(self, state: State, tangents: Batches) -> Batches:
        (factor,) = state.outputs
        inverse, half = np.linalg.inv(factor), _lower_half(tangents[0])
        return (factor @ _lower_half(inverse @ (half + half.mT) @ inverse.mT),)

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        (factor,) = state.outputs
        pulled = _pull_back(np.linalg.inv(factor), factor.mT @ adjoints[0])
        return (_lower_half(pulled + pulled.mT),)

    def second_order(
        self,
        state: State,
        input_tangents: Batches,
        output_tangents: Batches,
        adjoints: Batches,
        second_adjoints: Batches,
        wanted: Sequence[bool],
    ) -> Batches:
        (factor,), (tangent,), (adjoint,) = state.outputs, output_tangents, adjoints
        inverse, terms = np.linalg.inv(factor), []
        if second_adjoints[0] is not None:
            terms.append(_pull_back(inverse, factor.mT @ second_adjoints[0]))
        if tangent is not None and adjoint is not None:
            pulled, rate = _pull_back(inverse, factor.mT @ adjoint), tangent @ inverse
            terms += [_pull_back(inverse, tangent.mT @ adjoint), -rate.mT @ pulled, -pulled @ rate]
        change = total(terms)
        return (None if change is None else _lower_half(change + change.mT),)


def _lower_half(batch: Batch) -> Batch:
    return (np.tril(batch) + np.tril(batch, -1)) / 2


def _pull_back(inverse: Value, batch: Batch) -> Batch:
    return inverse.mT @ _lower_half(batch) @ inverse
