"""Finite elements as small hashable descriptions, and their Basix and UFL counterparts."""

import math
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import basix
import basix.ufl
import numpy as np
import ufl

_BASIX_FAMILIES = {
    "P": basix.ElementFamily.P,
    "DG": basix.ElementFamily.P,
    "RT": basix.ElementFamily.RT,
    "BDM": basix.ElementFamily.BDM,
    "N1curl": basix.ElementFamily.N1E,
    "CR": basix.ElementFamily.CR,
    # Kernels see these two as cellwise constants; only their numbering differs.
    "R": basix.ElementFamily.P,
    "facet": basix.ElementFamily.P,
}


class Field(NamedTuple):
    """One element, repeated over the components of ``shape``, which interleave at each node.

    The family "R" has one node for the whole mesh and "facet" one for each facet. A ``dual``
    field stands for the element's degrees of freedom as functionals, for interpolation.
    """

    family: str
    cell: str
    degree: int
    shape: tuple[int, ...] = ()
    variant: str = "unset"
    dual: bool = False

    @property
    def block_size(self) -> int:
        return math.prod(self.shape)

    @property
    def nodes_per_cell(self) -> int:
        return int(basix_element(self).dim)

    @property
    def is_nodal(self) -> bool:
        """Whether each degree of freedom is the value at a point."""
        return self.family not in ("RT", "BDM", "N1curl")

    @property
    def numbering(self) -> tuple[str, int]:
        """Fields with the same numbering share their map from cells to nodes."""
        return ("dual" if self.dual else self.family), self.degree


Element: TypeAlias = tuple[Field, ...]
"""The fields of a space. More than one make a mixed space."""


@cache
def uniform(cell: str, shape: tuple[int, ...] = ()) -> Element:
    """The element of a value that is the same everywhere."""
    return (Field("R", cell, 0, shape),)


@cache
def basix_element(field: Field) -> Any:
    """The element of one component."""
    return basix.create_element(
        _BASIX_FAMILIES[field.family],
        basix.CellType[field.cell],
        field.degree,
        basix.LagrangeVariant[field.variant],
        discontinuous=field.family in ("DG", "R", "facet"),
    )


@cache
def ufl_element(element: Element) -> Any:
    """The UFL element, whose ``fields`` lead back to this description."""
    if len(element) > 1:
        result = basix.ufl.mixed_element([ufl_element((field,)) for field in element])
    elif element[0].shape:
        component = ufl_element((element[0]._replace(shape=()),))
        result = basix.ufl.blocked_element(component, element[0].shape)
    elif element[0].dual:
        result = _DegreesOfFreedom(basix_element(element[0]))
    else:
        wrap = _Real if element[0].family == "R" else basix.ufl.wrap_element
        result = wrap(basix_element(element[0]))
    result.fields = element
    return result


def coordinate_element(field: Field) -> Any:
    """UFL's coordinate element. It is continuous on a periodic mesh too, whose facets match."""
    return ufl_element((field._replace(family="P"),))


class _Variation(basix.ufl._BasixElement):
    """A Basix element that behaves differently, and so must not equal the original."""

    def __init__(self, element: Any) -> None:
        super().__init__(element)
        self._repr = f"{type(self).__name__}({self!r})"

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(self._repr)


class _Real(_Variation):
    """DG0 declared continuous, so that UFL lets it multiply a form."""

    @property
    def sobolev_space(self) -> Any:
        return ufl.H1


class _DegreesOfFreedom(_Variation):
    """Test functions ψᵢ with Σ_q ψᵢ(x_q)·f(x_q) = the i-th degree of freedom of f.

    With them, interpolation is a linear form whose quadrature points are the element's.
    """

    def __init__(self, element: Any) -> None:
        super().__init__(element)
        self._pullback = ufl.identity_pullback

    def tabulate(self, nderivs: int, points: np.ndarray) -> np.ndarray:
        weights = self._element.interpolation_matrix.reshape(self.dim, -1, len(points))
        return weights.transpose(2, 1, 0).reshape(1, len(points), -1).copy()
