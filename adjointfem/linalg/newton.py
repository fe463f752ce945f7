"""Newton's method: full steps while they work, then again from the guess with a line search."""

import logging
from collections.abc import Callable
from math import inf

import numpy as np

from adjointfem.errors import ConvergenceError, SolverError, UnsupportedError
from adjointfem.linalg.convergence import Point, Progress, evaluate, is_round_off
from adjointfem.linalg.layout import Layout
from adjointfem.linalg.line_search import Search, error_search, full_step, residual_search
from adjointfem.linalg.options import SolverOptions
from adjointfem.linalg.system import LinearSystem

_log = logging.getLogger("adjointfem.newton")

_DEFAULT_ITERATIONS = 100
# Full steps may raise the residual, but must beat the best one within this many iterations.
_PATIENCE, _LAST_PATIENCE = 6, 40
# Relative residuals for the linear solves. Looser ones would leave the path of exact steps.
_FIRST_FORCING, _LOOSEST_FORCING = 1e-3, 3e-3
# An old Jacobian is kept if this many steps with it are expected to finish the job.
_CHORD_STEPS = 3


class _WanderingError(ConvergenceError):
    """Full steps make no progress."""


def newton(
    residual: Callable[[np.ndarray], np.ndarray],
    jacobian: Callable[[np.ndarray], LinearSystem],
    guess: np.ndarray,
    options: SolverOptions,
    layout: Layout,
) -> np.ndarray:
    """Solve residual(u) = 0. The constrained unknowns keep the values that the guess has.

    Both callables get read-only arrays, and the result is read-only. It may be the guess itself.
    """
    with np.errstate(all="ignore"):  # Trial points may overflow.
        start = evaluate(residual, guess.copy() if guess.flags.writeable else guess)
        if not start.size < inf:
            raise ConvergenceError(
                "The residual holds NaN or infinity at the initial guess. Check the coefficients "
                "and boundary values, and start from a guess at which the form is defined."
            )
        try:
            first = jacobian(start.u)
        except SolverError:
            if start.size:
                raise
            return start.u
        solution = _solve(residual, jacobian, start, first, options, layout)
    solution.setflags(write=False)
    return solution


def _solve(
    residual: Callable[[np.ndarray], np.ndarray],
    jacobian: Callable[[np.ndarray], LinearSystem],
    start: Point,
    first: LinearSystem,
    options: SolverOptions,
    layout: Layout,
) -> np.ndarray:
    if start.size <= (options.newton_atol or 0.0):
        return first.project(start.u)
    reports: list[str] = []
    rounds: list[tuple[str, Search, float]] = [
        ("full steps", full_step, _PATIENCE),
        ("a line search on the error", error_search, inf),
        ("a line search on the residual", residual_search, inf),
    ]
    for name, search, patience in rounds:
        progress = Progress(start, options, layout)
        try:
            return _iterate(residual, jacobian, first, search, patience, progress, options)
        except SolverError as error:
            if not progress.solved_once:
                raise
            if isinstance(error, _WanderingError) and not reports:
                # Wandering can escape from where every line search stalls.
                rounds.append(("more full steps", full_step, _LAST_PATIENCE))
            reports.append(f"With {name}: {error}\n  Residual norms: {progress.history()}")
    raise ConvergenceError(
        "Newton's method did not converge.\n" + "\n".join(reports) + "\nThe equation may have no "
        "solution for these data. Otherwise start from a better guess, apply the load in steps, "
        "or take a smaller time step."
    )


def _iterate(
    residual: Callable[[np.ndarray], np.ndarray],
    jacobian: Callable[[np.ndarray], LinearSystem],
    system: LinearSystem,
    search: Search,
    patience: float,
    progress: Progress,
    options: SolverOptions,
) -> np.ndarray:
    limit = options.newton_max_iterations
    level = logging.INFO if options.newton_monitor else logging.DEBUG
    point, first, best, since_best = progress.start, system, inf, 0
    jacobians, fresh = 1, True
    forcing = None if options.single_step else _FIRST_FORCING
    while True:
        if jacobians > (_DEFAULT_ITERATIONS if limit is None else limit):
            # A limit that was chosen for PETSc goes with PETSc's tolerance.
            if limit is not None and options.newton_rtol is None and progress.fell_by(1e-8):
                return system.project(point.u)
            raise ConvergenceError(
                f"it reached the limit of {jacobians - 1} iterations (snes_max_it)."
            )
        if forcing and options.linear_rtol:
            forcing = min(forcing, options.linear_rtol)
        step = system.solve(point.r[None], tolerance=forcing)[0]
        trial = evaluate(residual, point.u - step)
        progress.measure(system, point, step, trial, fresh)
        _log.log(level, "Newton iteration %d: residual norm %.6e", jacobians, trial.size)
        if progress.converged(system, step, trial):
            return system.project(trial.u)
        if not progress.nearly_converged and not progress.reduction < 0.5:
            # To the old Jacobian, a kink that the step has crossed looks like noise too.
            if is_round_off(residual, system, step, trial) and is_round_off(
                residual, jacobian(trial.u), step, trial
            ):
                return system.project(trial.u)
            # An old Jacobian gets no second chance.
            trial = search(residual, system, point, step, trial) if fresh else point
        if options.single_step:
            _check_linear(progress, fresh)
        point = progress.accept(residual, trial)
        if point.size == 0:
            return system.project(point.u)
        if not progress.nearly_converged and progress.contraction > 0.5:
            size = first.residual_norm(point.r)
            best = min(best, first.residual_norm(progress.start.r))
            best, since_best = (size, 0) if size < best else (best, since_best + 1)
            if since_best >= patience:
                raise _WanderingError(f"the residual did not fall in {patience} iterations.")
        # An old Jacobian converges linearly, at twice the rate of the step that it was made for.
        rate = min(progress.contraction * (2 if fresh else 1), 1.0)
        fresh = not (rate < 0.05 and rate**_CHORD_STEPS <= progress.remaining)
        fresh = fresh and not options.single_step
        expected = progress.contraction**2 if fresh else rate / 2
        forcing = min(max(expected, 0.3 * progress.remaining), _LOOSEST_FORCING)
        if fresh:
            jacobians += 1
            del system  # Its factors can go before the next ones are built.
            system = jacobian(point.u)


def _check_linear(progress: Progress, is_first_step: bool) -> None:
    if not is_first_step and not progress.step_ratio < 1e-6:
        raise UnsupportedError(
            "snes_type 'ksponly' takes one Newton step, which does not solve this equation: a "
            f"second step would be {progress.step_ratio:.1e} times the first. The derivatives "
            "assume a solution, so remove the option, or write the linearised equation."
        )
