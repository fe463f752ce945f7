"""Wraps a loop tree in the loop over batches of cells, with its gather and its scatter.

    void kernel(int64 *plan, int64 first, int64 last, double *out, void *scratch, double *slot...)

``plan`` holds the address of the batch table, that of the matrix positions, the addresses of the
node tables in ``Kernel.tables``, then the offsets of the fields in ``Kernel.offsets``. A row of
the batch table is (lanes in use, local facet on each side, permutation of the second side). Node
tables and positions are int32, indexed [batch][entry][lane]; spare lanes repeat a cell.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from adjointfem.errors import UnsupportedError
from adjointfem.kernels.elements import Element, Field
from adjointfem.kernels.emitter import Emitter, Index, Integer, Real
from adjointfem.kernels.frontend import LoopTree
from adjointfem.kernels.jit import BATCH_COLUMNS, LANES, TEST_SPACE, Kernel
from adjointfem.kernels.lowering import Lowering
from adjointfem.kernels.symbolic import Part
from adjointfem.kernels.tree import Accesses

MAX_ELEMENT_TENSOR = 4_000_000
_UNROLLED_DOFS = 32


class _Run(NamedTuple):
    """One field's dofs on one side, in a local array at ``start + stride * node + component``."""

    owner: int
    number: int
    field: Field
    side: int
    start: int
    stride: int

    def components(self, touched: np.ndarray) -> list[int]:
        local = touched[self.start : self.start + self.stride * self.field.nodes_per_cell]
        used = local.reshape(-1, self.stride)[:, : self.field.block_size].any(axis=0)
        return np.flatnonzero(used).tolist()


def _local_size(element: Element) -> int:
    return sum(field.nodes_per_cell * field.block_size for field in element)


def _runs(owner: int, element: Element, sides: int, start: int = 0) -> Iterator[_Run]:
    for side in range(sides):
        for number, field in enumerate(element):
            yield _Run(owner, number, field, side, start, field.block_size)
            start += field.nodes_per_cell * field.block_size


