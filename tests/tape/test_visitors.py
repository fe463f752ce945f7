"""Visiting the states and adjoints of a recording, and running it with other blocks."""

import numpy as np
import pytest
from tape.toy_blocks import Energy, Implicit, Loop, Product, apply, plain, vector

from adjointfem.checkpointing import Revolve
from adjointfem.errors import InputError, TapeError
from adjointfem.tape import (
    Control,
    ReducedFunctional,
    Tape,
    adjoint_solutions,
    substituted,
    visit_adjoints,
)
from adjointfem.tape.numbers import AdjArray

SCHEDULES = pytest.mark.parametrize("schedule", [None, Revolve(6, 2)])


def test_an_adjoint_solution_is_the_sensitivity_to_a_source_in_its_equation():
    block = Implicit()
    with Tape():
        u, sources = AdjArray(vector(9)), [AdjArray(vector(seed)) for seed in range(3)]
        for source in sources:
            u = apply(block, u, source)
        J = apply(Energy(), u)
        apply(block, u, u)
        solutions = adjoint_solutions(J)
        gradient = ReducedFunctional(J, [Control(source) for source in sources]).derivative()
    np.testing.assert_allclose(0.3 * np.array(solutions), plain(gradient))


@SCHEDULES
def test_only_inputs_that_lead_to_a_selected_block_are_wanted(schedule):
    loop, seen = Loop(6, schedule), []

    def visitor(entry, step, state, adjoints):
        assert all(value is not None for value in (*state.inputs, *state.outputs))
        seen.append((step, state.memo["wanted"]))

    value = visit_adjoints(loop.J, visitor, select=lambda block: block is loop.block)
    assert value == plain(loop.J)
    assert seen == [(step, (step > 0, False, False)) for step in range(5, -1, -1)]


@SCHEDULES
def test_every_block_is_visited_by_default(schedule):
    loop, seen = Loop(6, schedule), []
    visit_adjoints(loop.J, lambda entry, step, state, adjoints: seen.append((entry, step)))
    assert [entry for entry, _ in seen] == [
        entry for entry in loop.tape.entries[::-1] if entry.block.name != "Copy"
    ]
    assert seen[0][1] is None is seen[-1][1]


@SCHEDULES
def test_states_are_visited_at_the_current_point(schedule):
    loop, states = Loop(6, schedule), []
    rf = ReducedFunctional(loop.J, Control(loop.m))
    value = rf(vector(1))
    rf.visit_states(lambda entry, step, state, wanted: states.append((entry.block, state)))
    for block, state in states:
        np.testing.assert_array_equal(block.evaluate(state.inputs), state.outputs)
    np.testing.assert_array_equal(states[0][1].inputs[0], vector(1))
    assert len(states) == 1 + 6 * 3 + 2 and states[-1][1].outputs[0] == plain(value)


@SCHEDULES
def test_a_recording_runs_again_on_a_richer_space(schedule):
    coarse, fine, solutions = Loop(6, schedule), Loop(6, size=30), []
    other = Implicit()
    changes = {
        "blocks": {entry: other for entry in coarse.tape.entries if entry.block is coarse.block},
        "leaves": {coarse.m.tape_version().number: vector(0, 30)},
    }
    assert substituted(coarse.J, **changes).output() == plain(fine.J)
    visit_adjoints(
        coarse.J,
        lambda entry, step, state, adjoints: solutions.append(
            other.adjoint_solution(state, adjoints)
        ),
        select=lambda block: block is other,
        **changes,
    )
    np.testing.assert_allclose(solutions[::-1], adjoint_solutions(fine.J))
    assert coarse.block.calls == {"evaluate": 6}


def test_mistakes():
    loop = Loop(2)
    with pytest.raises(InputError, match="no leaf"):
        substituted(loop.J, leaves={loop.u.tape_version().number: vector(0)})
    with pytest.raises(TapeError, match="never started"):
        adjoint_solutions(apply(Product(), loop.m, loop.m), tape=Tape())
