"""Models with known exact goals. Each takes a resolution and returns J and its exact value."""

import math

from adjointfem import *

PI = math.pi


def square(n, degree=1, family="CG", **options):
    mesh = UnitSquareMesh(n, n, **options)
    V = FunctionSpace(mesh, family, degree)
    return V, Function(V), TestFunction(V), *SpatialCoordinate(mesh)


def bump(x, y):
    return sin(pi * x) * sin(pi * y)


def poisson_solution(n, degree=1, **options):
    V, u, v, x, y = square(n, degree, **options)
    a = inner(grad(TrialFunction(V)), grad(v)) * dx
    solve(a == 2 * pi**2 * bump(x, y) * v * dx, u, DirichletBC(V, 0, "on_boundary"))
    return u


def poisson(n):
    return assemble(poisson_solution(n) * dx), 4 / PI**2


def poisson_quadratic(n):
    return assemble(poisson_solution(n, 2) * dx), 4 / PI**2


def poisson_quadrilaterals(n):
    return assemble(poisson_solution(n, quadrilateral=True) * dx), 4 / PI**2


def point_value(n):
    return poisson_solution(n).at((0.25, 0.5)), math.sin(PI / 4)


def energy(n):
    """Its first-order term vanishes by Galerkin orthogonality."""
    u = poisson_solution(n)
    return assemble(inner(grad(u), grad(u)) * dx), PI**2 / 2


def ratio_of_integrals(n):
    u = poisson_solution(n)
    return assemble(u * u * dx) ** 0.5 / assemble(u * dx) ** 2, PI**4 / 32


def interval(n):
    V = FunctionSpace(UnitIntervalMesh(n), "CG", 1)
    u, v, (x,) = Function(V), TestFunction(V), SpatialCoordinate(V.mesh())
    solve((u.dx(0) * v.dx(0) + u * v - x * v) * dx == 0, u, DirichletBC(V, 0, "on_boundary"))
    return assemble(u * dx), 0.5 - (math.cosh(1) - 1) / math.sinh(1)


def cube(n):
    V = FunctionSpace(UnitCubeMesh(n, n, n), "CG", 1)
    u, v, (x, y, z) = Function(V), TestFunction(V), SpatialCoordinate(V.mesh())
    f = 3 * pi**2 * bump(x, y) * sin(pi * z)
    solve((inner(grad(u), grad(v)) - f * v) * dx == 0, u, DirichletBC(V, 0, "on_boundary"))
    return assemble(u * dx), 8 / PI**3


def boundary_data(n):
    """All of the data are in a Dirichlet condition, and the goal is on the boundary."""
    V, u, v, x, y = square(n)
    solve(inner(grad(u), grad(v)) * dx == 0, u, DirichletBC(V, cos(pi * x) * cosh(pi * y), (3, 4)))
    return assemble(u * ds(1)), math.sinh(PI) / PI


def interpolated_source(n):
    V, u, v, x, y = square(n)
    f = Function(V).interpolate(2 * pi**2 * bump(x, y))
    solve((inner(grad(u), grad(v)) - f * v) * dx == 0, u, DirichletBC(V, 0, "on_boundary"))
    return assemble(u * dx), 4 / PI**2


def chosen_quadrature(n):
    V, u, v, x, y = square(n)
    F = inner(grad(u), grad(v)) * dx - 2 * pi**2 * bump(x, y) * v * dx(scheme="vertex", degree=1)
    solve(F == 0, u, DirichletBC(V, 0, "on_boundary"))
    return assemble(u * u * dx(degree=1)), 1 / 4


def nonlinear(n):
    V, u, v, x, y = square(n)
    exact = bump(x, y)
    f = -div((1 + exact**2) * grad(exact))
    F = (1 + u**2) * inner(grad(u), grad(v)) * dx - f * v * dx
    solve(F == 0, u, DirichletBC(V, 0, "on_boundary"))
    return assemble(u**3 * dx), 16 / (9 * PI**2)


def chained(n):
    """A solve, a combination, an assembled load and a solve with an assembled matrix."""
    u = poisson_solution(n)
    V = u.function_space()
    v, w = TestFunction(V), Function(V)
    source = Function(V).assign(3 * u + Function(V))
    bc = DirichletBC(V, 0, "on_boundary")
    A = assemble(inner(grad(TrialFunction(V)), grad(v)) * dx, bcs=bc)
    solve(A, w, assemble(source * v * dx, bcs=bc))
    return assemble(w * dx), 6 / PI**4


def point_source(n):
    """By reciprocity the goal is the value of the bump at the source."""
    V, u, v, x, y = square(n)
    a = inner(grad(TrialFunction(V)), grad(v)) * dx
    solve(a == PointSource(V, (0.25, 0.5)), u, DirichletBC(V, 0, "on_boundary"))
    return assemble(2 * pi**2 * bump(x, y) * u * dx), math.sin(PI / 4)