class Driver:
    def __init__(
        self,
        name: str,
        tree: LoopTree,
        part: Part,
        slots: tuple[Element, ...],
        arguments: tuple[Element, ...],
    ) -> None:
        self.code = Emitter(name, LANES)
        self._tree, self._part, self._arguments = tree, part, arguments
        self._sides = sides = 2 if part.rule.kind == "interior_facet" else 1
        self._accesses = Accesses(tree.body)
        size = int(np.prod([sides * _local_size(element) for element in arguments]))
        if size > MAX_ELEMENT_TENSOR:
            raise UnsupportedError(
                f"The element matrix has {size:,} entries, and the limit is "
                f"{MAX_ELEMENT_TENSOR:,}. Use elements of a lower degree."
            )
        self._written = self._accesses.entries("A", size)

        (position,) = slots[0]
        length = 3 * position.nodes_per_cell  # FFCx pads coordinates to three components
        offsets = tree.slot_offsets
        self._inputs = {
            "coordinate_dofs": [_Run(0, 0, position, s, s * length, 3) for s in range(sides)],
            "w": [run for s, start in offsets.items() for run in _runs(s, slots[s], sides, start)],
        }
        sizes = {
            "coordinate_dofs": sides * length,
            "w": sum(sides * _local_size(slots[slot]) for slot in offsets),
        }
        self._read = {name: self._accesses.entries(name, size) for name, size in sizes.items()}
        for array, runs in self._inputs.items():
            runs[:] = [run for run in runs if run.components(self._read[array])]
        self._outputs: list[_Run] = []
        if len(arguments) == 1:
            runs = list(_runs(TEST_SPACE, arguments[0], sides))
            self._outputs = [run for run in runs if run.components(self._written)]
        inputs = [run for runs in self._inputs.values() for run in runs]
        self._slots = sorted({run.owner for run in inputs})
        mapped = [run for run in inputs + self._outputs if run.field.numbering[0] != "R"]
        self._tables = sorted({run.field.numbering for run in mapped})
        self._offsets = sorted({(r.owner, r.number) for r in inputs + self._outputs if r.number})

    @property
    def vanishes(self) -> bool:
        return not self._written.any()

    def write(self) -> tuple[str, Kernel]:
        """The function's text, and what its caller must know."""
        code = self.code
        plan = [
            code.load_scalar("i64", "%plan", entry)
            for entry in range(2 + len(self._tables) + len(self._offsets))
        ]
        self._batches, self._positions, *tables = [
            code.let(f"inttoptr i64 {entry} to ptr") for entry in plan[: 2 + len(self._tables)]
        ]
        self._table_addresses = dict(zip(self._tables, tables, strict=True))
        starts = map(Integer, plan[2 + len(self._tables) :])
        self._field_starts = dict(zip(self._offsets, starts, strict=True))
        self._total = code.allocate(1)
        code.store(self._total, 0, 0.0)
        code.loop(Integer("%first"), Integer("%last"), self._batch, unroll=False)
        if not self._arguments:
            for lane in range(LANES):
                code.add_to_scalar("%out", 0, code.load_scalar("double", self._total, lane))
        parameters = ["ptr noalias %plan", "i64 %first", "i64 %last", "ptr noalias %out"]
        parameters += ["ptr noalias %scratch", *(f"ptr noalias %slot{s}" for s in self._slots)]
        entries = np.flatnonzero(self._written).tolist() if len(self._arguments) == 2 else []
        return code.text(parameters), Kernel(
            name=code.name,
            regions=list(self._part.regions),
            slots=self._slots,
            tables=[list(numbering) for numbering in self._tables],
            offsets=[list(pair) for pair in self._offsets],
            entries=entries,
            scratch_bytes=code.scratch_vectors * LANES * 8,
            work=code.work,
        )

    def _batch(self, batch: Index) -> None:
        code = self.code
        in_use, first_facet, second_facet, permutation = (
            code.load_index(self._batches, code.index(BATCH_COLUMNS, batch, column))
            for column in range(BATCH_COLUMNS)
        )
        arrays = {name: code.allocate(max(len(read), 1)) for name, read in self._read.items()}
        for name, runs in self._inputs.items():
            for run in runs:
                self._gather(run, run.components(self._read[name]), arrays[name], batch)
        tensor = arrays["A"] = code.allocate(len(self._written))
        size = len(self._written)
        code.loop(0, size, lambda entry: code.store(tensor, entry, 0.0), unroll=size <= 256)
        integers: dict[str, list[Index]] = {
            "entity_local_index": [first_facet, second_facet],
            "quadrature_permutation": [0, permutation],
        }
        pointwise = self._part.rule.kind == "interpolation"
        Lowering(code, arrays, integers, self._accesses.assigned, pointwise).run(self._tree.body)

        if not self._arguments:
            lanes = f"<{LANES} x i64> <{', '.join(f'i64 {lane}' for lane in range(LANES))}>"
            mask = code.let(f"icmp slt {lanes}, {code.splat(in_use.name, 'i64')}")
            value = code.select(mask, code.load(tensor), 0.0)
            code.store(self._total, 0, code.add(code.load(self._total), value))
            return
        scatter = self._scatter_vector if len(self._arguments) == 1 else self._scatter_matrix
        code.loop(0, in_use, lambda lane: scatter(tensor, batch, lane), unroll=False)

    def _field_values(self, run: _Run) -> str:
        values = "%out" if run.owner == TEST_SPACE else f"%slot{run.owner}"
        return self.code.at("double", values, self._field_starts.get((run.owner, run.number), 0))

    def _node(self, run: _Run, batch: Index, local: Index, lane: Index) -> Index:
        """The global node, which is negative for a dof that another cell interpolates."""
        if run.field.numbering[0] == "R":
            return 0
        code, count = self.code, run.field.nodes_per_cell
        entry = code.index(self._sides * count, batch, code.index(1, local, run.side * count))
        table = self._table_addresses[run.field.numbering]
        return code.load_index(table, code.index(LANES, entry, lane))

    def _for_nodes(self, run: _Run, body: Any) -> None:
        count = run.field.nodes_per_cell
        self.code.loop(0, count, body, count == 1 or count * run.field.block_size <= _UNROLLED_DOFS)

    def _gather(self, run: _Run, components: list[int], array: str, batch: Index) -> None:
        code, values = self.code, self._field_values(run)

        def fetch(node: Index, component: int) -> str:
            if not run.field.dual:
                position = code.index(run.field.block_size, node, component)
                return code.load_scalar("double", values, position)
            owned = code.let(f"icmp sge i64 {code.integer(node)}, 0")
            safe = Integer(code.let(f"select i1 {owned}, i64 {code.integer(node)}, i64 0"))
            position = code.index(run.field.block_size, safe, component)
            value = code.load_scalar("double", values, position)
            return code.let(f"select i1 {owned}, double {value}, double 0.0")

        def gather_node(local: Index) -> None:
            nodes = [self._node(run, batch, local, lane) for lane in range(LANES)]
            for component in components:
                if nodes[0] == 0:
                    vector = Real(code.splat(fetch(0, component)))
                else:
                    vector = code.from_lanes([fetch(node, component) for node in nodes].__getitem__)
                code.store(array, code.index(run.stride, local, run.start + component), vector)

        self._for_nodes(run, gather_node)

    def _scatter_vector(self, tensor: str, batch: Index, lane: Index) -> None:
        for run in self._outputs:
            self._scatter_run(run, tensor, batch, lane)

    def _scatter_run(self, run: _Run, tensor: str, batch: Index, lane: Index) -> None:
        code, values = self.code, self._field_values(run)

        def scatter_node(local: Index) -> None:
            node = self._node(run, batch, local, lane)

            def add() -> None:
                for component in run.components(self._written):
                    entry = code.index(run.stride, local, run.start + component)
                    value = code.load_scalar("double", tensor, code.index(LANES, entry, lane))
                    position = code.index(run.field.block_size, node, component)
                    code.add_to_scalar(values, position, value)

            if run.field.dual:
                code.when(code.let(f"icmp sge i64 {code.integer(node)}, 0"), add)
            else:
                add()

        self._for_nodes(run, scatter_node)

    def _scatter_matrix(self, tensor: str, batch: Index, lane: Index) -> None:
        code, entries = self.code, np.flatnonzero(self._written)
        is_short = len(entries) <= _UNROLLED_DOFS + 4
        table = "" if is_short or self._written.all() else code.table(entries.astype(np.int32))

        def add(number: Index) -> None:
            if isinstance(number, int):
                entry: Index = int(entries[number])
            else:
                entry = code.load_index(table, number) if table else number
            value = code.load_scalar("double", tensor, code.index(LANES, entry, lane))
            where = code.index(LANES, code.index(len(entries), batch, number), lane)
            code.add_to_scalar("%out", code.load_index(self._positions, where), value)

        code.loop(0, len(entries), add, unroll=is_short)
