"""Quick refusals of meshes and spaces that cannot fit."""

from adjointfem.errors import MeshError
from adjointfem.memory import physical_memory

MAX_ENTRIES = 2**31 - 1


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
