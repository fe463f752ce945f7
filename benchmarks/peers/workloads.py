"""Benchmark problems, written once for adjointfem and for Firedrake.

Each function records a model and returns ``(functional, control, direction)``. ``fe`` holds the
library's names. ``options`` holds solver keywords: none for adjointfem, which is timed on its
defaults, and the fastest ones found for Firedrake. Every integrand is a polynomial or constant on
each cell, so the libraries agree to solver tolerance.
"""


def poisson(fe, options, n=256):
    """Source control of a steady linear problem; the matrix does not depend on the control."""
    mesh = fe.UnitSquareMesh(n, n)
    V = fe.FunctionSpace(mesh, "CG", 1)
    x, y = fe.SpatialCoordinate(mesh)
    f = fe.Function(V).interpolate(x + y)
    target = fe.Function(V).interpolate(fe.sin(fe.pi * x) * fe.sin(fe.pi * y) / 20)
    direction = fe.Function(V).interpolate(1 + x * y)
    fe.continue_annotation()
    control = fe.Control(f)
    u, w, v = fe.Function(V), fe.TrialFunction(V), fe.TestFunction(V)
    a = fe.inner(fe.grad(w), fe.grad(v)) * fe.dx
    bc = fe.DirichletBC(V, 0, "on_boundary")
    problem = fe.LinearVariationalProblem(a, f * v * fe.dx, u, bc, constant_jacobian=True)
    fe.LinearVariationalSolver(problem, **options).solve()
    return fe.assemble((u - target) ** 2 * fe.dx + 1e-6 * f**2 * fe.dx), control, direction


def heat(fe, options, n=128, steps=100, snapshots=None):
    """Conductivity inversion with Crank-Nicolson steps and a misfit at every step."""
    mesh = fe.UnitSquareMesh(n, n)
    V = fe.FunctionSpace(mesh, "CG", 1)
    x, y = fe.SpatialCoordinate(mesh)
    k = fe.Function(V).interpolate(0.1 + 0.05 * x * y)
    start = fe.Function(V).interpolate(fe.sin(fe.pi * x) * fe.sin(fe.pi * y))
    direction = fe.Function(V).interpolate(0.1 * (1 + x))
    fe.continue_annotation()
    tape = fe.get_working_tape()
    if snapshots:
        tape.enable_checkpointing(fe.Revolve(steps, snapshots))
    control = fe.Control(k)
    u, old, w, v = fe.Function(V), fe.Function(V), fe.TrialFunction(V), fe.TestFunction(V)
    u.assign(start)
    dt = 1 / steps
    F = (w - old) * v * fe.dx + dt * k * fe.inner(fe.grad(w + old) / 2, fe.grad(v)) * fe.dx
    bc = fe.DirichletBC(V, 0, "on_boundary")
    problem = fe.LinearVariationalProblem(fe.lhs(F), fe.rhs(F), u, bc, constant_jacobian=True)
    solver = fe.LinearVariationalSolver(problem, **options)
    J = 0.0
    for _ in tape.timestepper(iter(range(steps))):
        old.assign(u)  # Copying after the solve gives the peers a wrong gradient under Revolve.
        solver.solve()
        J += dt * fe.assemble((u - start / 2) ** 2 * fe.dx)
    return J, control, direction


def heat_revolve(fe, options, n=128, steps=100):
    """The heat problem with ten snapshots in memory."""
    return heat(fe, options, n, steps, snapshots=10)


def _burgers(fe, options, V, start, direction, advection, viscosity, dt, steps):
    fe.continue_annotation()
    control = fe.Control(start)
    u, old, v = fe.Function(V), fe.Function(V), fe.TestFunction(V)
    old.assign(start)
    u.assign(start)
    F = fe.inner((u - old) / dt + advection(u), v) * fe.dx
    F += viscosity * fe.inner(fe.grad(u), fe.grad(v)) * fe.dx
    bc = fe.DirichletBC(V, fe.zero(*u.ufl_shape), "on_boundary")
    solver = fe.NonlinearVariationalSolver(fe.NonlinearVariationalProblem(F, u, bc), **options)
    for _ in range(steps):
        solver.solve()
        old.assign(u)
    return fe.assemble(fe.inner(u, u) * fe.dx), control, direction


def burgers_1d(fe, options, n=100, steps=500):
    """Many small nonlinear steps: the cost of the tape itself."""
    mesh = fe.UnitIntervalMesh(n)
    V = fe.FunctionSpace(mesh, "CG", 2)
    (x,) = fe.SpatialCoordinate(mesh)
    start = fe.Function(V).interpolate(fe.sin(2 * fe.pi * x))
    direction = fe.Function(V).interpolate(x**2 * (1 - x))
    return _burgers(fe, options, V, start, direction, lambda u: u * u.dx(0), 0.01, 1e-3, steps)


