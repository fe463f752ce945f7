"""Wraps a loop tree in the loop over batches of cells, with its gather and its scatter.

    void kernel(int64 *plan, int64 first, int64 last, int64 width, double *out, void *scratch,
                double **slots)

``plan`` holds the address of the batch table, that of the matrix positions, the addresses of the
node tables in ``Kernel.tables``, then the offsets of the fields in ``Kernel.offsets``. A row of
the batch table is (lanes in use, local facet on each side, permutation of the second side). Node
tables and positions are int32, indexed [batch][entry][lane]; spare lanes repeat a cell.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from adjointfem.errors import UnsupportedError
from adjointfem.kernels.elements import Element, Field
from adjointfem.kernels.emitter import Emitter, Index, Integer, Number
from adjointfem.kernels.frontend import LoopTree
from adjointfem.kernels.jit import BATCH_COLUMNS, LANES, TEST_SPACE, Kernel
from adjointfem.kernels.lowering import Lowering
from adjointfem.kernels.symbolic import Part
from adjointfem.kernels.tree import Accesses

MAX_ELEMENT_TENSOR = 4_000_000
UNROLLED_DOFS = 32


class Run(NamedTuple):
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


def _runs(owner: int, element: Element, sides: int, start: int = 0) -> Iterator[Run]:
    for side in range(sides):
        for number, field in enumerate(element):
            yield Run(owner, number, field, side, start, field.block_size)
            start += field.nodes_per_cell * field.block_size


class Driver:
    """What is common to the two ways of filling the lanes."""

    def __init__(
        self,
        name: str,
        tree: LoopTree,
        part: Part,
        slots: tuple[Element, ...],
        arguments: tuple[Element, ...],
        lanes: int = LANES,
    ) -> None:
        self.code = Emitter(name, lanes)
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
            "coordinate_dofs": [Run(0, 0, position, s, s * length, 3) for s in range(sides)],
            "w": [run for s, start in offsets.items() for run in _runs(s, slots[s], sides, start)],
        }
        sizes = {
            "coordinate_dofs": sides * length,
            "w": sum(sides * _local_size(slots[slot]) for slot in offsets),
        }
        self._read = {name: self._accesses.entries(name, size) for name, size in sizes.items()}
        for array, runs in self._inputs.items():
            runs[:] = [run for run in runs if run.components(self._read[array])]
        self._outputs: list[Run] = []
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
        self._values = {
            slot: code.load_scalar("ptr", "%slots", n) for n, slot in enumerate(self._slots)
        }
        self._total = code.allocate(1)
        code.store(self._total, 0, 0.0)
        code.loop(Integer("%first"), Integer("%last"), self._batch, unroll=False)
        if not self._arguments:
            self._add_total()
        pointers = ["out", "scratch", "slots"]
        parameters = ["ptr noalias %plan", "i64 %first", "i64 %last", "i64 %width"]
        parameters += [f"ptr noalias %{name}" for name in pointers]
        entries = np.flatnonzero(self._written).tolist() if len(self._arguments) == 2 else []
        return code.text(parameters), Kernel(
            name=code.name,
            regions=list(self._part.regions),
            slots=self._slots,
            tables=[list(numbering) for numbering in self._tables],
            offsets=[list(pair) for pair in self._offsets],
            entries=entries,
            scratch_bytes=code.scratch_vectors * code.lanes * 8,
            work=code.work,
        )

    def _batch(self, batch: Index) -> None:
        in_use, first_facet, second_facet, permutation = (
            self.code.load_index(self._batches, self.code.index(BATCH_COLUMNS, batch, column))
            for column in range(BATCH_COLUMNS)
        )
        self._integers: dict[str, list[Index]] = {
            "entity_local_index": [first_facet, second_facet],
            "quadrature_permutation": [0, permutation],
        }
        self._assemble(batch, in_use)

    def _assemble(self, batch: Index, in_use: Integer) -> None:
        raise NotImplementedError

    def _add_total(self) -> None:
        raise NotImplementedError

    def _element_tensor(self, fetch: Callable[[Run, Index, list[int]], list[Number]]) -> str:
        """Gather what ``fetch`` gives for the components at each local node, and run the tree."""
        code = self.code
        arrays = {name: code.allocate(max(len(read), 1)) for name, read in self._read.items()}

        def gather(name: str, run: Run, local: Index) -> None:
            components = run.components(self._read[name])
            for component, value in zip(components, fetch(run, local, components), strict=True):
                code.store(
                    arrays[name], code.index(run.stride, local, run.start + component), value
                )

        for name, runs in self._inputs.items():
            for run in runs:
                self._for_nodes(run, partial(gather, name, run))
        size = len(self._written)
        tensor = arrays["A"] = code.allocate(size)
        code.loop(0, size, lambda entry: code.store(tensor, entry, 0.0), unroll=size <= 256)
        pointwise = self._part.rule.kind == "interpolation"
        Lowering(code, arrays, self._integers, self._accesses.assigned, pointwise).run(
            self._tree.body
        )
        return tensor

    def _scatter(self, batch: Index, lane: Index, add: Callable[[Index, Index], None]) -> None:
        """Call ``add(entry, dof)`` for each entry of one cell's element vector."""

        def scatter_node(run: Run, local: Index) -> None:
            node = self._node(run, batch, local, lane)

            def add_components() -> None:
                for component in run.components(self._written):
                    entry = self.code.index(run.stride, local, run.start + component)
                    add(entry, self._dof(run, node, component))

            if run.field.dual:
                self.code.when(self._is_owned(node), add_components)
            else:
                add_components()

        for run in self._outputs:
            self._for_nodes(run, partial(scatter_node, run))

    def _node(self, run: Run, batch: Index, local: Index, lane: Index) -> Index:
        """The global node, which is negative for a dof that another cell interpolates."""
        if run.field.numbering[0] == "R":
            return 0
        code, count = self.code, run.field.nodes_per_cell
        entry = code.index(self._sides * count, batch, code.index(1, local, run.side * count))
        table = self._table_addresses[run.field.numbering]
        return code.load_index(table, code.index(LANES, entry, lane))

    def _is_owned(self, node: Index) -> str:
        return self.code.let(f"icmp sge i64 {self.code.integer(node)}, 0")

    def _dof(self, run: Run, node: Index, component: int) -> Index:
        start = self._field_starts.get((run.owner, run.number), 0)
        return self.code.index(run.field.block_size, node, self.code.index(1, component, start))

    def _read_dof(
        self, run: Run, node: Index, component: int, kind: str, load: Callable[[str, Index], str]
    ) -> str:
        """What ``load(slot, dof)`` gives, or zero for a dof that another cell interpolates."""
        code, values = self.code, self._values[run.owner]
        if not run.field.dual:
            return load(values, self._dof(run, node, component))
        owned = self._is_owned(node)
        safe = Integer(code.let(f"select i1 {owned}, i64 {code.integer(node)}, i64 0"))
        value = load(values, self._dof(run, safe, component))
        return code.let(f"select i1 {owned}, {kind} {value}, {kind} zeroinitializer")

    def _read_number(self, run: Run, node: Index, component: int) -> str:
        return self._read_dof(
            run, node, component, "double", partial(self.code.load_scalar, "double")
        )

    def _for_nodes(self, run: Run, body: Callable[[Index], None]) -> None:
        count = run.field.nodes_per_cell
        self.code.loop(0, count, body, count == 1 or count * run.field.block_size <= UNROLLED_DOFS)
