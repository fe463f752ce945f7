"""Differentiation of forms whose quadrature rules are already fixed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import ufl
from ufl import classes
from ufl.algorithms.apply_derivatives import apply_derivatives

from adjointfem.errors import UnsupportedError
from adjointfem.kernels.elements import Element, ufl_element, uniform
from adjointfem.kernels.structure import terminals

# UFL builds these from vertex positions, whose shape derivative it silently takes as zero.
_NOT_SHAPE_DIFFERENTIABLE = (
    classes.CellDiameter,
    classes.Circumradius,
    classes.MinCellEdgeLength,
    classes.MaxCellEdgeLength,
    classes.MinFacetEdgeLength,
    classes.MaxFacetEdgeLength,
    classes.CellVertices,
    classes.CellEdgeVectors,
    classes.FacetEdgeVectors,
    classes.CellOrigin,
    classes.FacetOrigin,
)


class Rule(NamedTuple):
    """Where a kernel evaluates. For "interpolation", ``degree`` is the number of the field."""

    kind: str
    degree: int
    scheme: str


class Term(NamedTuple):
    """An integrand, differentiated along each of ``motions`` of the mesh.

    UFL takes shape derivatives after all others, so they wait here until compilation.
    """

    integrand: Any
    motions: tuple[Any, ...] = ()


class Part(NamedTuple):
    """What one kernel computes: a sum of terms, over each of some regions."""

    rule: Rule
    regions: tuple[int, ...]
    terms: tuple[Term, ...]


@dataclass(frozen=True)
class SymbolicForm:
    mesh: Any
    coefficients: tuple[Any, ...]
    arguments: tuple[Any, ...]
    parts: tuple[Part, ...]

    def acting(self) -> "SymbolicForm":
        if self.arguments:
            (test,) = self.arguments
            return self.substituted(test, ufl.Coefficient(test.ufl_function_space()))
        weight = ufl.Coefficient(space_of(self.mesh, uniform(self.mesh.ufl_cell().cellname)))
        parts = []
        for part in self.parts:
            factor = weight("+") if part.rule.kind == "interior_facet" else weight
            terms = tuple(Term(factor * term.integrand, term.motions) for term in part.terms)
            parts.append(part._replace(terms=terms))
        return replace(self, coefficients=(*self.coefficients, weight), parts=tuple(parts))

    def by_cell(self, cells: Element) -> "SymbolicForm":
        test = ufl.Argument(space_of(self.mesh, cells), 0)
        parts = []
        for part in self.parts:
            factor = ufl.avg(test) if part.rule.kind == "interior_facet" else test
            terms = tuple(Term(factor * term.integrand, term.motions) for term in part.terms)
            parts.append(part._replace(terms=terms))
        return replace(self, arguments=(test,), parts=tuple(parts))

    def substituted(self, argument: Any, coefficient: Any) -> "SymbolicForm":
        """The form with a coefficient in place of its last argument."""

        def substitute(term: Term) -> Term:
            motions = tuple(coefficient if m is argument else m for m in term.motions)
            return Term(ufl.replace(term.integrand, {argument: coefficient}), motions)

        parts = tuple(p._replace(terms=tuple(map(substitute, p.terms))) for p in self.parts)
        is_new = not any(coefficient is known for known in self.coefficients)
        return replace(
            self,
            coefficients=(*self.coefficients, coefficient) if is_new else self.coefficients,
            arguments=self.arguments[:-1],
            parts=parts,
        )

    def directional(self, slots: tuple[int, ...]) -> "SymbolicForm":
        directions = {s: ufl.Coefficient(self.coefficients[s].ufl_function_space()) for s in slots}
        coefficients = (*self.coefficients, *directions.values())
        return replace(self, coefficients=coefficients, parts=self._derivative(directions))

    def gradient(self, slot: int) -> "SymbolicForm":
        argument = ufl.Argument(self.coefficients[slot].ufl_function_space(), len(self.arguments))
        arguments = (*self.arguments, argument)
        return replace(self, arguments=arguments, parts=self._derivative({slot: argument}))

    def _derivative(self, directions: dict[int, Any]) -> tuple[Part, ...]:
        parts = []
        for part in self.parts:
            terms = [new for term in part.terms for new in self._term_derivative(term, directions)]
            if terms:
                parts.append(part._replace(terms=tuple(terms)))
        return tuple(parts)

    def _term_derivative(self, term: Term, directions: dict[int, Any]) -> Iterator[Term]:
        present = terminals(term.integrand)
        total = classes.Zero()
        for slot, direction in directions.items():
            coefficient = self.coefficients[slot]
            if slot == 0:
                require_shape_derivative(present)
                yield Term(term.integrand, (*term.motions, direction))
            elif any(terminal is coefficient for terminal in present):
                lists = classes.ExprList(coefficient), classes.ExprList(direction)
                derivative = classes.CoefficientDerivative(
                    term.integrand, *lists, classes.ExprMapping()
                )
                total += apply_derivatives(derivative)
            for index, motion in enumerate(term.motions):
                if motion is coefficient:
                    motions = (*term.motions[:index], direction, *term.motions[index + 1 :])
                    yield Term(term.integrand, motions)
        if not isinstance(total, classes.Zero):
            yield Term(total, term.motions)


def require_shape_derivative(present: list[Any]) -> None:
    for terminal in present:
        if isinstance(terminal, _NOT_SHAPE_DIFFERENTIABLE):
            raise no_shape_derivative(type(terminal).__name__)


def no_shape_derivative(name: str) -> UnsupportedError:
    return UnsupportedError(
        f"{name} has no shape derivative. Measure the cell with "
        "CellVolume(mesh) ** (1 / dimension) or FacetArea(mesh), which have one."
    )


def space_of(mesh: Any, element: Element) -> Any:
    return ufl.FunctionSpace(mesh, ufl_element(element))
