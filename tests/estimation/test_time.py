import tracemalloc

import numpy as np
import pytest
from estimation.heat_goals import decay, driven

from adjointfem import *


def estimated(goal, *arguments, schedule=None, **options):
    with Tape() as tape:
        if schedule is not None:
            tape.enable_checkpointing(schedule)
        J, exact = goal(*arguments)
    return estimate_error(J, **options), exact - J.value


@pytest.mark.parametrize(("theta", "order"), [(1, 1), (0.5, 2)])
def test_each_part_converges_at_its_own_order(theta, order):
    runs = [estimated(decay, n, steps, theta) for n, steps in ((16, 8), (32, 8), (16, 16))]
    for estimate, error in runs:
        assert estimate.value == pytest.approx(error, rel=0.02)
    (base, _), (finer, _), (shorter, _) = runs
    assert np.log2(base.space / finer.space) == pytest.approx(2, abs=0.1)
    assert np.log2(base.time / shorter.time) == pytest.approx(order, abs=0.1)
    assert finer.time == pytest.approx(base.time, rel=0.05)
    assert shorter.space == pytest.approx(base.space, rel=0.05)


def test_sources_and_boundary_values_that_follow_the_time():
    estimate, error = estimated(driven, 32, 8)
    assert estimate.value == pytest.approx(error, rel=0.03)


def test_a_pressure_and_its_null_space(recording):
    """The Taylor-Green vortex."""
    mesh, t = UnitSquareMesh(8, 8), Constant(0.0)
    W = VectorFunctionSpace(mesh, "CG", 2) * FunctionSpace(mesh, "CG", 1)
    w, (x, y) = Function(W), SpatialCoordinate(mesh)
    exact = curl(cos(pi * x) * cos(pi * y)) / pi * exp(-0.2 * pi**2 * t)
    w.sub(0).interpolate(exact)
    (u, p), (v, q) = split(w), TestFunctions(W)
    F = (0.1 * inner(grad(u), grad(v)) + dot(grad(u) * u, v) - p * div(v) - q * div(u)) * dx
    options = {
        "bcs": DirichletBC(W.sub(0), exact, "on_boundary"),
        "mass": dot(TrialFunctions(W)[0], v) * dx,
        "nullspace": MixedVectorSpaceBasis(W, [W.sub(0), VectorSpaceBasis(constant=True)]),
    }
    for _ in ThetaMethod(F, w, 0.1, time=t, **options).steps(4):
        pass
    J = assemble(u**2 * dx)
    error = np.exp(-0.16 * np.pi**2) / 2 - J.value
    assert estimate_error(J).value == pytest.approx(error, rel=0.05)


def test_steps_add_up():
    estimate, _ = estimated(decay, 8, 8, by_step=True)
    rows = np.array([step.dat.data_ro for step in estimate.step_indicators])
    np.testing.assert_allclose(rows.sum(axis=0), estimate.indicators.dat.data_ro, atol=1e-15)
    np.testing.assert_allclose(rows.sum(axis=1), estimate.space_by_step, atol=1e-15)
    assert estimate.space_by_step.sum() == pytest.approx(estimate.space)
    # One decaying mode loses the same fraction in each step.
    np.testing.assert_allclose(estimate.time_by_step, estimate.time / 8, rtol=0.01)


def test_a_long_step_stands_out(recording):
    V = FunctionSpace(UnitIntervalMesh(2), "CG", 1)
    u, sizes = Function(V).assign(1.0), np.array([0.1, 0.1, 0.2, 0.1])
    stepper = ThetaMethod(u * TestFunction(V) * dx, u, 0.1)
    for size in sizes:
        stepper.dt = size
        stepper.step()
    estimate = estimate_error(assemble(u * dx))
    np.testing.assert_allclose(estimate.time_by_step, np.exp(-0.5) * sizes**3 / 12, rtol=0.02)
    assert estimate.space == pytest.approx(0, abs=1e-13)


@pytest.mark.parametrize("on_disk", [0, 2])
def test_a_schedule_changes_nothing(tmp_path, on_disk):
    schedule = Revolve(8, 2, on_disk=on_disk, directory=tmp_path) if on_disk else Revolve(8, 2)
    for goal in (decay, driven):
        stored, scheduled = (estimated(goal, 16, 8, schedule=s)[0] for s in (None, schedule))
        np.testing.assert_allclose(scheduled.time_by_step, stored.time_by_step, rtol=1e-5)
        np.testing.assert_allclose(
            scheduled.indicators.dat.data_ro, stored.indicators.dat.data_ro, atol=1e-11
        )


def test_a_schedule_bounds_the_memory():
    def peak(schedule):
        with Tape() as tape:
            if schedule is not None:
                tape.enable_checkpointing(schedule)
            J, _ = decay(24, 60)
        estimate_error(J)
        tracemalloc.start()
        estimate_error(J)
        _, size = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size

    all_states = 60 * 8 * (25**2 + 49**2)
    assert peak(Revolve(60, 5)) < peak(None) - all_states / 2


def test_data_that_change_between_steps_get_a_warning(recording):
    V, source = FunctionSpace(UnitIntervalMesh(2), "CG", 1), Constant(0.0)
    u = Function(V)
    stepper = ThetaMethod(-source * TestFunction(V) * dx, u, 0.1)
    for step in stepper.steps(3):
        source.assign(step + 1.0)
    with pytest.warns(AdjointFEMWarning, match="ThetaStep recorded at .*test_time.py.* change"):
        estimate_error(assemble(u * dx))


def test_a_loop_without_the_theta_method_gets_a_warning(recording):
    V = FunctionSpace(UnitIntervalMesh(2), "CG", 1)
    u, v = Function(V).assign(1.0), TestFunction(V)
    for _ in recording.timestepper(range(3)):
        solve(2 * TrialFunction(V) * v * dx == u * v * dx, u)
    with pytest.warns(AdjointFEMWarning, match="in space alone"):
        estimate_error(assemble(u * dx))
