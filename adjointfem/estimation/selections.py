"""The dofs that views and Dirichlet conditions stand for, in any space."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adjointfem.blocks.indexing import Selection
from adjointfem.errors import MeshError, UnsupportedError
from adjointfem.fem.space import boundary_nodes, field_offsets
from adjointfem.kernels.elements import Element
from adjointfem.tape.block import Batches, LinearBlock, State, Value


class Selected(NamedTuple):
    """Nodes, their dofs in the selected field or component, and those in the whole space."""

    nodes: np.ndarray
    own_dofs: np.ndarray
    dofs: np.ndarray


def part_element(selection: Selection) -> Element:
    """The element of the selected field or component."""
    field = selection.element[selection.field]
    return (field if selection.component is None else field._replace(shape=()),)


def selected(selection: Selection, coordinates: np.ndarray) -> Selected:
    domain, element, number, component, where = selection
    field = element[number]
    if where is None:
        nodes = np.arange(domain.nodes(field).size)
    else:
        try:
            nodes = boundary_nodes(domain, field, where, coordinates).astype(np.intp)
        except MeshError as error:
            raise UnsupportedError(
                f"A condition selects no dof of {field.family}{field.degree}. Pin a vertex of a "
                f"continuous field, or give a nullspace. {error}"
            ) from None
    start, width = field_offsets(domain, element)[number], field.block_size
    if component is not None:
        return Selected(nodes, nodes, start + nodes * width + component)
    own = (nodes[:, None] * width + np.arange(width)).ravel()
    return Selected(nodes, own, start + own)


class Zeros(LinearBlock):
    """The counterpart of a vector whose form is not on the tape. Only zero has one."""

    def __init__(self, size: int) -> None:
        self._size = size

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        if np.any(inputs[0]):
            raise UnsupportedError(
                "It uses a Cofunction whose form is not on the tape, and which therefore cannot "
                "be tested with richer functions. Assemble it while recording."
            )
        return [np.zeros(self._size)]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        return [None]
