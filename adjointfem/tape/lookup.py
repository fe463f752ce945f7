"""The value that a recorded version has at another point."""

import itertools
import threading
import weakref
from collections.abc import Sequence
from typing import NamedTuple

from adjointfem.tape.audit import check_overwrites
from adjointfem.tape.block import Value
from adjointfem.tape.graph import MOVING, Source
from adjointfem.tape.history import History
from adjointfem.tape.meter import Statistics
from adjointfem.tape.parts import Extract, Part
from adjointfem.tape.program import Program
from adjointfem.tape.replay import Replay
from adjointfem.tape.tape import Tape

next_moment = itertools.count().__next__
"""Orders evaluations and updates."""


class _Evaluation(NamedTuple):
    moment: int
    sources: Sequence[Source]
    point: list[Value]
    replay: "weakref.ref[Replay]"


_last_evaluations: "weakref.WeakKeyDictionary[History, _Evaluation]" = weakref.WeakKeyDictionary()
_lock = threading.Lock()


def note_evaluation(replay: Replay) -> None:
    """Remember a replay's point as the one evaluated last on its tape."""
    program = replay.program
    evaluation = _Evaluation(next_moment(), program.sources, replay.point, weakref.ref(replay))
    with _lock:
        _last_evaluations[program.history] = evaluation


def value_at(part: Part, replay: Replay) -> Value:
    """The value of a part at a replay's point."""
    whole = replay.stored_value(part.version.number)
    if whole is not None:
        return whole if part.indices is None else Extract(part).evaluate([whole])[0]
    program = replay.program
    return _computed(part, program.history, program.sources, replay.point, replay.statistics)


def latest_value(part: Part, since: int) -> Value | None:
    """Its value at the point evaluated last on a tape that knows it, if later than ``since``."""
    number = part.version.number
    with _lock:
        found = [
            (history, evaluation)
            for history, evaluation in _last_evaluations.items()
            if evaluation.moment > since
            and (
                history.knows(number)
                or any(source.part.version.number == number for source in evaluation.sources)
            )
        ]
    if not found:
        return None
    history, evaluation = max(found, key=lambda pair: pair[1].moment)
    replay = evaluation.replay()
    if replay is not None and replay.point is evaluation.point:
        return value_at(part, replay)
    return _computed(part, history, evaluation.sources, evaluation.point, Statistics())


def _computed(
    part: Part,
    history: History,
    sources: Sequence[Source],
    point: Sequence[Value],
    statistics: Statistics,
) -> Value:
    fixed = [Source(source.part, source.flags & MOVING) for source in sources]
    program = Program(history, part, fixed, end=history.producers.get(part.version.number, -1) + 1)
    check_overwrites(program)
    return Replay(Tape(), program, point, statistics, leaves_trail=False).output()