def burgers_2d(fe, options, n=40, steps=20):
    """Initial-condition control with a Newton solve of a vector P2 problem at every step."""
    mesh = fe.UnitSquareMesh(n, n)
    V = fe.VectorFunctionSpace(mesh, "CG", 2)
    x, y = fe.SpatialCoordinate(mesh)
    bump = fe.sin(fe.pi * x) * fe.sin(fe.pi * y)
    start = fe.Function(V).interpolate(fe.as_vector([bump, x * bump]))
    direction = fe.Function(V).interpolate(fe.as_vector([y * bump, bump]))
    return _burgers(fe, options, V, start, direction, lambda u: fe.grad(u) * u, 0.01, 0.02, steps)


def brinkman(fe, options, n=64):
    """Drag control of a Taylor-Hood saddle-point problem, as in fluid topology design."""
    mesh = fe.UnitSquareMesh(n, n)
    V, Q = fe.VectorFunctionSpace(mesh, "CG", 2), fe.FunctionSpace(mesh, "CG", 1)
    W = V * Q
    x, y = fe.SpatialCoordinate(mesh)
    rho = fe.Function(Q).interpolate(0.5 + 0.3 * x * y)
    inflow = fe.Function(V).interpolate(fe.as_vector([4 * y * (1 - y), 0]))
    direction = fe.Function(Q).interpolate(x * (1 - y))
    fe.continue_annotation()
    control = fe.Control(rho)
    (u, p), (v, q) = fe.TrialFunctions(W), fe.TestFunctions(W)
    a = 100 * rho**2 * fe.inner(u, v) + fe.inner(fe.grad(u), fe.grad(v))
    a = (a - p * fe.div(v) - q * fe.div(u)) * fe.dx
    L = fe.inner(fe.Constant((0.0, -1.0)), v) * fe.dx
    bcs = [fe.DirichletBC(W.sub(0), inflow, 1), fe.DirichletBC(W.sub(0), (0, 0), (3, 4))]
    w = fe.Function(W)
    fe.LinearVariationalSolver(fe.LinearVariationalProblem(a, L, w, bcs), **options).solve()
    u, _ = fe.split(w)
    power = 100 * rho**2 * fe.inner(u, u) + fe.inner(fe.grad(u), fe.grad(u))
    return fe.assemble(power * fe.dx), control, direction


def darcy_3d(fe, options, n=40):
    """Permeability inversion in 3D, at a size where multigrid beats one factorisation."""
    mesh = fe.UnitCubeMesh(n, n, n)
    V = fe.FunctionSpace(mesh, "CG", 1)
    x, y, z = fe.SpatialCoordinate(mesh)
    m = fe.Function(V).interpolate(1 + x * y + z)
    direction = fe.Function(V).interpolate(1 + x - y * z)
    fe.continue_annotation()
    control = fe.Control(m)
    u, w, v = fe.Function(V), fe.TrialFunction(V), fe.TestFunction(V)
    a = m**2 * fe.inner(fe.grad(w), fe.grad(v)) * fe.dx
    problem = fe.LinearVariationalProblem(a, 10 * v * fe.dx, u, fe.DirichletBC(V, 0, (1, 2)))
    fe.LinearVariationalSolver(problem, **options).solve()
    return fe.assemble((u - x * (1 - x)) ** 2 * fe.dx), control, direction


def hyperelastic_3d(fe, options, n=14):
    """Stiffness inversion for a neo-Hookean block under its own weight."""
    mesh = fe.UnitCubeMesh(n, n, n)
    V, Q = fe.VectorFunctionSpace(mesh, "CG", 1), fe.FunctionSpace(mesh, "DG", 0)
    x, y, z = fe.SpatialCoordinate(mesh)
    mu = fe.Function(Q).interpolate(4 + x + y * z)
    direction = fe.Function(Q).interpolate(1 + x * z)
    fe.continue_annotation()
    control = fe.Control(mu)
    u = fe.Function(V)
    F = fe.Identity(3) + fe.grad(u)
    log_volume = fe.ln(fe.det(F))
    energy = mu / 2 * (fe.tr(F.T * F) - 3) - mu * log_volume + 3 * log_volume**2 + u[2]
    residual = fe.derivative(energy * fe.dx(degree=1), u)
    problem = fe.NonlinearVariationalProblem(residual, u, fe.DirichletBC(V, (0, 0, 0), 1))
    fe.NonlinearVariationalSolver(problem, **options).solve()
    return fe.assemble(fe.inner(u, u) * fe.dx), control, direction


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
