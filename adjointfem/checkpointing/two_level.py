"""Sharing a schedule's snapshots between memory and disk (Stumm and Walther, 2009)."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain

from adjointfem.checkpointing import binomial
from adjointfem.checkpointing.actions import Action, Discard, Restore, Store


@lru_cache(maxsize=64)
def most_used_depths(steps: int, snapshots: int, count: int) -> frozenset[int]:
    """The ``count`` depths in the stack of snapshots that are written and read most often."""
    first = list(binomial.first_sweep(steps, snapshots))
    held = [action.step for action in first if isinstance(action, Store)]
    uses: Counter[int] = Counter()
    depth = -1
    for action in chain(first, binomial.reversal(steps - 1, held, snapshots)):
        depth += isinstance(action, Store) - isinstance(action, Discard)
        if isinstance(action, Store | Restore):
            uses[depth] += 1
    return frozenset(depth for depth, _ in uses.most_common(count))


def assign_storage(
    actions: Iterable[Action],
    held: Mapping[int, bool],
    *,
    in_memory: int,
    on_disk: int,
    memory_depths: Container[int],
) -> Iterator[Action]:
    """The same actions, with each ``Store`` sent where its depth belongs while there is room.

    ``held`` tells of each existing snapshot whether it is on disk.
    """
    held = dict(held)
    disk_count = sum(held.values())
    for action in actions:
        if isinstance(action, Store):
            if len(held) in memory_depths:
                to_disk = len(held) - disk_count >= in_memory
            else:
                to_disk = disk_count < on_disk
            held[action.step] = to_disk
            disk_count += to_disk
            action = Store(action.step, to_disk)
        elif isinstance(action, Discard):
            disk_count -= held.pop(action.step)
        yield action
