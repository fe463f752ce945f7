"""The tape, and each thread's choice of tape."""

import os
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, Self, TypeVar

from adjointfem.checkpointing import MemoryBudget, Revolve
from adjointfem.errors import InputError
from adjointfem.tape.block import Block
from adjointfem.tape.history import Entry, History

Item = TypeVar("Item")

_tapes: "weakref.WeakSet[Tape]" = weakref.WeakSet()
_tapes_lock = threading.Lock()


def live_tapes() -> list["Tape"]:
    """Every tape that is still referred to, in any thread."""
    with _tapes_lock:
        return list(_tapes)


class Tape:
    """A record of operations. ``with Tape() as tape:`` records on it inside the block only."""

    def __init__(self) -> None:
        self.clear_tape()
        with _tapes_lock:
            _tapes.add(self)

    def clear_tape(self) -> None:
        """Forget the recording and its schedule. Functionals made from it go on working."""
        self.history = History()
        self.epoch = object()
        self.last_sweep_times: dict[str, tuple[int, float]] = {}

    @property
    def entries(self) -> list[Entry]:
        """Every use of a block, in order. Those of a ``Comparison`` have no outputs."""
        return self.history.entries

    @property
    def step_boundaries(self) -> list[int]:
        """Time step i is ``entries[b[i]:b[i + 1]]``. The rest lies before or after the loop."""
        return self.history.boundaries

    def get_blocks(self) -> list[Block]:
        """The block of each recorded operation, in order."""
        return [entry.block for entry in self.entries if entry.block.is_listed]

    def timestepper(self, iterable: Iterable[Item]) -> Iterator[Item]:
        """Iterate, and make each pass through the loop's body one time step."""
        if current.annotating:
            self.history.is_marked = True
            self.history.begin_loop()
        for item in iterable:
            yield item
            self.end_timestep()

    def end_timestep(self) -> None:
        """End the current time step."""
        if current.annotating:
            self.history.is_marked = True
            self.history.end_step()

    def enable_checkpointing(
        self,
        schedule: Revolve | None = None,
        *,
        memory: str | float | None = None,
        gc_timestep_frequency: int | None = None,
        gc_generation: int = 2,
    ) -> None:
        """Bound the memory of the time loop to come, by a schedule or by a size like "500 MB".

        pyadjoint's ``gc_`` options have no effect: states are freed without the garbage collector.
        """
        if schedule is None and memory is not None:
            self.history.follow(MemoryBudget(memory))
        elif isinstance(schedule, Revolve) and memory is None:
            self.history.follow(schedule)
        else:
            raise InputError(
                "enable_checkpointing takes either adjointfem's Revolve(steps, snapshots) or "
                f"memory='500 MB', and was given schedule={schedule!r}, memory={memory!r}."
            )

    def visualise(self, path: str | os.PathLike[str] = "tape.dot") -> Any:
        """Draw the tape, as DOT or as a picture according to the suffix."""
        from adjointfem.tape import display

        return display.visualise(self, path)

    def __repr__(self) -> str:
        steps = max(len(self.step_boundaries) - 1, 0)
        return f"Tape({len(self.get_blocks())} blocks, {steps} time steps)"

    def __str__(self) -> str:
        from adjointfem.tape import display

        return display.describe(self)

    def __enter__(self) -> Self:
        current.outer.append((current.tape, current.annotating))
        current.tape, current.annotating = self, True
        return self

    def __exit__(self, *exception: object) -> None:
        current.tape, current.annotating = current.outer.pop()


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.tape = Tape()
        self.annotating = False
        self.outer: list[tuple[Tape, bool]] = []


current = _ThreadState()
