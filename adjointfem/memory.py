"""The memory against which meshes, spaces and factors are checked."""

from functools import cache


@cache
def physical_memory() -> int:
    """The machine's memory, in bytes."""
    import psutil

    return int(psutil.virtual_memory().total)
