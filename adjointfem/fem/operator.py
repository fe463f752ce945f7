"""The matrices of one bilinear form, ready to solve with."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from adjointfem import linalg
from adjointfem.fem.form import Form
from adjointfem.fem.matrix import MatrixAssembler
from adjointfem.fem.space import field_offsets, node_positions


class Operator:
    """Finds a matrix by the values that it really depends on, so equal ones share factors."""

    def __init__(
        self,
        form: Form,
        constrained: np.ndarray,
        options: linalg.SolverOptions,
        nullspace: np.ndarray | None,
        transpose_nullspace: np.ndarray | None,
    ) -> None:
        self.form = form
        self.options = options
        self.nullspace = nullspace
        self.transpose_nullspace = transpose_nullspace
        element = form.template.arguments[1]
        offsets = field_offsets(form.domain, element)
        fields = tuple(
            linalg.Field(offsets[n], offsets[n + 1], field.block_size, field.degree)
            for n, field in enumerate(element)
        )
        self.layout = linalg.Layout(
            dimension=form.domain.topology.dimension,
            fields=fields,
            coordinates=self._node_positions,
            constrained=constrained,
        )

    def _node_positions(self, number: int) -> np.ndarray:
        domain, field = self.form.domain, self.form.template.arguments[1][number]
        return node_positions(domain, field, domain.initial_coordinates)

    @cached_property
    def assembler(self) -> MatrixAssembler:
        return MatrixAssembler(self.form, self.layout.constrained)

    @cached_property
    def _family(self) -> linalg.SystemFamily:
        return linalg.SystemFamily(
            self.assembler.indptr,
            self.assembler.indices,
            self.layout,
            options=self.options,
            nullspace=self.nullspace,
            transpose_nullspace=self.transpose_nullspace,
        )

    def system(self, values: Sequence[Any]) -> linalg.LinearSystem:
        dependencies = tuple([values[slot] for slot in self.form.template.slots_read])
        return self._family.system(dependencies, lambda: self.assembler.assemble(values))


def operator_of(
    form: Form,
    constrained: np.ndarray,
    options: linalg.SolverOptions,
    nullspace: np.ndarray | None = None,
    transpose_nullspace: np.ndarray | None = None,
) -> Operator:
    arrays = constrained, nullspace, transpose_nullspace
    key = (form, options, *[None if array is None else array.tobytes() for array in arrays])
    return form.domain.keep(
        key, lambda: Operator(form, constrained, options, nullspace, transpose_nullspace)
    )
