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
from adjointfem.threads import in_parallel, thread_count

_SCRATCH_ALIGNMENT = 64
# The instructions above which a second thread pays for waking it, and for its own result array.
_SHARED_WORK, _WORK_PER_ENTRY = 8_000_000, 40


class Run(NamedTuple):
    """One kernel over one region. ``arrays`` keeps alive what ``plan`` points to."""

    kernel: Kernel
    region: Region
    plan: Any
    arrays: list[np.ndarray]
    work: int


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
        return Run(kernel, region, plan, arrays, kernel.work * len(region.batches))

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
        for run in runs:
            inputs = [pointers[slot] for slot in run.kernel.slots]
            if run.work < _SHARED_WORK + _WORK_PER_ENTRY * out.size or thread_count() == 1:
                _call(run, 0, len(run.region.batches), out, inputs)
            else:
                _call_in_parallel(run, out, inputs)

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


def _call(run: Run, first: int, last: int, out: np.ndarray, inputs: list[Any]) -> None:
    kernel, scratch = run.kernel, ffi.NULL
    if kernel.scratch_bytes:
        space = np.empty(kernel.scratch_bytes + _SCRATCH_ALIGNMENT, dtype=np.uint8)
        scratch = ffi.from_buffer(space[-space.ctypes.data % _SCRATCH_ALIGNMENT :])
    kernel.function(run.plan, first, last, ffi.from_buffer(out), scratch, *inputs)


def _call_in_parallel(run: Run, out: np.ndarray, inputs: list[Any]) -> None:
    """Each thread adds a fixed share of the batches to its own array, so results repeat."""
    batches = len(run.region.batches)
    count = min(thread_count(), batches)

    def share(number: int) -> np.ndarray:
        target = np.zeros(out.size) if number else out
        _call(run, batches * number // count, batches * (number + 1) // count, target, inputs)
        return target

    for partial in in_parallel(share, count)[1:]:
        out += partial
