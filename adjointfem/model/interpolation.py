"""Interpolation of expressions into function spaces."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import ufl
from ufl import classes

from adjointfem.errors import FormError
from adjointfem.kernels.elements import uniform
from adjointfem.kernels.structure import terminals
from adjointfem.mesh import interval_mesh
from adjointfem.model.constant import as_expression
from adjointfem.model.function import Function
from adjointfem.model.mesh import Mesh
from adjointfem.model.operation import Derived, Operation, taped
from adjointfem.model.reading import Reader
from adjointfem.model.space import FunctionSpace, require_space
from adjointfem.tape.copy import Copy


class Gaps(NamedTuple):
    """Whether nodes outside an expression's mesh are allowed, and what they take: a number or
    the values of a function."""

    allowed: bool = False
    value: Any = None

    def filling(self, space: FunctionSpace) -> Function:
        return self.value if isinstance(self.value, Function) else Function(space, self.value)


_NO_GAPS = Gaps()


@taped
def interpolate(
    expr: Any, V: Any, *, allow_missing_dofs: bool = False, default_missing_val: float | None = None
) -> Function:
    """The interpolant of a UFL expression in the space V.

    As in Firedrake the result is symbolic: it follows the expression's coefficients, until it is
    written to or made a control. ``assemble`` of it, or ``Function(V).interpolate(expr)``, is a
    function that keeps the present values.

    The expression may be on other meshes, and V on a VertexOnlyMesh. With ``allow_missing_dofs``,
    nodes outside the other meshes take ``default_missing_val``, or zero.
    """
    if isinstance(V, Function):
        return V.interpolate(
            expr, allow_missing_dofs=allow_missing_dofs, default_missing_val=default_missing_val
        )
    gaps = Gaps(allow_missing_dofs, default_missing_val)
    return following(V, interpolation(expr, require_space(V, "interpolate"), gaps=gaps))


def following(space: FunctionSpace, operation: Operation) -> Function:
    """A function whose values are always the operation's."""
    return Function(space, Derived(operation))


def interpolation(
    value: Any, space: FunctionSpace, nodes: np.ndarray | None = None, *, gaps: Gaps = _NO_GAPS
) -> Operation:
    """The dofs of an expression. Given ``nodes``, the other dofs may be left at zero."""
    expression = as_expression(value)
    if isinstance(expression, Function) and expression.space.matches(space):
        return Operation(Copy(), [expression])
    require_shape(expression, space, "The expression")
    if space.is_uniform:
        return uniform_value(expression, (space.dim(),))
    reader = Reader(space.mesh())
    reader.add_expression(expression)
    if others := reader.meshes - {space.mesh()}:
        from adjointfem.model.transfer import transfer

        return transfer(expression, space, others, nodes, gaps)
    regions = tuple(space.domain.interpolation_region(field, nodes) for field in space.element)
    return Operation(*reader.interpolation(space.element, regions, (space.dim(),)))


def require_shape(expression: Any, space: FunctionSpace, what: str) -> None:
    if expression.ufl_shape != space.value_shape or expression.ufl_free_indices:
        raise FormError(
            f"{what} has shape {expression.ufl_shape}, but the values of {space} have shape "
            f"{space.value_shape}."
        )


def is_uniform(expression: Any) -> bool:
    """Whether an expression holds only numbers, constants and functions in "R" spaces."""
    return all(
        isinstance(terminal, classes.ConstantValue | classes.MultiIndex | classes.Label)
        or (isinstance(terminal, Function) and terminal.space.is_uniform)
        for terminal in terminals(expression)
    )


def uniform_value(expression: Any, shape: tuple[int, ...] | None = None) -> Operation:
    """The value of an expression in constants, by interpolation on a mesh of one cell."""
    if not is_uniform(expression):
        raise FormError(
            f"{expression} varies in space, so it is not one value. Use assemble or project to "
            "take its integral or its mean."
        )
    mesh, element = _single_cell(), uniform("interval", expression.ufl_shape)
    reader = Reader(mesh)
    reader.add_expression(ufl.as_ufl(expression))
    regions = (mesh.domain.interpolation_region(element[0]),)
    shape = expression.ufl_shape if shape is None else shape
    return Operation(*reader.interpolation(element, regions, shape))


@cache
def _single_cell() -> Mesh:
    return Mesh(interval_mesh(1, 0.0, 1.0))
