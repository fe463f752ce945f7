"""The node and element lists of MSH 2.2, many records at a time.

Gmsh gives each element its own header even in binary files, and meshio takes them one by one.
"""

from collections.abc import Iterator

import numpy as np

from adjointfem.errors import MeshError


def node_records(section: bytes, *, is_ascii: bool) -> tuple[np.ndarray, np.ndarray]:
    """The nodes' tags and coordinates."""
    count, body = _counted(section)
    if is_ascii:
        numbers = np.fromstring(body, sep=" ")
        if len(numbers) != 4 * count:
            raise MeshError(
                f"Its $Nodes section announces {count} nodes and has {len(numbers) / 4:g}."
            )
        return numbers[::4].astype(np.int64), numbers.reshape(-1, 4)[:, 1:]
    records = np.frombuffer(body, dtype=[("tag", "<i4"), ("point", "<f8", 3)], count=count)
    return records["tag"], records["point"]


def element_runs(
    section: bytes, widths: dict[int, int], *, is_ascii: bool
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The type code, physical tags and node tags of each run of like elements."""
    count, body = _counted(section)
    if is_ascii:
        numbers = np.fromstring(body, dtype=np.int64, sep=" ")
    else:
        numbers = np.frombuffer(body, dtype="<i4", count=len(body) // 4)
    position = seen = 0
    while position + 3 <= len(numbers):
        # ASCII: id, type, tag count, tags, nodes.
        # Binary: type, n, tag count, and then n times: id, tags, nodes.
        first, second, num_tags = numbers[position : position + 3].tolist()
        code, per_header = (second, 1) if is_ascii else (first, second)
        if code not in widths:
            raise MeshError(f"It has elements of Gmsh's type {code}, which are not supported.")
        record = (not is_ascii) + num_tags + widths[code]
        stride = 3 + per_header * record
        if per_header < 0 or num_tags < 0 or position + stride > len(numbers):
            break
        rows = _like_rows(numbers[position:], stride, slice(int(is_ascii), 3))
        records = rows[:, 3:].reshape(-1, record)[:, int(not is_ascii) :]
        physical = records[:, 0] if num_tags else np.zeros(len(records), dtype=int)
        yield code, physical, records[:, num_tags:]
        position += rows.size
        seen += len(records)
    if seen != count or position != len(numbers):
        raise MeshError(f"Its $Elements section announces {count} elements and has {seen} whole.")


def _counted(section: bytes) -> tuple[int, bytes]:
    count, _, body = section.lstrip().partition(b"\n")
    return int(count), body


def _like_rows(numbers: np.ndarray, stride: int, header: slice) -> np.ndarray:
    """The leading rows of length `stride` that repeat the first one's header."""
    rows = numbers[: len(numbers) // stride * stride].reshape(-1, stride)
    count = 1
    while count < len(rows):
        differs = (rows[count : 4 * count + 8, header] != rows[0, header]).any(axis=1)
        if differs.any():
            return rows[: count + differs.argmax()]
        count += len(differs)
    return rows
