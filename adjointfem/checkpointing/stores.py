"""Where snapshots are kept."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np

from adjointfem.checkpointing.hdf5 import SnapshotFile

Snapshot: TypeAlias = Mapping[int, np.ndarray]
"""Immutable arrays, each under a number of the caller's choosing."""


class Snapshots:
    """Snapshots by step. Those in memory share their arrays with the caller."""

    def __init__(self, *, use_disk: bool = False, directory: Path | None = None) -> None:
        self.held: dict[int, bool] = {}  # step -> is it on disk?
        self._memory: dict[int, Snapshot] = {}
        self._file = SnapshotFile(directory) if use_disk else None

    def store(self, step: int, snapshot: Snapshot, *, on_disk: bool = False) -> None:
        """Keep a snapshot of a step that has none."""
        if on_disk:
            self._disk().write(step, snapshot)
        else:
            self._memory[step] = snapshot
        self.held[step] = on_disk

    def restore(self, step: int) -> Snapshot:
        """The snapshot of a step."""
        return self._disk().read(step) if self.held[step] else self._memory[step]

    def discard(self, step: int) -> None:
        """Forget the snapshot of a step."""
        if self.held.pop(step):
            self._disk().release(step)
        else:
            del self._memory[step]

    def extend(self, step: int, more: Snapshot) -> None:
        """Add arrays to the snapshot of a step."""
        snapshot, on_disk = {**self.restore(step), **more}, self.held[step]
        self.discard(step)
        self.store(step, snapshot, on_disk=on_disk)

    def clear(self) -> None:
        """Forget every snapshot."""
        for step in list(self.held):
            self.discard(step)

    def _disk(self) -> SnapshotFile:
        assert self._file is not None, "only a schedule with on_disk sends snapshots there"
        return self._file
