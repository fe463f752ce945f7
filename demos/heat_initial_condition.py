"""Recover an initial temperature from a noisy picture of the temperature at a later time.

Minimise  ½ ∫ (u(T) − d)² dx + (α/2) ∫ |∇m|² dx  over m, where  u_t = κ Δu,  u(0) = m,  and the
boundary is held at zero.
"""

import matplotlib.pyplot as plt

from adjointfem import *

KAPPA, END, NOISE, ALPHA = 0.02, 0.2, 0.005, 3e-7


def diffuse(start, steps):
    V = start.function_space()
    u, v = Function(V).assign(start), TestFunction(V)
    F = KAPPA * inner(grad(u), grad(v)) * dx
    stepper = ThetaMethod(F, u, END / steps, theta=0.5, bcs=DirichletBC(V, 0, "on_boundary"))
    for _ in stepper.steps(steps):
        pass
    return u


def main(n=48, steps=20):
    mesh = UnitSquareMesh(n, n)
    V = FunctionSpace(mesh, "CG", 1)
    x, y = SpatialCoordinate(mesh)

    def spot(a, b):
        return exp(-((x - a) ** 2 + (y - b) ** 2) / 0.015)

    truth = Function(V).interpolate(spot(0.35, 0.4) + 0.7 * spot(0.65, 0.6))
    data = diffuse(truth, 2 * steps)  # finer steps than the model's, as nature takes
    data += RandomGenerator(PCG64(0)).normal(V, 0.0, NOISE)

    guess = Function(V)
    with Tape() as tape:
        tape.enable_checkpointing(Revolve(steps, 5))
        u = diffuse(guess, steps)
        J = assemble(((u - data) ** 2 + ALPHA * grad(guess) ** 2) / 2 * dx)
        misfit = ReducedFunctional(J, Control(guess))

    recovered, result = minimize(misfit, tol=1e-5, full_output=True)
    error = errornorm(truth, recovered) / norm(truth)
    blur = errornorm(truth, data) / norm(truth)
    print(f"The data differ from the initial temperature by {blur:.1%}.")
    print(f"The recovered one differs by {error:.1%}, after {result.nit} iterations.")

    figure, panels = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
    fields = {"True initial temperature": truth, "Data at t = T": data, "Recovered": recovered}
    for axes, (title, field) in zip(panels, fields.items(), strict=True):
        plot(field, axes, vmin=0, vmax=1, cmap="inferno")
        axes.set_title(title)
    figure.savefig("heat_initial_condition.png", dpi=110)
    return {"error": error, "blur": blur}


if __name__ == "__main__":
    main()
