"""The binomial schedule of Griewank and Walther (2000), which is optimal for a known length.

With s snapshots, and no step advanced more than r times, C(s + r, s) steps can be reversed.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import comb

from adjointfem.checkpointing.actions import Action, Advance, Discard, Restore, Reverse, Store


def repetitions(steps: int, snapshots: int) -> int:
    """The least r with C(s + r, s) ≥ n."""
    if snapshots == 1:
        return steps - 1
    count, reach = 0, 1
    while reach < steps:
        count += 1
        reach = reach * (snapshots + count) // count
    return count


def forward_steps(steps: int, snapshots: int) -> int:
    """t(n, s): the fewest plain forward steps that reverse n steps with s snapshots."""
    count = repetitions(steps, snapshots)
    return count * steps - comb(snapshots + count, snapshots + 1)


@lru_cache(maxsize=4096)
def _stride(steps: int, snapshots: int) -> int:
    """An m that minimises m + t(m, s) + t(n - m, s - 1): how far away the next snapshot goes."""
    count = repetitions(steps, snapshots)
    most_behind = comb(snapshots + count - 1, snapshots)
    least_ahead = comb(snapshots + count - 2, snapshots - 1)
    return min(most_behind, steps - least_ahead)


def _approach(end: int, held: list[int], snapshots: int) -> Iterator[Action]:
    """From the newest snapshot to the start of step ``end - 1``; appends to ``held``."""
    position = held[-1]
    while position < end - 1:
        target = position + _stride(end - position, snapshots - len(held) + 1)
        yield Advance(position, target)
        position = target
        if position < end - 1:
            held.append(position)
            yield Store(position)


def first_sweep(steps: int, snapshots: int) -> Iterator[Action]:
    """From state 0 to the start of the last step."""
    if steps > 1:
        yield Store(0)
        yield from _approach(steps, [0], snapshots)


def reversal(end: int, held: Iterable[int], snapshots: int) -> Iterator[Action]:
    """Reverse the steps before ``end``, given snapshots of the states ``held``, 0 among them.

    Snapshots that were placed for another length are given up if starting afresh is cheaper.
    """
    given = sorted(held)
    stack = [step for step in given if step < end]
    del stack[snapshots:]
    stretches = enumerate(zip(stack, [*stack[1:], end], strict=False))
    onward = sum(forward_steps(stop - start, snapshots - i) for i, (start, stop) in stretches)
    if stack and onward > forward_steps(end, snapshots):
        del stack[1:]
    for step in given[len(stack) :]:
        yield Discard(step)
    for step in range(end - 1, -1, -1):
        yield Restore(stack[-1])
        if stack[-1] == step:
            yield Discard(stack.pop())
        else:
            yield from _approach(step + 1, stack, snapshots)
        yield Reverse(step)
