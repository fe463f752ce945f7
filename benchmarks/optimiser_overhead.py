"""The time that minimize spends outside the model, beside that of a value and a gradient.

Run: python benchmarks/optimiser_overhead.py [controls ...]
The model is the cheapest kind there is: one Poisson solve whose factors are kept.
"""

import sys
import warnings
from time import perf_counter

import scipy.optimize

from adjointfem import *
from adjointfem.optimize.bridge import Bridge

ITERATIONS = 20


def poisson(controls):
    n = round((controls / 2) ** 0.5)
    mesh = UnitSquareMesh(n, n)
    x, y = SpatialCoordinate(mesh)
    V = FunctionSpace(mesh, "CG", 1)
    u, v, f = Function(V), TestFunction(V), Function(FunctionSpace(mesh, "DG", 0))
    with Tape():
        solve((inner(grad(u), grad(v)) - f * v) * dx == 0, u, bcs=DirichletBC(V, 0, "on_boundary"))
        J = assemble(((u - x * y / 20) ** 2 + 1e-7 * f**2) * dx)
        return ReducedFunctional(J, Control(f))


class Clock:
    """Charges the time in each watched function to its account, less that of those it calls."""

    def __init__(self):
        self.seconds = {"model": 0.0, "scipy": 0.0, "own": 0.0}
        self.account, self.since = "own", perf_counter()

    def switch(self, account):
        now, previous = perf_counter(), self.account
        self.seconds[previous] += now - self.since
        self.account, self.since = account, now
        return previous

    def watch(self, owner, name, account):
        function = getattr(owner, name)

        def watched(*arguments, **options):
            previous = self.switch(account)
            try:
                return function(*arguments, **options)
            finally:
                self.switch(previous)

        setattr(owner, name, watched)

    def measure(self, action):
        self.switch("own")
        self.seconds = dict.fromkeys(self.seconds, 0.0)
        result = action()
        self.switch("own")
        return result


def main(sizes):
    warnings.simplefilter("ignore", AdjointFEMWarning)
    clock = Clock()
    clock.watch(scipy.optimize, "minimize", "scipy")
    for name in ("_trial", "_advance"):
        clock.watch(Bridge, name, "own")
    for name in ("evaluate_values", "adjoint_values"):
        clock.watch(ReducedFunctional, name, "model")
    print(f"ms an iteration, over {ITERATIONS}\n controls  bounds     model  minimize     SciPy")
    for size in sizes:
        rf = poisson(size)
        start = rf.point
        for bounds in (None, (0, 10)):
            minimize(rf, options={"maxiter": 1, "disp": False})  # compiles and factorises
            rf.evaluate_values(start)
            options = {"maxiter": ITERATIONS, "disp": False}
            _, result = clock.measure(
                lambda rf=rf, bounds=bounds, options=options: minimize(
                    rf, bounds=bounds, options=options, full_output=True
                )
            )
            times = [1e3 * clock.seconds[key] / result.nit for key in ("model", "own", "scipy")]
            print(f"{size:9d}  {bounds is not None!s:6}" + "".join(f"{t:10.1f}" for t in times))


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [100_000, 1_000_000])
