"""Running blocks, and switching their recording on and off. Each thread has its own switch."""

import functools
from collections.abc import Callable, Sequence
from contextlib import ContextDecorator
from typing import Any, ParamSpec, TypeVar

from adjointfem.errors import InputError
from adjointfem.linalg.accounting import Usage, accounting
from adjointfem.tape.block import Block
from adjointfem.tape.comparison import Comparison
from adjointfem.tape.history import Conversion, Overwrite, user_site
from adjointfem.tape.protocol import Taped
from adjointfem.tape.tape import Tape, current
from adjointfem.tape.version import Version

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def record(block: Block, inputs: Sequence[Version]) -> list[Version]:
    """Run a block and, while annotating, put it on the working tape."""
    values = [version.value for version in inputs]
    if not current.annotating:
        return [Version(value) for value in block.evaluate(values)]
    history = current.tape.history
    # A user's block may call taped operations itself; they are its own business.
    current.annotating = False
    try:
        if history.factor_memory is None:
            results = block.evaluate(values)
        else:
            with accounting(Usage(), history.factor_memory):
                results = block.evaluate(values)
    finally:
        current.annotating = True
    outputs = [Version(value) for value in results]
    history.append(block, inputs, outputs, user_site())
    return outputs


def record_comparison(
    compare: Callable[..., Result], inputs: Sequence[Version], description: str
) -> Result:
    """``compare(*values)``, recorded so that a replay can check that it still holds."""
    outcome = compare(*[version.value for version in inputs])
    if current.annotating:
        site = user_site()
        block = Comparison(compare, outcome, description, site)
        current.tape.history.append(block, inputs, (), site)
    return outcome


def note_conversion(version: Version, description: str) -> None:
    """Note that a value left the tape as a plain number or array."""
    if current.annotating:
        history = current.tape.history
        note = Conversion(version.number, len(history.entries), description, user_site())
        history.conversions.append(note)


def note_overwrite(old: Version, new: Version) -> None:
    """Note that raw data took the place of a version."""
    if current.annotating:
        current.tape.history.overwrites.append(Overwrite(old.number, new.number, user_site()))


def annotate_tape(kwargs: dict[str, Any] | None = None) -> bool:
    """Whether operations are being recorded. Pops an ``annotate`` key, which can only veto."""
    wanted = True if kwargs is None else kwargs.pop("annotate", True)
    return current.annotating and bool(wanted)


def continue_annotation() -> bool:
    """Record operations from here on."""
    current.annotating = True
    return True


def pause_annotation() -> None:
    """Record nothing from here on."""
    current.annotating = False


class stop_annotating(ContextDecorator):
    """Records nothing inside a ``with`` block.

    What is written inside to the objects in ``modifies`` is fresh data, with no derivative.
    """

    def __init__(self, modifies: Taped | Sequence[Taped] | None = None) -> None:
        listed = modifies if isinstance(modifies, list | tuple) else [modifies]
        self._modifies: list[Any] = [] if modifies is None else list(listed)
        for item in self._modifies:
            if not isinstance(item, Taped):
                raise InputError(
                    f"'modifies' takes Functions, Constants or taped numbers, not {item!r}."
                )

    def __enter__(self) -> None:
        current.outer.append((current.tape, current.annotating))
        current.annotating = False
        try:
            self._absorb_writes()
        except BaseException:
            current.annotating = current.outer.pop()[1]
            raise

    def __exit__(self, *exception: object) -> None:
        current.annotating = False
        try:
            self._absorb_writes()
        finally:
            current.annotating = current.outer.pop()[1]

    def _absorb_writes(self) -> None:
        for item in self._modifies:
            item.tape_version()


def no_annotations(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorates a function so that nothing is recorded while it runs."""

    @functools.wraps(function)
    def unrecorded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with stop_annotating():
            return function(*args, **kwargs)

    return unrecorded


def get_working_tape() -> Tape:
    """The tape that this thread records on."""
    return current.tape


class set_working_tape:
    """Record on this tape, or on a new one. In a ``with`` block, only until its end."""

    def __init__(self, tape: Tape | None = None) -> None:
        if not isinstance(tape, Tape | None):
            raise InputError(f"set_working_tape takes a Tape, not {tape!r}.")
        self._previous = current.tape
        self.tape = current.tape = Tape() if tape is None else tape

    def __enter__(self) -> Tape:
        return self.tape

    def __exit__(self, *exception: object) -> None:
        current.tape = self._previous
