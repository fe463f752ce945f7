"""The sparsity pattern of a bilinear form, and its assembly into that pattern."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from adjointfem.fem.form import Form, Run
from adjointfem.fem.space import field_offsets
from adjointfem.kernels.elements import Element
from adjointfem.kernels.jit import LANES
from adjointfem.mesh import require_size

_ENTRIES_AT_ONCE = 1 << 18


class MatrixAssembler:
    """Assembles to CSR. A constrained dof's row and column hold only a 1 on the diagonal.

    With ``constrained`` given, the matrix is square and its whole diagonal is in the pattern.
    """

    def __init__(self, form: Form, constrained: np.ndarray | None = None) -> None:
        self.form = form
        test, trial = form.template.arguments
        self.shape = field_offsets(form.domain, test)[-1], field_offsets(form.domain, trial)[-1]
        entries = sum(len(run.kernel.entries) * len(run.region.batches) for run in form.runs)
        require_size("This matrix", entries * LANES // 4, 8 * entries * LANES)

        tables = []
        pattern = sparse.csr_array(self.shape, dtype=bool)
        for run in form.runs:
            rows = self._dof_table(run, test)
            columns = rows if trial == test else self._dof_table(run, trial)
            tables.append((rows, columns))
            pattern = pattern + self._couplings(run, rows, columns)
        if constrained is not None:
            pattern = _with_identity_rows(pattern, constrained)
        require_size("This matrix", pattern.nnz, 24 * pattern.nnz)
        pattern.sort_indices()
        self.indptr = pattern.indptr.astype(np.int32, copy=False)
        self.indices = pattern.indices.astype(np.int32, copy=False)

        # Places count from 1: entries outside the pattern go to place 0, which is thrown away.
        places = self.to_scipy(np.arange(1, pattern.nnz + 1, dtype=np.int32))
        self._runs = [
            form.plan(run.kernel, run.region, _positions(run, *dofs, places))
            for run, dofs in zip(form.runs, tables, strict=True)
        ]
        has_rows = constrained is not None and len(constrained)
        self._unit_places = self.indptr[constrained] if has_rows else None

    def assemble(self, values: Sequence[Any]) -> np.ndarray:
        data = np.zeros(len(self.indices) + 1)
        self.form.execute(self._runs, values, data)
        data = data[1:]
        if self._unit_places is not None:
            data[self._unit_places] = 1.0
        return data

    def to_scipy(self, data: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((data, self.indices, self.indptr), shape=self.shape)

    def _dof_table(self, run: Run, element: Element) -> np.ndarray:
        """Global dofs, indexed [batch, local dof in the kernel's order, lane]."""
        batches, _, sides = run.region.cells.shape
        parts = []
        for field, offset in zip(element, field_offsets(self.form.domain, element), strict=False):
            nodes = self.form.node_table(run.region, field)
            if len(element) == 1 and field.block_size == 1:
                return nodes
            components = np.arange(offset, offset + field.block_size, dtype=np.int32)
            dofs = nodes[:, :, None] * np.int32(field.block_size) + components[:, None]
            parts.append(dofs.reshape(batches, sides, -1, LANES))
        return np.concatenate(parts, axis=2).reshape(batches, -1, LANES)

    def _couplings(self, run: Run, rows: np.ndarray, columns: np.ndarray) -> sparse.csr_array:
        """Local rows that meet the same columns make a dense block in each element matrix."""
        local = np.zeros((rows.shape[1], columns.shape[1]), dtype=bool)
        local.flat[run.kernel.entries] = True
        masks, groups = np.unique(local, axis=0, return_inverse=True)
        blocks = [
            _incidence(rows, groups == group, self.shape[0]).T.tocsr()
            @ _incidence(columns, mask, self.shape[1])
            for group, mask in enumerate(masks)
            if mask.any()
        ]
        return sum(blocks[1:], blocks[0])


def _incidence(table: np.ndarray, chosen: np.ndarray, size: int) -> sparse.csr_array:
    """Which of the dofs each element touches with its chosen local ones."""
    dofs = (table if chosen.all() else table[:, chosen]).swapaxes(1, 2).ravel()
    starts = np.arange(0, len(dofs) + 1, np.count_nonzero(chosen), dtype=np.int32)
    return sparse.csr_array((np.ones(len(dofs), bool), dofs, starts), shape=(len(starts) - 1, size))


def _with_identity_rows(pattern: sparse.csr_array, constrained: np.ndarray) -> sparse.csr_array:
    is_free = np.ones(pattern.shape[0], dtype=bool)
    is_free[constrained] = False
    pattern.data = np.repeat(is_free, np.diff(pattern.indptr)) & is_free[pattern.indices]
    pattern.eliminate_zeros()
    return pattern + sparse.eye_array(len(is_free), dtype=bool, format="csr")


def _positions(run: Run, rows: np.ndarray, columns: np.ndarray, places: Any) -> np.ndarray:
    """Where each entry of each element matrix goes, indexed [batch, entry, lane]."""
    local_rows, local_columns = np.divmod(run.kernel.entries, columns.shape[1])
    positions = np.empty((len(rows), len(local_rows), LANES), dtype=np.int32)
    step = 1 + max(_ENTRIES_AT_ONCE, places.nnz // 8) // positions[0].size
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        found = places[rows[part, local_rows].ravel(), columns[part, local_columns].ravel()]
        positions[part] = found.reshape(-1, len(local_rows), LANES)
    return positions
