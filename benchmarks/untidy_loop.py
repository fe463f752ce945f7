"""A loop that rebuilds its forms and conditions round a changing float, against the tidy one."""

import time

from adjointfem import *

STEPS = 200


def problem(u, old, t):
    V = u.function_space()
    (x, y), w, v = SpatialCoordinate(V.mesh()), TrialFunction(V), TestFunction(V)
    a = (w * v + 0.01 * inner(grad(w), grad(v))) * dx
    return a, (old + 0.01 * sin(t * x)) * v * dx, DirichletBC(V, t * y, 1)


def untidy(u, old):
    for step in range(STEPS):
        a, L, bc = problem(u, old, 0.013 * (step + 1))
        solve(a == L, u, bc)
        old.assign(u)


def tidy(u, old):
    t = Constant(0.0)
    a, L, bc = problem(u, old, t)
    solver = LinearVariationalSolver(LinearVariationalProblem(a, L, u, bc))
    for step in range(STEPS):
        t.assign(0.013 * (step + 1))
        solver.solve()
        old.assign(u)


def seconds(loop, V):
    start = time.perf_counter()
    with Tape():
        loop(Function(V), Function(V))
    return time.perf_counter() - start


def main():
    print(f"{'unknowns':>10}{'tidy, ms':>12}{'untidy, ms':>12}{'ratio':>8}   (for each step)")
    for n in (16, 64, 128, 256):
        V = FunctionSpace(UnitSquareMesh(n, n), "CG", 1)
        fast, slow = (min(seconds(loop, V) for _ in range(3)) / STEPS for loop in (tidy, untidy))
        print(f"{V.dim():10,}{1e3 * fast:12.3f}{1e3 * slow:12.3f}{slow / fast:8.2f}")


if __name__ == "__main__":
    main()
