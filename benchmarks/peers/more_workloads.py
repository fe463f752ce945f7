"""Problems of other kinds than those of workloads.py, with the same interface.

They run in adjointfem and in Firedrake. LARGE gives sizes with about ten times the unknowns.
"""

import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial import Delaunay


def _fields(fe, space, *expressions):
    return [fe.Function(space).interpolate(expression) for expression in expressions]


def _flow(fe, options, n, steps, advect):
    mesh = fe.UnitSquareMesh(n, n)
    V, Q = fe.VectorFunctionSpace(mesh, "CG", 2), fe.FunctionSpace(mesh, "CG", 1)
    W = V * Q
    x, y = fe.SpatialCoordinate(mesh)
    nu, direction = _fields(fe, Q, 0.02 + 0.01 * x * y, 0.01 * (1 + x))
    (inflow,) = _fields(fe, V, fe.as_vector([4 * y * (1 - y), 0]))
    fe.continue_annotation()
    control = fe.Control(nu)
    w, old = fe.Function(W), fe.Function(W)
    (u, p), (v, q) = fe.split(w) if advect else fe.TrialFunctions(W), fe.TestFunctions(W)
    F = fe.inner((u - fe.split(old)[0]) / 0.02, v) + nu * fe.inner(fe.grad(u), fe.grad(v))
    F = (F - p * fe.div(v) - q * fe.div(u) + x * v[1]) * fe.dx
    bcs = [fe.DirichletBC(W.sub(0), inflow, 1), fe.DirichletBC(W.sub(0), (0, 0), (3, 4))]
    if advect:
        F += fe.inner(fe.grad(u) * u, v) * fe.dx
        solver = fe.NonlinearVariationalSolver(fe.NonlinearVariationalProblem(F, w, bcs), **options)
    else:
        problem = fe.LinearVariationalProblem(fe.lhs(F), fe.rhs(F), w, bcs, constant_jacobian=True)
        solver = fe.LinearVariationalSolver(problem, **options)
    for _ in range(steps):
        solver.solve()
        old.assign(w)
    return fe.assemble(fe.grad(fe.split(w)[0]) ** 2 * fe.dx), control, direction


def stokes_steps(fe, options, n=32, steps=40):
    """Viscosity inversion in unsteady Stokes flow: one saddle-point matrix for all steps."""
    return _flow(fe, options, n, steps, advect=False)


def navier_stokes(fe, options, n=24, steps=10):
    """The same with advection: a Newton solve of a saddle-point problem at each step."""
    return _flow(fe, options, n, steps, advect=True)


def wave(fe, options, n=80, steps=300):
    """Wave-speed inversion with explicit three-level steps and a consistent mass matrix."""
    mesh = fe.UnitSquareMesh(n, n)
    V = fe.FunctionSpace(mesh, "CG", 1)
    x, y = fe.SpatialCoordinate(mesh)
    pulse = fe.exp(-40 * ((x - 0.4) ** 2 + (y - 0.5) ** 2))
    c, start, direction = _fields(fe, V, 1 + 0.2 * x * y, pulse, 0.3 * (1 - x * x))
    fe.continue_annotation()
    control = fe.Control(c)
    new, now, old = fe.Function(V), fe.Function(V).assign(start), fe.Function(V).assign(start)
    u, v, dt = fe.TrialFunction(V), fe.TestFunction(V), 0.15 / n
    L = ((2 * now - old) * v - dt**2 * c**2 * fe.inner(fe.grad(now), fe.grad(v))) * fe.dx
    problem = fe.LinearVariationalProblem(u * v * fe.dx, L, new, constant_jacobian=True)
    solver = fe.LinearVariationalSolver(problem, **options)
    for _ in range(steps):
        solver.solve()
        old.assign(now)
        now.assign(new)
    return fe.assemble((now - start) ** 2 * fe.dx), control, direction


def dg_advection(fe, options, n=48, steps=60):
    """Initial-condition control of upwind DG transport, by a two-stage Runge-Kutta method."""
    mesh = fe.UnitSquareMesh(n, n, quadrilateral=True)
    V = fe.FunctionSpace(mesh, "DG", 1)
    x, y = fe.SpatialCoordinate(mesh)
    start, direction = _fields(fe, V, 1 + x * y, x - y)
    wind, normal = fe.Constant((1.0, 0.5)), fe.FacetNormal(mesh)
    fe.continue_annotation()
    control = fe.Control(start)
    q, stage, rate = fe.Function(V).assign(start), fe.Function(V), fe.Function(V)
    u, v, dt = fe.TrialFunction(V), fe.TestFunction(V), 0.1 / n
    out = (fe.dot(wind, normal) + abs(fe.dot(wind, normal))) / 2

    def solver(c):
        L = c * fe.dot(wind, fe.grad(v)) * fe.dx - out * c * v * fe.ds
        L -= fe.jump(out * c) * fe.jump(v) * fe.dS
        problem = fe.LinearVariationalProblem(u * v * fe.dx, L, rate, constant_jacobian=True)
        return fe.LinearVariationalSolver(problem, **options)

    first, second = solver(q), solver(stage)
    for _ in range(steps):
        first.solve()
        stage.assign(q + dt * rate)
        second.solve()
        q.assign(0.5 * q + 0.5 * (stage + dt * rate))
    return fe.assemble(q**2 * fe.dx), control, direction


