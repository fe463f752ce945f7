"""``minimize`` and ``maximize``."""

import math
import os
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

from adjointfem.errors import AdjointFEMError, AdjointFEMWarning, InputError
from adjointfem.optimize.descent import descend
from adjointfem.optimize.lagrangian import solve_by_multipliers
from adjointfem.optimize.merit import Merit
from adjointfem.optimize.methods import find_method
from adjointfem.optimize.problem import Problem
from adjointfem.optimize.progress import visible_log
from adjointfem.optimize.restart import RestartFile
from adjointfem.optimize.run import Run, Status, Stop
from adjointfem.optimize.sequential import solve_directly
from adjointfem.optimize.settings import Settings, check_fit, read_settings
from adjointfem.optimize.state import first_state
from adjointfem.tape import AbstractReducedFunctional, stop_annotating


def minimize(
    rf: AbstractReducedFunctional,
    method: str = "L-BFGS-B",
    scale: float = 1.0,
    *,
    bounds: Any = None,
    constraints: Any = None,
    tol: float | None = None,
    options: Mapping[str, Any] | None = None,
    callback: Callable[..., Any] | None = None,
    restart: str | os.PathLike[str] | None = None,
    full_output: bool = False,
) -> Any:
    """New controls that minimise ``scale * rf``. It starts at rf's point and leaves rf at the end.

    ``method`` is L-BFGS-B, Newton-CG, trust-ncg, trust-krylov, trust-constr, SLSQP, TNC, BFGS or
    CG. ``bounds`` is ``(lower, upper)``; each side is None, a number, a Constant, a Function, an
    array, or a list with one of these for each control. ``constraints`` is a ``Constraint`` or a
    list of them. ``tol`` is the factor by which the gradient must fall. ``options`` takes
    "maxiter", "maxfun", "gtol", "ftol", "xtol", "ctol", "disp" and the method's own keys. The
    problem is scaled automatically, so only the sign of ``scale`` matters.

    After each iteration, ``callback(x)`` gets the flat array of the controls, or
    ``callback(intermediate_result)`` a result with ``controls``, ``fun`` and ``nit``; it may raise
    StopIteration. ``restart`` names a file that is kept up to date, and from which the run goes on
    if it exists. With ``full_output`` the return value is ``(controls, result)``.

    A run that ends early (a limit, Ctrl-C, a standstill) warns and returns its best iterate.
    """
    settings = read_settings(method, tol, options, callback)
    with stop_annotating(), visible_log():
        problem = Problem(rf, _sign(scale), bounds, constraints)
        check_fit(settings.method, problem)
        run = _begin(problem, settings, restart)
        end = _iterate(run)
        sample = run.state.sample if end.status == Status.CONVERGED else run.best
        problem.move(sample.m)
        result = run.report(sample)
        result.update(success=not end.status, status=int(end.status), message=end.message)
        run.say(f"{end.message} J = {result.fun:.10g} after {result.nit} iterations.")
    if end.status not in (Status.CONVERGED, Status.CALLBACK):
        violation = f", violation {result.violation:.1e}" if problem.constraints.size else ""
        kept = f"The best iterate is returned (J = {result.fun:.10g}{violation})."
        warnings.warn(f"{end.message} {kept}", AdjointFEMWarning, stacklevel=2)
    found = problem.layout.wrap(sample.m)
    return (found, result) if full_output else found


def maximize(
    rf: AbstractReducedFunctional, method: str = "L-BFGS-B", scale: float = 1.0, **options: Any
) -> Any:
    """As ``minimize``, for the largest value. Results show J itself, with its own sign."""
    return minimize(rf, method, -_sign(scale), **options)


def _sign(scale: Any) -> float:
    if not isinstance(scale, Real) or not 0 < abs(float(scale)) < math.inf:
        raise InputError(f"scale must be a finite number other than zero, not {scale!r}.")
    return math.copysign(1.0, scale)


def _begin(problem: Problem, settings: Settings, restart: Any) -> Run:
    file = None if restart is None else RestartFile(restart, problem)
    try:
        state = (file and file.read()) or first_state(problem)
    except BaseException:
        with suppress(AdjointFEMError):
            problem.move(problem.start)
        raise
    run = Run(problem, settings, state, file)
    if state.history:
        run.say(f"Resuming from iteration {len(state.history) - 1} of {restart}.")
    return run


def _iterate(run: Run) -> Stop:
    try:
        return _solve(run)
    except Stop as stop:
        return stop
    except KeyboardInterrupt:
        return Stop(Status.INTERRUPTED, "Not converged: the run was interrupted.")
    except Exception:
        with suppress(AdjointFEMError):
            run.problem.move(run.best.m)
        raise


def _solve(run: Run) -> Stop:
    problem, state = run.problem, run.state
    is_fresh = not state.history
    if is_fresh:
        derivative = problem.derivative(state.sample)
        optimality = state.scales.optimality(problem, state.sample.m, derivative)
        run.accept(state.sample, optimality, state.multipliers)
    if run.settings.method.takes_constraints:
        verdict = solve_directly(run)
        if verdict is not None:
            return verdict
        run.say(f"{run.settings.method.name} has come to a halt. L-BFGS-B takes over.")
        run.settings = replace(run.settings, method=find_method("L-BFGS-B"), passed_on={})
        is_fresh = False
    if problem.constraints.size:
        return solve_by_multipliers(run)
    scales = state.scales if is_fresh else None
    verdict = descend(run, Merit(problem), run.settings.gtol, scales=scales)
    assert verdict is not None  # It had no budget to run out of.
    return verdict
