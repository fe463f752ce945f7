"""Derivatives with respect to the mesh, always at another shape than the recorded one."""

import numpy as np
import pytest
from fem_support import shuffled_mesh
from model.point_meshes import MESHES, assert_taylor, random_function
from numpy.testing import assert_allclose

from adjointfem import *


def make(kind):
    """Straight cells are turned and mirrored at random."""
    if kind == "surface":
        flat = UnitSquareMesh(2, 2).data
        heights = np.sin(2 * flat.points[:, 0]) * flat.points[:, 1]
        return Mesh.from_arrays(np.column_stack([flat.points, heights]), flat.topology.cells)
    return (
        MESHES[kind]() if kind in ("curved", "periodic") else shuffled_mesh(kind, 2, distort=0.05)
    )


def check(mesh, model, *others):
    """With a continuous displacement as control on a periodic mesh, and else the coordinates."""
    control = mesh.coordinates
    with Tape():
        if mesh.data.periodic:
            control = Function(VectorFunctionSpace(mesh, "CG", 1))
            mesh.coordinates.interpolate(mesh.coordinates + control)
        fields = [control, *others]
        controls = [Control(field) for field in fields]
        rf = ReducedFunctional(model(), controls)
    shifts, direction = (
        [random_function(f.function_space(), s, 0.01) for f in fields] for s in (1, 2)
    )
    assert_taylor(
        rf, [Function(s).assign(s + f) for s, f in zip(shifts, fields, strict=True)], direction
    )


@pytest.mark.parametrize("kind", ["hexahedron", "curved", "surface", "periodic"])
def test_normals(kind):
    mesh = make(kind)
    u = random_function(FunctionSpace(mesh, "DG", 1 if kind == "periodic" else 0))
    n = FacetNormal(mesh)[0]
    # A periodic mesh has only interior facets.
    form = u("+") * n("-") ** 3 * dS(degree=1) if kind == "periodic" else u * n**3 * ds(degree=1)
    check(mesh, lambda: assemble(form))


@pytest.mark.parametrize("kind", ["interval", "triangle", "quadrilateral"])
def test_facet_integrals_with_normals_and_cell_sizes(kind):
    mesh = make(kind)
    x, n = SpatialCoordinate(mesh), FacetNormal(mesh)
    u = random_function(FunctionSpace(mesh, "DG", 1))
    volume, area = CellVolume(mesh), FacetArea(mesh)
    form = volume * u * x[0] * dx(degree=2) + area * u * dot(x, n) * ds(degree=2)
    form += (avg(area) * dot(jump(u, n), x("-")) + volume("-") * u("+")) * dS(degree=2)
    check(mesh, lambda: assemble(form), u)


@pytest.mark.parametrize("kind", ["curved", "periodic"])
def test_a_nonlinear_solve_with_data_in_x(kind):
    mesh = MESHES[kind]()
    x, V = SpatialCoordinate(mesh), FunctionSpace(mesh, "CG", 2)

    def model():
        u, v, source = Function(V), TestFunction(V), Function(V).interpolate(cos(3 * x[0]))
        bcs = [] if kind == "periodic" else DirichletBC(V, sin(dot(x, x) + 1), 1)
        solve((inner(grad(u), grad(v)) + (u + u**3 - source) * v) * dx(degree=4) == 0, u, bcs)
        return assemble(u**2 * x[0] * dx(degree=4))

    check(mesh, model)


def test_mixed_poisson_with_flux_data_in_x():
    mesh = MESHES["triangle"]()
    x, n = SpatialCoordinate(mesh), FacetNormal(mesh)
    W = FunctionSpace(mesh, "RT", 1) * FunctionSpace(mesh, "DG", 0)

    def model():
        w, (s, p), (t, q) = Function(W), TrialFunctions(W), TestFunctions(W)
        bc = DirichletBC(W.sub(0), as_vector([sin(x[1]), x[0] ** 2]), (1, 3))
        solve((dot(s, t) + div(t) * p + div(s) * q) * dx == x[1] * dot(t, n) * ds(2), w, bc)
        return assemble(inner(w, w) * dx)

    check(mesh, model)


@pytest.mark.parametrize(("kind", "family"), [("curved", "BDM"), ("tetrahedron", "N1curl")])
def test_interpolation_into_and_out_of_piola_mapped_spaces(kind, family):
    mesh = make(kind)
    x, V = SpatialCoordinate(mesh), FunctionSpace(mesh, family, 1)

    def model():
        field = Function(V).interpolate(sin(x[0]) * x)
        back = Function(FunctionSpace(mesh, "DG", 0)).interpolate(field[0] * field[1])
        return assemble(back**2 * dx)

    check(mesh, model)


