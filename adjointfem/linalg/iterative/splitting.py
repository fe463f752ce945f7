"""Triangular splittings: incomplete factors, and the Gauss-Seidel smoother."""

import numpy as np

from adjointfem.linalg import costs
from adjointfem.linalg.factors import ZeroPivotError
from adjointfem.linalg.iterative import loops
from adjointfem.linalg.iterative.blocked import BlockMatrix


class Splitting:
    """D^-1, -D^-1 L and -D^-1 U, of a matrix or of its ILU(0) factors."""

    def __init__(
        self, matrix: BlockMatrix, *, eliminate: bool, shift: float = 0.0, dtype: type = np.float32
    ) -> None:
        indptr, indices, blocks = matrix.indptr, matrix.indices, matrix.blocks.copy()
        count, size = len(indptr) - 1, blocks.shape[1]
        nodes = np.arange(count + 1, dtype=np.int32)
        offsets = indices - nodes[:-1].repeat(np.diff(indptr))
        self.diagonal = diagonal = np.flatnonzero(offsets == 0)
        if shift:
            blocks[diagonal] *= 1 + shift
        scratch = np.zeros(count, np.uint32), np.empty(size)
        if not loops.splitting_loop(size)(indptr, indices, diagonal, blocks, eliminate, *scratch):
            raise ZeroPivotError
        blocks = blocks.astype(dtype, copy=False)

        def triangle(mask: np.ndarray, lengths: np.ndarray) -> BlockMatrix:
            positions = np.flatnonzero(mask)
            starts = np.concatenate(([0], np.cumsum(lengths)))
            return BlockMatrix(starts, indices.take(positions), blocks.take(positions, axis=0))

        self.inverse = BlockMatrix(nodes, nodes[:-1], blocks.take(diagonal, axis=0))
        self.lower = triangle(offsets < 0, diagonal - indptr[:-1])
        self.upper = triangle(offsets > 0, indptr[1:] - diagonal - 1)
        self.nbytes = self.inverse.nbytes + self.lower.nbytes + self.upper.nbytes


class IncompleteLU:
    """Block ILU(0), which for a symmetric matrix is incomplete Cholesky."""

    def __init__(self, matrix: BlockMatrix) -> None:
        # Away from M-matrices a pivot can turn negative, which a heavier diagonal cures.
        *light, heaviest = 0.0, 0.03, 0.1, 0.3, 1.0
        for shift in light:
            try:
                self._factors = Splitting(matrix, eliminate=True, shift=shift)
                break
            except ZeroPivotError:
                continue
        else:
            self._factors = Splitting(matrix, eliminate=True, shift=heaviest)
        self.nbytes = self._factors.nbytes
        self.products = costs.ILU.products

    def __call__(self, residual: np.ndarray) -> np.ndarray:
        factors = self._factors
        x = factors.inverse.multiply(residual)
        factors.lower.add_product(x, x, x)
        return factors.upper.add_product(x, x, x, backward=True)
