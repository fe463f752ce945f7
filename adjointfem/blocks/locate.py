"""Finding physical points in a mesh that may move."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from adjointfem.blocks.points import PointValues, as_location_rows
from adjointfem.errors import PointNotInDomainError, UnsupportedError
from adjointfem.fem.domain import Domain
from adjointfem.fem.points import PointBasis, between_cells, locate
from adjointfem.mesh.arrays import format_point
from adjointfem.tape.block import Batch, Batches, Block, State, Value, total


class Locate(Block):
    """The cells and reference points ξ with F(X, ξ) = x, for coordinates X and physical points x.

    A third input may hold hints, which settle the cell of a point on a facet. With J = ∂F/∂ξ, and
    L = λ·(x − F(X, ξ)):

        tangent        ξ̇ = J⁻¹ (ẋ − F(Ẋ, ξ))
        adjoint        Jᵀ λ = ξ̄,                                 x̄ = λ,    X̄ = ∂L/∂X
        second order   Jᵀ δλ = δξ̄ + ∂/∂ξ (∂L/∂X Ẋ + ∂L/∂ξ ξ̇),    δx̄ = δλ,  δX̄ = ∂δL/∂X

    where δL = ∂L/∂X Ẋ + ∂L/∂ξ ξ̇ + δλ·(x − F). Between cells there is no derivative.
    """

    def __init__(self, domain: Domain, tolerance: float, remedy: str) -> None:
        self.domain = domain
        self.tolerance = tolerance
        self._remedy = remedy
        self._map = PointValues(PointBasis(domain, (domain.coordinate_field,)))
        self._last: tuple[Sequence[Value], np.ndarray] | None = None

    def is_differentiable(self, index: int) -> bool:
        return index < 2

    def search(self, inputs: Sequence[Value]) -> np.ndarray:
        """The location, with the cell -1 for a point outside the mesh."""
        last = self._last
        if last is None or not all(map(operator.is_, last[0], inputs)):
            coordinates, points, *hints = inputs
            self.domain.require_sound(coordinates)
            location = locate(self.domain, coordinates, points, self.tolerance, *hints)
            last = self._last = tuple(inputs), location
        return last[1]

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        location = self.search(inputs)
        if len(outside := np.flatnonzero(location[:, -1] < 0)):
            nodes = inputs[0].reshape(-1, self.domain.dimension)
            raise PointNotInDomainError(
                f"{self.describe(inputs[1], outside)} outside the mesh, which lies within "
                f"{format_point(nodes.min(axis=0))} and {format_point(nodes.max(axis=0))}. "
                f"{self._remedy}"
            )
        return [location]

    def describe(self, points: np.ndarray, chosen: np.ndarray) -> str:
        """The start of a sentence about some of the points."""
        rows = points.reshape(-1, self.domain.dimension)
        named = ", ".join(f"{n} at {format_point(rows[n])}" for n in chosen[:3])
        if len(chosen) == 1:
            return f"Point {named} is"
        return f"Points {named}{f' and {len(chosen) - 3:,} more' if len(chosen) > 3 else ''} are"

    def tangent(self, state: State, tangents: Batches) -> Batches:
        inverse = self._inverse(state)
        (motion,) = self._map.tangent(self._map_state(state), [tangents[0], None])
        gap = total([tangents[1], None if motion is None else -motion])
        assert gap is not None
        return [as_location_rows((inverse @ gap.reshape(len(gap), len(inverse), -1, 1))[..., 0])]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        multiplier = state.memo["multiplier"] = self._multiplier(state, adjoints[0])
        moved, _ = self._map.adjoint(self._map_state(state), [-multiplier], [wanted[0], False])
        return [moved, multiplier, None][: len(wanted)]

    def second_order(
        self,
        state: State,
        input_tangents: Batches,
        output_tangents: Batches,
        adjoints: Batches,
        second_adjoints: Batches,
        wanted: Sequence[bool],
    ) -> Batches:
        at, tangents = self._map_state(state), [input_tangents[0], output_tangents[0]]
        first = [None if adjoints[0] is None else -state.memo["multiplier"]]
        _, curvature = self._map.second_order(at, tangents, [None], first, [None], [False, True])
        seed = total([second_adjoints[0], curvature])
        second = None if seed is None else self._multiplier(state, seed)
        seconds = [None if second is None else -second]
        moved, _ = self._map.second_order(at, tangents, [None], first, seconds, [wanted[0], False])
        return [moved, second, None][: len(wanted)]

    def _map_state(self, state: State) -> State:
        return State([state.inputs[0], state.outputs[0]], [None])

    def _multiplier(self, state: State, seed: Batch) -> Batch:
        return (seed[:, :, None, :-1] @ self._inverse(state)).reshape(len(seed), -1)

    def _inverse(self, state: State) -> Any:
        """J⁻¹ at each point."""
        if "inverse" not in state.memo:
            (coordinates, points, *_), (location,) = state.inputs, state.outputs
            if self.domain.dimension != self.domain.topology.dimension:
                raise UnsupportedError(
                    "A value at a point of a surface or a curve has no derivative with respect to "
                    "the point or the mesh's coordinates, because the point would leave the mesh."
                )
            if len(kinks := between_cells(self.domain, location)):
                raise UnsupportedError(
                    f"{self.describe(points, kinks)} on a facet between cells, where a field has "
                    "a kink or a jump. So its value there has no derivative with respect to the "
                    "point or the mesh's coordinates. Shift such points slightly."
                )
            jacobian = self._map.basis.slopes(location, 0, coordinates[None])[0]
            state.memo["inverse"] = np.linalg.inv(jacobian)
        return state.memo["inverse"]
