"""Kernels with one cell in each lane."""

from collections.abc import Callable

import numpy as np

from adjointfem.kernels.driver import UNROLLED_DOFS, Driver, Run
from adjointfem.kernels.emitter import Index, Integer, Number, Real
from adjointfem.kernels.jit import LANES


class CellDriver(Driver):
    """Gathers and scatters lane by lane, which beats the gather instructions of most processors."""

    def _assemble(self, batch: Index, in_use: Integer) -> None:
        code = self.code

        def fetch(run: Run, local: Index, components: list[int]) -> list[Number]:
            nodes = [self._node(run, batch, local, lane) for lane in range(LANES)]
            if nodes[0] == 0:
                return [Real(code.splat(self._read_number(run, 0, c))) for c in components]
            return [
                code.from_lanes([self._read_number(run, n, c) for n in nodes]) for c in components
            ]

        tensor = self._element_tensor(fetch)
        if not self._arguments:
            lanes = f"<{LANES} x i64> <{', '.join(f'i64 {lane}' for lane in range(LANES))}>"
            mask = code.let(f"icmp slt {lanes}, {code.splat(in_use.name, 'i64')}")
            value = code.select(mask, code.load(tensor), 0.0)
            code.store(self._total, 0, code.add(code.load(self._total), value))
            return

        def scatter(lane: Index) -> None:
            def add(entry: Index, place: Index) -> None:
                value = code.load_scalar("double", tensor, code.index(LANES, entry, lane))
                code.add_to_scalar("%out", place, value)

            (self._scatter if len(self._arguments) == 1 else self._scatter_matrix)(batch, lane, add)

        code.loop(0, in_use, scatter, unroll=False)

    def _add_total(self) -> None:
        for lane in range(LANES):
            self.code.add_to_scalar("%out", 0, self.code.load_scalar("double", self._total, lane))

    def _scatter_matrix(
        self, batch: Index, lane: Index, add: Callable[[Index, Index], None]
    ) -> None:
        code, entries = self.code, np.flatnonzero(self._written)
        is_short = len(entries) <= UNROLLED_DOFS + 4
        table = "" if is_short or self._written.all() else code.table(entries.astype(np.int32))

        def add_entry(number: Index) -> None:
            if isinstance(number, int):
                entry: Index = int(entries[number])
            else:
                entry = code.load_index(table, number) if table else number
            where = code.index(LANES, code.index(len(entries), batch, number), lane)
            add(entry, code.load_index(self._positions, where))

        code.loop(0, len(entries), add_entry, unroll=is_short)
