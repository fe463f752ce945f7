"""A block together with the user's objects that feed it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from adjointfem.tape.block import Block
from adjointfem.tape.recording import annotate_tape, get_working_tape, record, stop_annotating
from adjointfem.tape.version import Version

Call = TypeVar("Call", bound=Callable[..., Any])


class Operand(Protocol):
    def tape_version(self) -> Version: ...


class Fixed(NamedTuple):
    """An operand that stays at one version."""

    version: Version

    def tape_version(self) -> Version:
        return self.version


class Operation(NamedTuple):
    block: Block
    operands: Sequence[Operand]

    def versions(self) -> list[Version]:
        return [operand.tape_version() for operand in self.operands]

    def run(self) -> Version:
        return record(self.block, self.versions())[0]


class Derived:
    """An operand that follows others. It runs again when they change, or for a new tape."""

    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        self._inputs: list[int] | None = None
        self._epoch: object = None
        self._version: Version

    def tape_version(self) -> Version:
        versions = self.operation.versions()
        inputs = [version.number for version in versions]
        epoch = get_working_tape().epoch if annotate_tape() else None
        if inputs != self._inputs or (epoch is not None and epoch is not self._epoch):
            (self._version,) = record(self.operation.block, versions)
            self._inputs, self._epoch = inputs, epoch
        return self._version


def taped(function: Call) -> Call:
    """Adds pyadjoint's keywords: ``annotate=False`` records nothing; a block tag has no effect."""

    @functools.wraps(function)
    def wrapper(*args: Any, annotate: bool = True, ad_block_tag: Any = None, **kwargs: Any) -> Any:
        if annotate:
            return function(*args, **kwargs)
        with stop_annotating():
            return function(*args, **kwargs)

    return wrapper  # type: ignore[return-value]
