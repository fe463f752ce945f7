"""Shape derivatives that a user has written into a form."""

from typing import Any

from ufl import classes

from adjointfem.errors import UnsupportedError
from adjointfem.kernels.structure import terminals
from adjointfem.kernels.symbolic import require_shape_derivative


def peel_shape_derivatives(integrand: Any) -> tuple[Any, tuple[Any, ...]]:
    """The integrand without them, and their directions, innermost first.

    UFL wants them outermost. They commute with constant factors and with other derivatives.
    """
    operands = integrand.ufl_operands
    if isinstance(integrand, classes.CoordinateDerivative):
        (inner, motions), (motion,) = peel_shape_derivatives(operands[0]), operands[2]
        if not isinstance(motion, classes.FormArgument):
            raise UnsupportedError(
                "The direction of a shape derivative must be a Function or a test function, "
                f"not {motion}. Interpolate it first."
            )
        require_shape_derivative(terminals(inner))
        return inner, (*motions, motion)
    if isinstance(integrand, classes.CoefficientDerivative):
        inner, motions = peel_shape_derivatives(operands[0])
        if any(motion is variable for motion in motions for variable in operands[1]):
            raise UnsupportedError(
                "A shape derivative is linear in its direction. To differentiate with respect to "
                "that, leave the direction out."
            )
        if motions:
            return classes.CoefficientDerivative(inner, *operands[1:]), motions
    elif isinstance(integrand, classes.Product):
        for factor, rest in (operands, operands[::-1]):
            if isinstance(rest, classes.CoefficientDerivative | classes.Product):
                inner, motions = peel_shape_derivatives(rest) if _is_uniform(factor) else (rest, ())
                if motions:
                    return factor * inner, motions
    return integrand, ()


def _is_uniform(expression: Any) -> bool:
    return all(
        all(field.family == "R" for field in terminal.ufl_element().fields)
        if isinstance(terminal, classes.Coefficient)
        else isinstance(terminal, classes.ConstantValue | classes.MultiIndex)
        for terminal in terminals(expression)
    )
