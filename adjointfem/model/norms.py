"""Norms of fields and of errors."""

import re
from typing import Any

import ufl
from ufl.algorithms import estimate_total_polynomial_degree, expand_derivatives

from adjointfem.errors import FormError, InputError
from adjointfem.model.assembly import assemble
from adjointfem.model.constant import as_expression
from adjointfem.model.function import Function
from adjointfem.model.measures import dx

_DERIVATIVES = {"h1": ufl.grad, "h10": ufl.grad, "hdiv": ufl.div, "hcurl": ufl.curl}


def norm(v: Any, norm_type: str = "L2", mesh: Any = None) -> Any:
    """The "L2", "Lp" (such as "L1"), "H1", "H10" (seminorm), "Hdiv" or "Hcurl" norm."""
    integrand, power = _integrand(as_expression(v), norm_type)
    return assemble(integrand * dx(domain=mesh)) ** (1 / power)


def errornorm(
    u: Any, uh: Function, norm_type: str = "L2", degree_rise: int | None = None, mesh: Any = None
) -> Any:
    """The norm of ``u - uh``, with quadrature fine enough to see the error between the nodes."""
    exact = as_expression(u)
    if not isinstance(uh, Function):
        raise InputError(f"errornorm takes the computed Function second, not {uh!r}.")
    if exact.ufl_shape != uh.ufl_shape:
        raise FormError(f"The shapes differ: {exact.ufl_shape} and {uh.ufl_shape}.")
    integrand, power = _integrand(exact - uh, norm_type)
    finer = 2 * (uh.ufl_element().embedded_superdegree + (degree_rise or 2))
    degree = max(finer, estimate_total_polynomial_degree(expand_derivatives(integrand)))
    return assemble(integrand * dx(domain=uh.space.mesh(), degree=degree)) ** (1 / power)


def _integrand(expression: Any, norm_type: str) -> tuple[Any, int]:
    name, square = str(norm_type).lower(), ufl.inner(expression, expression)
    if name in _DERIVATIVES:
        derivative = _DERIVATIVES[name](expression)
        return ufl.inner(derivative, derivative) + (0 if name == "h10" else square), 2
    if not re.fullmatch(r"l[1-9]\d*", name):
        raise InputError(
            f"The norm {norm_type!r} is unknown. Use 'L2', 'L1', 'H1', 'H10', 'Hdiv' or 'Hcurl'."
        )
    power = int(name[1:])
    if power == 1 and not expression.ufl_shape:
        return abs(expression), 1
    return square ** (power // 2 if power % 2 == 0 else power / 2), power
