import numpy as np
import pytest
from fem_support import check_taylor

from adjointfem import *


def heat_error(theta, steps, vary=False):
    """u = (1 + x²) sin t lies in the space, so all the error comes from the steps."""
    V = FunctionSpace(UnitIntervalMesh(4), "CG", 2)
    (x,), t = SpatialCoordinate(V.mesh()), Constant(0.0)
    u, v, exact = Function(V), TestFunction(V), (1 + x**2) * sin(t)
    source = (1 + x**2) * cos(t) - 0.2 * sin(t) + exact**2
    F = (0.1 * u.dx(0) * v.dx(0) + (u**2 - source) * v) * dx
    stepper = ThetaMethod(F, u, 1 / steps, theta, time=t, bcs=DirichletBC(V, exact, "on_boundary"))
    for number in range(steps):
        if vary:
            stepper.dt = (0.5 if number % 2 else 1.5) / steps
        stepper.step()
    assert float(t) == pytest.approx(1)
    return errornorm(exact, u)


@pytest.mark.parametrize(
    ("theta", "order", "vary"), [(0.5, 2, False), (0.5, 2, True), (1, 1, False), (0.75, 1, False)]
)
def test_order_in_time(theta, order, vary):
    errors = [heat_error(theta, steps, vary) for steps in (20, 40)]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.06)


def navier_stokes(steps, nu=0.1):
    mesh = UnitSquareMesh(3, 3)
    W = VectorFunctionSpace(mesh, "CG", 2) * FunctionSpace(mesh, "CG", 1)
    (x, y), t, w = SpatialCoordinate(mesh), Constant(0.0), Function(W)
    (u, p), (v, q) = split(w), TestFunctions(W)
    shape, pressure = as_vector([y**2, x**2]), (1 - x) * cos(t)
    exact = shape * sin(t)
    force = shape * cos(t) + grad(exact) * exact - 0.1 * div(grad(exact)) + grad(pressure)
    F = (
        nu * inner(grad(u), grad(v)) + inner(grad(u) * u - force, v) - p * div(v) - q * div(u)
    ) * dx
    F -= 0.1 * inner(Dn(exact), v) * ds(2)
    bc, mass = DirichletBC(W.sub(0), exact, (1, 3, 4)), inner(TrialFunctions(W)[0], v) * dx
    w.sub(1).assign(1e3)  # an algebraic unknown's start must not matter
    for _ in ThetaMethod(F, w, 1 / steps, time=t, bcs=bc, mass=mass).steps(steps):
        pass
    return w, exact


def test_navier_stokes_is_second_order_and_divergence_free():
    errors = []
    for steps in (10, 20):
        w, exact = navier_stokes(steps)
        errors.append(errornorm(exact, w.sub(0)))
        constraint = assemble(div(w.sub(0)) * TestFunction(w.sub(1).function_space()) * dx)
        assert np.abs(constraint.dat.data_ro).max() < 1e-12
        assert norm(w.sub(1)) < 1
    assert np.log2(errors[0] / errors[1]) > 1.9


def test_navier_stokes_derivatives(recording):
    nu = Constant(0.1)
    w, _ = navier_stokes(3, nu)
    check_taylor(assemble(inner(w, w) ** 2 * dx), [nu], step=5e-3)


def test_a_component_without_mass_is_algebraic():
    V = VectorFunctionSpace(UnitIntervalMesh(2), "DG", 0, dim=2)
    u, v = Function(V).assign([1.0, 99.0]), TestFunction(V)
    F = (u[1] * v[0] + (u[1] - 2 * u[0]) * v[1]) * dx
    ThetaMethod(F, u, 0.25, mass=TrialFunction(V)[0] * v[0] * dx).step()
    np.testing.assert_allclose(u.dat.data_ro, [[2 / 3, 4 / 3]] * 2)


