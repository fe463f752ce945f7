"""Kernels with one row of a batch in each lane, which go through the cells one by one."""

from adjointfem.kernels.driver import Driver, Run
from adjointfem.kernels.elements import Element
from adjointfem.kernels.emitter import Index, Integer, Number, Real
from adjointfem.kernels.frontend import LoopTree
from adjointfem.kernels.jit import Rows
from adjointfem.kernels.symbolic import Part


class RowDriver(Driver):
    """The batched slots and the result have ``width`` values for each dof.

    So they move as whole vectors, and what the rows have in common is computed once.
    """

    def __init__(
        self,
        name: str,
        tree: LoopTree,
        part: Part,
        slots: tuple[Element, ...],
        arguments: tuple[Element, ...],
        rows: Rows,
    ) -> None:
        super().__init__(name, tree, part, slots, arguments, rows.lanes)
        self._batched = rows.slots

    def _assemble(self, batch: Index, in_use: Integer) -> None:
        self.code.loop(0, in_use, lambda cell: self._cell(batch, cell), unroll=False)

    def _cell(self, batch: Index, cell: Index) -> None:
        code = self.code

        def fetch(run: Run, local: Index, components: list[int]) -> list[Number]:
            node = self._node(run, batch, local, cell)
            if run.owner not in self._batched:
                return [Real(code.splat(self._read_number(run, node, c))) for c in components]
            return [Real(self._read_dof(run, node, c, code.vector, self._load)) for c in components]

        tensor = self._element_tensor(fetch)
        if self._arguments:
            self._scatter(batch, cell, lambda entry, dof: self._add(dof, code.load(tensor, entry)))
        else:
            code.store(self._total, 0, code.add(code.load(self._total), code.load(tensor)))

    def _add_total(self) -> None:
        self._add(0, self.code.load(self._total))

    def _address(self, values: str, dof: Index) -> str:
        place = Integer(self.code.let(f"mul nsw i64 {self.code.integer(dof)}, %width"))
        return self.code.at("double", values, place)

    def _load(self, values: str, dof: Index) -> str:
        return self.code.let(f"load {self.code.vector}, ptr {self._address(values, dof)}, align 8")

    def _add(self, dof: Index, value: Number) -> None:
        code = self.code
        total = code.real(code.add(Real(self._load("%out", dof)), value))
        code.do(f"store {code.vector} {total}, ptr {self._address('%out', dof)}, align 8")
