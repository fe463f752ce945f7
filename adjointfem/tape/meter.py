"""Counting and timing a sweep, and showing its progress."""

from dataclasses import dataclass, fields
from time import perf_counter
from typing import Any

from adjointfem.linalg.accounting import Usage
from adjointfem.tape.graph import Operation

QUIET_SECONDS = 2.0
"""A sweep shows a progress bar, on a terminal, once it has run for this long."""

_REDRAW_SECONDS = 0.1


@dataclass(slots=True)
class Statistics(Usage):
    """The work that a functional has done. ``forward_steps`` counts time steps that it ran."""

    forward_steps: int = 0

    def reset(self) -> None:
        """Count from zero again."""
        for counter in fields(self):
            setattr(self, counter.name, 0)


class Meter:
    """The calls and seconds of each kind of block in one sweep."""

    def __init__(self, operations: int) -> None:
        self.times: dict[str, tuple[int, float]] = {}
        self._operations = operations
        self._next_draw = perf_counter() + QUIET_SECONDS
        self._bar: Any = None

    def charge(self, operation: Operation, start: float, phase: str | None) -> None:
        """Add one call that began at ``start``. Recomputation has no phase, and is no progress."""
        now = perf_counter()
        calls, seconds = self.times.get(operation.name, (0, 0.0))
        self.times[operation.name] = calls + 1, seconds + (now - start)
        if now > self._next_draw and phase is not None:
            self._next_draw = now + _REDRAW_SECONDS
            ahead = self._operations - operation.index
            self._draw(phase, ahead if phase == "reverse" else operation.index + 1)

    def close(self) -> None:
        """Remove the progress bar."""
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def _draw(self, phase: str, done: int) -> None:
        from tqdm import tqdm

        if self._bar is None or self._phase != phase:
            self.close()
            self._phase: str = phase
            self._bar = tqdm(
                desc=f"{phase} sweep",
                total=self._operations,
                initial=done,
                unit=" blocks",
                leave=False,
                disable=None,
            )
        self._bar.update(max(done - self._bar.n, 0))
