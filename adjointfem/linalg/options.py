"""Solver options, and their translation from PETSc's keys."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import inf, nan
from typing import Any

from adjointfem.errors import InputError, UnsupportedError

_TOLERANCES = {
    "ksp_rtol": "linear_rtol",
    "snes_rtol": "newton_rtol",
    "snes_atol": "newton_atol",
    "snes_stol": "newton_stol",
}
_LIMITS = {"ksp_max_it": "linear_max_iterations", "snes_max_it": "newton_max_iterations"}
_PETSC_OBJECTS = {"snes", "npc", "ksp", "pc", "mat", "pmat", "mg", "fieldsplit", "patch", "options"}
# All of these look for a root of the residual, as Newton's method does.
_ROOT_FINDERS = {
    *("newtonls", "newtontr", "newtontrdc", "ksponly", "nrichardson", "ngmres", "anderson"),
    *("qn", "ncg", "ngs", "fas", "nasm", "aspin", "composite"),
}


@dataclass(frozen=True, kw_only=True)
class SolverOptions:
    """Tolerances and limits. None leaves the choice to the solver.

    ``direct`` gives every matrix its own factors. ``single_step`` asserts that one Newton step
    solves the equation.
    """

    linear_rtol: float | None = None
    linear_max_iterations: int | None = None
    newton_rtol: float | None = None
    newton_atol: float | None = None
    newton_stol: float | None = None
    newton_max_iterations: int | None = None
    direct: bool = False
    single_step: bool = False
    linear_monitor: bool = False
    newton_monitor: bool = False

    @classmethod
    def from_petsc(cls, solver_parameters: Mapping[str, Any] | None) -> "SolverOptions":
        """Read a dictionary of PETSc options, in which nested dictionaries extend the prefix."""
        if solver_parameters is None:
            return cls()
        if not isinstance(solver_parameters, Mapping):
            raise InputError(f"solver_parameters must be a dict, not {solver_parameters!r}.")
        given = dict(_flatten(solver_parameters, ""))
        for key, value in given.items():
            _check_supported(key, value)
        chosen: dict[str, Any] = {}
        for key, name in (_TOLERANCES | _LIMITS).items():
            if key in given:
                chosen[name] = _number(key, given[key])
        if given.get("ksp_type") == "preonly":  # PETSc ignores the tolerance then, too.
            chosen.pop("linear_rtol", None)
        reports = [key for key, value in given.items() if value is not False and _is_report(key)]
        return cls(
            direct=given.get("pc_type") in ("lu", "cholesky"),
            single_step=given.get("snes_type") == "ksponly",
            linear_monitor=any(key.startswith("ksp_") for key in reports),
            newton_monitor=any(key.startswith("snes_") for key in reports),
            **chosen,
        )


def _flatten(parameters: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in parameters.items():
        name = prefix + str(key).lstrip("-")
        if isinstance(value, Mapping):
            yield from _flatten(value, name.removesuffix("_") + "_")
        else:
            yield name, value


def _is_report(key: str) -> bool:
    return "monitor" in key or key.endswith(("converged_reason", "view"))


def _check_supported(key: str, value: Any) -> None:
    if _PETSC_OBJECTS.isdisjoint(key.split("_")):
        known = ", ".join([*_TOLERANCES, *_LIMITS])
        raise InputError(
            f"The solver parameter {key!r} is not a PETSc option. No option is needed; "
            f"the tolerances and limits are {known}."
        )
    if (
        (key == "snes_type" and str(value) not in _ROOT_FINDERS)
        or key.startswith("snes_vi_")
        or (key == "snes_convergence_test" and value == "skip")
    ):
        raise UnsupportedError(
            f"The solver parameter {key!r}: {value!r} asks for something other than a root of the "
            "residual, which is not implemented. Remove it; write bounds as a penalty in the form."
        )


def _number(key: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = nan
    if key in _LIMITS:
        if not (number >= 0 and number.is_integer()):
            raise InputError(f"{key} must be a whole number, 0 or more, not {value!r}.")
        return int(number)
    limit = 1 if key.endswith("rtol") else inf
    if not 0 <= number < limit:
        raise InputError(f"{key} must be a number from 0 to below {limit}, not {value!r}.")
    return number
