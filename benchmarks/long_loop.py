"""Peak memory of a value and a gradient of a heat problem, for a short and a long time loop.

With 20 snapshots and 16,641 dofs, 10,000 steps should peak less than 100 MB above 100 steps.
Each run has a process of its own.
"""

import argparse
import resource
import subprocess
import sys
import time

from adjointfem import *

LIMIT_MB = 100


def run(cells, steps, snapshots):
    mesh = UnitSquareMesh(cells, cells)
    V = FunctionSpace(mesh, "CG", 1)
    x, y = SpatialCoordinate(mesh)
    k = Function(V).interpolate(0.1 + 0.05 * x * y)
    start = Function(V).interpolate(sin(pi * x) * sin(pi * y))
    u, old, w, v = Function(V), start.copy(deepcopy=True), TrialFunction(V), TestFunction(V)
    dt = 1 / steps
    F = (w - old) * v * dx + dt * k * inner(grad(w + old) / 2, grad(v)) * dx
    problem = LinearVariationalProblem(lhs(F), rhs(F), u, DirichletBC(V, 0, "on_boundary"))
    solver = LinearVariationalSolver(problem)
    began = time.perf_counter()
    with Tape() as tape:
        tape.enable_checkpointing(Revolve(steps, snapshots))
        J = 0.0
        for _ in tape.timestepper(range(steps)):
            solver.solve()
            old.assign(u)
            J += dt * assemble((u - start / 2) ** 2 * dx)
    rf = ReducedFunctional(J, Control(k))
    rf(Function(V).assign(1.1 * k))
    rf.derivative()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_mb = peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6
    print(peak_mb, rf.statistics.forward_steps, time.perf_counter() - began)


def measure(options, steps):
    sizes = [f"--cells={options.cells}", f"--snapshots={options.snapshots}", f"--steps={steps}"]
    output = subprocess.check_output([sys.executable, __file__, "--single", *sizes], text=True)
    return [float(word) for word in output.split()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=128, help="along each side of the square")
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--snapshots", type=int, default=20)
    parser.add_argument("--single", action="store_true", help="make one run, in this process")
    options = parser.parse_args()
    if options.single:
        return run(options.cells, options.steps, options.snapshots)
    measure(options, 2)  # fills the kernel cache, so that neither peak is the compiler's
    peaks = []
    print("  steps  peak, MB  forward steps  seconds")
    for steps in (100, options.steps):
        peak, forward, seconds = measure(options, steps)
        peaks.append(peak)
        print(f"{steps:7d} {peak:9.1f} {forward:14.0f} {seconds:8.1f}")
    growth = peaks[1] - peaks[0]
    print(f"The long run peaks {growth:.1f} MB higher; the limit is {LIMIT_MB} MB.")
    return int(growth >= LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main())
