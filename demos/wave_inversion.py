"""Find a slow layer from the waves that reach the two ends of a rod.

The model is  u_tt = (c² u_x)_x + f  with absorbing ends, in a hand-written three-level scheme of
two thousand steps. Five snapshots stay in memory and sixty go to disk.
"""

import matplotlib.pyplot as plt
import numpy as np

from adjointfem import *

END = 2.5


def traces(speed, steps):
    """Runs the model, and yields the displacement at each end after each step."""
    V = speed.function_space()
    (x,), dt, t = SpatialCoordinate(V.mesh()), END / steps, Constant(0.0)
    u, v = TrialFunction(V), TestFunction(V)
    new, now, old = Function(V), Function(V), Function(V)
    phase = (2 * pi * (t - 0.45)) ** 2
    source = 400 * (1 - 2 * phase) * exp(-phase) * exp(-(((x - 0.08) / 0.02) ** 2))
    F = (u - 2 * now + old) / dt**2 * v * dx + speed**2 * now.dx(0) * v.dx(0) * dx
    F += (u - old) / (2 * dt) * v * ds - source * v * dx
    solver = LinearVariationalSolver(LinearVariationalProblem(lhs(F), rhs(F), new))
    left, right = new * ds(1), new * ds(2)
    for step in get_working_tape().timestepper(range(steps)):
        t.assign(step * dt)
        solver.solve()
        old.assign(now)
        now.assign(new)
        yield assemble(left), assemble(right)


def main(cells=150, steps=2000):
    V = FunctionSpace(UnitIntervalMesh(cells), "CG", 1)
    (x,) = SpatialCoordinate(V.mesh())
    truth = Function(V).interpolate(1 - 0.2 * exp(-(((x - 0.55) / 0.1) ** 2)))
    data = list(traces(truth, steps))

    speed = Function(V).assign(1.0)
    with Tape() as tape:
        tape.enable_checkpointing(Revolve(steps, 5, on_disk=60))
        J = 1e-5 * assemble(speed.dx(0) ** 2 * dx)
        for (left, right), (at_left, at_right) in zip(traces(speed, steps), data, strict=True):
            J += END / steps * ((left - at_left) ** 2 + (right - at_right) ** 2)
        misfit = ReducedFunctional(J, Control(speed))

    found, result = minimize(misfit, bounds=(0.5, 1.5), tol=1e-4, full_output=True)
    error = errornorm(truth, found) / errornorm(truth, speed)
    print(f"The misfit fell from {J:.3e} to {result.fun:.3e} in {result.nit} iterations.")
    print(f"The error in the speed is {error:.1%} of what it was.")

    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    left.plot(np.linspace(0, END, steps), data, label=["at x = 0", "at x = 1"])
    left.set(title="The data", xlabel="t", ylabel="displacement")
    plot(truth, right, label="true", color="black", linestyle="--")
    plot(speed, right, label="first guess", color="grey")
    plot(found, right, label="recovered", color="crimson")
    right.set(title="The wave speed", ylabel="c")
    left.legend(), right.legend()
    figure.savefig("wave_inversion.png", dpi=110)
    return {"error": error, "start": J.value, "misfit": result.fun}


if __name__ == "__main__":
    main()
