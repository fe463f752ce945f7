"""Elements as users describe them, before they are on a mesh."""

from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import Any

from adjointfem.errors import InputError, UnsupportedError
from adjointfem.kernels.elements import Element, Field, ufl_element
from adjointfem.mesh.reference import SIMPLICES

MAX_DEGREE = 15
_NAMES = {
    "P": ("CG", "P", "Lagrange", "Q"),
    "DG": ("DG", "DP", "DQ", "Discontinuous Lagrange"),
    "RT": ("RT", "N1div", "N1F", "RTF", "Raviart-Thomas"),
    "BDM": ("BDM", "N2div", "N2F", "BDMF", "Brezzi-Douglas-Marini"),
    "N1curl": ("N1curl", "N1E", "RTE", "Nedelec 1st kind H(curl)"),
    "CR": ("CR", "Crouzeix-Raviart"),
    "R": ("R", "Real"),
}
_FAMILIES = {name: family for family, names in _NAMES.items() for name in names}
_DEGREES = {"DG": (0, MAX_DEGREE), "CR": (1, 1), "R": (0, 0)}


@dataclass(frozen=True)
class FiniteElement:
    """A scalar Lagrange, Crouzeix-Raviart or real element, or an RT, BDM or N1curl one."""

    family: str
    cell: Any = None
    degree: int | None = None
    variant: str | None = None

    def __mul__(self, other: Any) -> "MixedElement":
        return MixedElement([self, other])

    def on(self, cell: str, dimension: int) -> Element:
        """The element's fields on a mesh of this cell type and geometric dimension."""
        own = getattr(self.cell, "cellname", self.cell)
        if own not in (None, cell):
            raise InputError(f"The element is for {own} cells, but the mesh has {cell} cells.")
        family = _FAMILIES.get(self.family) if isinstance(self.family, str) else None
        if family is None:
            known = ", ".join(names[0] for names in _NAMES.values())
            raise UnsupportedError(
                f"The element family {self.family!r} is not supported. The families are {known}."
            )
        if family not in ("P", "DG", "R") and (cell not in SIMPLICES or cell == "interval"):
            raise UnsupportedError(
                f"{self.family} elements are supported on triangles and tetrahedra, not on "
                f"{cell} cells."
            )
        degree = self._checked_degree(family)
        return (Field(family, cell, degree, (), self._nodes(family, degree)),)

    def _checked_degree(self, family: str) -> int:
        lowest, highest = _DEGREES.get(family, (1, MAX_DEGREE))
        degree = lowest if self.degree is None and lowest == highest else self.degree
        if not isinstance(degree, Integral) or not lowest <= int(degree) <= highest:
            allowed = f"from {lowest} to {highest}" if lowest < highest else lowest
            hint = " Cellwise constants are 'DG' of degree 0." if degree == 0 else ""
            raise InputError(f"{self.family} elements have degree {allowed}, not {degree!r}.{hint}")
        return int(degree)

    def _nodes(self, family: str, degree: int) -> str:
        """Basix's name for the placement of the nodes, which follows Firedrake's."""
        lagrange = family in ("P", "DG")
        if self.variant not in (None, *(("spectral", "equispaced") if lagrange else ("integral",))):
            raise UnsupportedError(
                f"The variant {self.variant!r} of {self.family} elements is not supported. "
                "Lagrange elements may be 'spectral' or 'equispaced'."
            )
        if degree == 0 or family == "CR":
            return "unset"
        if not lagrange:
            return "legendre"
        if self.variant == "equispaced" or (family == "P" and degree <= 2):
            return "equispaced"
        return "gll_isaac" if family == "P" else "gl_isaac"


class TensorElement:
    """One scalar element for each component of a tensor, square unless ``shape`` is given."""

    _default_rank = 2

    def __init__(
        self,
        family: Any,
        cell: Any = None,
        degree: int | None = None,
        shape: tuple[int, ...] | None = None,
        symmetry: Any = None,
        variant: str | None = None,
    ) -> None:
        if symmetry:
            raise UnsupportedError(
                "Symmetric tensor elements are not supported. Use a full tensor space, or a "
                "vector space and as_matrix."
            )
        if shape is not None and not all(isinstance(n, Integral) and n > 0 for n in shape):
            raise InputError(f"The sizes of a vector or tensor must be positive, not {shape!r}.")
        is_element = isinstance(family, FiniteElement) or hasattr(family, "fields")
        self.component = family if is_element else FiniteElement(family, cell, degree, variant)
        self.shape = shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.component!r}, shape={self.shape})"

    def __mul__(self, other: Any) -> "MixedElement":
        return MixedElement([self, other])

    def on(self, cell: str, dimension: int) -> Element:
        field, *others = fields_of(self.component, cell, dimension)
        if others or field.shape or not field.is_nodal:
            raise UnsupportedError(
                f"{field.family} elements are vectors already; use FunctionSpace for them."
            )
        shape = (dimension,) * self._default_rank if self.shape is None else self.shape
        return (field._replace(shape=tuple(map(int, shape))),)


class VectorElement(TensorElement):
    """One scalar element for each of ``dim`` components; by default one for each coordinate."""

    _default_rank = 1

    def __init__(
        self,
        family: Any,
        cell: Any = None,
        degree: int | None = None,
        dim: int | None = None,
        variant: str | None = None,
    ) -> None:
        super().__init__(family, cell, degree, None if dim is None else (dim,), variant=variant)


class MixedElement:
    """Several elements side by side. Nested ones are flattened."""

    def __init__(self, *elements: Any) -> None:
        (first, *_) = elements
        self.elements = tuple(first if isinstance(first, list | tuple) else elements)

    def __repr__(self) -> str:
        return f"MixedElement({list(self.elements)})"

    def __mul__(self, other: Any) -> "MixedElement":
        return MixedElement([self, other])

    def on(self, cell: str, dimension: int) -> Element:
        return tuple(
            field for element in self.elements for field in fields_of(element, cell, dimension)
        )


def fields_of(element: Any, cell: str, dimension: int) -> Element:
    """The fields of one of the elements above, or of what a space's ``ufl_element()`` returned."""
    if hasattr(element, "on"):
        return element.on(cell, dimension)  # type: ignore[no-any-return]
    if not hasattr(element, "fields"):
        raise UnsupportedError(
            f"{element!r} is not one of adjointfem's elements. Name a family and a degree, or "
            "use FiniteElement, VectorElement, TensorElement or MixedElement."
        )
    if element.fields[0].cell != cell:
        raise InputError(
            f"The element is for {element.fields[0].cell} cells, but the mesh has {cell} cells."
        )
    return element.fields  # type: ignore[no-any-return]


class _Described:
    """Firedrake's questions to an element. In Basix, ``degree`` is no method."""

    fields: Element

    def degree(self) -> int:
        return max(field.degree for field in self.fields)

    def family(self) -> str:
        if len(self.fields) > 1:
            return "Mixed"
        return max(_NAMES[self.fields[0].family], key=len)


@cache
def described_element(element: Element) -> Any:
    """The UFL element that a space shows to users."""
    plain = ufl_element(element)
    result: Any = object.__new__(type(type(plain).__name__, (_Described, type(plain)), {}))
    vars(result).update(vars(plain))
    return result
