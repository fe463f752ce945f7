"""Each block's share of the error, cell by cell.

Let δ be an improved value less the interpolant of the recorded one. With the improved model's
adjoints, the terms ȳ·δy − x̄·δx of all blocks y = f(x) add up to δJ exactly. For a form F, which
may be the residual of a solve, with the weight z and its coarse interpolant Iz, that term is

    (z − Iz)·(F⁺(x) − F⁺(x⁺))      the residual, by dofs of the richer space
    + Iz·(F⁺(x) − F(x))            quadrature and stabilisation, by cells
    + ½ δx·(x̄(x) − x̄(x⁺))          linearisation, by dofs, up to third order.

The richer basis is a partition of unity for z − Iz: each of its functions is a legitimate test
function, so no term holds the fluxes that make cellwise weak residuals oscillate.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from adjointfem.blocks.assemble import AssembleBlock, InterpolateBlock
from adjointfem.blocks.indexing import Put
from adjointfem.blocks.solve import SolveBlock
from adjointfem.errors import UnsupportedError
from adjointfem.estimation.enrichment import Enrichment
from adjointfem.estimation.spaces import interpolation, on_cells
from adjointfem.estimation.survey import form_of
from adjointfem.estimation.twin import SAME_LAYOUT, Kind, Twin
from adjointfem.fem.form import Form, bind
from adjointfem.kernels.elements import Element
from adjointfem.kernels.structure import UNKNOWN
from adjointfem.kernels.template import acting, by_cell, template_of
from adjointfem.tape.block import Batches, State, Value

Shares = Iterator[np.ndarray]

_COMPATIBLE = 1e-4
_UNSTABLE_GROWTH = 10


def cell_values(form: Form, values: Sequence[Value]) -> np.ndarray:
    """Each cell's share of a form, whose test function or factor is the last of the values."""
    return bind(by_cell(acting(form.template)), form.domain, form.regions).assemble(values)


