"""UFL's operators, taking taped numbers wherever they take numbers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import ufl

from adjointfem.model.constant import Constant, with_constants
from adjointfem.model.interpolation import interpolate
from adjointfem.model.matrix import Matrix
from adjointfem.model.problems import is_view_of, require_no_follower
from adjointfem.tape.numbers import TapedNumber


def _symbolic(operator: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(operator)
    def converted(*args: Any, **kwargs: Any) -> Any:
        return operator(*map(with_constants, args), **kwargs)

    return converted


def _mathematical(
    operator: Callable[..., Any], on_numbers: Callable[..., Any]
) -> Callable[..., Any]:
    """Of taped and plain numbers alone, the result is a taped number, as it would be a float."""

    @functools.wraps(operator)
    def converted(*args: Any) -> Any:
        is_taped = any(isinstance(argument, TapedNumber) for argument in args)
        if is_taped and not any(isinstance(argument, ufl.core.expr.Expr) for argument in args):
            return on_numbers(*args)
        return operator(*map(with_constants, args))

    return converted


sqrt = _mathematical(ufl.sqrt, np.sqrt)
exp = _mathematical(ufl.exp, np.exp)
ln = _mathematical(ufl.ln, np.log)
sin = _mathematical(ufl.sin, np.sin)
cos = _mathematical(ufl.cos, np.cos)
tan = _mathematical(ufl.tan, np.tan)
sinh = _mathematical(ufl.sinh, np.sinh)
cosh = _mathematical(ufl.cosh, np.cosh)
tanh = _mathematical(ufl.tanh, np.tanh)
asin = _mathematical(ufl.asin, np.arcsin)
acos = _mathematical(ufl.acos, np.arccos)
atan = _mathematical(ufl.atan, np.arctan)
atan2 = _mathematical(ufl.atan2, np.arctan2)
sign = _mathematical(ufl.sign, np.sign)
max_value = _mathematical(ufl.max_value, np.maximum)
min_value = _mathematical(ufl.min_value, np.minimum)

erf, bessel_J, bessel_Y = map(_symbolic, (ufl.erf, ufl.bessel_J, ufl.bessel_Y))
as_ufl, as_vector = map(_symbolic, (ufl.as_ufl, ufl.as_vector))
as_matrix, as_tensor = map(_symbolic, (ufl.as_matrix, ufl.as_tensor))
inner, dot, outer, cross = map(_symbolic, (ufl.inner, ufl.dot, ufl.outer, ufl.cross))
det, inv, cofac, tr, dev = map(_symbolic, (ufl.det, ufl.inv, ufl.cofac, ufl.tr, ufl.dev))
sym, skew, perp, transpose = map(_symbolic, (ufl.sym, ufl.skew, ufl.perp, ufl.transpose))
diag, diag_vector, variable = map(_symbolic, (ufl.diag, ufl.diag_vector, ufl.variable))
elem_mult, elem_div, elem_pow = map(_symbolic, (ufl.elem_mult, ufl.elem_div, ufl.elem_pow))
eq, ne, lt, le, gt, ge = map(_symbolic, (ufl.eq, ufl.ne, ufl.lt, ufl.le, ufl.gt, ufl.ge))
avg, jump, conj, real = map(_symbolic, (ufl.avg, ufl.jump, ufl.conj, ufl.real))


def _condition(given: Any) -> Any:
    if isinstance(given, TapedNumber | bool | np.bool_):
        return ufl.ne(Constant(np.where(given, 1.0, 0.0)), 0)
    return given


def And(left: Any, right: Any) -> Any:
    """The condition that both hold."""
    return ufl.And(_condition(left), _condition(right))


def Or(left: Any, right: Any) -> Any:
    """The condition that at least one holds."""
    return ufl.Or(_condition(left), _condition(right))


def Not(condition: Any) -> Any:
    """The opposite condition."""
    return ufl.Not(_condition(condition))


def Dn(f: Any) -> Any:
    """The derivative along the facet normal."""
    f = ufl.as_ufl(with_constants(f))
    if ufl.checks.is_cellwise_constant(f):
        return 0 * f
    return ufl.dot(ufl.grad(f), ufl.FacetNormal(ufl.domain.extract_unique_domain(f)))


def diff(f: Any, v: Any) -> Any:
    """The derivative with respect to a variable, a Function, a Constant or the coordinates."""
    _require_visible(f, [v])
    if isinstance(v, Constant):
        marked = ufl.variable(v)
        return ufl.diff(ufl.replace(f, {v: marked}), marked)
    return ufl.diff(f, v)


def _require_visible(expression: Any, leaders: Any) -> None:
    """Refuse symbolic interpolants of these, which UFL takes for functions of their own."""
    if isinstance(expression, ufl.Form | ufl.core.expr.Expr):
        given = set(map(id, leaders))
        others = [c for c in ufl.algorithms.extract_coefficients(expression) if id(c) not in given]
        for leader in leaders:
            interpolants = [c for c in others if not is_view_of(c, leader)]
            require_no_follower(interpolants, leader, "the coefficient")


def conditional(condition: Any, true_value: Any, false_value: Any) -> Any:
    """``true_value`` where the condition holds, and ``false_value`` elsewhere."""
    values = with_constants(true_value), with_constants(false_value)
    if isinstance(condition, bool | np.bool_):
        return ufl.as_ufl(values[not condition])
    return ufl.conditional(_condition(condition), *values)


def replace(expression: Any, mapping: dict[Any, Any]) -> Any:
    """The expression or form with some terminals replaced."""
    _require_visible(expression, list(mapping))
    return ufl.replace(expression, {old: with_constants(new) for old, new in mapping.items()})


def action(form: Any, coefficient: Any = None, **options: Any) -> Any:
    """A form, or an assembled matrix, applied to a function."""
    if isinstance(form, Matrix):
        return form @ coefficient
    if isinstance(coefficient, Constant) and form.arguments():
        coefficient = interpolate(coefficient, form.arguments()[-1].ufl_function_space())
    return ufl.action(form, coefficient, **options)
