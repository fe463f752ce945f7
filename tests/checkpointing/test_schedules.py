"""The schedules as streams of actions, with no tape and no PDE."""

from collections import Counter
from functools import cache
from math import comb

import pytest

from adjointfem.checkpointing import MemoryBudget, Revolve, binomial
from adjointfem.checkpointing.actions import Advance, Discard, Restore, Reverse, Store
from adjointfem.checkpointing.online import OnlinePlacement
from adjointfem.checkpointing.schedules import parse_bytes
from adjointfem.errors import CheckpointError, InputError


def simulate(actions, steps, in_memory, on_disk=0):
    """Check that every action is possible, and count the forward steps and the accesses."""
    position, to_reverse, held, counts = 0, steps - 1, {}, Counter()
    for action in actions:
        match action:
            case Advance(start, stop):
                assert position == start < stop <= to_reverse
                counts["forward"] += stop - start
                position = stop
            case Store(step, disk):
                assert step == position and step not in held
                held[step] = disk
                assert sum(held.values()) <= on_disk
                assert len(held) - sum(held.values()) <= in_memory
                counts["disk" if disk else "memory"] += 1
            case Restore(step):
                counts["disk" if held[step] else "memory"] += 1
                position = step
            case Discard(step):
                del held[step]
            case Reverse(step):
                assert step == position == to_reverse
                position, to_reverse = None, step - 1
    assert to_reverse == -1 and not held
    return counts


@cache
def fewest_steps(steps, snapshots):
    """The optimum by dynamic programming, with no use of the closed form."""
    if steps == 1 or snapshots == 1:
        return steps * (steps - 1) // 2
    return min(
        m + fewest_steps(m, snapshots) + fewest_steps(steps - m, snapshots - 1)
        for m in range(1, steps)
    )


@pytest.mark.parametrize(
    ("steps", "snapshots", "published"),
    [(10, 3, 15), (100, 10, 222), (1000, 10, 3636), (10000, 20, 37976)],
)
def test_published_counts(steps, snapshots, published):
    assert binomial.forward_steps(steps, snapshots) == published
    counts = simulate(Revolve(steps, snapshots).actions(steps), steps, snapshots)
    assert counts["forward"] == published


@pytest.mark.parametrize("snapshots", range(1, 13))
def test_the_binomial_schedule_is_optimal(snapshots):
    for steps in range(1, 201):
        counts = simulate(Revolve(steps, snapshots).actions(steps), steps, snapshots)
        assert counts["forward"] == fewest_steps(steps, snapshots)
        assert counts["forward"] == binomial.forward_steps(steps, snapshots)


@pytest.mark.parametrize("snapshots", range(1, 13))
def test_the_online_schedule_is_optimal_up_to_two_repetitions(snapshots):
    for steps in range(1, (snapshots + 1) * (snapshots + 2) // 2 + 1):
        counts = simulate(Revolve(None, snapshots).actions(steps), steps, snapshots)
        assert counts["forward"] == fewest_steps(steps, snapshots)


@pytest.mark.parametrize("snapshots", [2, 3, 5, 8])
def test_the_online_schedule_goes_on_beyond(snapshots):
    for steps in range(20, 700, 37):
        counts = simulate(Revolve(None, snapshots).actions(steps), steps, snapshots)
        assert counts["forward"] < binomial.forward_steps(steps, snapshots) + steps
    for steps in (comb(snapshots + r, snapshots) for r in (3, 4, 5)):
        counts = simulate(Revolve(None, snapshots).actions(steps), steps, snapshots)
        assert counts["forward"] == binomial.forward_steps(steps, snapshots)


def test_the_online_placement_follows_a_shrinking_capacity():
    placement, held = OnlinePlacement(), set()
    for step in range(300):
        capacity = max(2, 40 - step // 5)
        for action in placement.offer(step, capacity):
            (held.add if isinstance(action, Store) else held.remove)(action.step)
        assert 0 in held and len(held) == min(step + 1, capacity)


@pytest.mark.parametrize("announced", [1, 2, 30, 59, 61, 500])
def test_a_wrong_length_costs_at_most_one_more_run(announced):
    counts = simulate(Revolve(announced, 4).actions(60), 60, 4)
    assert counts["forward"] < binomial.forward_steps(60, 4) + 60


@pytest.mark.parametrize("announced", [500, None])
@pytest.mark.parametrize(("in_memory", "on_disk"), [(0, 4), (1, 1), (2, 5), (5, 30)])
def test_two_levels_keep_their_bounds(announced, in_memory, on_disk):
    schedule = Revolve(announced, in_memory, on_disk=on_disk)
    counts = simulate(schedule.actions(500), 500, in_memory, on_disk)
    one_level = simulate(Revolve(announced, in_memory + on_disk).actions(500), 500, 35)
    assert counts["forward"] == one_level["forward"]


def test_two_levels_keep_the_most_used_snapshots_in_memory():
    steps, depth, uses = 1000, 0, Counter()
    for action in Revolve(steps, 8).actions(steps):
        depth += isinstance(action, Store) - isinstance(action, Discard)
        uses[depth] += isinstance(action, Store | Restore)
    counts = simulate(Revolve(steps, 3, on_disk=5).actions(steps), steps, 3, 5)
    assert counts["memory"] == sum(sorted(uses.values())[-3:]) > 2 * counts["disk"]


def test_a_long_schedule_is_a_lazy_stream():
    steps, schedule = 10**9, Revolve(10**9, 50)
    first = list(schedule.first_sweep(steps))
    held = {action.step: False for action in first if isinstance(action, Store)}
    assert len(first) <= 100 and first[-1].stop == steps - 1
    reversed_steps = (a for a in schedule.reversal(steps - 1, held) if isinstance(a, Reverse))
    assert next(reversed_steps) == Reverse(steps - 2)


@pytest.mark.parametrize(
    ("text", "size"),
    [("500 MB", 5e8), ("1.5gb", 1.5e9), ("2 GiB", 2**31), ("64 B", 64), (1e6, 1e6)],
)
def test_sizes(text, size):
    assert parse_bytes(text) == size


@pytest.mark.parametrize("size", ["500", "lots", "-1 MB", "0 MB", 0, float("nan"), True, [1]])
def test_bad_sizes(size):
    with pytest.raises(InputError, match="not a size"):
        MemoryBudget(size)


def test_a_budget_counts_the_snapshots_that_fit():
    assert MemoryBudget("10 MB").sized(10**6).snapshots == 6
    with pytest.raises(CheckpointError, match="6,000,000 bytes"):
        MemoryBudget("10 MB").sized(6 * 10**6)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((0, 3), {}, "steps: 0"),
        ((10.0, 3), {}, "steps: 10.0"),
        ((10, 0), {}, "snapshots: 0"),
        ((10, 2), {"on_disk": -1}, "on_disk: -1"),
        ((10, 2), {"directory": "scratch"}, "on_disk="),
    ],
)
def test_bad_schedules(arguments, options, message):
    with pytest.raises(InputError, match=message):
        Revolve(*arguments, **options)
