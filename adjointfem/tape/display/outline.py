"""Folds a tape by the lines that recorded it, so that a loop appears once however long it ran."""

import linecache
import os
from collections import Counter
from dataclasses import dataclass, field

from adjointfem.tape.history import Site
from adjointfem.tape.tape import Tape

_LONGEST_SOURCE = 72


@dataclass
class Line:
    """A line of the user's program, and the blocks that it recorded."""

    site: Site
    in_time_loop: bool
    blocks: Counter[str] = field(default_factory=Counter)

    @property
    def place(self) -> str:
        return f"{os.path.basename(self.site[0])}:{self.site[1]}"

    @property
    def source(self) -> str:
        text = linecache.getline(*self.site).strip()
        return text if len(text) <= _LONGEST_SOURCE else text[: _LONGEST_SOURCE - 3] + "..."

    @property
    def summary(self) -> str:
        return ", ".join(name if n == 1 else f"{name} x{n}" for name, n in self.blocks.items())


@dataclass
class Outline:
    """The lines in the order of their first use. An edge (i, j) says that j read what i made."""

    lines: list[Line]
    edges: list[tuple[int, int]]
    steps: int

    @property
    def loop_title(self) -> str:
        return f"time loop, {self.steps} step{'s' * (self.steps != 1)}"


def outline(tape: Tape) -> Outline:
    """The folded tape."""
    boundaries = tape.step_boundaries or [0]
    loop = range(boundaries[0], boundaries[-1])
    lines: list[Line] = []
    numbers: dict[tuple[Site, bool], int] = {}
    made_by: dict[int, int] = {}
    edges: set[tuple[int, int]] = set()
    for position, entry in enumerate(tape.entries):
        key = (entry.site, position in loop)
        if key not in numbers:
            numbers[key] = len(lines)
            lines.append(Line(*key))
        number = numbers[key]
        lines[number].blocks[entry.block.name] += 1
        edges.update((made_by[read], number) for read in entry.inputs if read in made_by)
        made_by.update(dict.fromkeys(entry.outputs, number))
    return Outline(lines, sorted((i, j) for i, j in edges if i != j), len(boundaries) - 1)
