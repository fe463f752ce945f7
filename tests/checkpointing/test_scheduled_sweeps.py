"""The work and the memory of sweeps under a schedule."""

import gc
import tracemalloc

import numpy as np
import pytest
from tape.toy_blocks import SIZE, Energy, Implicit, Loop, apply, plain, schedules, vector

from adjointfem.checkpointing import Revolve
from adjointfem.checkpointing.binomial import forward_steps
from adjointfem.errors import AdjointFEMWarning, BranchError, CheckpointError, InputError, TapeError
from adjointfem.linalg.accounting import active_memory_limit
from adjointfem.tape import Control, ReducedFunctional, Tape, adjoint_solutions
from adjointfem.tape.numbers import AdjArray


def functional(loop):
    return ReducedFunctional(loop.J, Control(loop.m))


def assert_same(found, expected):
    np.testing.assert_allclose(plain(found), plain(expected), rtol=1e-12)


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize(("steps", "snapshots"), [(100, 10), (10, 3), (37, 2), (5, 9), (1, 1)])
def test_a_step_that_reads_only_its_ends_is_not_run_again(steps, snapshots):
    loop = Loop(steps, Revolve(steps, snapshots))
    rf, bound = functional(loop), forward_steps(steps, snapshots) + 1
    rf.derivative()
    assert loop.block.calls["evaluate"] == steps + rf.statistics.forward_steps == bound
    for call in (lambda: (rf(vector(1)), rf.derivative()), lambda: rf.hessian(vector(2))):
        rf.statistics.reset()
        loop.block.calls.clear()
        call()
        assert loop.block.calls["evaluate"] <= rf.statistics.forward_steps == bound


def test_a_step_that_reads_an_inner_stage_is_run_once_more():
    rf = functional(Loop(100, Revolve(100, 10), inner_stage=True))
    rf(vector(1))
    rf.derivative()
    assert rf.statistics.forward_steps == 222 + 100


def test_the_online_schedule_uses_the_snapshots_of_the_recording():
    loop = Loop(66, Revolve(None, 10))
    functional(loop).derivative()
    assert loop.block.calls["evaluate"] == forward_steps(66, 10) + 1


def test_a_hessian_action_leaves_the_gradient():
    rf = functional(Loop(20, Revolve(20, 3)))
    rf.hessian(vector(1))
    rf.statistics.reset()
    assert_same(rf.derivative(), functional(Loop(20)).derivative())
    assert rf.statistics.forward_steps == 0


@pytest.mark.parametrize(
    "options",
    [{"schedule": Revolve(200, 5)}, {"schedule": Revolve(None, 5)}, {"memory": 2 * 4 * 8 * SIZE}],
)
def test_live_states_follow_the_snapshots(options, no_collector):
    loop = Loop(200, **options)
    assert loop.block.most_alive <= 5 + 3
    first, second = functional(loop), functional(loop)
    for rf in (first, second):
        rf(vector(1))
    for rf in (first, second):
        rf.derivative()
        rf.tlm(vector(2))
    # The tape and each functional keep their own final state too.
    assert loop.block.most_alive <= 5 + 3 + 3


@pytest.mark.parametrize("schedule", [None, Revolve(10, 3)])
def test_memory_is_flat_without_the_collector(schedule, no_collector):
    rf, used = functional(Loop(10, schedule, size=2000)), []
    tracemalloc.start()
    for seed in range(40):
        rf(vector(seed, 2000))
        rf.derivative()
        rf.hessian(vector(0, 2000))
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[-1] - used[15] < 3 * 8 * 2000


def test_a_step_costs_a_few_kilobytes():
    Loop(1, Revolve(1, 1))
    tracemalloc.start()
    rf = functional(Loop(500, Revolve(500, 20), size=1000))
    rf(vector(1, 1000))
    rf.derivative()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * 5000


def test_a_budget_that_fits_everything_recomputes_nothing():
    rf = functional(Loop(50, memory="1 MB"))
    rf(vector(1))
    rf.derivative()
    assert rf.statistics.forward_steps == 50


def test_a_budget_bounds_the_factors_in_recording_and_sweeps():
    limits = set()

    class Solve(Implicit):
        def evaluate(self, inputs):
            limits.add(active_memory_limit())
            return super().evaluate(inputs)

    with Tape() as tape:
        tape.enable_checkpointing(memory="10 MB")
        m = AdjArray(vector(0))
        J = apply(Energy(), apply(Solve(), m, m))
    ReducedFunctional(J, Control(m))(vector(1))
    assert limits == {5e6}


