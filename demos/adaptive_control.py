"""Heat an L-shaped plate at least cost, on a mesh that is refined for that cost.

Minimise  ½ ∫ (u − 1)² dx + (α/2) ∫ f² dx  over the heating 0 ≤ f ≤ 30, where −Δu = f and u = 0 on
the edge. The state is singular in the inner corner, and the control has kinks where it meets its
bounds. Each mesh starts from the best control of the one before.
"""

import matplotlib.pyplot as plt
import numpy as np

from adjointfem import *

ALPHA = 1e-4
BOUNDS = (0.0, 30.0)


def first_mesh():
    square = RectangleMesh(8, 8, 1, 1, originX=-1, originY=-1).data
    centres = square.cell_midpoints()
    cells = square.cell_nodes[(centres[:, 0] < 0) | (centres[:, 1] > 0)]
    used, numbers = np.unique(cells, return_inverse=True)
    return Mesh.from_arrays(square.points[used], numbers.reshape(cells.shape))


def cost(heating):
    V = FunctionSpace(heating.function_space().mesh(), "CG", 1)
    u, v = Function(V), TestFunction(V)
    solve((inner(grad(u), grad(v)) - heating * v) * dx == 0, u, DirichletBC(V, 0, "on_boundary"))
    return assemble(((u - 1) ** 2 + ALPHA * heating**2) / 2 * dx)


def problem(mesh):
    heating = Function(FunctionSpace(mesh, "DG", 0), name="heating")
    return ReducedFunctional(cost(heating), Control(heating))


def main(tolerance=1e-4, uniform_rounds=4):
    result = adapt_control(problem, first_mesh(), tolerance, bounds=BOUNDS)
    best = result.value + result.error
    print(result.message)
    print(f"The least cost is {result.value:.6f}, or {best:.6f} with the estimate added")

    mesh, uniform = first_mesh(), {}
    for _ in range(uniform_rounds):
        mesh = mesh.refine()
        with Tape():
            rf = problem(mesh)
        minimiser = minimize(rf, bounds=BOUNDS, options={"disp": False})
        uniform[mesh.num_vertices()] = rf(minimiser).value

    figure, ((left, right), (below, rates)) = plt.subplots(
        2, 2, figsize=(10, 8.5), layout="constrained"
    )
    plot(result.mesh, left, linewidth=0.1, legend=False)
    left.set_title(f"The last mesh, with {result.history[-1].dofs:,} dofs")
    plot(result.controls, right)
    right.set_title("The best heating")
    with Tape():
        (adjoint,) = adjoint_solutions(cost(result.controls))
    plot(adjoint, below)
    below.set_title("The adjoint: the cost of more heat at each point")
    _, dofs, values, estimates = zip(*result.history, strict=True)
    rates.loglog(dofs, np.subtract(values, best), "o-", label="adaptive")
    rates.loglog(dofs, np.abs(estimates), "kx", label="its estimate")
    rates.loglog(
        uniform.keys(), [value - best for value in uniform.values()], "s-", label="uniform"
    )
    rates.set(xlabel="dofs of the state", ylabel="least cost less the last corrected one")
    rates.legend()
    figure.savefig("adaptive_control.png", dpi=110)
    print("The picture is in adaptive_control.png")
    return {"value": result.value, "history": result.history, "uniform": uniform}


if __name__ == "__main__":
    main()