def test_gradients_on_hexahedra_and_second_gradients_on_triangles():
    for kind, operator in (("hexahedron", lambda u: u.dx(0)), ("triangle", lambda u: div(grad(u)))):
        mesh = make(kind)
        u = random_function(FunctionSpace(mesh, "CG", 1 if kind == "hexahedron" else 2))
        form = operator(u) ** 2 * dx(degree=2)
        check(mesh, lambda form=form: assemble(form))


def test_assembled_matrices_projections_and_the_coordinates_as_a_field():
    mesh = make("triangle")
    V = FunctionSpace(mesh, "CG", 1)
    w, v = TrialFunction(V), TestFunction(V)

    def model():
        matrix, u = assemble((w * v + inner(grad(w), grad(v))) * dx), Function(V)
        mesh.coordinates.assign(1.2 * mesh.coordinates)
        solve(matrix, u, assemble(project(mesh.coordinates[0] ** 2, V) * v * dx))
        return assemble(u**2 * dx)

    with Tape():
        start, control = mesh.coordinates.copy(deepcopy=True), Control(mesh.coordinates)
        rf = ReducedFunctional(model(), control)
    shift = random_function(start.function_space(), size=0.01)
    assert_taylor(rf, Function(start).assign(start + shift), shift)


def moving_mesh(shift):
    """Heat flow on a mesh that moves in each step by an amount that depends on the solution."""
    mesh = shift.function_space().mesh()
    x, V = SpatialCoordinate(mesh), FunctionSpace(mesh, "CG", 1)
    u, v, J = Function(V).interpolate(x[0]), TestFunction(V), 0
    stepper = ThetaMethod(inner(grad(u), grad(v)) * dx, u, 0.05, bcs=DirichletBC(V, x[1] ** 2, 1))
    for _ in stepper.steps(4):
        mesh.coordinates.interpolate(x + (1 + u) * shift)
        J += assemble(u**2 * dx)
    return J


@pytest.mark.parametrize("schedule", [None, Revolve(4, 2)])
def test_a_mesh_that_moves_in_a_time_loop(schedule):
    shift, other = (Function(UnitSquareMesh(3, 3).coordinates.function_space()) for _ in "ab")
    with Tape() as tape:
        if schedule:
            tape.enable_checkpointing(schedule)
        rf = ReducedFunctional(moving_mesh(shift), Control(shift))
    point = random_function(shift.function_space(), size=0.005)
    assert_taylor(rf, point, random_function(shift.function_space(), 1, 0.01))
    assert float(rf(point)) == pytest.approx(
        moving_mesh(other.assign(point.dat.data_ro)), rel=1e-12
    )


def test_dilation_has_its_exact_derivatives(recording):
    mesh, scale = UnitCubeMesh(2, 2, 2), Constant(1.0)
    mesh.coordinates.assign(scale * mesh.coordinates)
    x, n = SpatialCoordinate(mesh), FacetNormal(mesh)
    rf = ReducedFunctional(assemble(dot(x, n) * ds + 1 * ds(domain=mesh)), Control(scale))
    # 3 s³ + 6 s²
    assert_allclose([float(rf(2.0)), float(rf.derivative()), float(rf.hessian(1.0))], [48, 60, 48])
    assert mesh.coordinates.dat.data_ro.max() == 1


@pytest.mark.parametrize("kind", ["triangle", "periodic"])
def test_symbolic_shape_derivatives_agree_with_the_tape(kind):
    mesh = MESHES[kind]()
    x, X = SpatialCoordinate(mesh), mesh.coordinates
    u, h = random_function(FunctionSpace(mesh, "CG", 1)), random_function(X.function_space())
    form = (x[0] * u.dx(1) ** 2 + X[1] ** 2) * dx(degree=3) + avg(u) * dS(degree=2)
    with Tape():
        rf = ReducedFunctional(assemble(form), Control(X))
    gradient, action = rf.derivative().dat.data_ro, rf.hessian(h).dat.data_ro
    for variable in (x, X):
        assert_allclose(assemble(derivative(form, variable)).dat.data_ro, gradient, atol=1e-10)
    assert assemble(derivative(form, x, h)) == pytest.approx(np.vdot(gradient, h.dat.data_ro))
    second = derivative(derivative(form, x), x)
    assert_allclose(assemble(second).to_scipy() @ h.dat.data_ro.ravel(), action.ravel(), atol=1e-9)
    assert_allclose(assemble(derivative(derivative(form, x, h), x)).dat.data_ro, action, atol=1e-9)


def test_a_scaled_shape_derivative_as_a_right_hand_side():
    mesh = MESHES["triangle"]()
    x, S = SpatialCoordinate(mesh), mesh.coordinates.function_space()
    descent, slope = Function(S), derivative(x[0] ** 2 * dx, x)
    solve(inner(TrialFunction(S), TestFunction(S)) * dx == -(Constant(0.5) * slope), descent)
    gradient = assemble(slope).riesz_representation()
    assert_allclose(descent.dat.data_ro, -gradient.dat.data_ro / 2, atol=1e-12)


