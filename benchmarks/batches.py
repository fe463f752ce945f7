"""16 Hessian directions in one batch against 16 single ones. The batch may cost half as much."""

import argparse
import time

import numpy as np

from adjointfem import *

DIRECTIONS, LIMIT = 16, 0.5


def poisson(n):
    """Source control of a steady problem."""
    V = FunctionSpace(UnitSquareMesh(2 * n, 2 * n), "CG", 1)
    x, y = SpatialCoordinate(V.mesh())
    f = Function(V).interpolate(x + y)
    target = Function(V).interpolate(sin(pi * x) * sin(pi * y) / 20)
    u, w, v = Function(V), TrialFunction(V), TestFunction(V)
    with Tape():
        solve(inner(grad(w), grad(v)) * dx == f * v * dx, u, DirichletBC(V, 0, "on_boundary"))
        return ReducedFunctional(assemble((u - target) ** 2 * dx + 1e-6 * f**2 * dx), Control(f))


def heat(n, steps=100):
    """Conductivity inversion with Crank-Nicolson steps and a misfit at every step."""
    V = FunctionSpace(UnitSquareMesh(n, n), "CG", 1)
    x, y = SpatialCoordinate(V.mesh())
    k = Function(V).interpolate(0.1 + 0.05 * x * y)
    start = Function(V).interpolate(sin(pi * x) * sin(pi * y))
    u, old, w, v = Function(V).assign(start), Function(V), TrialFunction(V), TestFunction(V)
    F = (w - old) * v * dx + k / steps * inner(grad(w + old) / 2, grad(v)) * dx
    problem = LinearVariationalProblem(lhs(F), rhs(F), u, DirichletBC(V, 0, "on_boundary"))
    solver, J = LinearVariationalSolver(problem), 0.0
    with Tape() as tape:
        for _ in tape.timestepper(range(steps)):
            old.assign(u)
            solver.solve()
            J += assemble((u - start / 2) ** 2 * dx) / steps
        return ReducedFunctional(J, Control(k))


def compare(rf, repeats):
    """The least seconds for the single actions, and for the batch."""
    V, random = rf.controls[0].control.function_space(), RandomGenerator(PCG64(0))
    directions = [random.uniform(V) for _ in range(DIRECTIONS)]
    ways = [lambda: [rf.hessian(h) for h in directions], lambda: rf.hessian_batch(directions)]
    seconds, results = [np.inf, np.inf], [None, None]
    rf.hessian(directions[0])
    rf.hessian_batch(directions)
    for _ in range(repeats):
        for index, way in enumerate(ways):
            start = time.perf_counter()
            results[index] = way()
            seconds[index] = min(seconds[index], time.perf_counter() - start)
    singly, together = (np.array([action.dat.data_ro for action in row]) for row in results)
    np.testing.assert_allclose(together, singly, rtol=0, atol=1e-9 * abs(singly).max())
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, default=128, help="cells a side; twice this for poisson")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    print(f"{'workload':10s}{'singly, s':>12s}{'batch, s':>12s}{'ratio':>8s}")
    ratios = []
    for workload in (poisson, heat):
        singly, together = compare(workload(options.n), options.repeats)
        ratios.append(together / singly)
        print(f"{workload.__name__:10s}{singly:12.3f}{together:12.3f}{ratios[-1]:8.2f}")
    if max(ratios) > LIMIT:
        raise SystemExit(f"A batch costs more than {LIMIT} of its single directions.")


if __name__ == "__main__":
    main()
