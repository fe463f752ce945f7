"""Quick refusals of meshes and spaces that cannot fit."""

from functools import cache

from adjointfem.errors import MeshError

MAX_ENTRIES = 2**31 - 1


@cache
def physical_memory() -> int:
    """The machine's memory, in bytes."""
    import psutil

    return int(psutil.virtual_memory().total)


def require_size(what: str, entries: int, bytes_needed: int) -> None:
    """Refuse `what` (a noun phrase) if 32-bit indices or physical memory cannot hold it."""
    if entries > MAX_ENTRIES:
        raise MeshError(
            f"{what} is too large: it needs {entries:,} indices, and the limit of 32-bit "
            f"indices is {MAX_ENTRIES:,}. Use fewer cells."
        )
    if bytes_needed > physical_memory():
        raise MeshError(
            f"{what} is too large: it needs about {bytes_needed / 1e9:,.1f} GB, and the limit is "
            f"this machine's {physical_memory() / 1e9:,.1f} GB of memory. Use fewer cells."
        )
