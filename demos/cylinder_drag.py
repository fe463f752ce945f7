"""The drag of a cylinder in a channel at Reynolds number 20, to four digits.

This is Schäfer and Turek's benchmark 2D-1, with Taylor-Hood elements. The first mesh stands in a
16-gon for the cylinder. `project` tells the estimate and the refinement about the true circle.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial import Delaunay

from adjointfem import *

VISCOSITY = 0.001
LENGTH, HEIGHT = 2.2, 0.41
CENTRE, RADIUS = np.array([[0.2], [0.2]]), 0.05
EXACT = 5.57953523


def distance(x):
    return np.linalg.norm(x - CENTRE, axis=0)


def onto_circle(x):
    return CENTRE + RADIUS * (x - CENTRE) / distance(x)


def first_mesh():
    grid = np.mgrid[0:LENGTH:23j, 0:HEIGHT:5j].reshape(2, -1)
    angles = np.pi / 8 * np.arange(16)
    rings = [
        CENTRE + RADIUS * 1.5**k * np.array([np.cos(angles + k / 5), np.sin(angles + k / 5)])
        for k in range(3)
    ]
    points = np.hstack([*rings, grid[:, distance(grid) > 3 * RADIUS]]).T
    cells = Delaunay(points).simplices
    mesh = Mesh.from_arrays(points, cells[(cells >= len(angles)).any(axis=1)])
    mesh.mark_facets("inlet", lambda x: np.isclose(x[0], 0))
    mesh.mark_facets("walls", lambda x: np.isclose(x[1], 0) | np.isclose(x[1], HEIGHT))
    mesh.mark_facets("cylinder", lambda x: distance(x) < RADIUS)
    return mesh


def flow_space(mesh):
    return VectorFunctionSpace(mesh, "CG", 2) * FunctionSpace(mesh, "CG", 1)


def drag(mesh):
    W = flow_space(mesh)
    flow, y = Function(W), SpatialCoordinate(mesh)[1]
    (u, p), (v, q) = split(flow), TestFunctions(W)

    def momentum(v):
        return (VISCOSITY * inner(grad(u), grad(v)) + dot(grad(u) * u, v) - p * div(v)) * dx

    bcs = [
        DirichletBC(W.sub(0), as_vector([1.2 * y * (HEIGHT - y) / HEIGHT**2, 0]), "inlet"),
        DirichletBC(W.sub(0), 0, ("walls", "cylinder")),
    ]
    solve(momentum(v) - q * div(u) * dx == 0, flow, bcs)

    # The momentum balance, tested with a pull on the cylinder, converges faster than the traction.
    pull = Function(VectorFunctionSpace(mesh, "CG", 1))
    DirichletBC(pull.function_space(), (1, 0), "cylinder").apply(pull, annotate=False)
    return -500 * assemble(momentum(pull))


def main(uniform_rounds=3):
    circle = {"cylinder": onto_circle}
    result = adapt(drag, first_mesh(), tolerance=1e-4 * EXACT, project=circle)
    print(result.message)
    print(f"The drag coefficient is {result.value:.6f}, and the published one {EXACT:.6f}")

    mesh, uniform = first_mesh(), {}
    for _ in range(uniform_rounds):
        mesh = mesh.refine(project=circle)
        uniform[flow_space(mesh).dim()] = abs(drag(mesh) / EXACT - 1)

    figure, (top, middle, bottom) = plt.subplots(
        3, figsize=(9, 9), height_ratios=(1, 1, 2), layout="constrained"
    )
    plot(result.mesh, top, linewidth=0.3, legend=False)
    top.set_title(f"The last mesh, with {result.history[-1].dofs:,} dofs")
    (adjoint,) = adjoint_solutions(result.functional)
    plot(sqrt(adjoint.sub(0) ** 2), middle)
    middle.set_title("The adjoint's speed: how much a force at each point would change the drag")
    _, dofs, values, estimates = zip(*result.history, strict=True)
    bottom.loglog(dofs, [abs(value / EXACT - 1) for value in values], "o-", label="adaptive")
    bottom.loglog(dofs, [abs(error / EXACT) for error in estimates], "kx", label="its estimate")
    bottom.loglog(uniform.keys(), uniform.values(), "s-", label="uniform")
    bottom.axhline(1e-4, color="grey", linestyle=":", label="tolerance")
    bottom.set(xlabel="dofs", ylabel="relative error of the drag")
    bottom.set_xlim(1e3, 1e5)
    bottom.legend()
    figure.savefig("cylinder_drag.png", dpi=110)
    print("The picture is in cylinder_drag.png")
    return {"value": result.value, "history": result.history, "uniform": uniform}


if __name__ == "__main__":
    main()
