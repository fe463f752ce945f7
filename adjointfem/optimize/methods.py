"""SciPy's methods, and what each of them can do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from adjointfem.errors import InputError

_NEVER = 2**31 - 1


@dataclass(frozen=True)
class Method:
    """``presets`` switch SciPy's own stopping tests off. ``tunable`` options are passed on."""

    name: str
    presets: Mapping[str, Any] = field(default_factory=dict)
    tunable: tuple[str, ...] = ()
    takes_bounds: bool = False
    takes_constraints: bool = False
    takes_hessian: bool = False


_TRUST = {"gtol": 1e-30, "maxiter": _NEVER, "max_trust_radius": 1e30}
_TRUST_OPTIONS = ("initial_trust_radius", "max_trust_radius", "eta")

METHODS = (
    Method(
        "L-BFGS-B",
        {"gtol": 0.0, "ftol": 0.0, "maxiter": _NEVER, "maxfun": _NEVER},
        ("maxcor", "maxls"),
        takes_bounds=True,
    ),
    Method("Newton-CG", {"xtol": 0.0, "maxiter": _NEVER}, ("c1", "c2"), takes_hessian=True),
    Method("trust-ncg", _TRUST, _TRUST_OPTIONS, takes_hessian=True),
    Method("trust-krylov", _TRUST, (*_TRUST_OPTIONS, "inexact"), takes_hessian=True),
    Method(
        "trust-constr",
        {"gtol": 0.0, "xtol": 1e-13, "barrier_tol": 1e-18, "maxiter": _NEVER},
        (
            "initial_tr_radius",
            "initial_constr_penalty",
            "initial_barrier_parameter",
            "initial_barrier_tolerance",
            "barrier_tol",
            "factorization_method",
        ),
        takes_bounds=True,
        takes_constraints=True,
        takes_hessian=True,
    ),
    Method("SLSQP", {"ftol": 1e-16, "maxiter": _NEVER}, takes_bounds=True, takes_constraints=True),
    Method(
        "TNC",
        {"gtol": 0.0, "ftol": 0.0, "xtol": 0.0, "maxfun": _NEVER},
        ("maxCGit", "eta", "stepmx", "accuracy", "rescale"),
        takes_bounds=True,
    ),
    Method("BFGS", {"gtol": 0.0, "maxiter": _NEVER}, ("c1", "c2")),
    Method("CG", {"gtol": 0.0, "maxiter": _NEVER}, ("c1", "c2")),
)


def find_method(name: Any) -> Method:
    """The method of this name, in any case."""
    for method in METHODS:
        if isinstance(name, str) and method.name.lower() == name.lower():
            return method
    names = ", ".join(method.name for method in METHODS)
    raise InputError(f"The method {name!r} is unknown. Choose one of {names}.")
