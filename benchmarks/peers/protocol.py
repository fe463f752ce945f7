"""How every library is timed, and the PETSc solvers that the peers may choose from.

record    build the mesh, run and record the model, with kernels already in the disk cache
value     evaluate at a control never seen before, about 10% from the last one
gradient  the derivative at that control
hessian   a Hessian action there; the mean of three different directions

value and gradient come from the faster of two rounds that follow a warm-up round.
"""

import resource
import time


def direct(kind, package):
    return {"ksp_type": "preonly", "pc_type": kind, "pc_factor_mat_solver_type": package}


def krylov(method, preconditioner):
    return {"ksp_type": method, "pc_type": preconditioner, "ksp_rtol": 1e-10}


KEEP = {"pc_factor_mat_ordering_type": "amd", "ksp_reuse_preconditioner": True}
PETSC_SOLVERS = {
    "petsc-lu": direct("lu", "petsc"),
    "mumps-lu": direct("lu", "mumps"),
    "umfpack": direct("lu", "umfpack"),
    "mumps-cholesky": direct("cholesky", "mumps"),
    "cholmod": direct("cholesky", "cholmod"),
    "hypre": krylov("cg", "hypre"),
    "gamg": krylov("cg", "gamg"),
    "icc": krylov("cg", "icc"),
    "ilu": krylov("bcgs", "ilu"),
    # Right only if the matrix does not depend on the control.
    "cholesky-once": direct("cholesky", "petsc") | KEEP,
    # Factorises once and iterates on the current matrix. Right at any control.
    "cholesky-cg": krylov("cg", "cholesky") | KEEP,
}


def timed(call, *args):
    start = time.perf_counter()
    return call(*args), time.perf_counter() - start


def measure(build, adjoint, to_array, from_array):
    """Time the model that ``build`` records. ``adjoint`` holds the library's tape functions."""
    (J, control, direction, *_solver), record = timed(build)
    adjoint.pause_annotation()
    reduced = adjoint.ReducedFunctional(J, control)
    base, step = to_array(control.control).copy(), to_array(direction).copy()
    rounds, second_order = [], {}
    for distance, seeds in (0.1, [1.0]), (0.2, []), (0.3, [1.0, 0.5, 0.0]):
        J, value = timed(reduced, from_array(direction, base + distance * step))
        dJ, gradient = timed(reduced.derivative)
        rounds.append({"value": value, "gradient": gradient})
        numbers = {"J": float(J), "dJ": float(to_array(dJ) @ step)}
        try:
            actions = [
                timed(reduced.hessian, from_array(direction, step + c * base)) for c in seeds
            ]
        except TypeError:  # pyadjoint has no Hessian under a checkpoint schedule
            actions = []
        if actions:
            seconds = sum(seconds for _, seconds in actions) / len(actions)
            second_order = {"hessian": seconds, "d2J": float(to_array(actions[-1][0]) @ step)}
    best = min(rounds[1:], key=lambda row: sum(row.values()))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"record": record, **best, "peak_mb": peak, **numbers, **second_order}
