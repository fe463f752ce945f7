"""All the matrices of one sparsity pattern."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.linalg.cache import CACHE
from adjointfem.linalg.layout import Layout
from adjointfem.linalg.matrix import Matrix
from adjointfem.linalg.nullspace import orthonormal_bases
from adjointfem.linalg.options import SolverOptions
from adjointfem.linalg.pattern import Pattern
from adjointfem.linalg.strategy import Strategy
from adjointfem.linalg.support import Support
from adjointfem.linalg.system import LinearSystem

DEFAULT_TOLERANCE = 1e-12
_LARGEST_KEYED_BY_VALUE = 9
_DEFAULTS = SolverOptions()


class SystemFamily:
    """The matrices of one CSR pattern, which share its analysis and each other's factors.

    Null spaces are (m, n) arrays. With one, a solve applies the Moore-Penrose pseudo-inverse.
    """

    def __init__(
        self,
        indptr: np.ndarray,
        indices: np.ndarray,
        layout: Layout,
        *,
        options: SolverOptions = _DEFAULTS,
        nullspace: np.ndarray | None = None,
        transpose_nullspace: np.ndarray | None = None,
    ) -> None:
        self._pattern = _checked_pattern(indptr, indices, layout)
        self._bases = orthonormal_bases(self._pattern.size, nullspace, transpose_nullspace)
        self._tolerance = DEFAULT_TOLERANCE if options.linear_rtol is None else options.linear_rtol
        self._options = options
        self._current: tuple[Support, Strategy] | None = None

    def system(
        self, dependencies: tuple[Any, ...], assemble: Callable[[], np.ndarray]
    ) -> LinearSystem:
        """The system whose matrix is a function of ``dependencies``.

        Read-only arrays count by identity; scalars and arrays of up to 9 entries by value.
        ``assemble`` returns a new array of CSR values, and is called only if none is kept.
        """
        owners: list[object] = [self]
        label: list[Hashable] = []
        for value in dependencies:
            if not isinstance(value, np.ndarray):
                label.append(value)
            elif value.size <= _LARGEST_KEYED_BY_VALUE:
                label.append((value.dtype, value.shape, value.tobytes()))
            elif value.flags.writeable:
                raise InputError("An array that a kept matrix depends on must be read-only.")
            else:
                owners.append(value)
                label.append(...)
        entry = CACHE.entry(owners, tuple(label))
        system = entry.value
        if system is None:
            data = np.ascontiguousarray(assemble(), float)
            if data.shape != (self._pattern.entries,):
                raise InputError(
                    f"The pattern has {self._pattern.entries} entries, but the assembled values "
                    f"have shape {data.shape}."
                )
            strategy, matrix = self._restrict(data)
            system = LinearSystem(strategy, matrix, self._bases, self._tolerance, entry)
            CACHE.fill(entry, system)
        return system

    def _restrict(self, data: np.ndarray) -> tuple[Strategy, Matrix]:
        """Drop the stored zeros. If one has come to life, start afresh on a wider support."""
        support = None
        if self._current is not None:
            support, strategy = self._current
            if (values := support.restrict(data)) is not None:
                return strategy, Matrix(support.pattern, values)
        support = Support(self._pattern, data, support)
        values = support.restrict(data)
        assert values is not None
        matrix = Matrix(support.pattern, values)
        strategy = Strategy(support.pattern, self._options)
        self._current = support, strategy
        return strategy, matrix


def _checked_pattern(indptr: np.ndarray, indices: np.ndarray, layout: Layout) -> Pattern:
    pattern = Pattern(
        np.ascontiguousarray(indptr, np.int32), np.ascontiguousarray(indices, np.int32), layout
    )
    edges = [0, *(field.stop for field in layout.fields)]
    if edges != [*(field.start for field in layout.fields), pattern.size] or not pattern.size:
        raise InputError(f"The fields {layout.fields} do not tile {pattern.size} unknowns.")
    if not (
        (indptr[0], indptr[-1]) == (0, pattern.entries)
        and pattern.row_lengths.min() > 0
        and 0 <= indices.min() <= indices.max() < pattern.size
        and pattern.csr(np.empty(pattern.entries, np.int8)).has_canonical_format
        and len(pattern.diagonal) == pattern.size
    ):
        raise InputError("A pattern must be square CSR with sorted indices and a full diagonal.")
    return pattern
