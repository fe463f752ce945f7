"""Values of a function at points, and loads at points. ``fem.points`` says what a location is."""

from collections.abc import Sequence

import numpy as np

from adjointfem.fem.points import PointBasis
from adjointfem.kernels.elements import Element
from adjointfem.tape.block import Batch, Batches, Block, State, Value, total


def as_location_rows(rows: Batch) -> Batch:
    """Derivatives of reference coordinates, with a zero for the cell."""
    return np.pad(rows, ((0, 0), (0, 0), (0, 1)))


class PointValues(Block):
    """y = T(ξ) u: the reference values of u, or their derivatives of some order, at locations ξ.

    The inputs are u and ξ. With T′ and T″ the tables of the next two orders:

        tangent        ẏ = T u̇ + T′u·ξ̇
        adjoint        ū = Tᵀ ȳ,                     ξ̄ = ȳ·T′u
        second order   δū = Tᵀ δȳ + T′ᵀ (ȳ ⊗ ξ̇),     δξ̄ = δȳ·T′u + ȳ·(T′u̇ + T″u·ξ̇)
    """

    def __init__(self, basis: PointBasis, order: int = 0) -> None:
        self.basis = basis
        self.order = order

    def on(self, element: Element) -> "PointValues":
        """The same evaluation, of a function in another space on the same mesh."""
        return type(self)(PointBasis(self.basis.domain, element), self.order)

    def derivatives_read_output(self, index: int) -> bool:
        return False

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return [self.basis.matrix(inputs[1], self.order) @ inputs[0]]

    def tangent(self, state: State, tangents: Batches) -> Batches:
        change = self._change(state, tangents, self.order)
        return [None if change is None else change.reshape(len(change), -1)]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        (u, location), (seed,) = state.inputs, adjoints
        if seed is None:
            return [None, None]
        return [
            self.basis.spread(location, self.order, seed) if wanted[0] else None,
            _weighed(seed, self.basis.slopes(location, self.order, u[None])) if wanted[1] else None,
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
        location, (seed,), (_, motion) = state.inputs[1], adjoints, input_tangents
        of_dofs, of_location = self.adjoint(state, second_adjoints, wanted)
        if seed is not None and wanted[0] and motion is not None:
            outer = seed.reshape(len(seed), len(location), -1, 1) * motion[:, :, None, :-1]
            of_dofs = total([of_dofs, self.basis.spread(location, self.order + 1, outer)])
        if seed is not None and wanted[1]:
            change = self._change(state, input_tangents, self.order + 1)
            if change is not None:
                slopes = change.reshape(*change.shape[:2], -1, location.shape[1] - 1)
                of_location = total([of_location, _weighed(seed, slopes)])
        return [of_dofs, of_location]

    def _change(self, state: State, tangents: Batches, order: int) -> Batch | None:
        (u, location), (direction, motion) = state.inputs, tangents
        change = None if direction is None else self.basis.apply(location, order, direction)
        if motion is None:
            return change
        slopes = self.basis.slopes(location, order, u[None])
        return total([change, np.vecdot(slopes, motion[:, :, None, :-1])])


def _weighed(weights: Batch, slopes: Batch) -> Batch:
    by_point = weights.reshape(len(weights), slopes.shape[1], 1, -1)
    return as_location_rows((by_point @ slopes)[:, :, 0])


class PointLoad(Block):
    """b = T(ξ)ᵀ w, for weights w at the locations ξ.

    Since b̄·b = w·T(ξ) b̄, its rules are those of ``PointValues`` with u = b̄ and ȳ = w:

        tangent        ḃ = Tᵀ ẇ + T′ᵀ (w ⊗ ξ̇)
        adjoint        w̄ = T b̄,                  ξ̄ = w·T′b̄
        second order   δw̄ = T δb̄ + T′b̄·ξ̇,        δξ̄ = ẇ·T′b̄ + w·(T′δb̄ + T″b̄·ξ̇)
    """

    def __init__(self, basis: PointBasis) -> None:
        self.basis = basis
        self._values = PointValues(basis)

    def on(self, element: Element) -> "PointLoad":
        """The same load, on another space of the same mesh."""
        return type(self)(PointBasis(self.basis.domain, element))

    def derivatives_read_output(self, index: int) -> bool:
        return False

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return [self.basis.matrix(inputs[1], 0).T @ inputs[0]]

    def tangent(self, state: State, tangents: Batches) -> Batches:
        weights, location = state.inputs
        at, moving = State([None, location], [None]), [None, tangents[1]]
        rule = self._values.second_order
        return rule(at, moving, [None], [weights[None]], tangents[:1], [True, False])[:1]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        (weights, location), (seed,) = state.inputs, adjoints
        if seed is None:
            return [None, None]
        return [
            self.basis.apply(location, 0, seed).reshape(len(seed), -1) if wanted[0] else None,
            _weighed(weights[None], self.basis.slopes(location, 0, seed)) if wanted[1] else None,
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
        (weights, location), (seed,) = state.inputs, adjoints
        if seed is None:
            return self.adjoint(state, second_adjoints, wanted)
        at, moving = State([seed[0], location], [None]), [second_adjoints[0], input_tangents[1]]
        (of_weights,) = self._values.tangent(at, moving) if wanted[0] else [None]
        _, of_location = self._values.second_order(
            at, moving, [None], [weights[None]], input_tangents[:1], [False, wanted[1]]
        )
        return [of_weights, of_location]