def _diffusion(fe, options, mesh, family, degree):
    V, Q = fe.FunctionSpace(mesh, family, degree), fe.FunctionSpace(mesh, "CG", 1)
    x, y = fe.SpatialCoordinate(mesh)
    k, direction = _fields(fe, Q, 1 + x * y, 1 + x - y * y)
    fe.continue_annotation()
    control = fe.Control(k)
    u, w, v = fe.Function(V), fe.TrialFunction(V), fe.TestFunction(V)
    a = k * fe.inner(fe.grad(w), fe.grad(v)) * fe.dx + w * v * fe.ds
    if family == "DG":
        n, penalty = fe.FacetNormal(mesh), 60 / fe.avg(fe.CellDiameter(mesh))
        a += penalty * fe.jump(w) * fe.jump(v) * fe.dS
        a -= fe.dot(fe.avg(k * fe.grad(w)), fe.jump(v, n)) * fe.dS
        a -= fe.dot(fe.avg(k * fe.grad(v)), fe.jump(w, n)) * fe.dS
    fe.LinearVariationalSolver(fe.LinearVariationalProblem(a, x * v * fe.dx, u), **options).solve()
    return fe.assemble(fe.grad(u) ** 2 * fe.dx), control, direction


def high_order(fe, options, n=40):
    """Conductivity inversion with quartic elements."""
    return _diffusion(fe, options, fe.UnitSquareMesh(n, n), "CG", 4)


def interior_penalty(fe, options, n=40):
    """Conductivity inversion with quadratic discontinuous elements."""
    return _diffusion(fe, options, fe.UnitSquareMesh(n, n), "DG", 2)


def unstructured(fe, options, n=100):
    """Conductivity inversion with quadratic elements, on a randomly numbered Gmsh file."""
    return _diffusion(fe, options, fe.Mesh(str(_unstructured_file(n))), "CG", 2)


def _unstructured_file(n):
    path = Path(tempfile.gettempdir(), f"adjointfem-benchmark-{n}.msh")
    if not path.exists():
        rng = np.random.default_rng(0)
        points = np.mgrid[: n + 1, : n + 1].reshape(2, -1).T.astype(float)
        points += rng.uniform(-0.3, 0.3, points.shape) * ((points > 0) & (points < n))
        points = rng.permutation(points / n)
        cells = rng.permutation(Delaunay(points).simplices) + 1
        lines = ["$MeshFormat", "2.2 0 8", "$EndMeshFormat", "$Nodes", str(len(points))]
        lines += [f"{i + 1} {x!r} {y!r} 0" for i, (x, y) in enumerate(points.tolist())]
        lines += ["$EndNodes", "$Elements", str(len(cells))]
        lines += [f"{i + 1} 2 2 1 1 {a} {b} {c}" for i, (a, b, c) in enumerate(cells.tolist())]
        path.write_text("\n".join([*lines, "$EndElements", ""]))
    return path


def mixed_darcy(fe, options, n=80):
    """Permeability inversion with Raviart-Thomas fluxes and a cellwise control."""
    mesh = fe.UnitSquareMesh(n, n)
    Q = fe.FunctionSpace(mesh, "DG", 0)
    W = fe.FunctionSpace(mesh, "RT", 1) * Q
    x, y = fe.SpatialCoordinate(mesh)
    m, direction = _fields(fe, Q, x - y, 1 + 2 * x * y)
    fe.continue_annotation()
    control = fe.Control(m)
    w, (s, p), (t, q) = fe.Function(W), fe.TrialFunctions(W), fe.TestFunctions(W)
    a = (fe.exp(m) * fe.dot(s, t) - p * fe.div(t) - q * fe.div(s)) * fe.dx
    fe.LinearVariationalSolver(fe.LinearVariationalProblem(a, x * q * fe.dx, w), **options).solve()
    return fe.assemble(fe.inner(w, w) * fe.dx), control, direction


def elasticity_3d(fe, options, n=6):
    """Compliance of a quadratic cantilever with a cellwise density, as in topology design."""
    mesh = fe.BoxMesh(3 * n, n, n, 3, 1, 1)
    V, Q = fe.VectorFunctionSpace(mesh, "CG", 2), fe.FunctionSpace(mesh, "DG", 0)
    x, y, z = fe.SpatialCoordinate(mesh)
    rho, direction = _fields(fe, Q, 0.4 + 0.1 * x * y, 0.3 * (1 + z - y))
    fe.continue_annotation()
    control = fe.Control(rho)
    u, w, v = fe.Function(V), fe.TrialFunction(V), fe.TestFunction(V)
    strain = fe.inner(fe.sym(fe.grad(w)), fe.sym(fe.grad(v)))
    a = rho**3 * (2 * strain + fe.div(w) * fe.div(v)) * fe.dx
    problem = fe.LinearVariationalProblem(a, -v[2] * fe.ds(2), u, fe.DirichletBC(V, (0, 0, 0), 1))
    fe.LinearVariationalSolver(problem, **options).solve()
    return fe.assemble(-u[2] * fe.ds(2)), control, direction


LARGE = {
    stokes_steps: 100,
    navier_stokes: 76,
    wave: 253,
    dg_advection: 152,
    high_order: 126,
    interior_penalty: 126,
    unstructured: 316,
    mixed_darcy: 253,
    elasticity_3d: 13,
}
MORE_WORKLOADS = {workload.__name__: workload for workload in LARGE}
