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
        self._kept: np.ndarray | None = None
        self._revisions: int = 0 if earlier is None else earlier._revisions + 1
        if full.entries < _SMALLEST_PATTERN or self._revisions > _MOST_REVISIONS:
            return
        keep = self._matters(data, _NEGLIGIBLE)
        if earlier is not None:
            keep[earlier._kept] = True
        keep[full.diagonal] = True
        if keep.mean() < 1 - _LEAST_SAVING:
            if full.mirror is not None:
                keep |= keep[full.mirror]
            self.pattern = full.restricted(keep)
            self._kept = np.flatnonzero(keep)
            self._dropped = np.flatnonzero(~keep)

    def restrict(self, data: np.ndarray) -> np.ndarray | None:
        """The values on the support; None if some value outside it matters."""
        if self._kept is None:
            return data
        outside = data.take(self._dropped)
        if outside.any() and self._matters(data, _STILL_NEGLIGIBLE).take(self._dropped).any():
            return None
        return data.take(self._kept)

    def _matters(self, data: np.ndarray, share: float) -> np.ndarray:
        full = self._full
        bounds = share * np.abs(data.take(full.diagonal))
        bounds = np.minimum(bounds.repeat(full.row_lengths), bounds.take(full.indices))
        if len(full.layout.fields) > 1:  # Between fields, the units differ.
            for field in full.layout.fields:
                part = slice(full.indptr[field.start], full.indptr[field.stop])
                bounds[part] *= (full.indices[part] >= field.start) & (
                    full.indices[part] < field.stop
                )
        return ~(np.abs(data) <= bounds)
