"""``assign``: copies, arrays, linear combinations and nodewise expressions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import ufl
from ufl import classes

from adjointfem.blocks.combination import Combination, Summand
from adjointfem.blocks.indexing import Take
from adjointfem.errors import FormError, InputError
from adjointfem.kernels.structure import terminals
from adjointfem.model.constant import Constant, as_expression, holds_expression
from adjointfem.model.field import DiscreteField
from adjointfem.model.function import Cofunction, Function
from adjointfem.model.interpolation import interpolation, is_uniform, require_shape, uniform_value
from adjointfem.model.operation import Derived, Fixed, Operand, Operation
from adjointfem.model.space import FunctionSpace
from adjointfem.tape.copy import Copy
from adjointfem.tape.numbers import TapedNumber, as_version
from adjointfem.tape.recording import record
from adjointfem.tape.version import Version

Terms = list[tuple[Any, Any]]
"""(weight, term) pairs. A weight is a number or an expression in constants."""


def assigned(target: DiscreteField, value: Any) -> Version:
    """The version that ``target.assign(value)`` stores."""
    space = target.space
    if isinstance(value, type(target)) and value.space.matches(space):
        return record(Copy(), [value.tape_version()])[0]
    if isinstance(value, ufl.BaseForm) != isinstance(target, Cofunction) and (
        isinstance(value, ufl.BaseForm | Function)
    ):
        raise InputError(
            f"A {type(value).__name__} cannot be assigned to a {type(target).__name__}: one is "
            "dual to the other. Use .riesz_representation()."
        )
    if isinstance(value, ufl.BaseForm):
        from adjointfem.model.assembly import assemble_vector

        return assemble_vector(value, space)
    if isinstance(value, int | float):
        return Version(space.zeros if value == 0 else np.full(space.dim(), float(value)))
    if isinstance(value, np.ndarray | TapedNumber | list | tuple) and not holds_expression(value):
        version = as_version(value)
        if version.value.shape not in ((), space.value_shape) or (
            space.is_mixed and version.value.shape == (space.dim(),)
        ):
            return _from_dofs(version, space, is_taped=not isinstance(value, np.ndarray))
        value = Constant(version)
    expression = as_expression(value)
    if space.is_uniform:
        if expression.ufl_shape == space.value_shape:
            return uniform_value(expression, (space.dim(),)).run()
    elif expression.ufl_shape or not is_uniform(expression):
        require_shape(expression, space, "The assigned value")
    terms = _linear_terms(expression, space, None)
    return (_nodewise(expression, space) if terms is None else combination(terms, space)).run()


def _from_dofs(version: Version, space: FunctionSpace, *, is_taped: bool) -> Version:
    shape = version.value.shape
    if shape not in (space.data_shape, (space.dim(),)):
        raise InputError(
            f"An array of shape {shape} does not fit {space}, whose dofs have shape "
            f"{space.data_shape} and whose values have shape {space.value_shape}."
        )
    if not is_taped:
        return Version(np.ascontiguousarray(version.value).reshape(-1))
    return record(Take(slice(None), shape, (space.dim(),)), [version])[0]


def combination(terms: Sequence[tuple[Any, Any]], space: FunctionSpace) -> Operation:
    """The sum of weighted fields of this space and of values that are the same at each node."""
    operands: list[Operand] = []
    summands = []
    for weight, term in terms:
        factor, position = 1.0, None
        if isinstance(weight, int | float | classes.RealValue | classes.Zero):
            factor = float(weight)
        else:
            position = len(operands)
            operands.append(_uniform_operand(weight))
        is_field = isinstance(term, DiscreteField) and term.space.matches(space)
        shape = (space.dim(),) if is_field else term.ufl_shape
        summands.append(Summand(factor, position, len(operands), shape))
        operands.append(term if is_field else _uniform_operand(term))
    return Operation(Combination(summands, space.dim()), operands)


def _uniform_operand(expression: Any) -> Operand:
    if isinstance(expression, Constant):
        return expression
    if isinstance(expression, classes.RealValue):
        return Fixed(Version(np.float64(expression.value())))
    return Derived(uniform_value(expression))


def _linear_terms(expression: Any, space: FunctionSpace, free: Any) -> Terms | None:
    """None unless it is a linear combination. ``free`` are the indices of an enclosing tensor."""
    if isinstance(expression, classes.Zero):
        return []
    if isinstance(expression, Function) and expression.space.matches(space):
        return [(1, expression)]
    if not expression.ufl_free_indices and is_uniform(expression):
        repeats = not expression.ufl_shape or expression.ufl_shape == space.element[0].shape
        return (
            [(1, expression)] if repeats and not (space.is_mixed and expression.ufl_shape) else None
        )
    operands = expression.ufl_operands
    if isinstance(expression, classes.ComponentTensor):
        return _linear_terms(operands[0], space, operands[1])
    if isinstance(expression, classes.Indexed):
        is_whole = free is not None and operands[1] == free
        return _linear_terms(operands[0], space, None) if is_whole else None
    if isinstance(expression, classes.Sum):
        left, right = (_linear_terms(operand, space, free) for operand in operands)
        return None if left is None or right is None else left + right
    if isinstance(expression, classes.Product | classes.Division):
        divides = isinstance(expression, classes.Division)
        for scaled, scale in (operands,) if divides else (operands, operands[::-1]):
            if not scale.ufl_free_indices and is_uniform(scale):
                terms = _linear_terms(scaled, space, free)
                factor = 1 / scale if divides else scale
                return None if terms is None else [(factor * w, term) for w, term in terms]
    return None


def _nodewise(expression: Any, space: FunctionSpace) -> Operation:
    """At the nodes of one Lagrange space, nodewise arithmetic is interpolation."""
    nodes = {field._replace(shape=()) for field in space.element}
    for terminal in terminals(expression):
        if isinstance(terminal, Function) and not terminal.space.is_uniform:
            own = {field._replace(shape=()) for field in terminal.space.element}
            if own != nodes or terminal.space.domain is not space.domain:
                raise FormError(
                    f"assign works node by node, but {terminal} is in {terminal.space} and the "
                    f"target is in {space}. Use interpolate or project."
                )
            if not all(field.is_nodal for field in own):
                raise FormError(
                    f"The dofs of {space} are not point values, so only linear combinations can "
                    "be assigned. Use interpolate or project."
                )
    return interpolation(expression, space)
