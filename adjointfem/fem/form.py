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
from adjointfem.kernels.jit import TEST_SPACE, Kernel, Rows, ffi
from adjointfem.kernels.template import Template
from adjointfem.linalg.vectors import aligned
from adjointfem.threads import in_parallel, thread_count

_DOUBLES = ffi.typeof("double[]")
_ROWS_IN_LANES = 6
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
        pointers = {slot: _pointer(values[slot], size) for slot, size in self._slot_sizes.items()}
        for run in runs:
            _launch(run, out, [pointers[slot] for slot in run.kernel.slots])

    def assemble(self, values: Sequence[Any]) -> np.ndarray:
        out = np.zeros(self.size)
        self.execute(self.runs, values, out)
        return out

    def assemble_rows(self, values: Sequence[Any], batches: Sequence[Any]) -> np.ndarray | None:
        """One result for each row of the batches that fill the last slots. None if it is zero.

        A batch with one row serves all rows. Many rows are fastest in Fortran order.
        """
        count = max(map(len, batches))
        if count >= _ROWS_IN_LANES:
            return self._assemble_in_lanes([*values, *batches], len(values), count)
        runs = self.runs
        if not runs:
            return None
        out = np.zeros((count, self.size))
        if count == 1:
            self.execute(runs, [*values, *batches], out)
            return out
        for row in range(count):
            self.execute(runs, [*values, *[batch[row % len(batch)] for batch in batches]], out[row])
        return out

    def _assemble_in_lanes(
        self, values: list[Any], first_batch: int, count: int
    ) -> np.ndarray | None:
        batched = tuple(s for s in range(first_batch, len(values)) if len(values[s]) > 1)
        rows = Rows(batched, 8 if -count % 16 >= 8 else 16)
        form = self._derived.get(rows) or self._derive(templates.for_rows, rows)
        if not form.runs:
            return None
        width, pointers = count + -count % rows.lanes, {}
        for slot, size in form._slot_sizes.items():
            value = values[slot]
            if slot in batched:
                value, size = value.reshape(count, -1).T, size * width
                value = np.pad(value, ((0, 0), (0, width - count))) if width > count else value
            pointers[slot] = _pointer(value, size)
        out = aligned(self.size * width, np.zeros).reshape(-1, width)
        for lane in range(0, width, rows.lanes):
            for run in form.runs:
                inputs = [pointers[s] + lane * (s in batched) for s in run.kernel.slots]
                _launch(run, out.reshape(-1)[lane:], inputs, width)
        return out.T[:count]


def bind(template: Template, domain: Domain, regions: tuple[Region, ...]) -> Form:
    return domain.keep((template, regions), lambda: Form(template, domain, regions))


def _pointer(value: Any, size: int) -> Any:
    array = np.ascontiguousarray(value, np.float64)
    if array.size != size:
        raise InputError(f"A form was given {array.size} values where it needs {size}.")
    return ffi.from_buffer(_DOUBLES, array)


def _launch(run: Run, out: np.ndarray, inputs: list[Any], width: int = 1) -> None:
    """Each thread adds a fixed share of the batches to its own array, so results repeat."""
    batches = len(run.region.batches)
    if run.work < _SHARED_WORK or run.work < _WORK_PER_ENTRY * out.size or thread_count() == 1:
        return _call(run, 0, batches, width, out, inputs)
    count = min(thread_count(), batches)

    def share(number: int) -> np.ndarray:
        target = np.zeros(out.size) if number else out
        ends = batches * number // count, batches * (number + 1) // count
        _call(run, *ends, width, target, inputs)
        return target

    for partial in in_parallel(share, count)[1:]:
        out += partial


def _call(run: Run, first: int, last: int, width: int, out: np.ndarray, inputs: list[Any]) -> None:
    kernel, size = run.kernel, run.kernel.scratch_bytes
    scratch = ffi.from_buffer(_DOUBLES, aligned(size // 8)) if size else ffi.NULL
    kernel.function(run.plan, first, last, width, ffi.from_buffer(_DOUBLES, out), scratch, inputs)
