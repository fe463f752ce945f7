"""The problems of workloads.py in dolfinx-adjoint, timed by protocol.py.

    python peer_dolfinx.py heat [n=64 steps=20 solver=cholmod]

Each problem returns ``(functional, control, direction, solver)``: the tape holds its solver only
weakly, and would have to rebuild one that was dropped.
"""

# ruff: noqa: E402
import json
import sys

ARGUMENTS, sys.argv[1:] = sys.argv[1:], []  # PETSc reads the command line on import

import basix.ufl
import dolfinx
import dolfinx_adjoint as dxa
import numpy as np
import pyadjoint
import ufl
from checkpoint_schedules import Revolve
from dolfinx import fem
from dolfinx import mesh as meshes
from mpi4py import MPI
from protocol import PETSC_SOLVERS, measure
from ufl import div, dx, grad, inner

# Set as the default, since a recorded functional does not keep its own jit_options.
FLAGS = ["-O3", "-march=native", "-g0"]
dolfinx.jit.DOLFINX_DEFAULT_JIT_OPTIONS["cffi_extra_compile_args"] = (FLAGS, "")

FASTEST = {
    "poisson": "cholesky-once",
    "heat": "cholesky-cg",
    "heat_revolve": "cholesky-cg",
    "burgers_1d": "petsc-lu",
    "burgers_2d": "ilu",
    "brinkman": "mumps-cholesky",
    "darcy_3d": "icc",
    "hyperelastic_3d": "icc",
}
NEWTON = {"snes_rtol": 1e-8, "snes_linesearch_type": "basic", "snes_error_if_not_converged": True}


def everywhere(options, **forward):
    """Use one linear solver for the forward, adjoint and tangent equations."""
    options = options | {"ksp_error_if_not_converged": True}
    return {
        "petsc_options": options | forward,
        "adjoint_petsc_options": options,
        "tlm_petsc_options": options,
    }


def square(n):
    return meshes.create_unit_square(MPI.COMM_WORLD, n, n, diagonal=meshes.DiagonalType.left)


def cube(n):
    return meshes.create_unit_cube(MPI.COMM_WORLD, n, n, n)


def field(V, formula):
    f = dxa.Function(V)
    f.interpolate(lambda x: np.array(formula(*x)))
    return f


