"""The part of a pattern that its matrices really use.

Right-angled meshes, uncoupled components and constrained rows leave many stored zeros, and each
costs work in every product and fill in every factorisation.
"""

import numpy as np

from adjointfem.linalg.pattern import Pattern

_SMALLEST_PATTERN = 20_000
_LEAST_SAVING = 0.15
# Beside both diagonal entries, this is round-off. The wider bound keeps noise from flickering.
_NEGLIGIBLE, _STILL_NEGLIGIBLE = 1e-15, 4e-15
_MOST_REVISIONS = 2


class Support:
    """The entries of ``full`` that matter in ``data`` or did in an ``earlier`` support."""

    def __init__(self, full: Pattern, data: np.ndarray, earlier: "Support | None") -> None:
        self._full = self.pattern = full
        self._keep: np.ndarray | None = None
        self._revisions: int = 0 if earlier is None else earlier._revisions + 1
        if full.entries < _SMALLEST_PATTERN or self._revisions > _MOST_REVISIONS:
            return
        keep = _exceeds(data, _NEGLIGIBLE * self._free_diagonal(data).max(initial=0.0))
        keep[full.diagonal] = True
        if earlier is not None and earlier._keep is not None:
            keep |= earlier._keep
        keep[self._missing(data, keep, _NEGLIGIBLE)] = True
        if keep.mean() < 1 - _LEAST_SAVING:
            if full.mirror is not None:
                keep |= keep[full.mirror]
            self.pattern = full.restricted(keep)
            self._keep, self._positions = keep, np.flatnonzero(keep)

    def restrict(self, data: np.ndarray) -> np.ndarray | None:
        """The values on the support; None if some value outside it matters."""
        if self._keep is None:
            return data
        missing = self._missing(data, self._keep, _STILL_NEGLIGIBLE)
        return None if len(missing) else data.take(self._positions)

    def _free_diagonal(self, data: np.ndarray) -> np.ndarray:
        return np.abs(data.take(self._full.diagonal))[self._full.layout.free]

    def _missing(self, data: np.ndarray, keep: np.ndarray, share: float) -> np.ndarray:
        """The positions outside ``keep`` whose values matter.

        Between fields the units differ, so there only an exact zero is negligible.
        """
        full = self._full
        stops = [field.stop for field in full.layout.fields]
        smallest = self._free_diagonal(data).min(initial=np.inf) if len(stops) == 1 else 0.0
        suspects = np.flatnonzero(_exceeds(data, share * smallest) & ~keep)
        ends = np.searchsorted(full.indptr, suspects, "right") - 1, full.indices[suspects]
        bounds = share * np.minimum(*(np.abs(data[full.diagonal[end]]) for end in ends))
        bounds[np.not_equal(*(np.searchsorted(stops, end, "right") for end in ends))] = 0.0
        return suspects[_exceeds(data[suspects], bounds)]


def _exceeds(values: np.ndarray, bound: float | np.ndarray) -> np.ndarray:
    """|values| > bound, or NaN, without a temporary array of floats."""
    return ~((values <= bound) & (values >= -bound))
