"""The schedules that users choose between."""

import os
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from adjointfem.checkpointing import binomial, two_level
from adjointfem.checkpointing.actions import Action, Advance, Reverse, Store
from adjointfem.checkpointing.online import OnlinePlacement
from adjointfem.errors import CheckpointError, InputError

_SIZE = re.compile(r"\s*(\d+\.?\d*(?:e\d+)?|\.\d+)\s*(?:([kmgt])(i?))?b\s*", re.IGNORECASE)
_FAIR_SNAPSHOTS = 10  # with these, 1,000 steps are each run less than four times


class Revolve:
    """Reverse a time loop from a fixed number of snapshots, with the least recomputation.

    ``steps`` is the expected length of the loop, or None. A wrong length costs time only.
    ``snapshots`` states are kept in memory and ``on_disk`` more in an HDF5 file in ``directory``
    (by default the system's temporary one).
    """

    factor_memory: float | None = None

    def __init__(
        self,
        steps: int | None,
        snapshots: int,
        *,
        on_disk: int = 0,
        directory: str | os.PathLike[str] | None = None,
    ) -> None:
        self.steps = None if steps is None else _count("steps", steps, least=1)
        self.on_disk = _count("on_disk", on_disk, least=0)
        self.in_memory = _count("snapshots", snapshots, least=0 if self.on_disk else 1)
        self.snapshots = self.in_memory + self.on_disk
        if directory is not None and not self.on_disk:
            raise InputError(
                f"Revolve was given directory={directory!r} but no snapshots to keep there. "
                "Say how many with on_disk=."
            )
        self.directory = None if directory is None else Path(directory).absolute()

    def __repr__(self) -> str:
        disk = f", on_disk={self.on_disk}" if self.on_disk else ""
        return f"Revolve({self.steps}, {self.in_memory}{disk})"

    def sized(self, snapshot_bytes: int) -> "Revolve":
        """The schedule for snapshots of this size."""
        return self

    def directions_per_sweep(self, snapshot_bytes: int, directions: int) -> int:
        """How many tangents a snapshot may carry beside its values."""
        return directions

    def first_sweep(self, steps: int) -> Iterator[Action]:
        """From state 0 to the start of the last of ``steps`` steps."""
        return self._with_storage(binomial.first_sweep(steps, self.snapshots), {}, steps)

    def reversal(self, end: int, held: Mapping[int, bool]) -> Iterator[Action]:
        """Reverse the steps before ``end``. ``held`` maps each snapshot to "is it on disk?"."""
        return self._with_storage(binomial.reversal(end, held, self.snapshots), held, end + 1)

    def actions(self, steps: int) -> Iterator[Action]:
        """Everything that recording a loop of ``steps`` steps and reversing it once takes."""
        held: dict[int, bool] = {}
        placement = Placement(self)
        for step in range(steps - 1):
            for action in placement.offer(step, 0, held):
                if isinstance(action, Store):
                    held[step] = action.on_disk
                else:
                    del held[action.step]  # type: ignore[union-attr]
                yield action
            yield Advance(step, step + 1)
        yield Reverse(steps - 1)
        yield from self.reversal(steps - 1, held)

    def _with_storage(
        self, actions: Iterable[Action], held: Mapping[int, bool], steps: int | None
    ) -> Iterator[Action]:
        if not self.on_disk:
            return iter(actions)
        depths: Container[int] = range(self.on_disk, self.snapshots)
        if steps is not None:
            depths = two_level.most_used_depths(steps, self.snapshots, self.in_memory)
        return two_level.assign_storage(
            actions, held, in_memory=self.in_memory, on_disk=self.on_disk, memory_depths=depths
        )


class MemoryBudget:
    """Half of a number of bytes for snapshots, and half for solvers' matrices and factors."""

    def __init__(self, memory: str | float) -> None:
        self.memory = memory
        self.factor_memory = self.snapshot_memory = parse_bytes(memory) / 2

    def __repr__(self) -> str:
        return f"memory={self.memory!r}"

    def sized(self, snapshot_bytes: int) -> Revolve:
        """The schedule with as many snapshots of this size as fit."""
        fitting = int(self.snapshot_memory // max(snapshot_bytes, 1))
        if fitting < 1:
            raise CheckpointError(
                f"{self} is too small: one snapshot takes {snapshot_bytes:,} bytes, and half of "
                "the memory goes to snapshots. Allow more, or use Revolve(..., on_disk=...)."
            )
        return Revolve(None, fitting + 1)  # state 0 is kept in any case, and takes no room

    def directions_per_sweep(self, snapshot_bytes: int, directions: int) -> int:
        """As many as leave room for a fair number of snapshots."""
        fitting = self.sized(snapshot_bytes).snapshots - 1
        return max(1, min(directions, fitting // _FAIR_SNAPSHOTS - 1))


class Placement:
    """Chooses the snapshots of the recording run, one step at a time."""

    def __init__(self, schedule: Revolve | MemoryBudget) -> None:
        self._schedule = schedule
        self._online = OnlinePlacement()
        self._planned: dict[int, Store] | None = None
        if isinstance(schedule, Revolve) and schedule.steps is not None:
            actions = schedule.first_sweep(max(schedule.steps, 2))
            self._planned = {a.step: a for a in actions if isinstance(a, Store)}

    def offer(self, step: int, snapshot_bytes: int, held: Mapping[int, bool]) -> list[Action]:
        """The ``Store`` and ``Discard`` actions for state ``step``, which is not the last."""
        if self._planned is not None:
            return [self._planned[step]] if step in self._planned else []
        schedule = self._schedule.sized(snapshot_bytes)
        actions = self._online.offer(step, schedule.snapshots)
        return list(schedule._with_storage(actions, held, None)) if actions else []


def parse_bytes(memory: str | float) -> float:
    """The bytes in a size such as "500 MB" or "2 GiB". A number counts bytes."""
    size = float(memory) if isinstance(memory, Real) and not isinstance(memory, bool) else 0.0
    if isinstance(memory, str) and (match := _SIZE.fullmatch(memory)):
        number, prefix, binary = match.groups()
        power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
        size = float(number) * (1024 if binary else 1000) ** power
    if not 0 < size < float("inf"):
        raise InputError(
            f"memory={memory!r} is not a size. Give a positive number of bytes, or text such as "
            "'500 MB' or '2 GiB'."
        )
    return size


def _count(name: str, given: Any, *, least: int) -> int:
    if not isinstance(given, Integral) or isinstance(given, bool) or int(given) < least:
        raise InputError(f"Revolve needs a whole number of at least {least} for {name}: {given!r}.")
    return int(given)
