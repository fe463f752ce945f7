"""What a tape has recorded since it was last cleared."""

import os
import sys
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from adjointfem.tape.block import Block, Value
from adjointfem.tape.version import Version

Site: TypeAlias = tuple[str, int]
"""A file name and a line number in the user's program."""

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def user_site() -> Site:
    """The innermost line on the call stack that lies outside this package."""
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def describe_site(site: Site) -> str:
    """A site as messages quote it."""
    return f"{site[0]}:{site[1]}"


class Entry:
    """One use of a block: the numbers of the versions that it read and made, and the user's line."""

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
    """Entries and values. It only grows, so a functional can go on reading it."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.values: dict[int, Value] = {}
        self.producers: dict[int, int] = {}
        self.boundaries: list[int] = []
        self.conversions: list[Conversion] = []
        self.overwrites: list[Overwrite] = []

    def append(
        self, block: Block, inputs: Sequence[Version], outputs: Sequence[Version], site: Site
    ) -> None:
        """Add one use of a block."""
        values, producers, position = self.values, self.producers, len(self.entries)
        for version in inputs:
            if version.number not in producers:
                values[version.number] = version.value
        for version in outputs:
            producers[version.number] = position
            values[version.number] = version.value
        read = tuple([version.number for version in inputs])
        made = tuple([version.number for version in outputs])
        self.entries.append(Entry(block, read, made, site))

    def begin_loop(self) -> None:
        """Mark the start of the first time step, unless one has ended already."""
        if len(self.boundaries) < 2:
            self.boundaries[:] = [len(self.entries)]

    def end_step(self) -> None:
        """Close a time step. One that recorded nothing does not count."""
        if len(self.entries) > (self.boundaries[-1] if self.boundaries else 0):
            self.boundaries += [len(self.entries)] if self.boundaries else [0, len(self.entries)]