def facets(mesh, *tags):
    """Boundary facets, all or by tag: 1 to 6 are x=0, x=1, y=0, y=1, z=0, z=1."""
    dim = mesh.topology.dim - 1
    if not tags:
        mesh.topology.create_connectivity(dim, dim + 1)
        return dim, meshes.exterior_facet_indices(mesh.topology)

    def marked(x):
        return np.any([np.isclose(x[(t - 1) // 2], (t - 1) % 2) for t in tags], axis=0)

    return dim, meshes.locate_entities_boundary(mesh, dim, marked)


def clamp(V, *tags):
    """A zero condition, kept off the tape so that no sensitivity to it is computed."""
    return fem.dirichletbc(fem.Function(V), fem.locate_dofs_topological(V, *facets(V.mesh, *tags)))


def bump(x, y, z=None):
    return np.sin(np.pi * x) * np.sin(np.pi * y)


def poisson(options, n=256):
    V = fem.functionspace(square(n), ("Lagrange", 1))
    f = field(V, lambda x, y, z: x + y)
    target = field(V, lambda x, y, z: bump(x, y) / 20)
    direction = field(V, lambda x, y, z: 1 + x * y)
    control = pyadjoint.Control(f)
    u, w, v = dxa.Function(V), ufl.TrialFunction(V), ufl.TestFunction(V)
    a = inner(grad(w), grad(v)) * dx
    solver = dxa.LinearProblem(a, f * v * dx, u=u, bcs=[clamp(V)], **everywhere(options))
    solver.solve()
    J = dxa.assemble_scalar((u - target) ** 2 * dx + 1e-6 * f**2 * dx)
    return J, control, direction, solver


def heat(options, n=128, steps=100, snapshots=None):
    V = fem.functionspace(square(n), ("Lagrange", 1))
    k = field(V, lambda x, y, z: 0.1 + 0.05 * x * y)
    start = field(V, bump)
    direction = field(V, lambda x, y, z: 0.1 * (1 + x))
    tape = pyadjoint.get_working_tape()
    if snapshots:
        tape.enable_checkpointing(Revolve(steps, snapshots))
    control = pyadjoint.Control(k)
    u, old, w, v = dxa.Function(V), dxa.Function(V), ufl.TrialFunction(V), ufl.TestFunction(V)
    dxa.assign(start, u)
    dt = 1 / steps
    a, L = ufl.system((w - old) * v * dx + dt * k * inner(grad(w + old) / 2, grad(v)) * dx)
    solver = dxa.LinearProblem(a, L, u=u, bcs=[clamp(V)], **everywhere(options))
    misfit = (u - start / 2) ** 2 * dx
    J = 0.0
    for _ in tape.timestepper(iter(range(steps))):
        dxa.assign(u, old)
        solver.solve()
        J += dt * dxa.assemble_scalar(misfit)
    return J, control, direction, solver


def heat_revolve(options, n=128, steps=100):
    return heat(options, n, steps, snapshots=10)


def _burgers(options, V, start, direction, advection, viscosity, dt, steps):
    control = pyadjoint.Control(start)
    u, old, v = dxa.Function(V), dxa.Function(V), ufl.TestFunction(V)
    dxa.assign(start, old)
    dxa.assign(start, u)
    F = inner((u - old) / dt + advection(u), v) * dx + viscosity * inner(grad(u), grad(v)) * dx
    solver = dxa.NonlinearProblem(F, u, bcs=[clamp(V)], **everywhere(options, **NEWTON))
    for _ in range(steps):
        solver.solve()
        dxa.assign(u, old)
    return dxa.assemble_scalar(inner(u, u) * dx), control, direction, solver


def burgers_1d(options, n=100, steps=500):
    V = fem.functionspace(meshes.create_unit_interval(MPI.COMM_WORLD, n), ("Lagrange", 2))
    start = field(V, lambda x, y, z: np.sin(2 * np.pi * x))
    direction = field(V, lambda x, y, z: x**2 * (1 - x))
    return _burgers(options, V, start, direction, lambda u: u * u.dx(0), 0.01, 1e-3, steps)


def burgers_2d(options, n=40, steps=20):
    V = fem.functionspace(square(n), ("Lagrange", 2, (2,)))
    start = field(V, lambda x, y, z: [bump(x, y), x * bump(x, y)])
    direction = field(V, lambda x, y, z: [y * bump(x, y), bump(x, y)])
    return _burgers(options, V, start, direction, lambda u: grad(u) * u, 0.01, 0.02, steps)


def brinkman(options, n=64):
    mesh = square(n)
    P2 = basix.ufl.element("Lagrange", "triangle", 2, shape=(2,))
    P1 = basix.ufl.element("Lagrange", "triangle", 1)
    W = fem.functionspace(mesh, basix.ufl.mixed_element([P2, P1]))
    V, Q = W.sub(0).collapse()[0], fem.functionspace(mesh, P1)
    rho = field(Q, lambda x, y, z: 0.5 + 0.3 * x * y)
    inflow = field(V, lambda x, y, z: [4 * y * (1 - y), 0 * y])
    direction = field(Q, lambda x, y, z: x * (1 - y))
    control = pyadjoint.Control(rho)
    (u, p), (v, q) = ufl.TrialFunctions(W), ufl.TestFunctions(W)
    a = (100 * rho**2 * inner(u, v) + inner(grad(u), grad(v)) - p * div(v) - q * div(u)) * dx
    bcs = []
    for value, tags in (inflow, [1]), (fem.Function(V), [3, 4]):
        dofs = fem.locate_dofs_topological((W.sub(0), V), *facets(mesh, *tags))
        bcs.append(fem.dirichletbc(value, dofs, W.sub(0)))
    w = dxa.Function(W)
    solver = dxa.LinearProblem(a, -v[1] * dx, u=w, bcs=bcs, **everywhere(options))
    solver.solve()
    u, _ = ufl.split(w)
    power = 100 * rho**2 * inner(u, u) + inner(grad(u), grad(u))
    return dxa.assemble_scalar(power * dx), control, direction, solver


def darcy_3d(options, n=40):
    V = fem.functionspace(cube(n), ("Lagrange", 1))
    m = field(V, lambda x, y, z: 1 + x * y + z)
    direction = field(V, lambda x, y, z: 1 + x - y * z)
    control = pyadjoint.Control(m)
    u, w, v = dxa.Function(V), ufl.TrialFunction(V), ufl.TestFunction(V)
    a = m**2 * inner(grad(w), grad(v)) * dx
    solver = dxa.LinearProblem(a, 10 * v * dx, u=u, bcs=[clamp(V, 1, 2)], **everywhere(options))
    solver.solve()
    x = ufl.SpatialCoordinate(V.mesh)[0]
    return dxa.assemble_scalar((u - x * (1 - x)) ** 2 * dx), control, direction, solver


def hyperelastic_3d(options, n=14):
    mesh = cube(n)
    V, Q = fem.functionspace(mesh, ("Lagrange", 1, (3,))), fem.functionspace(mesh, ("DG", 0))
    mu = field(Q, lambda x, y, z: 4 + x + y * z)
    direction = field(Q, lambda x, y, z: 1 + x * z)
    control = pyadjoint.Control(mu)
    u = dxa.Function(V)
    F = ufl.Identity(3) + grad(u)
    log_volume = ufl.ln(ufl.det(F))
    energy = mu / 2 * (ufl.tr(F.T * F) - 3) - mu * log_volume + 3 * log_volume**2 + u[2]
    residual = ufl.derivative(energy * dx(degree=1), u, ufl.TestFunction(V))
    residual = ufl.algorithms.expand_derivatives(residual)
    solver = dxa.NonlinearProblem(residual, u, bcs=[clamp(V, 1)], **everywhere(options, **NEWTON))
    solver.solve()
    return dxa.assemble_scalar(inner(u, u) * dx), control, direction, solver


WORKLOADS = {
    f.__name__: f
    for f in (
        poisson,
        heat,
        heat_revolve,
        burgers_1d,
        burgers_2d,
        brinkman,
        darcy_3d,
        hyperelastic_3d,
    )
}


def from_array(like, values):
    f = dxa.Function(like.function_space)
    f.x.array[:] = values
    return f


def main():
    name, *pairs = ARGUMENTS
    settings = dict(pair.split("=") for pair in pairs)
    options = PETSC_SOLVERS[settings.pop("solver", FASTEST[name])]
    sizes = {key: int(value) for key, value in settings.items()}

    def build():
        return WORKLOADS[name](options, **sizes)

    print(json.dumps(measure(build, pyadjoint, lambda f: f.x.array, from_array)))


if __name__ == "__main__":
    main()
