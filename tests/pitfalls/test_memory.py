"""Memory follows the snapshots, not the steps or the calls, with the garbage collector off."""

import gc
import tracemalloc

import pytest

from adjointfem import *
from adjointfem.linalg.accounting import Usage, accounting


@pytest.fixture
def traced():
    gc.collect()
    gc.disable()
    yield
    tracemalloc.stop()
    gc.enable()


def peak_of_a_loop(V, steps):
    w, v = TrialFunction(V), TestFunction(V)
    start = Function(V).interpolate(SpatialCoordinate(V.mesh())[0])
    point = Function(V).assign(2 * start)
    tracemalloc.start()
    with Tape() as tape:
        tape.enable_checkpointing(Revolve(steps, 3))
        old, J = start, 0.0
        for _ in tape.timestepper(range(steps)):
            u = Function(V)
            solve((w * v + 0.01 * inner(grad(w), grad(v))) * dx == old * v * dx, u)
            J += assemble(u**2 * dx)
            old = u
    rf = ReducedFunctional(J, Control(start))
    rf(point)
    rf.derivative()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_a_new_function_each_step(traced):
    V = FunctionSpace(UnitIntervalMesh(20_000), "CG", 1)
    peak_of_a_loop(V, 2)  # compiles and factorises
    short, long = peak_of_a_loop(V, 20), peak_of_a_loop(V, 100)
    assert long - short < 8 * (8 * V.dim())  # 80 more steps, and not 8 more states


def test_many_evaluations_and_gradients(traced):
    V = FunctionSpace(UnitSquareMesh(30, 30), "CG", 1)
    f, u, w, v = Function(V), Function(V), TrialFunction(V), TestFunction(V)
    with Tape():
        solve(inner(grad(w), grad(v)) * dx == f * v * dx, u, DirichletBC(V, 0, "on_boundary"))
        rf = ReducedFunctional(assemble((u - 1) ** 2 * dx), Control(f))
    used = {}
    tracemalloc.start()
    with accounting(Usage()) as usage:
        for index in range(200):
            rf(Function(V).assign(index))
            rf.derivative(apply_riesz=True)
            if index in (50, 199):
                used[index] = tracemalloc.get_traced_memory()[0]
    assert used[199] - used[50] < 10 * (8 * V.dim())
    assert rf.statistics.factorizations == 0 and usage.factorizations <= 1
