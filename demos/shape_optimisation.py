"""The obstacle of least drag in Stokes flow, at a fixed area and position.

A disc stands in a uniform stream. The control is an outward pull on its outline, which deforms the
whole mesh as an elastic body, so the cells stay sound. Newton's method, with second shape
derivatives, finds a shape with pointed ends. In theory their angle is 102.5°: the shear is the same
all round the best shape, which a corner allows only if the fluid fills an angle with tan θ = θ.
"""

import matplotlib.pyplot as plt
import numpy as np

from adjointfem import *

RADIUS, HALF_WIDTH = 0.5, 3.0


def square_with_hole(around):
    """Rings of cells from the disc to the square, each larger than the last."""
    layers = around // 3
    angles = 2 * pi * np.arange(around) / around
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    reach = HALF_WIDTH / np.abs(rays).max(axis=1) / RADIUS
    points = RADIUS * reach[:, None] ** np.linspace(0, 1, layers + 1)[:, None, None] * rays
    here = np.arange(len(points) * around).reshape(-1, around)
    ahead = np.roll(here, -1, axis=1)
    cells = np.stack([here[:-1], here[1:], ahead[1:], ahead[:-1]], axis=-1)
    mesh = Mesh.from_arrays(points.reshape(-1, 2), cells.reshape(-1, 4))
    mesh.mark_facets("obstacle", lambda x: np.hypot(*x) < RADIUS)
    mesh.mark_facets("far", lambda x: np.isclose(np.abs(x).max(axis=0), HALF_WIDTH))
    return mesh


def displacement(pull):
    mesh = pull.function_space().mesh()
    x, S = SpatialCoordinate(mesh), mesh.coordinates.function_space()
    shift, w, v = Function(S), TrialFunction(S), TestFunction(S)
    stiffness = 1 / dot(x, x)  # the small cells near the obstacle keep their shapes
    elastic = stiffness * inner(sym(grad(w)), sym(grad(v))) * dx(degree=2)
    solve(elastic == pull * dot(x, v) * ds("obstacle"), shift, DirichletBC(S, 0, "far"))
    return shift


def flow(mesh):
    W = VectorFunctionSpace(mesh, "CG", 2) * FunctionSpace(mesh, "CG", 1)
    state, (u, p), (v, q) = Function(W), TrialFunctions(W), TestFunctions(W)
    stokes = (inner(grad(u), grad(v)) - p * div(v) - q * div(u)) * dx(degree=4)
    bcs = [DirichletBC(W.sub(0), (1, 0), "far"), DirichletBC(W.sub(0), (0, 0), "obstacle")]
    # Only differences of pressure matter, so fix it in one corner.
    bcs.append(DirichletBC(W.sub(1), 0, lambda x: x[0] + x[1] > 2 * HALF_WIDTH - 1e-9))
    solve(stokes == 0, state, bcs)
    return state.sub(0)


def drag(velocity):
    """At unit speed and viscosity, the force equals the rate of dissipation."""
    return assemble(inner(grad(velocity), grad(velocity)) * dx(degree=4))


def main(around=64):
    mesh = square_with_hole(around)
    x, pull = SpatialCoordinate(mesh), Function(FunctionSpace(mesh, "CG", 1), name="pull")
    rest, control = mesh.coordinates.copy(deepcopy=True), Control(pull, riesz_map="l2")

    with Tape():
        mesh.coordinates.assign(rest + displacement(pull))
        rf = ReducedFunctional(drag(flow(mesh)), control)
        area = 4 * HALF_WIDTH**2 - assemble(1 * dx(domain=mesh))
        moments = [area, assemble(x[0] * dx), assemble(x[1] * dx)]
        geometry = ReducedFunctional(AdjArray(moments), control)
        moved = Control(mesh.coordinates)

    start, fixed = rf.functional.value, [area.value, 0.0, 0.0]
    figure, panels = plt.subplots(1, 3, figsize=(14, 4.2), layout="constrained")
    draw(mesh, panels[0], f"A disc: drag {start:.3f}")
    constraint = Constraint(geometry, lower=fixed, upper=fixed)
    _, result = minimize(rf, "trust-constr", constraints=constraint, tol=1e-4, full_output=True)
    mesh.coordinates.assign(rf.value_of(moved))
    draw(mesh, panels[1], f"The best shape: drag {result.fun:.3f}")
    plot(mesh, panels[2], linewidth=0.4, legend=False)
    panels[2].set(title="Its mesh", xlim=(-1.5, 1.5), ylim=(-1.5, 1.5))
    figure.savefig("shape_optimisation.png", dpi=110)

    outline = mesh.coordinates.dat.data_ro[DirichletBC(pull.function_space(), 0, "obstacle").nodes]
    length, height = np.ptp(outline, axis=0)
    (tip_x, _), (next_x, next_y) = outline[np.argsort(outline[:, 0])[:2]]
    angle = 2 * np.degrees(np.arctan(abs(next_y) / (next_x - tip_x)))
    areas = area.value, 4 * HALF_WIDTH**2 - assemble(1 * dx(domain=mesh))
    print(f"The drag falls from {start:.4f} to {result.fun:.4f} in {result.nit} iterations")
    print(f"The area goes from {areas[0]:.6f} to {areas[1]:.6f}")
    print(f"The obstacle is {length / height:.2f} times as long as high, with {angle:.1f}° tips")
    print("The picture is in shape_optimisation.png")
    return {"start": start, "drag": result.fun, "areas": areas, "angle": angle}


def draw(mesh, axes, title):
    velocity = flow(mesh)
    plot(sqrt(dot(velocity, velocity)), axes, vmin=0, vmax=1.5)
    axes.set(title=f"{title}; colour is speed", xlim=(-1.5, 1.5), ylim=(-1.5, 1.5))


if __name__ == "__main__":
    main()
