"""An HDF5 file with one writer, whose changes are all-or-nothing."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from adjointfem.errors import AdjointFEMError, CheckpointError, InputError, MeshError
from adjointfem.io.checkpoint.journal import Journal
from adjointfem.io.checkpoint.records import DamageError, child, describe, description
from adjointfem.io.paths import draft_of

FORMAT, VERSION = "adjointfem checkpoint", 1
ROOT = "adjointfem"
Result = TypeVar("Result")
_READ_ATTEMPTS = 100  # Another process may commit in the middle of each.
# What h5py, json and NumPy raise on a file that is not as its structure says.
_SIGNS_OF_DAMAGE = (
    OSError,
    KeyError,
    IndexError,
    TypeError,
    ValueError,
    RuntimeError,
    OverflowError,
)


def _hdf5(journal: Journal, mode: str) -> Any:
    import h5py

    # The first layout with checksums on its structure, and the last without an "open" flag that
    # a crash would leave set.
    return h5py.File(journal, mode, libver=("v108", "v108"))


class Store:
    """A new file is a draft beside ``path`` until it is published."""

    def __init__(self, path: Path, mode: str) -> None:
        self.path, self.writes = path, mode != "r"
        self.closed = self.has_content = False
        self._owner = os.getpid()
        self.known: WeakKeyDictionary[Any, dict[Any, Any]] = WeakKeyDictionary()
        """What callers have worked out from the file. It is dropped when that may have changed."""
        self._file: io.FileIO | None = None
        self._replaced: io.FileIO | None = None
        self._h5: Any = None
        self._stamp = (0, 0)
        self._is_draft = False
        try:
            self._open(mode)
        except BaseException:
            self._release()
            raise

    def _open(self, mode: str) -> None:
        try:
            if self.writes:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            if mode == "r" or self.path.exists():
                self._file = self._opened(self.path)
            if mode == "w" or self._file is None or (self.writes and not self._stamp_now()[0]):
                self._start_draft()
        except OSError as error:
            raise CheckpointError(f"{self.path} cannot be opened: {error.strerror}.") from error
        self.read(len)

    def _opened(self, path: Path) -> io.FileIO:
        import portalocker

        file = io.FileIO(path, "r+" if self.writes else "r")
        if self.writes:
            try:
                portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
            except portalocker.LockException as error:
                file.close()
                raise CheckpointError(
                    f"{self.path} cannot be locked for writing. Close it where else it is open, "
                    f"and give each process a file of its own. ({error})"
                ) from None
        return file

    def _start_draft(self) -> None:
        self._replaced, self._file = self._file, None
        draft_of(self.path).touch()
        self._file, self._is_draft = self._opened(draft_of(self.path)), True
        self._file.truncate(0)
        journal = Journal(self._file)
        with _hdf5(journal, "w") as h5:
            describe(h5.create_group(ROOT), {"format": FORMAT, "version": VERSION})
            h5[ROOT].create_group("meshes", track_order=True)
        journal.commit()
        if self._replaced is None or not self.path.stat().st_size:
            self.publish()

    def publish(self) -> None:
        """Let a draft take the place of the old file."""
        if self._is_draft:
            self._release()  # Windows renames no open file.
            try:
                draft_of(self.path).replace(self.path)
                self._is_draft = False
            finally:
                self._file = self._opened(draft_of(self.path) if self._is_draft else self.path)

    def h5(self) -> Any:
        """The open HDF5 file. A reader sees the last commit of another process."""
        if self.closed or self._file is None:
            raise CheckpointError(f"{self.path} has been closed. Open it again.")
        if self._h5 is not None and not self.writes and self._stamp != self._stamp_now():
            self._forget()
        if self._h5 is None:
            self._stamp, self._journal = self._stamp_now(), Journal(self._file)
            try:
                self._h5 = _hdf5(self._journal, "r+" if self.writes else "r")
                self._require_format()
            except BaseException:
                self._forget()
                raise
        return self._h5

    def _stamp_now(self) -> tuple[int, int]:
        assert self._file is not None
        status = os.fstat(self._file.fileno())
        return status.st_size, status.st_mtime_ns

    def _require_format(self) -> None:
        header = description(child(self._h5, ROOT)) if ROOT in self._h5 else {}
        if header.get("format") != FORMAT:
            raise CheckpointError(
                f"{self.path} is an HDF5 file, but not one of adjointfem's CheckpointFile. Those "
                "of Firedrake and DOLFIN are laid out otherwise. Read a mesh file with Mesh(path)."
            )
        if header["version"] != VERSION:
            raise CheckpointError(
                f"{self.path} has version {header['version']} of the format, and this release "
                f"reads up to version {VERSION}. Upgrade adjointfem."
            )

    def read(self, action: Callable[[Any], Result]) -> Result:
        """``action`` on the group of meshes. Any sign of damage becomes a CheckpointError."""
        for _ in range(_READ_ATTEMPTS):
            try:
                return action(child(child(self.h5(), ROOT), "meshes"))
            except CheckpointError:
                raise
            except (DamageError, AdjointFEMError, *_SIGNS_OF_DAMAGE) as error:
                if self.writes or self._stamp == self._stamp_now():
                    raise CheckpointError(
                        f"{self.path} is damaged, cut off or not a checkpoint file: {error}"
                    ) from error
        raise CheckpointError(f"{self.path} keeps changing while it is read. Try again later.")

    @contextmanager
    def writing(self) -> Iterator[Any]:
        """The group of meshes. All the block's changes are committed, or after an error none."""
        if not self.writes:
            raise CheckpointError(f"{self.path} is open for reading. Open it with mode 'a'.")
        try:
            self._commit()  # what the user wrote through h5pyfile
            yield child(child(self.h5(), ROOT), "meshes")
            self._commit()
        except BaseException as error:
            self._forget()
            if isinstance(error, InputError | MeshError):
                raise
            if isinstance(error, (DamageError, *_SIGNS_OF_DAMAGE)):
                raise CheckpointError(
                    f"{self.path} could not be written, and keeps what it held: {error}"
                ) from error
            raise

    def _commit(self) -> None:
        if self._h5 is not None:
            self._h5.flush()
            self._journal.commit()

    def close(self, *, publish: bool = True) -> None:
        if self.closed or os.getpid() != self._owner:  # a forked copy must not write
            self._forget()
            return
        try:
            if self.writes and self._h5:
                with self.writing():
                    pass
            if publish and self.has_content:
                self.publish()
        finally:
            self.closed = True
            self._release()
            if self._is_draft:
                draft_of(self.path).unlink(missing_ok=True)

    def _forget(self) -> None:
        """Go back to the last commit."""
        self.known.clear()
        h5, self._h5 = self._h5, None
        if h5 is not None:
            self._journal.abandon()
            with suppress(*_SIGNS_OF_DAMAGE):
                h5.close()

    def _release(self) -> None:
        self._forget()
        for file in (self._file, self._replaced):
            if file is not None:
                file.close()
        self._file = self._replaced = None
