"""The time of an error estimate over that of one run of the model with the degree raised by one.

Each gets a new mesh, so both pay for numbering, sparsity, assembly and factors. Kernels are warm.
"""

import argparse
import time

from adjointfem import *


def poisson(mesh, degree):
    V = FunctionSpace(mesh, "CG", degree)
    u, v, x = Function(V), TestFunction(V), SpatialCoordinate(mesh)
    F = (inner(grad(u), grad(v)) - sin(3 * x[0]) * v) * dx
    solve(F == 0, u, DirichletBC(V, 0, "on_boundary"))
    return assemble(u * dx)


def nonlinear_diffusion(mesh, degree):
    V = FunctionSpace(mesh, "CG", degree)
    u, v = Function(V), TestFunction(V)
    F = ((1 + u**2) * inner(grad(u), grad(v)) - 20 * v) * dx
    solve(F == 0, u, DirichletBC(V, 0, "on_boundary"))
    return assemble(u**2 * dx)


def navier_stokes(mesh, degree):
    W = VectorFunctionSpace(mesh, "CG", degree + 1) * FunctionSpace(mesh, "CG", degree)
    w, y = Function(W), SpatialCoordinate(mesh)[1]
    (u, p), (v, q) = split(w), TestFunctions(W)
    F = (0.02 * inner(grad(u), grad(v)) + dot(grad(u) * u, v) - p * div(v) - q * div(u)) * dx
    solve(F == 0, w, DirichletBC(W.sub(0), as_vector((sin(pi * y) ** 2, 0)), (1, 3, 4)))
    return assemble(p * ds(1))


def heat(mesh, degree):
    V = FunctionSpace(mesh, "CG", degree)
    u, v = Function(V), TestFunction(V)
    F = (inner(grad(u), grad(v)) - v) * dx
    for _ in ThetaMethod(F, u, 0.01, bcs=DirichletBC(V, 0, "on_boundary")).steps(20):
        pass
    return assemble(u * dx)


CASES = [
    ("Poisson, 2D", poisson, lambda n: UnitSquareMesh(n, n), 256),
    ("Poisson, 3D", poisson, lambda n: UnitCubeMesh(n, n, n), 24),
    ("nonlinear diffusion", nonlinear_diffusion, lambda n: UnitSquareMesh(n, n), 128),
    ("Navier-Stokes", navier_stokes, lambda n: UnitSquareMesh(n, n), 48),
    ("heat, 20 steps", heat, lambda n: UnitSquareMesh(n, n), 128),
]


def seconds(call, *arguments):
    start = time.process_time()
    call(*arguments)
    return time.process_time() - start


def both_times(model, make_mesh, n):
    richer = seconds(model, make_mesh(n), 2)
    with Tape():
        return richer, seconds(estimate_error, model(make_mesh(n), 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="of the cells along a side")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(f"{'CPU seconds':22} {'cells':>8} {'richer run':>11} {'estimate':>9} {'ratio':>6}")
    for name, model, make_mesh, full in CASES:
        n = max(round(options.scale * full), 4)
        both_times(model, make_mesh, 4)
        runs = [both_times(model, make_mesh, n) for _ in range(options.repeats)]
        richer, estimate = map(min, zip(*runs, strict=True))
        cells = make_mesh(n).num_cells()
        print(f"{name:22} {cells:8} {richer:11.3f} {estimate:9.3f} {estimate / richer:6.2f}")


if __name__ == "__main__":
    main()
