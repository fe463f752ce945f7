"""Random time loops give the same answers under every schedule."""

import numpy as np
import pytest
from tape.toy_blocks import (
    Energy,
    Implicit,
    Product,
    SumAndDifference,
    apply,
    copy,
    plain,
    schedules,
    vector,
)

from adjointfem.tape import Control, ReducedFunctional, Tape
from adjointfem.tape.numbers import AdjArray

pytestmark = pytest.mark.filterwarnings("ignore:The functional does not depend")


def record(seed, steps, point=None, **checkpointing):
    """The functional of one random program. Registers that a step leaves alone skip that step."""
    random = np.random.default_rng(seed)
    solve = Implicit()
    with Tape() as tape:
        if checkpointing:
            tape.enable_checkpointing(**checkpointing)
        m, start, data = (AdjArray(x) for x in point or [vector(0), vector(1), vector(2)])
        controls, parameter = [Control(m), Control(start)], Control(data)
        forcing = AdjArray(vector(3))  # evolves, and depends on no control
        registers = [copy(start), apply(Product(), start, m), copy(data), copy(m)]
        J, kept = apply(Energy(), registers[1]), []

        def pick():
            return [*registers, forcing, m][random.integers(6)]

        marks_steps = random.random() < 0.3
        for _ in range(steps) if marks_steps else tape.timestepper(range(steps)):
            forcing = apply(solve, forcing, AdjArray(vector(random.integers(99))))
            for kind in random.integers(8, size=random.integers(1, 6)):
                i, j = random.choice(4, 2, replace=False)
                if kind < 2:
                    registers[i] = apply(solve, registers[j], pick(), registers[i])
                elif kind == 2:
                    registers[i] = copy(pick())
                elif kind == 3:
                    registers[i] = apply(Product(), pick(), pick())
                elif kind == 4:
                    registers[i], registers[j] = apply(SumAndDifference(), pick(), pick())
                elif kind == 5:
                    J = J + apply(Energy(), pick())
                elif kind == 6:
                    registers[i] = apply(solve, pick(), forcing) * np.cos(J)
                elif apply(Energy(), pick()) >= 0 and random.random() < 0.3:
                    kept.append(registers[i])
            if marks_steps:
                tape.end_timestep()
        probe = Control(registers[0])
        if random.random() < 0.7:
            for u in [*registers, *kept]:
                J = J + apply(Energy(), u)
    return ReducedFunctional(J, controls, parameters=parameter), probe


def answers(rf, probe, order):
    h, k = [vector(6), vector(7)], [vector(8), vector(9)]
    calls = [
        lambda: plain(rf.derivative()),
        lambda: plain(rf.hessian(h)),
        lambda: plain(rf.tlm(h)),
        lambda: plain(rf.hessian_batch([k, h, k])),
        lambda: plain(rf.derivative_batch([2.0, -1.0])),
        lambda: plain(rf.value_of(probe)),
    ]
    results = {index: np.ravel(calls[index]()) for index in order}
    return np.concatenate([results[index] for index in sorted(results)])


def run(rf, probe, order):
    results = [answers(rf, probe, [0, 5])]
    rf.update_parameters(vector(10))
    results.append([plain(rf([vector(4), vector(5)]))])
    return np.concatenate([*results, answers(rf, probe, order)])


@pytest.mark.parametrize("seed", range(25))
def test_every_schedule_agrees_with_storing_everything(seed, tmp_path):
    steps = 1 + seed % 13
    expected = run(*record(seed, steps), range(6))
    for options in schedules(steps, tmp_path):
        order = np.random.default_rng(seed).permutation(6)
        found = run(*record(seed, steps, **options), order)
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12, err_msg=str(options))


@pytest.mark.parametrize("seed", range(25))
def test_storing_everything_agrees_with_recording_afresh(seed):
    steps, point, h, size = (
        1 + seed % 13,
        np.array([vector(4), vector(5)]),
        vector(6, (2, 12)),
        1e-6,
    )
    rf, _ = record(seed, steps)
    ahead, behind = (record(seed, steps, [*(point + s * h), vector(2)])[0] for s in (size, -size))
    value = plain(rf(point))
    assert value == pytest.approx((plain(ahead.functional) + plain(behind.functional)) / 2, 1e-8)
    slope = (plain(ahead.functional) - plain(behind.functional)) / (2 * size)
    assert plain(rf.tlm(h)) == pytest.approx(slope, rel=1e-6, abs=1e-7)
    assert np.vdot(plain(rf.derivative()), h) == pytest.approx(plain(rf.tlm(h)), rel=1e-11)
    change = np.subtract(plain(ahead.derivative()), plain(behind.derivative())) / (2 * size)
    np.testing.assert_allclose(plain(rf.hessian(h)), change, rtol=1e-5, atol=1e-6)
