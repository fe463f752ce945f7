"""What a tape has recorded since it was last cleared."""

import os
import sys
from bisect import bisect_right
from collections.abc import Hashable, Sequence
from importlib.util import find_spec
from typing import NamedTuple, TypeAlias

import numpy as np

from adjointfem.checkpointing import MemoryBudget, Revolve
from adjointfem.errors import TapeError
from adjointfem.tape.block import Block, Value
from adjointfem.tape.checkpoints import Checkpoints
from adjointfem.tape.version import Version

Site: TypeAlias = tuple[str, int]
"""A file name and a line number in the user's program."""

SMALL_VALUE = 9
"""Values with at most this many entries take less room than their entry, and are always kept."""

_LIBRARIES = tuple(
    os.path.dirname(spec.origin) + os.sep
    for spec in map(find_spec, ("adjointfem", "numpy", "scipy", "ufl"))
    if spec and spec.origin
)


def user_site() -> Site:
    """The innermost line on the call stack that lies outside this package and those it calls."""
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def describe_site(site: Site) -> str:
    """A site as messages quote it."""
    return f"{site[0]}:{site[1]}"


class Entry:
    """One use of a block: the numbers of the versions it read and made, and the user's line."""

    __slots__ = ("block", "inputs", "outputs", "site")

    def __init__(
        self, block: Block, inputs: tuple[int, ...], outputs: tuple[int, ...], site: Site
    ) -> None:
        self.block = block
        self.inputs = inputs
        self.outputs = outputs
        self.site = site

    def __repr__(self) -> str:
        return f"{self.block.name} recorded at {describe_site(self.site)}"


class Conversion(NamedTuple):
    """A taped value left the tape as a plain number, when the tape had ``position`` entries."""

    number: int
    position: int
    description: str
    site: Site


class Overwrite(NamedTuple):
    """The version ``new`` took the place of ``old`` by a write that the tape cannot follow."""

    old: int
    new: int
    site: Site


class History:
    """Entries and values. It only grows, so a functional can go on reading it.

    Under a schedule, ``values`` holds only the leaves, the small values and those made before the
    time loop. Otherwise it holds all.
    """

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.values: dict[int, Value] = {}
        self.producers: dict[int, int] = {}
        self.boundaries: list[int] = []
        self.conversions: list[Conversion] = []
        self.overwrites: list[Overwrite] = []
        self.checkpoints: Checkpoints | None = None
        self.factor_memory: float | None = None
        self.is_marked = False  # whether the user says where the steps end
        self._solved_in_step: set[tuple[Site, Hashable]] = set()

    def append(
        self, block: Block, inputs: Sequence[Version], outputs: Sequence[Version], site: Site
    ) -> None:
        """Add one use of a block."""
        values, producers, checkpoints = self.values, self.producers, self.checkpoints
        if checkpoints is not None and not self.is_marked and block.equation is not None:
            self._infer_step((site, block.equation))
        for version in inputs:
            if version.number not in producers:
                values[version.number] = version.value
            elif checkpoints is not None and version.number not in values:
                checkpoints.open_values[version.number] = version.value
        for version in outputs:
            producers[version.number] = len(self.entries)
            if checkpoints is None or np.size(version.value) <= SMALL_VALUE:
                values[version.number] = version.value
            else:
                checkpoints.open_values[version.number] = version.value
                checkpoints.sizes[version.number] = version.value.nbytes
        read = tuple([version.number for version in inputs])
        made = tuple([version.number for version in outputs])
        self.entries.append(Entry(block, read, made, site))

    def follow(self, schedule: Revolve | MemoryBudget) -> None:
        """Record the time steps to come under a schedule."""
        if len(self.boundaries) > 1:
            raise TapeError(
                f"This tape has recorded {len(self.boundaries) - 1} time steps already. Enable "
                "checkpointing before the time loop, on a new tape or after clear_tape()."
            )
        checkpoints = Checkpoints(schedule)
        self.begin_loop()
        self.checkpoints, self.factor_memory = checkpoints, schedule.factor_memory

    def begin_loop(self) -> None:
        """Mark the start of the first time step, unless one has ended already."""
        if len(self.boundaries) < 2:
            self.boundaries[:] = [len(self.entries)]
            if self.checkpoints is not None:
                self.values.update(self.checkpoints.open_values)
                self.checkpoints.open_values = {}

    def end_step(self) -> None:
        """Close a time step. One that recorded nothing does not count."""
        if len(self.entries) > (self.boundaries[-1] if self.boundaries else 0):
            self.boundaries += [len(self.entries)] if self.boundaries else [0, len(self.entries)]
            if self.checkpoints is not None:
                self.checkpoints.end_step(len(self.boundaries) - 2, self._step_that_made)

    def _infer_step(self, solve: tuple[Site, Hashable]) -> None:
        if solve in self._solved_in_step:
            self._solved_in_step.clear()
            self.end_step()
        self._solved_in_step.add(solve)

    def knows(self, number: int) -> bool:
        """Whether some entry read or made this version."""
        return number in self.values or number in self.producers

    def _step_that_made(self, number: int) -> int:
        return bisect_right(self.boundaries, self.producers[number]) - 1