def neumann(n):
    V, u, v, x, _ = square(n)
    a, L = inner(grad(TrialFunction(V)), grad(v)) * dx, (x - 0.5) * v * dx
    solve(a == L, u, nullspace=VectorSpaceBasis(constant=True))
    return assemble((x - 0.5) * u * dx), 1 / 120


def neumann_multiplier(n):
    mesh = UnitSquareMesh(n, n)
    W = FunctionSpace(mesh, "CG", 1) * FunctionSpace(mesh, "R", 0)
    w, (x, _) = Function(W), SpatialCoordinate(mesh)
    (u, c), (v, d) = split(w), TestFunctions(W)
    solve((inner(grad(u), grad(v)) + c * v + u * d - x * v) * dx == 0, w)
    return assemble(x * u * dx), 1 / 120


def interior_penalty(n, **options):
    V, u, v, x, y = square(n, 1, "DG", **options)
    normal, h = FacetNormal(V.mesh()), CellVolume(V.mesh()) / FacetArea(V.mesh())
    F = (inner(grad(u), grad(v)) - 2 * pi**2 * bump(x, y) * v) * dx
    F -= (dot(avg(grad(u)), jump(v, normal)) + dot(avg(grad(v)), jump(u, normal))) * dS
    F -= (dot(grad(u), normal) * v + dot(grad(v), normal) * u) * ds
    solve(F + 3 / avg(h) * jump(u) * jump(v) * dS + 6 / h * u * v * ds == 0, u)
    return assemble(u * dx), 4 / PI**2


def interior_penalty_quadrilaterals(n):
    return interior_penalty(n, quadrilateral=True)


def upwind(n):
    V, u, v, _, _ = square(n, 0, "DG")
    b = as_vector((1.0, 0.0))
    outflow = max_value(dot(b, FacetNormal(V.mesh())), 0)
    F = (u * v - u * dot(b, grad(v))) * dx + jump(outflow * u) * jump(v) * dS
    solve(F + outflow * u * v * ds - v * ds(1) == 0, u)
    return assemble(u * ds(2)), math.exp(-1)


def supg(n):
    V, u, v, x, y = square(n)
    b, diffusion, exact = as_vector((1.0, 0.5)), 1e-3, bump(x, y)
    f = dot(b, grad(exact)) - diffusion * div(grad(exact))
    strong = dot(b, grad(u)) - diffusion * div(grad(u)) - f
    F = ((dot(b, grad(u)) - f) * v + diffusion * inner(grad(u), grad(v))) * dx
    F += CellDiameter(V.mesh()) / 2 * strong * dot(b, grad(v)) * dx
    solve(F == 0, u, DirichletBC(V, 0, "on_boundary"))
    return assemble(exact * u * dx), 1 / 4


def mixed_poisson(n):
    mesh = UnitSquareMesh(n, n)
    W = FunctionSpace(mesh, "RT", 1) * FunctionSpace(mesh, "DG", 0)
    w, (x, y) = Function(W), SpatialCoordinate(mesh)
    (flux, u), (tau, v) = split(w), TestFunctions(W)
    F = dot(flux, tau) + u * div(tau) + div(flux) * v + 2 * pi**2 * bump(x, y) * v
    solve(F * dx == 0, w)
    return assemble(bump(x, y) * w.sub(1) * dx), 1 / 4


def stokes(n, pair=(("CG", 2), ("CG", 1))):
    mesh = UnitSquareMesh(n, n)
    W = VectorFunctionSpace(mesh, *pair[0]) * FunctionSpace(mesh, *pair[1])
    w, (x, y) = Function(W), SpatialCoordinate(mesh)
    (u, p), (v, q) = split(w), TestFunctions(W)
    exact = curl(bump(x, y) ** 2)
    f = -div(grad(exact)) + grad(x * y)
    F = (inner(grad(u), grad(v)) - p * div(v) - q * div(u) - dot(f, v)) * dx(degree=8)
    constants = MixedVectorSpaceBasis(W, [W.sub(0), VectorSpaceBasis(constant=True)])
    solve(F == 0, w, DirichletBC(W.sub(0), 0, "on_boundary"), nullspace=constants)
    return assemble(dot(w.sub(0), exact) * dx(degree=8)), 3 * PI**2 / 8


def crouzeix_raviart(n):
    return stokes(n, (("CR", 1), ("DG", 0)))


GOALS = [
    *((goal, 16) for goal in (poisson, poisson_quadratic, poisson_quadrilaterals, point_value)),
    *((goal, 16) for goal in (energy, ratio_of_integrals, interval, boundary_data)),
    *((goal, 16) for goal in (interpolated_source, chosen_quadrature, nonlinear, chained)),
    *((goal, 16) for goal in (point_source, neumann, neumann_multiplier, interior_penalty)),
    *((goal, 16) for goal in (interior_penalty_quadrilaterals, upwind, supg, mixed_poisson)),
    *((goal, 16) for goal in (stokes, crouzeix_raviart)),
    (cube, 8),
]