@pytest.mark.parametrize("schedule", [None, Revolve(4, 2)])
def test_derivatives_with_respect_to_everything(recording, schedule):
    V = FunctionSpace(UnitIntervalMesh(5), "CG", 1)
    (x,), v = SpatialCoordinate(V.mesh()), TestFunction(V)
    u, k, f = Function(V).interpolate(x), Function(V).assign(0.3), Function(V)
    t, dt, theta, g = Constant(0.1), Constant(0.2), Constant(0.6), Constant(0.5)
    sources = [Function(V).assign(1.0 + i) for i in range(4)]
    if schedule:
        recording.enable_checkpointing(schedule)
    controls = [Control(m) for m in (u, k, t, dt, theta, g, *sources)]
    F = ((k + u**2) * u.dx(0) * v.dx(0) - f * cos(t) * v) * dx
    stepper = ThetaMethod(F, u, dt, theta, time=t, bcs=DirichletBC(V, g * sin(t), 1))
    J = 0.0
    for source in recording.timestepper(sources):
        f.assign(source)
        stepper.step()
        J += assemble(dt * t * u**4 * dx)
    check_taylor(J, controls, step=5e-3)


def heat(V, steps):
    u, v, t = Function(V).assign(1.0), TestFunction(V), Constant(0.0)
    control = Control(u)
    F = (inner(grad(u), grad(v)) - sin(t) * v) * dx
    return u, t, control, ThetaMethod(F, u, 1 / steps, time=t, bcs=DirichletBC(V, 0, 1))


def test_one_block_a_step_and_one_factorisation(recording):
    u, t, control, stepper = heat(FunctionSpace(UnitSquareMesh(6, 6), "CG", 1), 8)
    while float(t) < 0.99:
        stepper.step()
    assert [block.name for block in recording.get_blocks()] == ["ThetaStep"] * 8
    rf = ReducedFunctional(assemble(u**2 * dx), control)
    rf(2.0), rf.derivative(), rf.hessian(1.0)
    assert rf.statistics.factorizations == 0


def test_revolve_runs_each_step_at_most_as_often_as_it_must(recording):
    recording.enable_checkpointing(Revolve(100, 10))
    u, _, control, stepper = heat(FunctionSpace(UnitIntervalMesh(4), "CG", 1), 100)
    J = 0.0
    for _ in stepper.steps(100):
        J += assemble(u**2 * dx)
    rf = ReducedFunctional(J, control)
    rf(2.0), rf.derivative()
    assert rf.statistics.forward_steps <= 223


def test_a_failed_step_changes_nothing(recording):
    V = FunctionSpace(UnitIntervalMesh(4), "CG", 1)
    u, t, c = Function(V).assign(1.0), Constant(0.0), Constant(np.nan)
    stepper = ThetaMethod(c * u * TestFunction(V) * dx, u, 0.1, time=t)
    with pytest.raises(ConvergenceError):
        stepper.step()
    assert float(t) == 0 and (u.dat.data_ro == 1).all() and not recording.get_blocks()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dt": -0.1}, "positive"),
        ({"theta": 1.5}, "between 0 and 1"),
        ({"time": 0.0}, "scalar Constant"),
        ({"mass": 1}, "bilinear"),
    ],
)
def test_bad_arguments(options, message):
    V = FunctionSpace(UnitIntervalMesh(4), "CG", 1)
    u = Function(V)
    with pytest.raises(InputError, match=message):
        ThetaMethod(u * TestFunction(V) * dx, u, **({"dt": 0.1} | options)).step()


def test_a_loop_without_marks_is_checkpointed_too():
    V, results = FunctionSpace(UnitIntervalMesh(20), "CG", 1), []
    for schedule in (None, Revolve(30, 3)):
        with Tape() as tape:
            if schedule:
                tape.enable_checkpointing(schedule)
            u, _, control, stepper = heat(V, 30)
            J = 0.0
            for _ in range(30):
                stepper.step()
                J += assemble(u**4 * dx)
        rf = ReducedFunctional(J, control)
        results.append([rf(2.0).value, *rf.derivative().dat.data_ro, *rf.hessian(1).dat.data_ro])
    np.testing.assert_allclose(*results, rtol=1e-10)
    assert sum(np.size(value) == V.dim() for value in tape.history.values.values()) < 5
