"""The heat source that best gives a wanted temperature, against the exact answer.

Minimise ½‖u − d‖² + (α/2)‖f‖² over f, where −Δu = f in the unit square and u = 0 on its boundary.
For d = w/(2π²) with w = sin πx sin πy, the best source is f = w/(1 + 4απ⁴). A source that is
constant on each cell converges to it at first order, in a number of iterations that does not
grow with the mesh.
"""

import matplotlib.pyplot as plt
import numpy as np

from adjointfem import *

ALPHA = 1e-6
DAMPING = 1 + 4 * ALPHA * pi**4


def optimise(n):
    """The best source on an n by n mesh, its L2 error, and the optimiser's result."""
    mesh = UnitSquareMesh(n, n)
    x, y = SpatialCoordinate(mesh)
    wave = sin(pi * x) * sin(pi * y)
    V = FunctionSpace(mesh, "CG", 1)
    u, v = Function(V), TestFunction(V)
    f = Function(FunctionSpace(mesh, "DG", 0)).interpolate(x + y)

    with Tape() as tape:
        F = (inner(grad(u), grad(v)) - f * v) * dx
        solve(F == 0, u, bcs=DirichletBC(V, 0, "on_boundary"))
        J = assemble(((u - wave / (2 * pi**2)) ** 2 + ALPHA * f**2) / 2 * dx)

    rf = ReducedFunctional(J, Control(f), tape=tape)
    best, result = minimize(rf, options={"disp": False}, full_output=True)
    return best, float(errornorm(wave / DAMPING, best)), result


def main(sizes=(8, 16, 32, 64, 128)):
    sources, errors, results = zip(*map(optimise, sizes), strict=True)
    print("   n  iterations             J  error of f")
    for n, error, result in zip(sizes, errors, results, strict=True):
        print(f"{n:4d}  {result.nit:10d}  {result.fun:.6e}  {error:10.3e}")
    order = np.log(errors[-2] / errors[-1]) / np.log(sizes[-1] / sizes[-2])
    print(f"Exact J: {ALPHA / (8 * DAMPING):.6e}. Order of the error: {order:.2f}.")

    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
    plot(sources[-1], left)
    left.set_title(f"The best source f, n = {sizes[-1]}")
    widths = 1 / np.array(sizes)
    middle.loglog(widths, errors, "o-", label="computed")
    middle.loglog(widths, 0.8 * errors[-1] * widths / widths[-1], "k--", label="first order")
    middle.set(xlabel="cell size h", ylabel="L2 error of f", title="Against the exact source")
    middle.legend()
    for n, result in zip(sizes, results, strict=True):
        right.semilogy([row.gradient_norm for row in result.history], label=f"n = {n}")
    right.set(xlabel="iteration", ylabel="relative gradient", title="The same on every mesh")
    right.legend()
    figure.savefig("poisson_control.png", dpi=110)
    return {
        "errors": errors,
        "order": order,
        "iterations": [result.nit for result in results],
        "J": results[-1].fun,
    }


if __name__ == "__main__":
    main()
