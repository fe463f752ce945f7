"""Splits UFL into a hashable structure with numbered slots, and what fills the slots.

Slot 0 holds the coordinates. Then come the operands (functions and parameters) in the order met,
then the literal numbers. Forms that differ only in what fills the slots share their kernels.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import ufl
from ufl import classes

from adjointfem.errors import FormError, UnsupportedError
from adjointfem.kernels.elements import Element, Field, uniform

UNKNOWN = 1
"""The slot of the unknown in a residual."""

_SMALL_INTEGER = 4
_INTEGRAL_TYPES = ("cell", "exterior_facet", "interior_facet")
_UNSUPPORTED = {
    classes.BesselI: "bessel_I",
    classes.BesselK: "bessel_K",
    classes.CellAvg: "cell_avg (project onto DG0 instead)",
    classes.FacetAvg: "facet_avg",
    classes.ComplexValue: "A complex number",
    classes.Constant: "ufl.Constant (use adjointfem.Constant)",
    classes.ExternalOperator: "ExternalOperator",
    classes.Interpolate: "ufl.Interpolate (use adjointfem.interpolate)",
}


class Parameter(classes.ConstantValue):
    """A UFL terminal with the same value everywhere, which is only known when a kernel runs."""

    ufl_shape: tuple[int, ...] = ()


class Integral(NamedTuple):
    """Integrals of one group share a quadrature degree where the user chose none.

    That degree is the estimate for their integrands, plus ``margin``.
    """

    root: int
    kind: str
    region: int
    group: int = 0
    sign: int = 1
    degree: int | None = None
    scheme: str = "default"
    margin: int = 0


class Structure(NamedTuple):
    """Each node is a UFL class name with the numbers of its operands, or a tag with data.

    An interpolation has one integral, of the kind "interpolation", and a dual test element.
    """

    nodes: tuple[tuple[Any, ...], ...]
    integrals: tuple[Integral, ...]
    slots: tuple[Element, ...]
    arguments: tuple[Element, ...]


class Extraction:
    """Reads forms or an expression. Spaces must have an ``element``.

    ``stand_in`` may replace a geometric quantity by an operand that holds its values.
    """

    def __init__(self, coordinates: Field, stand_in: Callable[[Any], Any]) -> None:
        self.operands: list[Any] = []
        self.literals: list[float] = []
        self.regions: list[tuple[str, Any]] = []
        self.meshes: set[Any] = set()
        self.argument_spaces: dict[int, Any] = {}
        self._stand_in = stand_in
        self._slots: list[Element] = [(coordinates,)]
        self._cell = coordinates.cell
        self._integrals: list[Integral] = []
        self._nodes: dict[tuple[Any, ...], int] = {}
        self._visited: dict[int, int] = {}
        self._slot_of: dict[int, int] = {}
        self._counters: dict[Any, int] = {}
        self._solves_for_trial = False

    def solve_for(self, unknown: Any, *, trial: bool) -> None:
        """Reserve the unknown's slot, for the trial function or for the unknown itself."""
        self._solves_for_trial = trial
        self.operands.append(unknown)
        self._slots.append(unknown.ufl_function_space().element)
        if not trial:
            self._slot_of[id(unknown)] = UNKNOWN

    def add_form(self, form: Any, *, sign: int = 1, degree: int | None = None) -> None:
        group = len(self._integrals)
        self._visited.clear()
        for integral in form.integrals():
            kind = integral.integral_type()
            if kind not in _INTEGRAL_TYPES:
                raise UnsupportedError(
                    f"Integrals of the type '{kind}' are not supported. Use dx, ds or dS."
                )
            self.meshes.add(integral.ufl_domain())
            root = self._visit(integral.integrand())
            rule = _quadrature(integral.metadata(), degree)
            tags = integral.subdomain_id()
            for tag in tags if isinstance(tags, tuple) else (tags,):
                if (kind, tag) not in self.regions:
                    self.regions.append((kind, tag))
                region = self.regions.index((kind, tag))
                self._integrals.append(Integral(root, kind, region, group, sign, *rule))

    def add_expression(self, expression: Any) -> None:
        self._integrals.append(Integral(self._visit(expression), "interpolation", 0))

    def structure(self, target: Element | None = None) -> Structure:
        """What has been read, with ``target`` the element that an expression is interpolated to."""
        spaces = self.argument_spaces
        arguments = tuple(spaces[number].element for number in sorted(spaces))
        if target is not None:
            arguments = (tuple(field._replace(dual=True) for field in target),)
        elif self._solves_for_trial:
            arguments = arguments[:1]
        slots = (*self._slots, *[uniform(self._cell)] * len(self.literals))
        return Structure(tuple(self._nodes), tuple(self._integrals), slots, arguments)

    def _visit(self, root: Any) -> int:
        # A loop, because sums built term by term are deeper than Python's stack.
        visited, nodes, stack = self._visited, self._nodes, [root]
        while stack:
            expression = stack[-1]
            if id(expression) in visited:
                stack.pop()
                continue
            kind = type(expression)
            if kind in _UNSUPPORTED:
                raise UnsupportedError(f"{_UNSUPPORTED[kind]} is not supported in forms.")
            if expression._ufl_is_terminal_:
                node = self._terminal(expression)
            else:
                operands, fixed = _split_off_fixed_number(expression)
                waiting = [operand for operand in operands if id(operand) not in visited]
                if waiting:
                    stack += waiting[::-1]
                    continue
                numbers = [visited[id(operand)] for operand in operands]
                if fixed is not None:
                    position, value = fixed
                    numbers.insert(position, nodes.setdefault(("number", value), len(nodes)))
                node = (kind.__name__, *numbers)
            visited[id(expression)] = nodes.setdefault(node, len(nodes))
            stack.pop()
        return visited[id(root)]

    def _terminal(self, terminal: Any) -> tuple[Any, ...]:
        if isinstance(terminal, classes.MultiIndex):
            return ("indices", *[self._index(index) for index in terminal])
        if isinstance(terminal, classes.Coefficient | Parameter):
            return ("slot", self._slot(terminal))
        if isinstance(terminal, classes.Argument):
            return self._argument(terminal)
        if isinstance(terminal, classes.RealValue):
            value = terminal.value()
            if isinstance(value, int) and abs(value) <= _SMALL_INTEGER:
                return ("number", value)
            if value not in self.literals:
                self.literals.append(value)
            return ("literal", self.literals.index(value))
        if isinstance(terminal, classes.GeometricQuantity):
            self.meshes.add(terminal._domain)
            operand = self._stand_in(terminal)
            if operand is None:
                return ("geometry", type(terminal).__name__)
            return ("slot", self._slot(operand))
        if isinstance(terminal, classes.Zero):
            indices = [self._count(("index", count)) for count in terminal.ufl_free_indices]
            return ("zero", terminal.ufl_shape, tuple(indices), terminal.ufl_index_dimensions)
        if isinstance(terminal, classes.Label):
            return ("label", self._count(("label", terminal.count())))
        if isinstance(terminal, classes.Identity | classes.PermutationSymbol):
            return ("tensor", type(terminal).__name__, terminal.ufl_shape[0])
        raise UnsupportedError(f"{type(terminal).__name__} is not supported in forms.")

    def _index(self, index: Any) -> int:
        """A fixed index as it is; a free one as a negative number."""
        if isinstance(index, classes.FixedIndex):
            return int(index)
        return self._count(("index", index.count()))

    def _count(self, label: Any) -> int:
        return self._counters.setdefault(label, -1 - len(self._counters))

    def _slot(self, operand: Any) -> int:
        if id(operand) not in self._slot_of:
            if isinstance(operand, Parameter):
                element = uniform(self._cell, operand.ufl_shape)
            else:
                space = _own_space(operand)
                element = space.element
                if len(element) == 1 and element[0].family == "R":
                    element = uniform(self._cell, element[0].shape)
                else:
                    self.meshes.add(space.ufl_domain())
            self._slot_of[id(operand)] = len(self._slots)
            self._slots.append(element)
            self.operands.append(operand)
        return self._slot_of[id(operand)]

    def _argument(self, argument: Any) -> tuple[Any, ...]:
        space, number = _own_space(argument), argument.number()
        self.meshes.add(space.ufl_domain())
        other = self.argument_spaces.setdefault(number, space)
        if other.element != space.element:
            raise FormError(
                f"The form has {'trial' if number else 'test'} functions from two spaces, {other} "
                f"and {space}. Take them from one mixed space, with TestFunctions(V * Q)."
            )
        return ("trial",) if number == 1 and self._solves_for_trial else ("argument", number)


