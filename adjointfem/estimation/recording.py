"""The part of a tape that feeds a goal, and its replay with improved blocks."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from adjointfem.blocks.theta import ThetaStep
from adjointfem.errors import InputError, TapeError
from adjointfem.estimation.twin import Improvement, Kind, Pairs, Twin, blamed_on
from adjointfem.tape import audit
from adjointfem.tape.arguments import locate
from adjointfem.tape.block import Batches, State, Value
from adjointfem.tape.copy import Copy
from adjointfem.tape.graph import Source, Variation
from adjointfem.tape.history import Entry, describe_site
from adjointfem.tape.program import Program
from adjointfem.tape.replay import Replay
from adjointfem.tape.tape import Tape

Rule = Callable[[Entry, tuple[Kind | None, ...]], Improvement | None]
"""An entry's improvement, given the kinds of its inputs. None stands for no change."""


class Recording:
    """``entries`` are those that the goal's value depends on, without copies.

    The ``sources`` are cut in as by a functional, and have the values ``point``.
    """

    def __init__(
        self,
        goal: Any,
        tape: Tape | None,
        sources: Sequence[Source] = (),
        point: Sequence[Value] = (),
    ) -> None:
        self.output, self.tape = locate(goal, tape)
        history, last = self.tape.history, self.output.version.number
        if self.output.shape:
            raise InputError(
                f"The goal must be one number, but it has shape {self.output.shape}. Estimate "
                "the error of an integral, a point value or one entry."
            )
        if last not in history.producers:
            raise audit.unrecorded_error(len(history.entries))
        self.history, self.sources = history, sources
        self.given = {s.part.version.number: x for s, x in zip(sources, point, strict=True)}
        self.end = history.producers[last] + 1
        self._originals: dict[int, int] = {}
        for entry in history.entries[: self.end]:
            if type(entry.block) is Copy and entry.outputs[0] not in self.given:
                self._originals[entry.outputs[0]] = self.original(entry.inputs[0])
        self.needed = {self.original(last)}
        self.entries = self._feeding()
        positions = [history.producers[e.outputs[0]] for e in self.entries if is_step(e)]
        self._starts = history.boundaries[:-1] or positions
        self.step_count = len(self._starts)

    def original(self, number: int) -> int:
        """The version that this one is a copy of, or itself."""
        return self._originals.get(number, number)

    def inputs_of(self, entry: Entry) -> list[int]:
        return [self.original(number) for number in entry.inputs]

    def step_of(self, entry: Entry) -> int:
        """What comes before the time loop counts to its first step, and after it to its last."""
        return max(bisect_right(self._starts, self.history.producers[entry.outputs[0]]) - 1, 0)

    def _feeding(self) -> list[Entry]:
        entries = []
        for entry in reversed(self.history.entries[: self.end]):
            if any(number in self.needed and number not in self.given for number in entry.outputs):
                entries.append(entry)
                inputs = enumerate(self.inputs_of(entry))
                self.needed.update(n for i, n in inputs if entry.block.is_differentiable(i))
        return entries[::-1]


def is_step(entry: Entry) -> bool:
    return isinstance(entry.block, ThetaStep)


class Comparison:
    """The recording run beside an improved model, under the tape's schedule.

    ``kinds`` and ``point`` are those of the improved sources. ``growth`` says how many times
    larger than a recorded value an improved one may be.
    """

    def __init__(
        self,
        recording: Recording,
        rule: Rule,
        kinds: Mapping[int, Kind],
        point: Sequence[Value],
        growth: float,
    ) -> None:
        history, self.kinds = recording.history, dict(kinds)
        self.pairs = Pairs({} if recording.sources else history.values, recording.given)
        feeding, twins = set(recording.entries), {}
        for entry in history.entries[: recording.end]:
            inputs = recording.inputs_of(entry)
            given = tuple([self.kinds.get(number) for number in inputs])
            with blamed_on(entry):
                improvement = rule(entry, given) if entry in feeding else None
            if improvement is not None:
                self.kinds.update(dict.fromkeys(entry.outputs, improvement.kind) | dict(kinds))
            if type(entry.block) is not Copy and (improvement or any(given)):
                twins[entry] = Twin(entry, inputs, improvement, self.pairs)
        self._goal = recording.original(recording.output.version.number)
        variation = Variation(lambda block: getattr(block, "improvement", None) is not None, twins)
        program = Program(
            history, recording.output, recording.sources, end=recording.end, variation=variation
        )
        program.snapshot_bytes = int(program.snapshot_bytes * (1 + growth))
        self.replay = Replay(recording.tape, program, point)

    def values(self) -> tuple[float, float]:
        """The goal as recorded, and as improved."""
        recorded, improved = self.pairs.part(self._goal, self.replay.output())
        return float(recorded), float(improved)

    def visit(self, visitor: Callable[[Twin, State, Batches], None]) -> None:
        """Show each twin to the visitor, last first, once its adjoint has run."""
        blocks = {op.entry: op.block for op in self.replay.program.operations}

        def visit(entry: Entry, step: int | None, state: State, adjoints: Batches) -> None:
            twin = blocks[entry]
            assert isinstance(twin, Twin)
            with blamed_on(entry):
                visitor(twin, state, adjoints)

        self.replay.visit_adjoints(visit, np.ones(1))


def check_leaks(recording: Recording, changed: Mapping[int, Kind]) -> None:
    """Discrete results must not reach the goal by ways that the tape cannot follow."""
    history, computed = recording.history, set(changed)
    for entry in history.entries[: recording.end]:
        if hasattr(entry.block, "residual") or not computed.isdisjoint(entry.inputs):
            computed.update(entry.outputs)
    for note in history.overwrites:
        if note.old in computed and recording.original(note.new) in recording.needed:
            raise TapeError(
                "A computed field was overwritten through .dat.data and then used at "
                f"{describe_site(note.site)}, so the estimate cannot follow its error. Use assign "
                "or interpolate, or write inside 'with stop_annotating(modifies=u):' if the data "
                "are fresh."
            )
    for lost in history.conversions:
        if lost.number in computed and lost.position < recording.end:
            audit.warn(
                f"A computed value left the tape through {lost.description} at "
                f"{describe_site(lost.site)}. If the goal depends on it, the estimate misses its "
                "error. Use NumPy's functions on the taped value, or .value if it is only a report."
            )
            return
