"""Time and peak memory of a Poisson gradient up to a million unknowns, on one core and on two.

The conductivity is the control, so each new point needs a new matrix. Each row is a new process.
"""

import os
import resource
import subprocess
import sys
import time

from adjointfem import *

SIZES = {2: (250, 500, 1000), 3: (39, 62, 99)}


def measure(dimension, n):
    start = time.perf_counter()
    mesh = UnitSquareMesh(n, n) if dimension == 2 else UnitCubeMesh(n, n, n)
    V, x = FunctionSpace(mesh, "CG", 1), SpatialCoordinate(mesh)
    k, u, v = Function(V).interpolate(1 + x[0] * x[1]), Function(V), TestFunction(V)
    with Tape():
        solve((k * inner(grad(u), grad(v)) - v) * dx == 0, u, DirichletBC(V, 0, "on_boundary"))
        rf = ReducedFunctional(assemble(u**2 * dx), Control(k))
    rf.derivative()
    first, later = time.perf_counter() - start, []
    for step in (0.1, 0.2, 0.3):
        point = Function(V).interpolate(k + step * x[0])
        start = time.perf_counter()
        rf(point), rf.derivative()
        later.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{V.dim():12,}{first:12.2f}{min(later):18.3f}{peak:10.0f}")


def main():
    print(f"{'':14}{'unknowns':>12}{'first, s':>12}{'value+gradient, s':>18}{'peak MB':>10}")
    for dimension, sizes in SIZES.items():
        for n in sizes:
            for threads in "12":
                print(f"{dimension}D, {threads} cores  ", end="", flush=True)
                command = [sys.executable, __file__, str(dimension), str(n)]
                subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": threads}, check=True)


if __name__ == "__main__":
    measure(*map(int, sys.argv[1:])) if sys.argv[1:] else main()