def test_a_budget_splits_a_batch_that_would_not_fit():
    directions = [vector(seed) for seed in range(16)]
    rf = functional(Loop(30, memory=2 * 12 * 8 * SIZE))
    assert_same(rf.hessian_batch(directions), functional(Loop(30)).hessian_batch(directions))


def test_a_budget_below_one_snapshot_is_refused():
    with pytest.raises(CheckpointError, match="too small"):
        Loop(5, memory="100 B")


def two_loops(**checkpointing):
    """Functionals made in, between and after two loops, the second of which is left early."""
    block, functionals = Implicit(), []
    with Tape() as tape:
        if checkpointing:
            tape.enable_checkpointing(**checkpointing)
        u = m = AdjArray(vector(0))
        for step in tape.timestepper(range(6)):
            u = apply(block, u, m)
            if step == 2:
                early, middle = apply(Energy(), u), Control(u)
                functionals.append(ReducedFunctional(early, Control(m)))
                functionals[0].derivative(2.0)
        u = apply(block, m, u)
        functionals.append(ReducedFunctional(apply(Energy(), u), Control(m)))
        for step in tape.timestepper(range(100)):
            u = apply(block, u, m)
            if step == 5:
                break
        J = apply(Energy(), u)
    functionals += [ReducedFunctional(*pair) for pair in [(J, middle), (early, Control(m))]]
    return [*functionals, ReducedFunctional(J, Control(m))]


def test_functionals_from_anywhere_in_two_loops(tmp_path):
    for options in schedules(12, tmp_path):
        pairs = list(zip(two_loops(**options), two_loops(), strict=True))
        for call in (
            lambda rf: rf.derivative(),
            lambda rf: rf(vector(1)),
            lambda rf: rf.derivative(),
            lambda rf: rf.hessian(vector(2)),
        ):
            for found, expected in pairs:
                assert_same(call(found), call(expected))


@pytest.mark.parametrize("last", [0, 3, 8, 9])
def test_an_output_from_an_earlier_step_uses_the_recorded_snapshots(last):
    def gradient(schedule):
        block, outputs = Implicit(), []
        with Tape() as tape:
            if schedule:
                tape.enable_checkpointing(schedule)
            u = m = AdjArray(vector(0))
            for _ in tape.timestepper(range(10)):
                u = apply(block, u, m)
                outputs.append(u)
        return ReducedFunctional(outputs[last], Control(m)).derivative(vector(1))

    assert_same(gradient(Revolve(10, 3)), gradient(None))


def test_a_failure_in_the_loop_leaves_the_point():
    def make(schedule):
        block = Implicit()
        with Tape() as tape:
            if schedule:
                tape.enable_checkpointing(schedule)
            u = m = AdjArray(abs(vector(0)))
            for step in tape.timestepper(range(12)):
                u = apply(block, u, m)
                assert step != 7 or u[0] > 0
        return ReducedFunctional(u, Control(m))

    rf, expected = make(Revolve(12, 3)), make(None)
    assert_same(rf(abs(vector(1))), expected(abs(vector(1))))
    with pytest.raises(BranchError):
        rf(-np.ones(SIZE))
    assert_same(rf.derivative(vector(2)), expected.derivative(vector(2)))


def test_adjoint_solutions_under_every_schedule(tmp_path):
    stored = Loop(9)
    expected = adjoint_solutions(stored.J)
    assert len(expected) == 9
    for options in schedules(9, tmp_path):
        loop = Loop(9, **options)
        for _ in range(2):
            np.testing.assert_allclose(adjoint_solutions(loop.J), expected, rtol=1e-12)


def test_a_schedule_without_marked_steps_is_warned_of():
    with Tape() as tape:
        tape.enable_checkpointing(Revolve(3, 1))
        m = AdjArray(vector(0))
        J = apply(Energy(), 2 * m)
    with pytest.warns(AdjointFEMWarning, match="timestepper"):
        rf = ReducedFunctional(J, Control(m))
    np.testing.assert_allclose(plain(rf.derivative()), 4 * vector(0))


def test_enabling_too_late_or_wrongly():
    with pytest.raises(TapeError, match="3 time steps already"):
        Loop(3).tape.enable_checkpointing(Revolve(3, 1))
    for arguments in ({}, {"schedule": 5}, {"schedule": Revolve(3, 1), "memory": "1 MB"}):
        with pytest.raises(InputError, match="either"):
            Tape().enable_checkpointing(**arguments)
