"""How much of a pollutant from a small outlet reaches a small intake downstream?

    (1, 0)·∇c − 0.1 Δc = 100 exp(−|x − (2, 5)|² / 0.05606388²)   in a channel of 50 by 10,

with clean water flowing in. The goal is the integral of c over a disc of radius 0.5. The outlet and
the intake are both far smaller than the cells of the first mesh.
"""

from functools import partial

import matplotlib.pyplot as plt

from adjointfem import *

DIFFUSIVITY = 0.1
# From a cosine series across the channel, for an intake at each of two heights.
EXACT = {5.0: 0.16141025, 7.5: 0.06884777}


def intake(mesh, height=7.5):
    V = FunctionSpace(mesh, "CG", 1)
    c, v, (x, y) = Function(V), TestFunction(V), SpatialCoordinate(mesh)
    flow, h = as_vector((1.0, 0.0)), CellDiameter(mesh)
    source = 100 * exp(-((x - 2) ** 2 + (y - 5) ** 2) / 0.05606388**2)

    F = (dot(flow, grad(c)) * v + DIFFUSIVITY * dot(grad(c), grad(v)) - source * v) * dx
    tau = min_value(h / 2, h**2 / (12 * DIFFUSIVITY))
    residual = dot(flow, grad(c)) - DIFFUSIVITY * div(grad(c)) - source
    solve(F + tau * residual * dot(flow, grad(v)) * dx == 0, c, DirichletBC(V, 0, 1))

    is_inside = (x - 20) ** 2 + (y - height) ** 2 < 0.5**2
    return assemble(conditional(is_inside, c, 0) * dx(degree=12))


def first_mesh():
    return RectangleMesh(25, 5, 50, 10)


def main(height=7.5, uniform_rounds=5):
    model, exact = partial(intake, height=height), EXACT[height]
    result = adapt(model, first_mesh(), tolerance=1e-3 * exact)
    print(result.message)
    print(f"J = {result.value:.6f}, and the exact value is {exact:.6f}")

    mesh, uniform = first_mesh(), {}
    for _ in range(uniform_rounds):
        mesh = mesh.refine()
        uniform[mesh.num_vertices()] = abs(model(mesh) / exact - 1)

    figure, (top, middle, bottom) = plt.subplots(
        3, figsize=(9, 9), height_ratios=(1, 1, 2), layout="constrained"
    )
    plot(result.mesh, top, linewidth=0.15, legend=False)
    top.set_title(f"The last mesh, with {result.history[-1].dofs:,} dofs")
    (adjoint,) = adjoint_solutions(result.functional)
    plot(adjoint, middle)
    middle.set_title("The adjoint: how much of a discharge at each point would reach the intake")
    _, dofs, values, estimates = zip(*result.history, strict=True)
    bottom.loglog(dofs, [abs(value / exact - 1) for value in values], "o-", label="adaptive")
    bottom.loglog(dofs, [abs(error / exact) for error in estimates], "kx", label="its estimate")
    bottom.loglog(uniform.keys(), uniform.values(), "s-", label="uniform")
    bottom.axhline(1e-3, color="grey", linestyle=":", label="tolerance")
    bottom.set(xlabel="dofs", ylabel="relative error of J")
    bottom.legend()
    figure.savefig("point_discharge.png", dpi=110)
    print("The picture is in point_discharge.png")
    return {"value": result.value, "history": result.history, "uniform": uniform}


if __name__ == "__main__":
    main()
