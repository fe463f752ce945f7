"""The inner product in which steps are taken."""

import numpy as np

from adjointfem.optimize.bounds import Box
from adjointfem.optimize.flat import Layout


class Metric:
    """A matrix M for each control: its whole inner product, or the diagonal of it.

    A mass matrix is within a fixed factor of its diagonal on every mesh, so L2 needs no more. A
    form with derivatives is not, and is used whole, unless there are bounds: only a diagonal
    change of variables leaves a box a box.
    """

    def __init__(self, layout: Layout, box: Box) -> None:
        self._layout = layout
        self.diagonal = layout.diagonal()
        self.is_whole = [
            entries.stop - entries.start > 1
            and not (isinstance(control.riesz_map, str) and control.riesz_map in ("L2", "l2"))
            and box.part(entries).is_open
            for control, entries in zip(layout.controls, layout.slices, strict=True)
        ]
        self._solved: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def apply(self, index: int, primal: np.ndarray) -> np.ndarray:
        """M v, on the entries of one control."""
        if not self.is_whole[index]:
            return self.diagonal[self._layout.slices[index]] * primal
        return self._layout.controls[index].inner_product().apply(primal[None])[0]

    def solve(self, index: int, dual: np.ndarray) -> np.ndarray:
        """M⁻¹ g, on the entries of one control."""
        if not self.is_whole[index]:
            return dual / self.diagonal[self._layout.slices[index]]
        # The step and the stopping test ask about the same derivative.
        if index not in self._solved or not np.array_equal(self._solved[index][0], dual):
            product = self._layout.controls[index].inner_product()
            self._solved[index] = dual, product.solve(dual[None])[0]
        return self._solved[index][1]

    def gradient(self, dual: np.ndarray) -> np.ndarray:
        """M⁻¹ g, on all entries."""
        slices = enumerate(self._layout.slices)
        return np.concatenate([self.solve(index, dual[entries]) for index, entries in slices])

    def norms(self, primal: np.ndarray) -> np.ndarray:
        """The norm of each control."""
        pieces = enumerate(primal[entries] for entries in self._layout.slices)
        return np.sqrt([abs(piece @ self.apply(index, piece)) for index, piece in pieces])
