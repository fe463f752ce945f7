"""Function spaces."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import ufl

from adjointfem.blocks.indexing import Selection
from adjointfem.errors import InputError
from adjointfem.fem.space import field_offsets
from adjointfem.kernels.elements import Element, ufl_element
from adjointfem.model.display import space_table
from adjointfem.model.elements import (
    FiniteElement,
    TensorElement,
    VectorElement,
    described_element,
    fields_of,
)

if TYPE_CHECKING:
    from adjointfem.model.mesh import Mesh


class FunctionSpace(ufl.FunctionSpace):
    """A finite element space: ``FunctionSpace(mesh, "CG", 1)`` or ``FunctionSpace(mesh, element)``.

    A subspace, from ``sub``, remembers its ``parent`` and its ``index`` there.
    """

    parent: "FunctionSpace | None" = None
    index: int | None = None

    def __init__(
        self,
        mesh: "Mesh",
        family: Any,
        degree: int | None = None,
        name: str | None = None,
        variant: str | None = None,
    ) -> None:
        if not hasattr(mesh, "domain"):
            raise InputError(f"A function space needs an adjointfem Mesh first, not {mesh!r}.")
        described = FiniteElement(family, None, degree, variant) if type(family) is str else family
        self.domain = mesh.domain
        self.element: Element = fields_of(
            described, self.domain.topology.cell_type, self.domain.dimension
        )
        mesh.require_element(self.element)
        self.offsets = field_offsets(self.domain, self.element)
        self.name = name
        super().__init__(mesh, described_element(self.element))

    def mesh(self) -> "Mesh":
        return self.ufl_domain()  # type: ignore[no-any-return]

    def dim(self) -> int:
        """The number of dofs."""
        return self.offsets[-1]

    @cached_property
    def value_shape(self) -> tuple[int, ...]:
        return tuple(super().value_shape)

    @property
    def is_mixed(self) -> bool:
        return len(self.element) > 1

    @property
    def is_uniform(self) -> bool:
        """Whether its functions are the same everywhere."""
        return not self.is_mixed and self.element[0].family == "R"

    @property
    def data_shape(self) -> tuple[int, ...]:
        """The shape of a function's ``dat.data``; flat for a mixed space."""
        field = self.element[0]
        return (self.dim(),) if self.is_mixed else (self.dim() // field.block_size, *field.shape)

    @cached_property
    def zeros(self) -> np.ndarray:
        """The values that all new functions share."""
        return np.zeros(self.dim())

    def dof_coordinates(self) -> np.ndarray:
        """Where each row of ``dat.data`` sits, shape (nodes, geometric dimension).

        A moment of an RT, BDM or N1curl element is placed at the centre of its facet, edge or cell.
        """
        if self.is_mixed:
            raise InputError("Ask each field of a mixed space: W.sub(i).dof_coordinates().")
        return self.mesh().node_positions(self.element[0])

    def sub(self, index: int) -> "FunctionSpace":
        """A field of a mixed space, or a component of a vector or tensor space."""
        parts = self._parts
        if not isinstance(index, int | np.integer) or not -len(parts) <= index < len(parts):
            raise InputError(f"{self} has {len(parts)} subspaces, so there is no sub({index!r}).")
        return parts[index]

    @cached_property
    def _parts(self) -> tuple["FunctionSpace", ...]:
        first = self.element[0]
        if not self.is_mixed and not first.shape:
            return (self,)
        fields = self.element if self.is_mixed else [first._replace(shape=())] * first.block_size
        parts = tuple(space_on(self.mesh(), (field,)) for field in fields)
        for index, part in enumerate(parts):
            part.parent, part.index = self, index
        return parts

    @property
    def dofs_in_parent(self) -> slice:
        assert self.parent is not None and self.index is not None
        if self.parent.is_mixed:
            return slice(*self.parent.offsets[self.index : self.index + 2])
        return slice(self.index, None, self.parent.element[0].block_size)

    @property
    def selection(self) -> Selection:
        """Which field or component of its parent this subspace is."""
        assert self.parent is not None and self.index is not None
        place = (self.index, None) if self.parent.is_mixed else (0, self.index)
        return Selection(self.domain, self.parent.element, *place)

    @property
    def subspaces(self) -> tuple["FunctionSpace", ...]:
        return self._parts if self.is_mixed else (self,)

    def num_sub_spaces(self) -> int:
        return len(self.subspaces)

    def collapse(self) -> "FunctionSpace":
        """The same space, standing on its own."""
        return space_on(self.mesh(), self.element)

    def dual(self) -> "DualSpace":
        return DualSpace(self)

    def matches(self, other: "FunctionSpace") -> bool:
        """Whether the two lay out the same dofs on the same mesh."""
        return self.element == other.element and self.domain is other.domain

    def __len__(self) -> int:
        return len(self.element)

    def __iter__(self) -> Iterator["FunctionSpace"]:
        return iter(self.subspaces)

    def __getitem__(self, index: int) -> "FunctionSpace":
        return self.subspaces[index]

    def __mul__(self, other: "FunctionSpace") -> "FunctionSpace":
        return MixedFunctionSpace([self, other])

    def _repr_html_(self) -> str:
        return space_table(self)

    def __repr__(self) -> str:
        names = [
            f"{'CG' if f.family == 'P' else f.family}{f.degree}{list(f.shape) if f.shape else ''}"
            for f in self.element
        ]
        return f"FunctionSpace({' * '.join(names)}, {self.dim()} dofs, mesh {self.mesh().ufl_id()})"

    __str__ = __repr__


class DualSpace(ufl.functionspace.DualSpace):
    """The space of linear forms on a function space, where cofunctions live."""

    def __init__(self, primal: FunctionSpace) -> None:
        super().__init__(primal.mesh(), primal.ufl_element())
        self._primal_space = primal

    def dual(self) -> FunctionSpace:
        return self._primal_space

    def mesh(self) -> "Mesh":
        return self._primal_space.mesh()

    def dim(self) -> int:
        return self._primal_space.dim()

    def sub(self, index: int) -> "DualSpace":
        return self._primal_space.sub(index).dual()

    @property
    def value_shape(self) -> tuple[int, ...]:
        return self._primal_space.value_shape

    def __repr__(self) -> str:
        return f"{self._primal_space}.dual()"

    __str__ = __repr__


def space_on(mesh: "Mesh", element: Element) -> FunctionSpace:
    return FunctionSpace(mesh, ufl_element(element))


def require_space(space: Any, user: str) -> FunctionSpace:
    if not isinstance(space, FunctionSpace):
        raise InputError(f"{user} needs a FunctionSpace, not {space!r}.")
    return space


def VectorFunctionSpace(
    mesh: "Mesh",
    family: Any,
    degree: int | None = None,
    dim: int | None = None,
    name: str | None = None,
    variant: str | None = None,
) -> FunctionSpace:
    """A space of vectors with ``dim`` components; by default one for each coordinate."""
    return FunctionSpace(mesh, VectorElement(family, None, degree, dim, variant), name=name)


def TensorFunctionSpace(
    mesh: "Mesh",
    family: Any,
    degree: int | None = None,
    shape: tuple[int, ...] | None = None,
    symmetry: Any = None,
    name: str | None = None,
    variant: str | None = None,
) -> FunctionSpace:
    """A space of tensors, square in the geometric dimension unless ``shape`` is given."""
    element = TensorElement(family, None, degree, shape, symmetry, variant)
    return FunctionSpace(mesh, element, name=name)


def MixedFunctionSpace(spaces: Sequence[FunctionSpace], name: str | None = None) -> FunctionSpace:
    """The product of spaces on one mesh, also written ``V * Q``."""
    spaces = [require_space(space, "MixedFunctionSpace") for space in spaces]
    if len({space.domain for space in spaces}) != 1:
        raise InputError(f"A mixed space needs spaces on one mesh, but got {spaces}.")
    element = tuple(field for space in spaces for field in space.element)
    return FunctionSpace(spaces[0].mesh(), ufl_element(element), name=name)
