"""Finding the ways in which a recording can have lost its dependence on the controls."""

import sys
import warnings
from collections.abc import Sequence

import numpy as np

from adjointfem.checkpointing import Revolve
from adjointfem.errors import AdjointFEMWarning, InputError, TapeError
from adjointfem.tape.graph import MOVING, ON_CONTROLS
from adjointfem.tape.history import Overwrite, describe_site, user_site
from adjointfem.tape.parts import Part
from adjointfem.tape.program import Program

_LISTED = 5


def warn(message: str) -> None:
    """Warn, from the user's line."""
    frame, level, site = sys._getframe(), 1, user_site()
    while frame.f_back is not None and (frame.f_code.co_filename, frame.f_lineno) != site:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, AdjointFEMWarning, stacklevel=level)


def check_distinct(parts: Sequence[Part], names: Sequence[str]) -> None:
    """Two controls or parameters must not set the same entry."""
    seen: dict[int, list[int]] = {}
    for index, part in enumerate(parts):
        for other in seen.setdefault(part.version.number, []):
            ours, theirs = part.indices, parts[other].indices
            if ours is None or theirs is None or np.isin(ours, theirs).any():
                raise InputError(
                    f"{names[other].capitalize()} and {names[index]} stand for the same value, or "
                    "for overlapping parts of it. List each once."
                )
        seen[part.version.number].append(index)


def check_dependence(program: Program, names: Sequence[str]) -> None:
    """The output must depend on some control. Each source that it does not need gets a warning."""
    graph, history = program.graph, program.history
    if not graph.flags[graph.output_slot] & ON_CONTROLS:
        if program.output.version.number not in history.producers:
            raise unrecorded_error(len(history.entries))
        raise TapeError(
            "The functional depends on no control. A Control stands for the value that its object "
            "had when the Control was made: make it after the object is set and before it is "
            "overwritten, and record every operation from there to the functional."
        )
    unused = [n for n, s in zip(names, graph.source_slots, strict=True) if not program.needed[s]]
    if unused:
        warn(
            f"The functional does not depend on {_listing(unused)}: changing it has no effect, and "
            "its derivative is zero."
        )


def unrecorded_error(entries: int) -> TapeError:
    """The error for an output that no entry made."""
    unnamed = (
        "A tape without a name ends with its block: write 'with Tape() as tape:', not "
        "'with Tape():', to build the functional afterwards."
    )
    if not entries:
        return TapeError(
            "The tape is empty: recording was never started, or the tape was cleared or is gone. "
            f"Call continue_annotation() before the model runs. {unnamed}"
        )
    return TapeError(
        "The functional depends on no control, because this tape did not record it. It was "
        f"computed while recording was paused, on another tape, or before clear_tape(). {unnamed}"
    )


def check_overwrites(program: Program) -> None:
    """Raw data that replaced a dependent value must not feed the output."""
    history, graph = program.history, program.graph
    replaced = {note.new: note for note in history.overwrites}
    if not any(graph.flags_of(note.old) & MOVING for note in history.overwrites):
        return
    seen = {s.part.version.number for s in program.sources if s.part.indices is None}
    pending = [program.output.version.number]
    while pending:
        number = pending.pop()
        if number in seen:
            continue
        seen.add(number)
        if number in replaced:
            if graph.flags_of(replaced[number].old) & MOVING:
                raise _overwrite_error(replaced[number])
            pending.append(replaced[number].old)
        elif number in history.producers:
            pending += history.entries[history.producers[number]].inputs


def warn_of_conversions(program: Program) -> None:
    """One warning for the dependent values that became plain numbers before the output was made."""
    history = program.history
    last = history.producers.get(program.output.version.number, len(history.entries))
    lost = {
        f"{note.description} at {describe_site(note.site)}": None
        for note in history.conversions
        if note.position <= last and program.graph.flags_of(note.number) & MOVING
    }
    if lost:
        warn(
            f"A value that depends on a control left the tape through {_listing(list(lost))}. "
            "Whatever was computed from it is a constant in replays and derivatives. Use NumPy's "
            "functions on the taped value, or .value where that is what you mean."
        )


def warn_of_idle_schedule(program: Program) -> None:
    """A schedule bounds nothing if no step is marked and no solve is repeated."""
    checkpoints = program.history.checkpoints
    if checkpoints and isinstance(checkpoints.schedule, Revolve) and not program.graph.steps:
        warn(
            f"{checkpoints.schedule} has no effect, as the tape has no time steps, so everything "
            "is stored. Loop over tape.timestepper(...), or call tape.end_timestep() in the loop."
        )


def _overwrite_error(note: Overwrite) -> TapeError:
    return TapeError(
        "A value that depends on a control was overwritten through .dat.data and then used at "
        f"{describe_site(note.site)}, so the derivative cannot follow it. Use assign or "
        "interpolate, or write inside 'with stop_annotating(modifies=u):' if the data are fresh."
    )


def _listing(items: Sequence[str]) -> str:
    more = f" and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more
