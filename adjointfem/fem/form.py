"""A template on a mesh: assembly of numbers, vectors and the entries of matrices."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from adjointfem.errors import InputError
from adjointfem.fem.domain import Domain
from adjointfem.fem.region import Region
from adjointfem.fem.space import field_offsets
from adjointfem.kernels import template as templates
from adjointfem.kernels.elements import Field
from adjointfem.kernels.jit import TEST_SPACE, Kernel, ffi
from adjointfem.kernels.template import Template

_SCRATCH_ALIGNMENT = 64


class Run(NamedTuple):
    """One kernel over one region. ``arrays`` keeps alive what ``plan`` points to."""

    kernel: Kernel
    region: Region
    plan: Any
    arrays: list[np.ndarray]


class Form:
    """Values come as one array for each slot, the coordinates first."""

    def __init__(self, template: Template, domain: Domain, regions: tuple[Region, ...]) -> None:
        self.template = template
        self.domain = domain
        self.regions = regions
        self._derived: dict[Any, Form] = {}

    @cached_property
    def size(self) -> int:
        """The length of an assembled vector; 1 for a functional."""
        arguments = self.template.arguments
        return field_offsets(self.domain, arguments[0])[-1] if arguments else 1

    @cached_property
    def acting(self) -> "Form":
        return Form(templates.acting(self.template), self.domain, self.regions)

    def directional(self, slots: tuple[int, ...]) -> "Form":
        return self._derived.get(slots) or self._derive(templates.directional, slots)

    def gradient(self, slot: int) -> "Form":
        return self._derived.get(slot) or self._derive(templates.gradient, slot)

    def _derive(self, rule: Any, slots: Any) -> "Form":
        form = self._derived[slots] = Form(rule(self.template, slots), self.domain, self.regions)
        return form

    @cached_property
    def runs(self) -> list[Run]:
        pairs = [(k, self.regions[number]) for k in self.template.kernels for number in k.regions]
        return [self.plan(kernel, region) for kernel, region in pairs if len(region.batches)]

    def node_table(self, region: Region, field: Field) -> np.ndarray:
        return region.table(field.numbering, lambda: self.domain.nodes(field).cell_nodes)

    def plan(self, kernel: Kernel, region: Region, positions: np.ndarray | None = None) -> Run:
        template = self.template
        elements = dict(enumerate(template.slots))
        if template.arguments:
            elements[TEST_SPACE] = template.arguments[0]
        fields = {field.numbering: field for element in elements.values() for field in element}
        arrays = [region.batches, region.batches if positions is None else positions]
        arrays += [self.node_table(region, fields[tuple(key)]) for key in kernel.tables]  # type: ignore[index]
        offsets = [field_offsets(self.domain, elements[s])[field] for s, field in kernel.offsets]
        plan = ffi.new("int64_t[]", [array.ctypes.data for array in arrays] + offsets)
        return Run(kernel, region, plan, arrays)

    @cached_property
    def _slot_sizes(self) -> dict[int, int]:
        slots = self.template.slots
        return {s: field_offsets(self.domain, slots[s])[-1] for s in self.template.slots_read}

    def execute(self, runs: list[Run], values: Sequence[Any], out: np.ndarray) -> None:
        """Add the runs' contributions to ``out``, a contiguous array of the size they expect."""
        pointers = {}
        for slot, size in self._slot_sizes.items():
            array = np.ascontiguousarray(values[slot], np.float64)
            if array.size != size:
                raise InputError(
                    f"A form was given {array.size} values for a space of {size} dofs."
                )
            pointers[slot] = ffi.from_buffer(array)
        target = ffi.from_buffer(out)
        for kernel, region, plan, _ in runs:
            scratch = _scratch(kernel.scratch_bytes) if kernel.scratch_bytes else ffi.NULL
            inputs = [pointers[slot] for slot in kernel.slots]
            kernel.function(plan, 0, len(region.batches), target, scratch, *inputs)

    def assemble(self, values: Sequence[Any]) -> np.ndarray:
        out = np.zeros(self.size)
        self.execute(self.runs, values, out)
        return out

    def assemble_rows(self, values: Sequence[Any], batches: Sequence[Any]) -> np.ndarray | None:
        """One result for each row of the batches that fill the last slots. None if it is zero.

        A batch with one row serves all rows.
        """
        if not self.runs:
            return None
        out = np.zeros((max(map(len, batches)), self.size))
        for row in range(len(out)):
            rows = [batch[row % len(batch)] for batch in batches]
            self.execute(self.runs, [*values, *rows], out[row])
        return out


def bind(template: Template, domain: Domain, regions: tuple[Region, ...]) -> Form:
    return domain.keep((template, regions), lambda: Form(template, domain, regions))


def _scratch(size: int) -> Any:
    space = np.empty(size + _SCRATCH_ALIGNMENT, dtype=np.uint8)
    return ffi.from_buffer(space[-space.ctypes.data % _SCRATCH_ALIGNMENT :])
