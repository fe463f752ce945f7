"""Counts of solver work, and the memory budget, for the code that runs in a ``with`` block."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

DEFAULT_MEMORY_LIMIT = 2**30


@dataclass(slots=True)
class Usage:
    """Solver work done so far.

    Building any factor or multigrid hierarchy is one factorization. A batch of right-hand sides
    is one linear solve. Iterations are those of Krylov methods.
    """

    factorizations: int = 0
    linear_solves: int = 0
    iterations: int = 0


_usages: ContextVar[tuple[Usage, ...]] = ContextVar("usages", default=())
_memory_limit: ContextVar[float] = ContextVar("memory_limit", default=DEFAULT_MEMORY_LIMIT)

active_usages = _usages.get
active_memory_limit = _memory_limit.get


@contextmanager
def accounting(usage: Usage, memory_limit: float | None = None) -> Iterator[Usage]:
    """Add the solver work of the block to ``usage``, and to those of enclosing blocks.

    ``memory_limit`` bounds the bytes of kept matrices and factors meanwhile. The system in use is
    always allowed.
    """
    others = tuple(other for other in _usages.get() if other is not usage)
    usages = _usages.set((*others, usage))
    limit = _memory_limit.set(_memory_limit.get() if memory_limit is None else memory_limit)
    try:
        yield usage
    finally:
        _memory_limit.reset(limit)
        _usages.reset(usages)
