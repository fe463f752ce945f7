"""Products that are linear in each factor."""

from collections.abc import Sequence

import numpy as np

from adjointfem.tape.block import Batch, Batches, Block, State, Value, total
from adjointfem.tape.numbers.blocks.batching import align, unbroadcast


class Multilinear(Block):
    """y = P(x₀, x₁, ...), linear in each xᵢ. With Pᵢᵀ its transpose in slot i:

    ẏ = Σᵢ P(..., ẋᵢ, ...),   x̄ᵢ = Pᵢᵀ(x; ȳ),   δx̄ᵢ = Pᵢᵀ(x; δȳ) + Σⱼ≠ᵢ Pᵢᵀ(..., ẋⱼ, ...; ȳ).
    """

    def product(self, factors: Sequence[Batch]) -> Batch:
        """P, for batches of factors with one row or k."""
        raise NotImplementedError

    def transpose(self, index: int, factors: Sequence[Batch], adjoint: Batch) -> Batch:
        """Pᵢᵀ. Only the shape of factor i matters."""
        raise NotImplementedError

    def derivatives_read_output(self, index: int) -> bool:
        return False

    def tangent(self, state: State, tangents: Batches) -> Batches:
        return (total(self.product(factors) for _, factors in _varied(state, tangents)),)

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        factors = [value[None] for value in state.inputs]
        return [
            self.transpose(i, factors, adjoints[0]) if needed and adjoints[0] is not None else None
            for i, needed in enumerate(wanted)
        ]

    def second_order(
        self,
        state: State,
        input_tangents: Batches,
        output_tangents: Batches,
        adjoints: Batches,
        second_adjoints: Batches,
        wanted: Sequence[bool],
    ) -> Batches:
        results = list(self.adjoint(state, second_adjoints, wanted))
        if adjoints[0] is not None:
            for j, factors in _varied(state, input_tangents):
                for i, needed in enumerate(wanted):
                    if needed and i != j:
                        results[i] = total((results[i], self.transpose(i, factors, adjoints[0])))
        return results


def _varied(state: State, tangents: Batches) -> list[tuple[int, list[Batch]]]:
    """For each input j that has a tangent, the factors with ẋⱼ in place of xⱼ."""
    return [
        (j, [tangent if i == j else value[None] for i, value in enumerate(state.inputs)])
        for j, tangent in enumerate(tangents)
        if tangent is not None
    ]


class MatrixProduct(Multilinear):
    """Y = A B, as numpy.matmul. Ā = Ȳ Bᵀ and B̄ = Aᵀ Ȳ."""

    name = "matmul"

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return (inputs[0] @ inputs[1],)

    def product(self, factors: Sequence[Batch]) -> Batch:
        left, right = _as_matrices(factors)
        vector_axes = tuple(i - 2 for i, factor in enumerate(factors) if factor.ndim == 2)
        return (left @ right).squeeze(vector_axes)

    def transpose(self, index: int, factors: Sequence[Batch], adjoint: Batch) -> Batch:
        left, right = matrices = _as_matrices(factors)
        if factors[1].ndim == 2:
            adjoint = adjoint[..., None]
        if factors[0].ndim == 2:
            adjoint = adjoint[..., None, :]
        result = adjoint @ right.mT if index == 0 else left.mT @ adjoint
        result = unbroadcast(result, matrices[index].shape[1:])
        return result.reshape(len(result), *factors[index].shape[1:])


def _as_matrices(factors: Sequence[Batch]) -> tuple[Batch, Batch]:
    left, right = factors
    left = left[:, None, :] if left.ndim == 2 else left
    right = right[:, :, None] if right.ndim == 2 else right
    ndim = max(left.ndim, right.ndim) - 1
    return align(left, ndim), align(right, ndim)


class Contraction(Multilinear):
    """numpy.einsum, with no index twice in one factor. Pᵢᵀ swaps factor i with the result."""

    name = "einsum"

    def __init__(self, factors: Sequence[str], result: str) -> None:
        self._factors = factors
        self._result = result

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return (self.product([value[None] for value in inputs])[0],)

    def product(self, factors: Sequence[Batch]) -> Batch:
        return _contract(self._factors, self._result, factors)

    def transpose(self, index: int, factors: Sequence[Batch], adjoint: Batch) -> Batch:
        # The ones restore an index that only this factor has.
        shape = factors[index].shape[1:]
        operands = [*factors[:index], np.ones((1, *shape)), *factors[index + 1 :], adjoint]
        result = _contract([*self._factors, self._result], self._factors[index], operands)
        return unbroadcast(result, shape)


def _contract(factors: Sequence[str], result: str, batches: Sequence[Batch]) -> Batch:
    subscripts = ",".join("..." + indices for indices in factors) + "->..." + result
    return np.einsum(subscripts, *batches, optimize=True)
