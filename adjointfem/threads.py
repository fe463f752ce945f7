"""The threads that large assemblies and solves may share their work with."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

Result = TypeVar("Result")

MOST_THREADS = 4


@cache
def thread_count() -> int:
    """``OMP_NUM_THREADS`` if it is set, and otherwise the cores at hand, up to four."""
    requested = os.environ.get("OMP_NUM_THREADS", "")
    if requested.isdecimal():
        return max(int(requested), 1)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_THREADS)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(max(thread_count() - 1, 1), "adjointfem")


def in_parallel(task: Callable[[int], Result], count: int) -> list[Result]:
    """[task(0), ..., task(count − 1)], at once. The tasks must release the interpreter's lock."""
    others = [_pool(os.getpid()).submit(task, number) for number in range(1, count)]
    try:
        first = task(0)
    finally:
        wait(others)  # they write to arrays that an exception would free
    return [first, *(future.result() for future in others)]
