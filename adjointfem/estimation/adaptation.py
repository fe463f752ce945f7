"""Solve, estimate, mark, refine."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from adjointfem.errors import InputError
from adjointfem.estimation.estimate import ErrorEstimate, estimate_error
from adjointfem.estimation.marking import refined
from adjointfem.estimation.optimum import estimate_optimum_error
from adjointfem.fem.space import field_offsets
from adjointfem.model.function import Function
from adjointfem.model.mesh import Mesh
from adjointfem.optimize import minimize
from adjointfem.tape import audit
from adjointfem.tape.functional import ReducedFunctional
from adjointfem.tape.recording import stop_annotating
from adjointfem.tape.tape import Tape

MAX_DOFS = 200_000
MAX_ROUNDS = 100
_DOUBTED_SHARE = 0.05


class Round(NamedTuple):
    """One mesh of an adaptive run. ``value`` is uncorrected, and ``error`` is signed."""

    cells: int
    dofs: int
    value: float
    error: float


@dataclass(frozen=True, kw_only=True)
class AdaptResult:
    """The last mesh's results. ``value`` + ``error`` is the best guess at the exact value.

    ``functional`` is what the model returned there, and ``tape`` its recording. ``controls`` are
    the minimiser, after ``adapt_control``.
    """

    value: float
    error: float
    converged: bool
    message: str
    mesh: Mesh
    history: list[Round] = field(repr=False)
    estimate: ErrorEstimate = field(repr=False)
    functional: Any = field(repr=False)
    tape: Tape = field(repr=False)
    controls: Any = field(default=None, repr=False)


class _Outcome(NamedTuple):
    estimate: ErrorEstimate
    functional: Any
    tape: Tape
    controls: Any = None


def adapt(
    model: Callable[[Mesh], Any],
    mesh: Mesh,
    tolerance: float,
    *,
    max_dofs: int = MAX_DOFS,
    fraction: float = 0.6,
    project: Any = None,
    enrichment: int = 1,
    progress: bool = True,
) -> AdaptResult:
    """Refine the mesh until the error of J = model(mesh) is within an absolute tolerance.

    Each round refines the fewest cells that hold ``fraction`` of the indicators' magnitude. No mesh
    with more than ``max_dofs`` is solved on; the result then has ``converged`` false, with a
    warning. ``project`` and ``enrichment`` are those of ``mesh.refine`` and ``estimate_error``.
    """

    def solve(mesh: Mesh) -> _Outcome:
        with Tape() as tape:
            J = model(mesh)
        return _Outcome(
            estimate_error(J, tape=tape, project=project, enrichment=enrichment), J, tape
        )

    return _run(solve, mesh, tolerance, max_dofs, fraction, project, progress)


def adapt_control(
    problem: Callable[[Mesh], ReducedFunctional],
    mesh: Mesh,
    tolerance: float,
    *,
    bounds: Any = None,
    max_dofs: int = MAX_DOFS,
    fraction: float = 0.6,
    project: Any = None,
    enrichment: int = 1,
    progress: bool = True,
    **minimize_options: Any,
) -> AdaptResult:
    """Minimise rf = problem(mesh) and refine, until the optimal cost is within the tolerance.

    Each mesh starts from the minimiser of the last. ``bounds`` are those of ``minimize``, or a
    function of the mesh that returns them. The options are those of ``adapt``, and further ones go
    to ``minimize``.
    """
    if refused := sorted({"constraints", "scale", "full_output"} & minimize_options.keys()):
        raise InputError(
            f"adapt_control does not take {refused}. Write a constraint as a penalty in the cost, "
            "and give a scale to the ReducedFunctional."
        )
    minimize_options["options"] = {"disp": False} | dict(minimize_options.get("options") or {})
    last: list[Any] = []

    def solve(mesh: Mesh) -> _Outcome:
        with Tape() as tape:
            rf = problem(mesh)
        if not isinstance(rf, ReducedFunctional):
            raise InputError(f"problem(mesh) must return a ReducedFunctional, not {rf!r}.")
        with stop_annotating():
            box = bounds(mesh) if callable(bounds) else bounds
            if last:
                pairs = zip(rf.controls, last, strict=True)
                rf(rf.controls.delist([_carried(old, new.control) for new, old in pairs]))
            controls = minimize(rf, bounds=box, **minimize_options)
        last[:] = controls if rf.controls.listed else [controls]
        estimate = estimate_optimum_error(rf, bounds=box, project=project, enrichment=enrichment)
        return _Outcome(estimate, rf, tape, controls)

    return _run(solve, mesh, tolerance, max_dofs, fraction, project, progress)


def _carried(value: Any, control: Any) -> Any:
    if not isinstance(control, Function):
        return value
    if control.space.is_uniform:
        return value.dat.data_ro.ravel()
    return Function(control.space).interpolate(value)


def _run(
    solve: Callable[[Mesh], _Outcome],
    mesh: Mesh,
    tolerance: float,
    max_dofs: int,
    fraction: float,
    project: Any,
    progress: bool,
) -> AdaptResult:
    _check(mesh, tolerance, max_dofs, fraction)
    history: list[Round] = []
    while True:
        outcome = solve(mesh)
        estimate = outcome.estimate
        if estimate.indicators.space.domain is not mesh.domain:
            raise InputError("The model must build its spaces on the mesh that it is given.")
        history.append(Round(mesh.num_cells(), estimate.dofs, estimate.goal, estimate.value))
        if progress:
            _report(history)
        if _is_settled(estimate, history, tolerance):
            reason = f"the time steps alone make {estimate.time:.2e}. Take smaller ones"
            converged = abs(estimate.value) <= tolerance
            break
        share = _fraction(estimate, tolerance, fraction)
        finer = refined(mesh, estimate.indicators.dat.data_ro, share, project)
        dofs, converged = field_offsets(finer.domain, estimate.element)[-1], False
        if max(dofs, finer.num_vertices()) > max_dofs:
            reason = f"the next mesh has {dofs:,} dofs and max_dofs is {max_dofs:,}"
            break
        if len(history) == MAX_ROUNDS:
            reason = f"{MAX_ROUNDS} rounds have passed. The exact goal may be infinite"
            break
        mesh = finer
        del outcome, estimate  # The tape goes before the next one is made.
    doubt = "" if estimate.resolves_data else " The mesh may still miss a small source or goal."
    message = f"The estimated error is {estimate.value:.2e}, for a tolerance of {tolerance:.2e}"
    message += "." if converged else f". Refinement stopped early, as {reason}.{doubt}"
    if not converged:
        audit.warn(message)
    return AdaptResult(
        value=estimate.goal,
        error=estimate.value,
        converged=converged,
        message=message,
        mesh=mesh,
        history=history,
        **outcome._asdict(),
    )


def _is_settled(estimate: ErrorEstimate, history: list[Round], tolerance: float) -> bool:
    """The tolerance must cover the estimate and its own error.

    That shows in how J + error has drifted over the last meshes, and grows with the indicators'
    cancellation. The first mesh has no drift to go by, so there nothing may cancel.
    """
    error = estimate.value if abs(estimate.time) < tolerance else estimate.space
    doubt = np.abs(estimate.indicators.dat.data_ro).sum() - abs(estimate.space)
    if len(history) > 1:
        drifts = np.abs(np.diff([item.value + item.error for item in history[-3:]]))
        doubt = max(_DOUBTED_SHARE * doubt, drifts[-1], drifts[0] / 2)
    return estimate.resolves_data and bool(abs(error) + doubt <= tolerance)


def _fraction(estimate: ErrorEstimate, tolerance: float, most: float) -> float:
    """Less near the end, so as not to overshoot. Bisection halves a cell's error, at the least."""
    aim, error = 0.9 * tolerance, abs(estimate.value)
    return most if error <= aim else min(2 * (1 - aim / error), most)


def _report(history: list[Round]) -> None:
    cells, dofs, value, error = history[-1]
    header = f"{'round':>5} {'cells':>9} {'dofs':>9} {'J':>17} {'error':>11} {'J + error':>17}\n"
    row = f"{len(history) - 1:5} {cells:9} {dofs:9} {value:17.10g} {error:11.2e}"
    sys.stdout.write(f"{header if len(history) == 1 else ''}{row} {value + error:17.10g}\n")
    sys.stdout.flush()


def _check(mesh: Any, tolerance: Any, max_dofs: Any, fraction: Any) -> None:
    if not isinstance(mesh, Mesh):
        raise InputError(f"The second argument must be the first Mesh, not {mesh!r}.")
    for name, value, most in (
        ("tolerance", tolerance, math.inf),
        ("max_dofs", max_dofs, math.inf),
        ("fraction", fraction, 1),
    ):
        if not (isinstance(value, Real) and 0 < float(value) <= most):
            limit = "" if most == math.inf else f" and at most {most}"
            raise InputError(f"{name} must be a number above 0{limit}, not {value!r}.")
