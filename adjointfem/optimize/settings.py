"""The checked options of a run."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from adjointfem.errors import InputError
from adjointfem.optimize.methods import Method, find_method
from adjointfem.optimize.problem import Problem

SLSQP_CONTROLS = 5000
"""SLSQP's work array takes about 70 bytes times the square of the number of controls."""

JACOBIAN_ENTRIES = 2**25
"""The most entries in the dense Jacobian that SLSQP and trust-constr need."""

_LIMITS = {
    "gtol": 1e-7,
    "ftol": 1e-10,
    "xtol": 0.0,
    "ctol": 1e-7,
    "maxiter": 2000,
    "maxfun": math.inf,
}
_DISPLAY = ("disp", "iprint", "verbose")


@dataclass(frozen=True)
class Settings:
    """All tolerances are relative. ``passed_on`` goes to SciPy's method."""

    method: Method
    passed_on: Mapping[str, Any]
    shows_progress: bool
    callback: Callable[[Any], Any] | None
    gtol: float
    ftol: float
    xtol: float
    ctol: float
    maxiter: float
    maxfun: float


def read_settings(name: Any, tol: Any, options: Any, callback: Any) -> Settings:
    """The settings for the arguments of ``minimize``."""
    method = find_method(name)
    if not isinstance(options, Mapping | None):
        raise InputError(f"options must be a dict, such as {{'maxiter': 50}}, not {options!r}.")
    given = {key: value for key, value in (options or {}).items() if value is not None}
    known = [*_LIMITS, *_DISPLAY, *method.tunable]
    for key in given:
        if key not in known:
            raise InputError(f"{method.name} has no option {key!r}. It takes {', '.join(known)}.")
    limits = dict(_LIMITS)
    if tol is not None:
        limits["gtol"] = _not_negative("tol", tol)
        limits["ftol"] = min(limits["ftol"], 1e-3 * tol)
    limits |= {key: _not_negative(key, given[key]) for key in _LIMITS if key in given}
    shown = given.get("disp", given.get("verbose", given.get("iprint", 0) >= 0))
    passed_on = {key: given[key] for key in method.tunable if key in given}
    return Settings(method, passed_on, bool(shown), _adapted(callback), **limits)


def check_fit(method: Method, problem: Problem) -> None:
    """Refuse a problem that the method would get wrong, or could not hold in memory."""
    controls, rows = problem.layout.size, problem.constraints.size
    if not (method.takes_bounds or problem.box.is_open):
        raise InputError(
            f"{method.name} cannot keep bounds. Use L-BFGS-B, TNC, SLSQP, or trust-constr, which "
            "uses Hessian actions too."
        )
    remedy = "Use L-BFGS-B, which takes the same bounds and constraints at any size."
    if method.name == "SLSQP" and controls > SLSQP_CONTROLS:
        raise InputError(
            f"SLSQP keeps dense matrices, so it is limited to {SLSQP_CONTROLS:,} control values, "
            f"and here are {controls:,}. {remedy}"
        )
    if method.takes_constraints and rows * max(controls, rows) > JACOBIAN_ENTRIES:
        raise InputError(
            f"{method.name} needs dense matrices for {rows:,} constraint values and {controls:,} "
            f"control values, above the limit of {JACOBIAN_ENTRIES:,} entries. {remedy}"
        )


def _not_negative(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not float(value) >= 0:
        raise InputError(f"{name} must be a number that is not negative, not {value!r}.")
    return float(value)


def _adapted(callback: Any) -> Callable[[Any], Any] | None:
    """A function of the intermediate result, for each of SciPy's forms of callback."""
    if callback is None:
        return None
    if not callable(callback):
        raise InputError(f"callback must be a function, not {callback!r}.")
    try:
        parameters = inspect.signature(callback).parameters
    except ValueError:  # some built-in functions have no signature
        return lambda result: callback(result.x)
    if set(parameters) == {"intermediate_result"}:
        return lambda result: callback(intermediate_result=result)
    required = [
        p for p in parameters.values() if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD
    ]
    if len(required) == 2:
        return lambda result: callback(result.x, result)
    return lambda result: callback(result.x)
