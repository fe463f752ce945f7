"""Assembly and interpolation."""

from collections.abc import Sequence

import numpy as np

from adjointfem.fem.form import Form
from adjointfem.tape.block import Batch, Batches, Block, State, Value


class AssembleBlock(Block):
    """y = F(x), a functional or a linear form in the coordinates and coefficients x.

    With L(x, ȳ) = ȳ·F(x), which for a linear form is F with ȳ as its test function:

        tangent        ẏ = Σⱼ ∂F/∂xⱼ ẋⱼ
        adjoint        x̄ᵢ = ∂L/∂xᵢ
        second order   δx̄ᵢ = ∂/∂xᵢ (Σⱼ ∂L/∂xⱼ ẋⱼ + ∂L/∂ȳ δȳ)

    Each right-hand side is one form, with the quadrature rule of F.
    """

    def __init__(self, form: Form, literals: Sequence[float], shape: tuple[int, ...]) -> None:
        self.form = form
        self.literals = tuple(map(np.float64, literals))
        self.shape = shape

    @property
    def name(self) -> str:
        return "Assemble"

    def derivatives_read_output(self, index: int) -> bool:
        return False

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        self.form.domain.require_sound(inputs[0])
        result = self.form.assemble([*inputs, *self.literals])
        return [result.reshape(self.shape) if self.shape else result[0]]

    def tangent(self, state: State, tangents: Batches) -> Batches:
        slots, directions = self._moving(tangents)
        if not slots:
            return [None]
        values = [*state.inputs, *self.literals]
        rows = self.form.directional(slots).assemble_rows(values, directions)
        return [None if rows is None else rows.reshape(len(rows), *self.shape)]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        return self._gradients(self.form.acting, state, adjoints, wanted)

    def second_order(
        self,
        state: State,
        input_tangents: Batches,
        output_tangents: Batches,
        adjoints: Batches,
        second_adjoints: Batches,
        wanted: Sequence[bool],
    ) -> Batches:
        (seed,), (second_seed,) = adjoints, second_adjoints
        slots, directions = self._moving(input_tangents)
        if seed is None or not slots:
            if second_seed is None:
                return [None] * len(wanted)
            return self.adjoint(state, second_adjoints, wanted)
        if second_seed is not None:
            slots, directions = (*slots, len(self.form.template.slots)), [*directions, second_seed]
        variation = self.form.acting.directional(slots)
        return self._gradients(variation, state, [seed, *directions], wanted)

    def _moving(self, tangents: Batches) -> tuple[tuple[int, ...], list[Batch]]:
        read = self.form.template.slots_read
        slots = tuple([s for s, batch in enumerate(tangents) if batch is not None and s in read])
        return slots, [tangents[slot] for slot in slots]

    def _gradients(
        self, lagrangian: Form, state: State, batches: Batches, wanted: Sequence[bool]
    ) -> Batches:
        values, read = [*state.inputs, *self.literals], self.form.template.slots_read
        results: list[Batch | None] = [None] * len(wanted)
        for slot, is_wanted in enumerate(wanted):
            if is_wanted and slot in read:
                rows = lagrangian.gradient(slot).assemble_rows(values, batches)
                if rows is not None:
                    results[slot] = rows.reshape(len(rows), *values[slot].shape)
        return results


class InterpolateBlock(AssembleBlock):
    """yᵢ = σᵢ(f(x)), the dofs σᵢ of an expression f.

    That is a linear form whose test functions are the dofs, so its rules are those of assembly.
    """

    @property
    def name(self) -> str:
        return "Interpolate"
