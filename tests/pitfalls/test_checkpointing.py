"""A schedule changes no answer. Every comparison is made away from the recorded control."""

import numpy as np
import pytest

from adjointfem import *
from adjointfem.checkpointing.binomial import forward_steps

STEPS = 8

SCHEDULES = {
    "one snapshot": lambda path: {"schedule": Revolve(STEPS, 1)},
    "binomial": lambda path: {"schedule": Revolve(STEPS, 3)},
    "online": lambda path: {"schedule": Revolve(None, 2)},
    "two levels": lambda path: {"schedule": Revolve(STEPS, 1, on_disk=2, directory=path)},
    "budget": lambda path: {"memory": "4 kB"},
}


@pytest.fixture(params=SCHEDULES)
def checkpointing(request, tmp_path):
    return SCHEDULES[request.param](tmp_path)


@pytest.fixture(scope="module")
def V():
    return FunctionSpace(UnitSquareMesh(4, 4), "CG", 1)


def field(V, offset):
    x, y = SpatialCoordinate(V.mesh())
    return Function(V).interpolate(offset + x * (1 - y))


def diffuse(u, source, k):
    w, v = TrialFunction(u.function_space()), TestFunction(u.function_space())
    solve((w * v + 0.01 * k * inner(grad(w), grad(v))) * dx == source * v * dx, u)


def copy_after_the_solve(V, k, steps):
    u, old, J = Function(V), field(V, 0), 0.0
    for _ in steps:
        diffuse(u, old, k)
        old.assign(u)
        J += assemble(u**2 * dx)
    return J


def copy_before_the_solve(V, k, steps):
    u, old, J = field(V, 0), Function(V), 0.0
    for _ in steps:
        old.assign(u)
        diffuse(u, old, k)
        J += assemble(u**2 * dx)
    return J


def a_value_that_skips_steps(V, k, steps):
    u, saved = field(V, 0), Function(V)
    for step in steps:
        diffuse(u, u.copy(deepcopy=True), k)
        if step % 4 == 0:
            saved.assign(u * k)
        if step % 4 == 2:
            u += saved
    return assemble(u**2 * dx)


def three_levels(V, k, steps):
    u, old, older = Function(V), field(V, 0), field(V, 0)
    for _ in steps:
        diffuse(u, 2 * old - older, k)
        older.assign(old)
        old.assign(u)
    return assemble(u**2 * dx)


def inputs_that_change_on_their_own(V, k, steps):
    u, old, drift, noise, t = Function(V), field(V, 0), field(V, 1), Function(V), Constant(0.0)
    for step in steps:
        t.assign(t + 0.25)
        drift.assign(0.9 * drift + t)
        noise.dat.data[:] = np.random.default_rng(step).normal(size=V.dim())
        diffuse(u, old + sin(t) * drift + noise, k)
        old.assign(u)
    return assemble(u**2 * dx)


def record(model, V, steps=STEPS, **checkpointing):
    k = field(V, 1)
    with Tape() as tape:
        if checkpointing:
            tape.enable_checkpointing(**checkpointing)
        return ReducedFunctional(model(V, k, tape.timestepper(range(steps))), Control(k))


def answers(rf, V):
    value, h = float(rf(field(V, 3))), field(V, -0.2)
    fields = [rf.derivative(), rf.hessian(h), rf.derivative(2.0), rf.hessian(h), rf.derivative()]
    return [value, float(rf.tlm(h)), *(f.dat.data_ro for f in fields)]


def test_four_steps_that_each_add_a_square(V, checkpointing):
    m, total = Function(V).assign(1), Function(V)
    with Tape() as tape:
        tape.enable_checkpointing(**checkpointing)
        for _ in tape.timestepper(range(4)):
            total.assign(total + m**2)
        rf = ReducedFunctional(assemble(total * dx), Control(m))
    assert float(rf(Function(V).assign(2))) == pytest.approx(16)
    np.testing.assert_allclose(rf.derivative(apply_riesz=True).dat.data_ro, 16)


@pytest.mark.parametrize(
    "model",
    [
        copy_after_the_solve,
        copy_before_the_solve,
        a_value_that_skips_steps,
        three_levels,
        inputs_that_change_on_their_own,
    ],
)
def test_as_with_everything_stored(model, V, checkpointing):
    found, expected = answers(record(model, V, **checkpointing), V), answers(record(model, V), V)
    for ours, stored in zip(found, expected, strict=True):
        assert np.linalg.norm(ours - stored) <= 1e-9 * np.linalg.norm(stored)


def test_the_scheduled_derivatives_pass_a_taylor_test(V):
    rf = record(copy_after_the_solve, V, schedule=Revolve(STEPS, 2))
    rates = taylor_to_dict(rf, field(V, 3), field(V, -0.2))
    assert min(rates["R1"]["Rate"]) > 1.9 and min(rates["R2"]["Rate"]) > 2.9


@pytest.mark.parametrize("model", [copy_after_the_solve, copy_before_the_solve])
def test_a_solve_is_not_run_again_for_its_adjoint(model, V):
    rf = record(model, V, 100, schedule=Revolve(100, 10))
    rf(field(V, 3))
    rf.derivative()
    assert rf.statistics.forward_steps == forward_steps(100, 10) + 1 == 223
    assert rf.statistics.linear_solves == 223 + 100
