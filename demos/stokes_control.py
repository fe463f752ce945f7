"""Blow and suck on the surface of a disc so that Stokes flow past it dissipates least.

Minimise  ½ ∫ |∇u|² dx + (α/2) ∫_disc |g|² ds  over the velocity g on the disc, where

    −Δu + ∇p = 0,  div u = 0,  u = g on the disc,

with a parabolic inflow, no slip on the walls and a free outflow.
"""

from pathlib import Path

import matplotlib.pyplot as plt

from adjointfem import *

ALPHA = 10.0


def main():
    mesh = Mesh(Path(__file__).with_name("channel.msh"))
    V = VectorFunctionSpace(mesh, "CG", 2)
    W = V * FunctionSpace(mesh, "CG", 1)
    (u, p), (v, q) = TrialFunctions(W), TestFunctions(W)
    y = SpatialCoordinate(mesh)[1]

    g, flow = Function(V, name="control"), Function(W)
    stokes = (inner(grad(u), grad(v)) - p * div(v) - q * div(u)) * dx
    bcs = [
        DirichletBC(W.sub(0), as_vector([y * (10 - y) / 25, 0]), "inlet"),
        DirichletBC(W.sub(0), (0, 0), "walls"),
        DirichletBC(W.sub(0), g, "disc"),
    ]

    with Tape():
        solve(stokes == 0, flow, bcs)
        velocity = flow.sub(0)
        J = assemble(grad(velocity) ** 2 / 2 * dx + ALPHA / 2 * g**2 * ds("disc"))
        cost = ReducedFunctional(J, Control(g))

    best, result = minimize(cost, full_output=True)
    controlled = cost.value_of(Control(flow))
    print(f"Cost without control: {J:.4f}")
    print(f"Cost with control:    {result.fun:.4f} after {result.nit} iterations")

    figure, (top, bottom) = plt.subplots(2, figsize=(9, 6), layout="constrained")
    plot(sqrt(velocity**2), top, vmin=0, vmax=2)
    plot(sqrt(controlled.sub(0) ** 2), bottom, vmin=0, vmax=2)
    on_disc = bcs[2].nodes[::2]
    arrows = *V.dof_coordinates()[on_disc].T, *best.dat.data_ro[on_disc].T
    bottom.quiver(*arrows, color="crimson", scale=12, width=0.003)
    top.set_title(f"Speed without control: J = {J:.2f}")
    bottom.set_title(f"Speed with the best velocity on the disc (arrows): J = {result.fun:.2f}")
    figure.savefig("stokes_control.png", dpi=110)
    print("The picture is in stokes_control.png")
    return {"start": J.value, "minimum": result.fun}


if __name__ == "__main__":
    main()
