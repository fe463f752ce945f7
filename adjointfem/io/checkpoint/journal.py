"""A file that changes only in whole transactions, whenever its writer dies.

Writes past the committed end go straight to the disk, where HDF5 ignores them. Writes over
committed bytes wait in memory. A commit appends those as a log with a checksum, copies them into
place, and cuts the log off. So a file either ends in a valid log, which completes it, or is as it
was after the last commit.
"""

import io
import os
import struct
import zlib
from typing import Any

_MARK = b"adjointfem log 1"
_PATCH = struct.Struct("<QQ")  # offset and size, before the bytes
_TRAILER = struct.Struct("<QQ16s")  # the log's start and the file's new length, before the checksum
_CHECKSUM = struct.Struct("<I")


class Journal(io.RawIOBase):
    """The view of an unbuffered file that HDF5 gets. It includes a log that a crash left."""

    def __init__(self, file: io.FileIO) -> None:
        self.file = file
        self._position = 0
        self._committed = self._length = self._size_on_disk()
        self._patches: list[tuple[int, bytes]] = []
        self._failure: OSError | None = None
        self._read_log()
        if self._patches and file.writable():
            self._apply()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._length)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def truncate(self, size: int | None = None) -> int:
        self._length = self._position if size is None else size
        return self._length

    def readinto(self, buffer: Any) -> int:
        view, start = memoryview(buffer).cast("B"), self._position
        self.file.seek(start)
        filled = 0
        while filled < len(view) and (count := self.file.readinto(view[filled:])):
            filled += count
        view[filled:] = bytes(len(view) - filled)
        for offset, data in self._patches:
            low, high = max(offset, start), min(offset + len(data), start + len(view))
            if low < high:
                view[low - start : high - start] = data[low - offset : high - offset]
        self._position += len(view)
        return len(view)

    def write(self, buffer: Any) -> int:
        view, start = memoryview(buffer).cast("B"), self._position
        held = len(view) if self._failure else min(max(self._committed - start, 0), len(view))
        try:
            self._write_at(start + held, view[held:])
        except OSError as error:
            # HDF5 does not recover from a failed write, so the commit reports it instead.
            self._failure, held = error, len(view)
        if held:
            self._patches.append((start, bytes(view[:held])))
        self._position += len(view)
        self._length = max(self._length, self._position)
        return len(view)

    def commit(self) -> None:
        """Make all the writes so far permanent."""
        if self._failure:
            raise self._failure
        if not self._patches and self._length == self._committed:
            return
        start = max(self._length, self._size_on_disk())
        log = b"".join(_PATCH.pack(offset, len(data)) + data for offset, data in self._patches)
        log += _TRAILER.pack(start, self._length, _MARK)
        os.fsync(self.file.fileno())  # the new data must reach the disk before what refers to them
        self._write_at(start, log + _CHECKSUM.pack(zlib.crc32(log)))
        os.fsync(self.file.fileno())
        self._apply()

    def abandon(self) -> None:
        """Let nothing more reach the disk."""
        self._failure = OSError("The transaction was abandoned.")

    def _apply(self) -> None:
        for offset, data in self._patches:
            self._write_at(offset, data)
        os.fsync(self.file.fileno())
        self.file.truncate(self._length)
        self._patches, self._committed = [], self._length

    def _read_log(self) -> None:
        end = self._length - _CHECKSUM.size - _TRAILER.size
        if end < 0:
            return
        start, length, mark = _TRAILER.unpack(self._read_at(end, _TRAILER.size))
        if mark != _MARK or not length <= start <= end:
            return
        log = self._read_at(start, self._length - start)
        if _CHECKSUM.pack(zlib.crc32(log[: -_CHECKSUM.size])) != log[-_CHECKSUM.size :]:
            return
        position = 0
        while position < end - start:
            offset, size = _PATCH.unpack_from(log, position)
            position += _PATCH.size + size
            if offset + size <= start:
                self._patches.append((offset, log[position - size : position]))
        self._committed = self._length = length

    def _read_at(self, offset: int, size: int) -> bytes:
        self.seek(offset)
        return self.read(size) or b""

    def _write_at(self, offset: int, data: Any) -> None:
        view = memoryview(data)
        self.file.seek(offset)
        while view:
            view = view[self.file.write(view) :]

    def _size_on_disk(self) -> int:
        return os.fstat(self.file.fileno()).st_size
