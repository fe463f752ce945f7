"""A tape's snapshots: taken while it records, then lent to one sweep at a time."""

import threading
from collections.abc import Callable
from typing import NamedTuple

from adjointfem.checkpointing.actions import Discard, Store
from adjointfem.checkpointing.schedules import MemoryBudget, Placement, Revolve
from adjointfem.checkpointing.stores import Snapshot, Snapshots
from adjointfem.tape.block import Value

RECORDED_POINT = object()
"""Stands for the point at which the tape was recorded."""


class Trail(NamedTuple):
    """What a forward run at some point leaves for a reversal."""

    point: object
    snapshots: Snapshots
    last_step: int
    last_values: Snapshot


class Checkpoints:
    """A schedule, and the one trail that is kept between sweeps.

    All functionals of a tape share that trail, so the bound holds however many there are. One that
    finds another's trail runs forward again.
    """

    def __init__(self, schedule: Revolve | MemoryBudget) -> None:
        self.schedule = schedule
        self.open_values: dict[int, Value] = {}  # read or made since the last step ended
        self.sizes: dict[int, int] = {}  # the bytes of each value that is not kept
        self._lock = threading.Lock()
        self._trail: Trail | None = Trail(RECORDED_POINT, self._new_snapshots(), -1, {})
        self._placement = Placement(schedule)
        self._undecided: dict[int, Value] = {}  # the state at the start of the last step
        self._contents: dict[int, set[int]] = {}  # the versions in each snapshot
        self._largest = 0

    def take(self, point: object) -> Trail | None:
        """The trail, if it was left at this point. The caller now owns it."""
        with self._lock:
            if self._trail is None or self._trail.point is not point:
                return None
            trail, self._trail = self._trail, None
            return trail

    def take_empty(self) -> Snapshots:
        """An empty store, in place of whatever trail there is."""
        with self._lock:
            trail, self._trail = self._trail, None
        if trail is None:
            return self._new_snapshots()
        trail.snapshots.clear()
        return trail.snapshots

    def leave(self, trail: Trail) -> None:
        """Keep this trail until the next sweep."""
        self._trail = trail

    def end_step(self, step: int, made_in: Callable[[int], int]) -> None:
        """Drop the values of the step before this one, and take the snapshot that is due.

        Nobody knows yet what later steps will read. So a snapshot starts as what its own step
        read, and each later step adds the older values that it turns out to need.
        """
        values, self.open_values = self.open_values, {}
        previous, self._undecided = self._undecided, {}
        trail = self.take(RECORDED_POINT)
        if trail is None:
            return
        snapshots = trail.snapshots
        late: dict[int, dict[int, Value]] = {}
        for number, value in values.items():
            origin = made_in(number)
            if origin < step:
                self._undecided[number] = value
            if origin < step - 1:
                previous[number] = value
                for held in reversed(self._contents):
                    if held <= origin or number in self._contents[held]:
                        break
                    late.setdefault(held, {})[number] = value
        for held, more in late.items():
            snapshots.extend(held, more)
            self._note_contents(held, more)
        if step:
            self._place(step - 1, previous, snapshots)
        self.leave(Trail(RECORDED_POINT, snapshots, step, values))

    def _place(self, step: int, state: Snapshot, snapshots: Snapshots) -> None:
        size = sum({id(value): value.nbytes for value in state.values()}.values())
        self._largest = max(self._largest, size)
        for action in self._placement.offer(step, self._largest, snapshots.held):
            if isinstance(action, Store):
                snapshots.store(step, state, on_disk=action.on_disk)
                self._contents[step] = set(state)
            elif isinstance(action, Discard):
                snapshots.discard(action.step)
                del self._contents[action.step]

    def _note_contents(self, step: int, more: Snapshot) -> None:
        self._contents[step].update(more)
        self._largest = max(self._largest, sum(self.sizes[n] for n in self._contents[step]))

    def _new_snapshots(self) -> Snapshots:
        if isinstance(self.schedule, Revolve) and self.schedule.on_disk:
            return Snapshots(use_disk=True, directory=self.schedule.directory)
        return Snapshots()
