"""The counterpart of each recorded block on richer spaces."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from adjointfem.blocks.assemble import AssembleBlock, InterpolateBlock
from adjointfem.blocks.combination import Combination
from adjointfem.blocks.dirichlet import BoundaryValues, Condition
from adjointfem.blocks.indexing import Put, Selection, Take
from adjointfem.blocks.points import PointLoad, PointValues
from adjointfem.blocks.solve import SolveBlock
from adjointfem.blocks.theta import ThetaStep
from adjointfem.errors import UnsupportedError
from adjointfem.estimation import forms
from adjointfem.estimation.recording import Recording
from adjointfem.estimation.selections import Zeros, part_element, selected
from adjointfem.estimation.spaces import Interpolation, interpolation, is_uniform, primal, richer
from adjointfem.estimation.survey import form_of, mesh_of, mesh_sizes
from adjointfem.estimation.twin import SAME_LAYOUT, Improvement, Kind
from adjointfem.fem.form import bind
from adjointfem.fem.operator import operator_of
from adjointfem.fem.space import field_offsets
from adjointfem.kernels.elements import Element
from adjointfem.kernels.structure import UNKNOWN, Structure
from adjointfem.kernels.template import template_of
from adjointfem.tape.block import Block
from adjointfem.tape.history import Entry

Kinds = Sequence[Kind | None]

# Unless an optimiser needs it, the adjoint only weighs errors.
_ADJOINT_TOLERANCE = 1e-7


class Enrichment:
    """Raises the degree of every computed field by ``degrees``. Leaves stay as they are."""

    def __init__(self, recording: Recording, degrees: int) -> None:
        self.recording, self.degrees = recording, degrees
        self.domain, self.coordinates = mesh_of(recording)
        entries = recording.entries
        self.uses = Counter(form for entry in entries if (form := form_of(entry.block)))
        self._sizes = mesh_sizes(recording)
        self._targets = {e.inputs[1]: e.block.selection for e in entries if type(e.block) is Put}
        self._made: dict[Any, Improvement | None] = {}
        self.is_rough = any(forms.is_rough(form.template.structure) for form in self.uses)
        self.finer: dict[AssembleBlock, Structure] = {}
        """For each richer form, the recorded one with its rules and mesh sizes."""

    def richer(self, element: Element) -> Element:
        return richer(element, self.degrees)

    def embedding(self, element: Element) -> Interpolation:
        return interpolation(self.domain, element, self.richer(element))

    def size(self, element: Element) -> int:
        """The number of dofs of the element's counterpart."""
        return field_offsets(self.domain, self.richer(element))[-1]

    def __call__(self, entry: Entry, kinds: tuple[Kind | None, ...]) -> Improvement | None:
        if entry.outputs[0] in self._sizes:
            return None
        sizes = tuple([self._sizes.get(number) for number in entry.inputs])
        key = entry.block, kinds, sizes
        if key not in self._made:
            self._made[key] = self._improve(entry, kinds, sizes)
        return self._made[key]

    def _improve(self, entry: Entry, kinds: Kinds, sizes: Sequence[Any]) -> Improvement | None:
        block, fields = entry.block, [kind for kind in kinds if kind and kind.element]
        if isinstance(block, SolveBlock):
            return self._solve(block, kinds, sizes)
        if isinstance(block, AssembleBlock) and form_of(block):
            element = primal(sum(block.form.template.arguments, ()))
            is_dual = not isinstance(block, InterpolateBlock)
            kind = SAME_LAYOUT if is_uniform(element) else Kind(element, is_dual)
            return Improvement(self._form(block, kinds, sizes), kind)
        if isinstance(block, BoundaryValues) and (target := self._targets.get(entry.outputs[0])):
            values = self._boundary(block, [target], kinds, sizes)
            return Improvement(values, Kind(target.element, is_dual=True))
        if isinstance(block, PointLoad) and block.basis.domain is self.domain:
            element = block.basis.element
            return Improvement(block.on(self.richer(element)), Kind(element, is_dual=True))
        if not fields:
            return Improvement(block) if any(kinds) else None
        if isinstance(block, PointValues):
            return Improvement(block.on(self.richer(block.basis.element)))
        if isinstance(block, Combination):
            return self._combination(block, kinds, fields[0])
        if isinstance(block, Take | Put) and block.selection is not None:
            return self._indexing(block, block.selection, kinds)
        raise UnsupportedError(
            "It works on the dofs of a computed field, which have no counterparts in a richer "
            "space. Write the operation with forms, interpolate or assign."
        )

    def _form(
        self, block: AssembleBlock, kinds: Kinds, sizes: Sequence[Any], nodes: Any = None
    ) -> AssembleBlock:
        form, domain = block.form, self.domain
        if kinds[0] is not None:
            raise UnsupportedError(
                "Its mesh was moved by a computed field, so the domain itself has an error. Move "
                "the mesh before recording, or inside stop_annotating(), to take it as exact."
            )
        if any(kind and kind.is_dual for kind in kinds):
            raise UnsupportedError("It reads the entries of an assembled vector as a field.")
        structure = form.template.structure
        structure = forms.with_finer_rules(structure, domain, self.degrees, self.uses[form])
        stand_ins = {slot: name for slot, name in enumerate(sizes) if name}
        factor, dimension = (1 + self.degrees) ** -2.0, domain.topology.dimension
        finer = forms.with_smaller_cells(structure, dimension, factor, stand_ins)
        slots = list(finer.slots)
        for slot, kind in enumerate(kinds):
            if kind and kind.element:
                slots[slot] = self.richer(slots[slot])
        arguments, regions = tuple(map(self.richer, finer.arguments)), form.regions
        if isinstance(block, InterpolateBlock):
            regions = tuple(domain.interpolation_region(f, nodes) for f in primal(arguments[0]))
        template = template_of(finer._replace(slots=tuple(slots), arguments=arguments))
        rich = bind(template, domain, regions)
        result = type(block)(rich, block.literals, (rich.size,) if block.shape else ())
        self.finer[result] = finer
        return result

    def _solve(self, block: SolveBlock, kinds: Kinds, sizes: Sequence[Any]) -> Improvement:
        structure, old = block.residual.form.template.structure, block.operator
        (element,) = structure.arguments
        if forms.is_finite_volume(structure):
            raise UnsupportedError(
                "Its DG0 unknown is coupled by fluxes alone, which is no consistent scheme at a "
                "higher degree. Add the terms with grad or div that vanish for DG0."
            )
        if isinstance(block, ThetaStep) and block.stage.theta < 0.5 and not is_uniform(element):
            raise UnsupportedError(
                f"With theta = {block.stage.theta} its steps may be unstable on richer spaces. "
                "Use a theta from 0.5 up."
            )
        kind = SAME_LAYOUT if is_uniform(element) else Kind(element)
        adapters: dict[int, Block] = {}
        if isinstance(block, ThetaStep) and all(field.family != "CR" for field in element):
            # A first step from a leaf then shares its matrix with the later ones.
            adapters = self._adapters({block.stage.old: element}, kinds, is_dual=False)
            kinds = [kind if index in adapters else own for index, own in enumerate(kinds)]
        slots = block.with_unknown(kinds, kind), block.with_unknown(sizes, None)
        residual, part = self._form(block.residual, *slots), block.boundary_inputs
        conditions = block.boundary.conditions
        places = [
            Selection(self.domain, element, c.field, c.component, c.where) for c in conditions
        ]
        boundary = self._boundary(block.boundary, places, kinds[part], sizes[part])
        embed = self.embedding(element)
        bases = [
            None if basis is None else np.array([embed(row) for row in basis])
            for basis in (old.nullspace, old.transpose_nullspace)
        ]
        operator = operator_of(residual.form.gradient(UNKNOWN), boundary.dofs, old.options, *bases)
        load, guess = block.load_input, block.guess_input
        options = {"has_load": load is not None, "is_linear": block.is_linear}
        rich = SolveBlock(residual, boundary, operator, space=block.space, label="", **options)
        if not self.recording.sources:
            rich.derivative_tolerance = _ADJOINT_TOLERANCE
        if load is not None:
            adapters |= self._adapters({load: element}, kinds, is_dual=True)
        return Improvement(rich, kind, adapters, None if guess is None else (guess, embed))

    def _boundary(
        self, block: BoundaryValues, places: Sequence[Selection], kinds: Kinds, sizes: Sequence[Any]
    ) -> BoundaryValues:
        conditions, start = [], 0
        for condition, place in zip(block.conditions, places, strict=True):
            own = slice(start, start := start + condition.input_count)
            conditions.append(self._condition(condition, place, kinds[own], sizes[own]))
        return BoundaryValues(conditions)

    def _condition(
        self, condition: Condition, place: Selection, kinds: Kinds, sizes: Sequence[Any]
    ) -> Condition:
        if len(selected(place, self.coordinates).dofs) != len(condition.dofs):
            raise UnsupportedError(
                f"The condition on {place.where!r} no longer selects the dofs that it did when it "
                "was made. Keep tags and selecting functions as they were until the estimate."
            )
        rich = selected(place._replace(element=self.richer(place.element)), self.coordinates)
        block, shape, element = condition.block, condition.shape, part_element(place)
        sources = rich.own_dofs
        if isinstance(block, InterpolateBlock):
            block, shape = self._form(block, kinds, sizes, rich.nodes), (self.size(element),)
        elif shape == (field_offsets(self.domain, element)[-1],):
            block = self._adapters({0: element}, kinds, is_dual=False).get(0, block)
            shape = (self.size(element),)
        else:
            sources = sources % element[0].block_size
        return condition._replace(block=block, shape=shape, dofs=rich.dofs, sources=sources)

    def _combination(self, block: Combination, kinds: Kinds, kind: Kind) -> Improvement:
        assert kind.element is not None
        size, summands = self.size(kind.element), list(block.summands)
        whole = {s.vector: kind.element for s in summands if s.shape == (block.size,)}
        if len(whole) < len(summands) and (
            kind.is_dual or not all(f.is_nodal for f in kind.element)
        ):
            raise UnsupportedError("It adds a number to dofs that are not point values.")
        summands = [s._replace(shape=(size,)) if s.vector in whole else s for s in summands]
        adapters = self._adapters(whole, kinds, is_dual=kind.is_dual)
        return Improvement(Combination(summands, size), kind, adapters)

    def _indexing(self, block: Take | Put, place: Selection, kinds: Kinds) -> Improvement:
        rich = selected(place._replace(element=self.richer(place.element)), self.coordinates)
        part, size = part_element(place), self.size(place.element)
        relevant = kinds if place.where is None else kinds[:1]
        is_dual = any(kind and kind.is_dual for kind in relevant)
        if isinstance(block, Take):
            kind = SAME_LAYOUT if is_uniform(part) else Kind(part, is_dual)
            return Improvement(Take(rich.dofs, (size,), rich.dofs.shape), kind)
        elements = dict(enumerate((place.element, part)[: len(relevant)]))
        adapters = self._adapters(elements, kinds, is_dual=is_dual)
        if place.where is not None and kinds[1] is None:
            adapters[1] = Zeros(len(rich.dofs))
        return Improvement(Put(rich.dofs, size), Kind(place.element, is_dual), adapters)

    def _adapters(
        self, elements: dict[int, Element], kinds: Kinds, *, is_dual: bool
    ) -> dict[int, Block]:
        """For those of some inputs that are still in the recorded spaces."""
        return {
            index: Zeros(self.size(element)) if is_dual else self.embedding(element)
            for index, element in elements.items()
            if (kinds[index] or SAME_LAYOUT).element is None and not is_uniform(element)
        }
