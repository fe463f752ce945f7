"""Time-dependent models with known exact goals."""

import math

from adjointfem import *

END = 0.1


def decay(n, steps, theta=0.5, degree=1):
    """The heat equation from an interpolated initial state; the goal is the heat at the end."""
    V = FunctionSpace(UnitSquareMesh(n, n), "CG", degree)
    x, y = SpatialCoordinate(V.mesh())
    u = Function(V).interpolate(sin(pi * x) * sin(pi * y))
    F = inner(grad(u), grad(TestFunction(V))) * dx
    stepper = ThetaMethod(F, u, END / steps, theta, bcs=DirichletBC(V, 0, "on_boundary"))
    for _ in stepper.steps(steps):
        pass
    return assemble(u * dx), 4 / math.pi**2 * math.exp(-2 * math.pi**2 * END)


def driven(n, steps, theta=0.5):
    """Nonlinear, with a source and boundary values that follow the time, and a sum over steps."""
    V, t = FunctionSpace(UnitIntervalMesh(n), "CG", 1), Constant(0.0)
    (x,), v = SpatialCoordinate(V.mesh()), TestFunction(V)
    exact = sin(3 * t + x)
    u = Function(V).interpolate(exact)
    source = 3 * cos(3 * t + x) + exact + exact**3
    F = (u.dx(0) * v.dx(0) + (u**3 - source) * v) * dx
    stepper = ThetaMethod(F, u, 1 / steps, theta, t, DirichletBC(V, exact, "on_boundary"))
    J = total = 0.0
    for step in stepper.steps(steps):
        if (step + 1) % (steps // 2) == 0:
            J += assemble(u * u * dx)
            phase = 6 * (step + 1) / steps
            total += 1 / 2 - (math.sin(phase + 2) - math.sin(phase)) / 4
    return J, total
