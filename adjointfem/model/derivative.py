"""UFL's ``derivative``, which also knows the mesh's coordinates."""

from typing import Any

import ufl

from adjointfem.errors import UnsupportedError
from adjointfem.kernels.structure import terminals
from adjointfem.kernels.symbolic import require_shape_derivative
from adjointfem.model.cloud import Cloud
from adjointfem.model.constant import Constant, with_constants
from adjointfem.model.function import Function
from adjointfem.model.problems import follows, is_view_of
from adjointfem.model.reading import split_form
from adjointfem.model.space import TensorFunctionSpace

_REMEDY = "Record the computation with Control(mesh.coordinates), which differentiates it."


def derivative(form: Any, u: Any, du: Any = None, coefficient_derivatives: Any = None) -> Any:
    """The Gateaux derivative with respect to ``u`` along ``du``, by default a new argument.

    With ``SpatialCoordinate(mesh)`` or ``mesh.coordinates`` for ``u``, it is the shape derivative:
    the mesh moves, and each function's dofs stay as they are.
    """
    if isinstance(u, list | tuple) and any(_moving_mesh(item) is not None for item in u):
        raise UnsupportedError("Take the derivative with respect to the coordinates on its own.")
    mesh = _moving_mesh(u)
    if mesh is None:
        if isinstance(form, ufl.FormSum):
            form = _without_fixed_loads(form, u)
        if isinstance(form, ufl.Form) and any(follows(c, u) for c in form.coefficients()):
            raise UnsupportedError(
                f"The form holds interpolate(...) or .sub(i) of {u}, which UFL takes for another "
                f"function. Write split({u}) for its fields, or use a ReducedFunctional."
            )
        if isinstance(form, ufl.Form) and any(is_view_of(u, c) for c in form.coefficients()):
            raise UnsupportedError(
                f"The form holds the function that {u} is part of, and UFL takes the two for "
                "unrelated. Differentiate with respect to split(w)[i], or write the form in "
                "w.subfunctions."
            )
        du = with_constants(du)
        if isinstance(u, Constant) and isinstance(form, ufl.Form):
            real = Function(TensorFunctionSpace(form.ufl_domain(), "R", 0, shape=u.ufl_shape))
            return ufl.replace(ufl.derivative(ufl.replace(form, {u: real}), real, du), {real: u})
        return ufl.derivative(form, u, du, coefficient_derivatives)
    _require_explicit(form, mesh)
    x, other = ufl.SpatialCoordinate(mesh), mesh.coordinates
    if isinstance(mesh, Cloud):
        x, other = other, x
    if du is None:
        du = ufl.Argument(mesh.coordinates.space, len(form.arguments()))
    if other in set(_terminals(form)):
        form = ufl.replace(form, {other: x})
    return ufl.derivative(form, x, du, coefficient_derivatives)


def _without_fixed_loads(form: Any, u: Any) -> Any:
    integrals, loads = split_form(form)
    variables = u if isinstance(u, list | tuple) else [u]
    for weight, load in loads:
        for operand in (load, *terminals(ufl.as_ufl(weight))):
            if any(operand is variable or follows(operand, variable) for variable in variables):
                raise UnsupportedError(
                    f"The term with {load} depends on {u}, but has no symbolic derivative. "
                    "Use a ReducedFunctional."
                )
    return integrals


def _moving_mesh(u: Any) -> Any:
    if isinstance(u, ufl.SpatialCoordinate):
        return u._domain
    return u.space.mesh() if isinstance(u, Function) and u is u.space.mesh().coordinates else None


def _terminals(form: Any) -> list[Any]:
    return [t for integral in form.integrals() for t in terminals(integral.integrand())]


def _require_explicit(form: Any, mesh: Any) -> None:
    """Refuse what moves with the mesh in a way that UFL would not see."""
    if not isinstance(form, ufl.Form):
        raise UnsupportedError(
            f"A symbolic shape derivative needs integrals, not a {type(form).__name__}. {_REMEDY}"
        )
    present = _terminals(form)
    require_shape_derivative(present)
    for terminal in present:
        is_geometric = isinstance(terminal, ufl.classes.GeometricQuantity)
        if follows(mesh.stand_in(terminal) if is_geometric else terminal, mesh.coordinates):
            what = f"{type(terminal).__name__} on these cells" if is_geometric else "interpolate()"
            raise UnsupportedError(f"{what} has no symbolic shape derivative. {_REMEDY}")
