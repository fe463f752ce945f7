"""Snapshots in an HDF5 file."""

import io
import math
import os
import tempfile
import weakref
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from adjointfem.errors import CheckpointError


class _Stored(NamedTuple):
    keys: list[int]  # several, where they share one array
    shape: tuple[int, ...]
    checksum: int


class _PatientFile(io.FileIO):
    """Raises the error of a failed write only on closing. HDF5 crashes if it meets a full disk."""

    _failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._failure = error.with_traceback(None)
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._failure = error.with_traceback(None)
            return size or 0

    def close(self) -> None:
        super().close()
        if self._failure is not None:
            raise OSError(*self._failure.args)


class SnapshotFile:
    """A private file with one dataset for each slot. It is removed when this object goes.

    The layout and the checksums stay in memory, so that stale data fail the check like damaged
    data. The file is opened for each use: an open handle would hide its removal or replacement.
    """

    def __init__(self, directory: Path | None) -> None:
        self.path = Path(tempfile.gettempdir()) if directory is None else directory
        self._contents: dict[int, tuple[str, list[_Stored]]] = {}
        self._free_slots: list[str] = []
        with self._reporting("create a checkpoint file in"):
            self.path.mkdir(parents=True, exist_ok=True)
            handle, name = tempfile.mkstemp(".h5", "adjointfem-snapshots-", self.path)
            os.close(handle)
        self.path = Path(name)
        weakref.finalize(self, _remove, self.path, os.getpid())
        with self._opened("w", "write"):
            pass

    def write(self, step: int, snapshot: Mapping[int, np.ndarray]) -> None:
        """Keep a snapshot in a free slot."""
        sharing: dict[int, list[int]] = {}
        for key, array in snapshot.items():
            sharing.setdefault(id(array), []).append(key)
        slot = self._free_slots.pop() if self._free_slots else f"slot{len(self._contents)}"
        size = sum(snapshot[keys[0]].size for keys in sharing.values())
        layout, start = [], 0
        with self._opened("r+", "write") as file:
            if slot in file and len(file[slot]) < size:
                del file[slot]
            dataset = file[slot] if slot in file else file.create_dataset(slot, (size,), "f8")
            for keys in sharing.values():
                array = snapshot[keys[0]]
                flat = np.ascontiguousarray(array, dtype=np.float64).reshape(-1)
                dataset[start : start + flat.size] = flat
                start += flat.size
                layout.append(_Stored(keys, array.shape, zlib.crc32(flat.data)))
        self._contents[step] = slot, layout

    def read(self, step: int) -> dict[int, np.ndarray]:
        """The snapshot of a step, exactly as it was written."""
        slot, layout = self._contents[step]
        snapshot, start = {}, 0
        with self._opened("r", "read") as file:
            dataset = file[slot]
            for stored in layout:
                flat = dataset[start : start + math.prod(stored.shape)]
                start += flat.size
                if zlib.crc32(flat.data) != stored.checksum:
                    raise ValueError(f"the snapshot of step {step} fails its checksum")
                flat.setflags(write=False)
                snapshot.update(dict.fromkeys(stored.keys, flat.reshape(stored.shape)))
        return snapshot

    def release(self, step: int) -> None:
        """Make the slot of a step's snapshot free for another."""
        self._free_slots.append(self._contents.pop(step)[0])

    @contextmanager
    def _opened(self, mode: str, action: str) -> Iterator[Any]:
        import h5py

        # The latest format has checksums on its metadata too.
        with (
            self._reporting(f"{action} the checkpoint file"),
            _PatientFile(self.path, "r" if mode == "r" else "r+") as raw,
            h5py.File(raw, mode, libver="latest") as file,
        ):
            yield file

    @contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except (OSError, KeyError, RuntimeError, ValueError) as error:
            raise CheckpointError(
                f"Cannot {action} {self.path}: {error}. The directory must be writable, have "
                "room, and be left alone during the run; Revolve(..., directory=...) chooses it. "
                "The next call computes the lost snapshots again."
            ) from error


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child must leave its parent's file alone
        with suppress(OSError):
            path.unlink()
