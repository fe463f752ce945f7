"""A heater that may differ at every place and time, and has limited power.

The temperature obeys u_t − Δu = f on the unit square, with u = 0 on the boundary and at the start.
It should follow a warm spot d that circles the centre. There is one control for each time step:

    minimise Σ dt (½‖u − d‖² + (α/2)‖f‖²)   subject to 0 ≤ f ≤ 60.

The heater cannot cool, so it is off almost everywhere, and at full power near the spot.
"""

import matplotlib.pyplot as plt

from adjointfem import *

ALPHA = 1e-5
MOST_POWER = 60.0


def main(n=24, steps=20):
    mesh = UnitSquareMesh(n, n)
    V = FunctionSpace(mesh, "CG", 1)
    u, v, f = Function(V), TestFunction(V), Function(V)
    t, dt = Constant(0.0), 0.2 / steps
    x, y = SpatialCoordinate(mesh)
    angle = 2 * pi * t / 0.2
    wanted = exp(-20 * ((x - 0.5 - cos(angle) / 5) ** 2 + (y - 0.5 - sin(angle) / 5) ** 2))
    heaters = [Function(V) for _ in range(steps)]

    with Tape() as tape:
        F = (inner(grad(u), grad(v)) - f * v) * dx
        stepper = ThetaMethod(F, u, dt, theta=1, time=t, bcs=DirichletBC(V, 0, "on_boundary"))
        J, temperatures = 0, []
        for heater in heaters:
            f.assign(heater)
            stepper.step()
            J += dt * assemble(((u - wanted) ** 2 + ALPHA * f**2) / 2 * dx)
            temperatures.append(Control(u))

    rf = ReducedFunctional(J, [Control(heater) for heater in heaters], tape=tape)
    best, result = minimize(rf, bounds=(0, MOST_POWER), tol=1e-5, full_output=True)
    figures = {
        "first_J": result.history[0].value,
        "J": result.fun,
        "iterations": result.nit,
        "power_range": (result.x.min(), result.x.max()),
    }
    print(f"J fell from {figures['first_J']:.6e} to {result.fun:.6e} in {result.nit} iterations.")
    print(f"{(result.x == MOST_POWER).mean():.1%} of the heater's values are at full power.")

    figure, axes = plt.subplots(2, 4, figsize=(12, 5.8), layout="constrained")
    for column in range(4):
        step, is_last = (column + 1) * steps // 4 - 1, column == 3
        top, bottom = axes[:, column]
        plot(best[step], top, cmap="inferno", vmin=0, vmax=MOST_POWER, colorbar=is_last)
        plot(rf.value_of(temperatures[step]), bottom, vmin=0, vmax=1, colorbar=is_last)
        top.set_title(f"heater f, t = {(step + 1) * dt:.2f}")
        bottom.set_title("temperature u")
    figure.savefig("time_distributed_control.png", dpi=110)
    return figures


if __name__ == "__main__":
    main()
