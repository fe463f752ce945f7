"""The solution of a linear or nonlinear equation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adjointfem import linalg
from adjointfem.blocks.assemble import AssembleBlock
from adjointfem.blocks.dirichlet import BoundaryValues
from adjointfem.fem.operator import Operator
from adjointfem.kernels.structure import UNKNOWN
from adjointfem.tape.block import Batch, Batches, Block, State, Value, total
from adjointfem.tape.protocol import ValueSpace


class SolveBlock(Block):
    """u such that F(u, x) = b on the free dofs and u = g(z) on the constrained ones.

    The inputs are x (coordinates and coefficients), then z, then the load b if there is one, then
    the initial guess if F is nonlinear. Let A be ∂F/∂u on the free dofs, and let μ vanish on the
    constrained dofs. With L = μ·F(u, x) and a subscript c for the constrained part:

        tangent        u̇ = ġ − A⁻¹ (∂F/∂x ẋ + ∂F/∂u ġ − ḃ)
        adjoint        Aᵀ μ = −ū
                       x̄ = ∂L/∂x,    b̄ = −μ,    ḡ = (ū + ∂L/∂u)_c
        second order   Aᵀ δμ = −δū − ∂/∂u (∂L/∂u u̇ + ∂L/∂x ẋ)
                       δx̄ = ∂δL/∂x,  δb̄ = −δμ,  δḡ = (δū + ∂δL/∂u)_c

    where δL = ∂L/∂u u̇ + ∂L/∂x ẋ + δμ·F. All solves with A share its factors.
    """

    derivative_tolerance: float | None = None
    """A looser relative residual for the derivatives' solves, where they need not be exact."""

    def __init__(
        self,
        residual: AssembleBlock,
        boundary: BoundaryValues,
        operator: Operator,
        *,
        has_load: bool,
        is_linear: bool,
        space: ValueSpace,
        label: str = "Solve",
    ) -> None:
        self.residual = residual
        self.boundary = boundary
        self.operator = self.equation = operator
        self.is_linear = is_linear
        self.space = space
        self.label = label
        self.form_inputs = len(residual.form.template.slots) - len(residual.literals) - 1
        end = self.form_inputs + boundary.input_count
        self.boundary_inputs = slice(self.form_inputs, end)
        self.load_input = end if has_load else None
        self.guess_input = None if is_linear else end + has_load

    @property
    def name(self) -> str:
        return self.label

    def is_differentiable(self, index: int) -> bool:
        return index != self.guess_input

    def derivatives_read_input(self, index: int) -> bool:
        return index < self.boundary_inputs.stop

    def adjoint_solution(self, state: State, adjoints: Batches) -> Any:
        """λ = −μ, the solution of Aᵀ λ = ū."""
        return self.space.primal(-state.memo["multiplier"][0])

    def with_unknown(self, inputs: Sequence[Any], unknown: Any) -> list[Any]:
        """The residual's share of a list that has an entry for each input."""
        return [inputs[0], unknown, *inputs[1 : self.form_inputs]]

    def _system(self, inputs: Sequence[Value], u: Value) -> linalg.LinearSystem:
        return self.operator.system([*self.with_unknown(inputs, u), *self.residual.literals])

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        form, literals, dofs = self.residual.form, self.residual.literals, self.boundary.dofs
        form.domain.require_sound(inputs[0])
        values = [*self.with_unknown(inputs, None), *literals]

        def residual(u: np.ndarray) -> np.ndarray:
            values[UNKNOWN] = u
            result = form.assemble(values)
            if self.load_input is not None:
                result -= inputs[self.load_input]
            result[dofs] = 0.0
            return result

        def jacobian(u: np.ndarray) -> linalg.LinearSystem:
            return self._system(inputs, u)

        (prescribed,) = self.boundary.evaluate(inputs[self.boundary_inputs])
        if self.guess_input is None:
            u = np.zeros(form.size)
            u[dofs] = prescribed
            u -= jacobian(u).solve(residual(u)[None])[0]
            return [u]
        # Uncopied, the guess finds the Jacobian that the step before needs for its adjoint.
        guess = inputs[self.guess_input]
        if (guess[dofs] != prescribed).any():
            guess = guess.copy()
            guess[dofs] = prescribed
        operator = self.operator
        return [linalg.newton(residual, jacobian, guess, operator.options, operator.layout)]

    def _solve(self, state: State, rhs: Batch | None, *, transpose: bool) -> Batch | None:
        """−A⁻¹ rhs or −A⁻ᵀ rhs."""
        if rhs is None:
            return None
        rhs = -rhs
        rhs[:, self.boundary.dofs] = 0.0
        system = self._system(state.inputs, state.outputs[0])
        return system.solve(rhs, transpose=transpose, tolerance=self.derivative_tolerance)

    def _residual_state(self, state: State) -> State:
        return State(self.with_unknown(state.inputs, state.outputs[0]), [None])

    def _boundary_state(self, state: State) -> State:
        return State(state.inputs[self.boundary_inputs], [None])

    def tangent(self, state: State, tangents: Batches) -> Batches:
        lifted, moving = None, tangents[self.boundary_inputs]
        if any(tangent is not None for tangent in moving):
            (values,) = self.boundary.tangent(self._boundary_state(state), moving)
            if values is not None:
                lifted = np.zeros((len(values), self.residual.form.size))
                lifted[:, self.boundary.dofs] = values
        directions = self.with_unknown(tangents, lifted)
        (change,) = self.residual.tangent(self._residual_state(state), directions)
        if self.load_input is not None and (load := tangents[self.load_input]) is not None:
            change = total([change, -load])
        return [total([lifted, self._solve(state, change, transpose=False)])]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        multiplier = state.memo["multiplier"] = self._solve(state, adjoints[0], transpose=True)
        wants_boundary = any(wanted[self.boundary_inputs])
        gradients = self.residual.adjoint(
            self._residual_state(state), [multiplier], self.with_unknown(wanted, wants_boundary)
        )
        results = self._by_input(gradients, multiplier, wanted)
        if wants_boundary:
            seed = state.memo["boundary"] = self._on_boundary(adjoints[0], gradients[UNKNOWN])
            results[self.boundary_inputs] = self.boundary.adjoint(
                self._boundary_state(state), [seed], wanted[self.boundary_inputs]
            )
        return results

    def second_order(
        self,
        state: State,
        input_tangents: Batches,
        output_tangents: Batches,
        adjoints: Batches,
        second_adjoints: Batches,
        wanted: Sequence[bool],
    ) -> Batches:
        at, multiplier = self._residual_state(state), [state.memo.get("multiplier")]
        tangents = self.with_unknown(input_tangents, output_tangents[0])

        def variation(second_multiplier: Batch | None, slots: Sequence[bool]) -> Batches:
            rule = self.residual.second_order
            return rule(at, tangents, [None], multiplier, [second_multiplier], slots)

        curvature = variation(None, self.with_unknown([False] * self.form_inputs, True))[UNKNOWN]
        second = self._solve(state, total([second_adjoints[0], curvature]), transpose=True)
        wants_boundary = any(wanted[self.boundary_inputs])
        gradients = variation(second, self.with_unknown(wanted, wants_boundary))
        results = self._by_input(gradients, second, wanted)
        if wants_boundary:
            results[self.boundary_inputs] = self.boundary.second_order(
                self._boundary_state(state),
                input_tangents[self.boundary_inputs],
                [None],
                [state.memo.get("boundary")],
                [self._on_boundary(second_adjoints[0], gradients[UNKNOWN])],
                wanted[self.boundary_inputs],
            )
        return results

    def _on_boundary(self, *batches: Batch | None) -> Batch | None:
        return total(batch[:, self.boundary.dofs] for batch in batches if batch is not None)

    def _by_input(
        self, gradients: Batches, multiplier: Batch | None, wanted: Sequence[bool]
    ) -> list[Batch | None]:
        results = [gradients[0], *gradients[2:], *[None] * (len(wanted) - self.form_inputs)]
        if self.load_input is not None and wanted[self.load_input] and multiplier is not None:
            results[self.load_input] = -multiplier
        return results