def test_a_symbolic_derivative_moves_the_points_of_a_cloud():
    cloud = VertexOnlyMesh(UnitSquareMesh(1, 1), [[0.2, 0.7]])
    x = SpatialCoordinate(cloud)
    slope = derivative(x[0] * cloud.coordinates[1] * dx, x)
    assert_allclose(assemble(slope).dat.data_ro, [[0.7, 0.2]])


def test_a_symbolic_shape_derivative_is_itself_differentiated():
    mesh = make("triangle")
    x, u = SpatialCoordinate(mesh), random_function(FunctionSpace(mesh, "CG", 1))
    h = random_function(mesh.coordinates.function_space())
    check(mesh, lambda: assemble(derivative(x[0] * u.dx(0) ** 2 * dx, x, h)), u, h)


def test_symbolic_shape_derivatives_see_all_that_moves():
    mesh = MESHES["quadrilateral"]()
    x, V = SpatialCoordinate(mesh), FunctionSpace(mesh, "CG", 1)
    u = random_function(V)
    for form in (
        CellVolume(mesh) * u * dx,
        FacetArea(mesh) * u * ds,
        interpolate(x[0] ** 2, V) * dx,
    ):
        with pytest.raises(UnsupportedError, match="Control"):
            assemble(derivative(form, x))
    mixed = derivative(derivative(u**2 * dx, x), u, u)
    assert_allclose(assemble(mixed).dat.data_ro, 2 * assemble(derivative(u**2 * dx, x)).dat.data_ro)


@pytest.mark.parametrize(
    ("kind", "quantity"),
    [
        ("triangle", CellDiameter),
        ("triangle", Circumradius),
        ("triangle", MinCellEdgeLength),
        ("quadrilateral", MaxCellEdgeLength),
        ("tetrahedron", MaxFacetEdgeLength),
        ("curved", CellDiameter),
    ],
)
def test_sizes_from_vertices_raise(kind, quantity, recording):
    mesh = MESHES[kind]()
    form = quantity(mesh) * ds
    rf = ReducedFunctional(assemble(form), Control(mesh.coordinates))
    for call in (
        rf.derivative,
        lambda: rf.tlm(mesh.coordinates),
        lambda: rf.hessian(mesh.coordinates),
        lambda: assemble(derivative(form, SpatialCoordinate(mesh))),
    ):
        with pytest.raises(UnsupportedError, match=f"{quantity.__name__} has no shape derivative"):
            call()


def test_cell_diameter_raises_in_solves_and_interpolants_only_when_the_mesh_varies(recording):
    mesh, c = UnitSquareMesh(2, 2), Constant(1.0)
    V, size = FunctionSpace(mesh, "DG", 0), c * CellDiameter(mesh)
    for u in (project(size, V), Function(V).interpolate(size)):
        J = assemble(u * dx)
        assert float(ReducedFunctional(J, Control(c)).derivative()) == pytest.approx(0.5**0.5)
        with pytest.raises(UnsupportedError, match="no shape derivative"):
            ReducedFunctional(J, Control(mesh.coordinates)).derivative()


@pytest.mark.parametrize("kind", MESHES)
def test_a_folded_mesh_is_refused_and_the_point_kept(kind, recording):
    mesh = MESHES[kind]()
    rf = ReducedFunctional(assemble(1 * dx(domain=mesh)), Control(mesh.coordinates))
    folded = mesh.coordinates.dat.data_ro.copy()
    distances = np.linalg.norm(folded - 0.5, axis=1)
    folded[distances == distances.min()] += 0.9
    before = rf.derivative().dat.data_ro
    with pytest.raises(InvertedCellError, match="inside out"):
        rf(folded)
    assert_allclose(rf.derivative().dat.data_ro, before)


def test_the_optimiser_rejects_a_step_that_folds_the_mesh(recording):
    mesh = UnitIntervalMesh(2)
    left = mesh.coordinates.dat.data_ro.ravel() == 0.5
    shift, tried = AdjFloat(0.0), []
    mesh.coordinates.assign(mesh.coordinates.as_array() + shift * left[:, None])
    # The cells' lengths are ½ ± shift. The cost is nearly linear until one of them is very short.
    barrier = assemble(ln(CellVolume(mesh)) / CellVolume(mesh) * dx)
    rf = ReducedFunctional(-shift - 1e-3 * barrier, Control(shift))
    evaluate = rf.evaluate_values
    rf.evaluate_values = lambda values: evaluate(tried.append(float(values[0])) or values)
    best = float(minimize(rf))
    assert max(tried) > 0.5
    assert best == pytest.approx(np.hypot(0.5, 1e-3) - 1e-3, rel=1e-6)