class Indicators:
    def __init__(self, enrichment: Enrichment, kinds: dict[int, Kind]) -> None:
        self._enrichment, self._kinds, self._domain = enrichment, kinds, enrichment.domain

    def of_block(self, twin: Twin, state: State, adjoints: Batches) -> Shares:
        """Arrays by cell. Blocks that commute with interpolation have none."""
        block, improvement = twin.entry.block, twin.improvement
        assert improvement is not None
        is_condition = isinstance(block, Put) and block.selection and block.selection.where
        if not form_of(block) and not (is_condition and not improvement.kind.is_dual):
            return
        recorded, improved, rich = state.memo["recorded"], state.memo["improved"], improvement.block
        kinds = [self._kinds.get(number) for number in twin.inputs]
        triples = zip(kinds, recorded.inputs, state.memo["given"], strict=True)
        embedded = State(
            improvement.adapted([self.embedded(*triple) for triple in triples]),
            [self.embedded(improvement.kind, recorded.outputs[0], improved.outputs[0])],
        )
        seed = np.asarray(adjoints[0])[0]
        if isinstance(block, SolveBlock):
            assert isinstance(rich, SolveBlock)
            kinds = block.with_unknown(kinds, improvement.kind)
            yield from self._solve(block, rich, kinds, (recorded, embedded, improved), seed)
            return
        if isinstance(block, InterpolateBlock | Put):
            (exact,) = rich.evaluate(embedded.inputs)
            yield self.on_cells(improvement.kind.element, seed * (exact - embedded.outputs[0]))
        else:
            assert isinstance(block, AssembleBlock) and isinstance(rich, AssembleBlock)
            inputs = recorded.inputs, embedded.inputs
            yield from self._form(block, rich, *inputs, improved.outputs[0], seed)
        if isinstance(rich, AssembleBlock):
            yield from self._linearisation(rich, kinds, embedded.inputs, improved.inputs, seed)

    def embedded(self, kind: Kind | None, recorded: Value, improved: Value) -> Value:
        """The recorded value in the improved one's layout. Dual values are taken as improved."""
        if kind is None or kind.is_dual:
            return improved
        return self._enrichment.embedding(kind.element)(recorded) if kind.element else recorded

    def on_cells(self, element: Element | None, by_dof: np.ndarray) -> np.ndarray:
        """``by_dof`` is in the counterpart of ``element``."""
        return on_cells(self._domain, self._enrichment.richer(element or ()), by_dof)

    def _solve(
        self,
        block: SolveBlock,
        rich: SolveBlock,
        kinds: list[Kind | None],
        states: tuple[State, State, State],
        seed: Value,
    ) -> Shares:
        _require_invariance(rich, seed)
        recorded, embedded, improved = (block.with_unknown(s.inputs, s.outputs[0]) for s in states)
        if self._enrichment.uses[block.residual.form] > 2 and not self._enrichment.is_rough:
            _require_stability(embedded[UNKNOWN], improved[UNKNOWN])
        weight = states[2].memo["multiplier"][0]
        load = 0.0 if rich.load_input is None else states[2].inputs[rich.load_input]
        yield from self._form(block.residual, rich.residual, recorded, embedded, load, weight)
        if not block.is_linear or sum(map(bool, kinds)) > 1:
            yield from self._linearisation(rich.residual, kinds, embedded, improved, weight)
        (values,) = rich.boundary.evaluate(states[1].inputs[rich.boundary_inputs])
        misfit = values - embedded[UNKNOWN][rich.boundary.dofs]
        if misfit.any():
            by_dof = boundary_fluxes(rich, states[2], seed)
            by_dof[rich.boundary.dofs] *= misfit
            yield self.on_cells(block.residual.form.template.arguments[0], by_dof)

    def _form(
        self,
        block: AssembleBlock,
        rich: AssembleBlock,
        recorded: Sequence[Value],
        embedded: Sequence[Value],
        output: Value,
        weight: Value,
    ) -> Shares:
        form, enrichment, coarse_weight = block.form, self._enrichment, weight
        for element in form.template.arguments:
            coarse_weight = interpolation(self._domain, enrichment.richer(element), element)(weight)
            detail = weight - enrichment.embedding(element)(coarse_weight)
            yield self.on_cells(element, detail * (rich.evaluate(embedded)[0] - output))
        if (finer := enrichment.finer[rich]) != form.template.structure:
            values = [*recorded, *block.literals, coarse_weight]
            finer_form = bind(template_of(finer), form.domain, form.regions)
            yield cell_values(finer_form, values) - cell_values(form, values)

    def _linearisation(
        self,
        rich: AssembleBlock,
        kinds: Sequence[Kind | None],
        embedded: Sequence[Value],
        improved: Sequence[Value],
        weight: Value,
    ) -> Shares:
        changed = {slot for slot, kind in enumerate(kinds) if kind}
        for slot in sorted(changed.intersection(rich.form.template.slots_read)):
            element = (kinds[slot] or SAME_LAYOUT).element
            gradient = rich.form.acting.gradient(slot)
            if element and not changed.isdisjoint(gradient.template.slots_read):
                at = [gradient.assemble([*x, *rich.literals, weight]) for x in (embedded, improved)]
                yield self.on_cells(
                    element, (improved[slot] - embedded[slot]) * (at[0] - at[1]) / 2
                )


def boundary_fluxes(solve: SolveBlock, state: State, seed: Value) -> np.ndarray:
    """The goal's derivative with respect to the values of the constrained dofs; zero elsewhere."""
    residual, dofs = solve.residual, solve.boundary.dofs
    values = [*solve.with_unknown(state.inputs, state.outputs[0]), *residual.literals]
    gradient = residual.form.acting.gradient(UNKNOWN).assemble([*values, state.memo["multiplier"]])
    fluxes = np.zeros(len(seed))
    fluxes[dofs] = (seed + gradient)[dofs]
    return fluxes


def _require_invariance(solve: SolveBlock, seed: Value) -> None:
    for row in () if solve.operator.nullspace is None else solve.operator.nullspace:
        if abs(row @ seed) > _COMPATIBLE * np.linalg.norm(row) * np.linalg.norm(seed):
            raise UnsupportedError(
                "The goal changes when a null vector is added to the solution, so its value rests "
                "on a mean over dofs, which has no exact counterpart. Subtract the solution's "
                "mean in the goal, or fix it with a multiplier in an 'R' space."
            )


def _require_stability(recorded: Value, improved: Value) -> None:
    before, after = np.abs(recorded).max(), np.abs(improved).max()
    if after > _UNSTABLE_GROWTH * before > 0:
        raise UnsupportedError(
            f"In its loop the solution reaches {after:.3g} on richer spaces, against {before:.3g}. "
            "An explicit scheme needs shorter steps there; otherwise the mesh is far too coarse."
        )
