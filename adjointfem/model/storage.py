"""Where a function keeps its current version, and how raw writes become new versions."""

import weakref
from typing import TypeAlias

import numpy as np

from adjointfem.blocks.indexing import Put, Selection, Take
from adjointfem.model.operation import Derived, Operation
from adjointfem.tape.recording import annotate_tape, note_overwrite, record
from adjointfem.tape.version import Version


class OwnStorage:
    """Holds a version. With a ``source`` it follows that until it is first written to.

    Users write to a private buffer, which is compared with the version at each later use.
    """

    def __init__(self, version: Version, source: Derived | None = None) -> None:
        self.source = source
        self._version = version
        self._buffer: np.ndarray | None = None
        self._lent_while_recording = False
        self._overwritten: Version | None = None

    def tape_version(self) -> Version:
        if self.source is not None:
            self._version = self.source.tape_version()
        elif self._buffer is not None:
            self._absorb()
            self._release_unused_buffer()
        if self._overwritten is not None and annotate_tape():
            note_overwrite(self._overwritten, self._version)
            self._overwritten = None
        return self._version

    def origin(self) -> tuple[Version, np.ndarray | None]:
        version = self.tape_version()
        self.source = None  # a control stands for itself
        return version, None

    def write(self, version: Version) -> None:
        self._version, self.source, self._overwritten = version, None, None
        self._release_unused_buffer()
        if self._buffer is not None:
            self._buffer[:] = version.value

    def writable(self) -> np.ndarray:
        if self._buffer is None:
            self._buffer = self.tape_version().value.copy()
            self.source = None
        self._lent_while_recording |= annotate_tape()
        return self._buffer

    def readable(self) -> np.ndarray:
        return self.tape_version().value

    def _absorb(self) -> None:
        buffer = self._buffer
        assert buffer is not None
        # Bits, so that a NaN equals itself.
        if not np.array_equal(buffer.view(np.int64), self._version.value.view(np.int64)):
            if self._overwritten is None and (self._lent_while_recording or annotate_tape()):
                self._overwritten = self._version
            self._version = Version(buffer.copy())

    def _release_unused_buffer(self) -> None:
        """Stop comparing once the user holds no view through which to write."""
        if self._buffer is not None:
            reference, self._buffer = weakref.ref(self._buffer), None
            self._buffer = reference()
            self._lent_while_recording &= self._buffer is not None


class ViewStorage:
    """Some of the dofs of another storage: a field of a mixed function, or a component."""

    def __init__(self, parent: "Storage", index: slice, parent_size: int, part: Selection) -> None:
        self.parent = parent
        self._part = part
        self._index = index
        self._size = parent_size
        shape = (len(range(parent_size)[index]),)
        self.source = Derived(Operation(Take(index, (parent_size,), shape, part), [parent]))

    def tape_version(self) -> Version:
        return self.source.tape_version()

    def origin(self) -> tuple[Version, np.ndarray | None]:
        version, entries = self.parent.origin()
        return version, (np.arange(self._size) if entries is None else entries)[self._index]

    def write(self, version: Version) -> None:
        inputs = [self.parent.tape_version(), version]
        self.parent.write(record(Put(self._index, self._size, self._part), inputs)[0])

    def writable(self) -> np.ndarray:
        return self.parent.writable()[self._index]

    def readable(self) -> np.ndarray:
        return self.parent.readable()[self._index]


Storage: TypeAlias = OwnStorage | ViewStorage
