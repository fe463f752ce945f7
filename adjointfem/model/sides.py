"""UFL's ``lhs`` and ``rhs``, also for residuals that hold point sources and other cofunctions."""

from typing import Any

import ufl

from adjointfem.model.reading import split_form


def lhs(form: Any) -> Any:
    """The bilinear part of a residual."""
    return ufl.lhs(split_form(form)[0])


def rhs(form: Any) -> Any:
    """The linear part of a residual, negated."""
    integrals, loads = split_form(form)
    result = ufl.rhs(integrals)
    for weight, load in loads:
        result += -weight * load
    return result


def system(form: Any) -> tuple[Any, Any]:
    """``lhs(form), rhs(form)``."""
    return lhs(form), rhs(form)