def _own_space(function: Any) -> Any:
    space = function.ufl_function_space()
    if not hasattr(space, "element"):
        raise FormError(
            f"The form holds {function}, which belongs to a plain UFL space and has no values. "
            "Make it from adjointfem's FunctionSpace."
        )
    return space


def _split_off_fixed_number(operator: Any) -> tuple[Sequence[Any], tuple[int, float] | None]:
    """The operands, less a number that shapes the code: a Bessel order or a simple exponent."""
    operands = operator.ufl_operands
    if isinstance(operator, classes.Power):
        exponent = operands[1]
        if isinstance(exponent, classes.RealValue) and float(2 * exponent.value()).is_integer():
            return operands[:1], (1, _simplest(exponent.value()))
    elif isinstance(operator, classes.BesselFunction):
        order = float(operands[0])
        if not order.is_integer():
            raise UnsupportedError(f"Bessel functions need a whole order, not {order}.")
        return operands[1:], (0, int(order))
    return operands, None


def _simplest(value: float) -> float:
    return int(value) if float(value).is_integer() else value


def _quadrature(metadata: dict[str, Any], default_degree: int | None) -> tuple[int | None, str]:
    degree = metadata.get("quadrature_degree", default_degree)
    scheme = metadata.get("quadrature_rule", "default")
    if degree is not None and (degree != int(degree) or degree < 0):
        raise FormError(f"A quadrature degree must be a whole number from 0 up, not {degree!r}.")
    if scheme not in ("default", "vertex", "GLL", "canonical"):
        raise UnsupportedError(
            f"The quadrature scheme {scheme!r} is not supported. "
            "Use 'default', 'canonical', 'vertex' or 'GLL'."
        )
    return (None if degree is None else int(degree)), scheme


def terminals(root: Any) -> list[Any]:
    """The distinct terminals of an expression."""
    return list(ufl.corealg.traversal.traverse_unique_terminals(root))
