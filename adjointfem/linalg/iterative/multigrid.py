"""Smoothed aggregation multigrid: PyAMG's aggregates, and a cycle on the compiled loops."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from pyamg.aggregation import fit_candidates, standard_aggregation
from pyamg.strength import symmetric_strength_of_connection

from adjointfem.linalg import costs
from adjointfem.linalg.factors import ZeroPivotError
from adjointfem.linalg.iterative.blocked import BlockMatrix
from adjointfem.linalg.iterative.splitting import Splitting
from adjointfem.linalg.vectors import norm

_COARSEST = 300
_LARGEST_DENSE = 1500
# Couplings weaker than this, beside the diagonal, do not join nodes into an aggregate.
_STRENGTH = 0.05


class _Level(NamedTuple):
    """A level works on D^-1 A, so ``restriction`` is P^T D."""

    smoother: Splitting
    restriction: BlockMatrix
    prolongation: BlockMatrix


class Multigrid:
    """A cycle with a forward Gauss-Seidel sweep on the way down and a backward one going up.

    The columns of ``modes`` are the vectors that the matrix nearly annihilates.
    """

    def __init__(self, matrix: BlockMatrix, modes: np.ndarray) -> None:
        self._levels: list[_Level] = []
        finest = matrix.blocks.size
        self.products = costs.MULTIGRID_VECTOR_WORK
        while matrix.size > _COARSEST:
            level, coarse, modes = _coarsen(matrix, modes, len(self._levels))
            work = 2 * (matrix.blocks.size + level.prolongation.blocks.size) / finest
            self.products += work * (2 if self._levels else 1)
            self._levels.append(level)
            stalled, matrix = 2 * coarse.size > matrix.size, coarse
            if stalled:
                break
        if matrix.size > _LARGEST_DENSE:
            raise ZeroPivotError
        try:
            self._coarsest = np.linalg.inv(matrix.to_scipy().toarray())
        except np.linalg.LinAlgError as error:
            raise ZeroPivotError from error
        self.nbytes = self._coarsest.nbytes + sum(p.nbytes for each in self._levels for p in each)

    def __call__(self, residual: np.ndarray) -> np.ndarray:
        return self._cycle(0, residual)

    def _cycle(self, depth: int, residual: np.ndarray) -> np.ndarray:
        if depth == len(self._levels):
            return np.ascontiguousarray(np.vecdot(self._coarsest[:, None], residual.T))
        smoother, restriction, prolongation = self._levels[depth]
        lower, upper = smoother.lower, smoother.upper
        rhs = smoother.inverse.multiply(residual)
        x = np.empty_like(rhs)
        lower.add_product(x, rhs, x)
        # After a forward sweep from zero, the residual is the product with the upper triangle.
        work = upper.multiply(x)
        # Coarse levels are cheap, and cycling them twice keeps the iteration counts level.
        for repeat in range(2 if depth else 1):
            if repeat:
                before = x.copy()
                lower.add_product(x, upper.add_product(x, rhs, work), x)
                work = upper.multiply(x - before)
            prolongation.add_product(self._cycle(depth + 1, restriction.multiply(work)), x, x)
            upper.add_product(x, lower.add_product(x, rhs, work), x, backward=True)
        return x


def _coarsen(
    matrix: BlockMatrix, modes: np.ndarray, depth: int
) -> tuple[_Level, BlockMatrix, np.ndarray]:
    # A level that is cycled twice needs its true residual, or a high contrast makes it diverge.
    smoother = Splitting(matrix, eliminate=False, dtype=np.float64 if depth else np.float32)
    fine = matrix.to_scipy()
    aggregates, _ = standard_aggregation(
        symmetric_strength_of_connection(fine, _STRENGTH / 2**depth)
    )
    tentative, modes = fit_candidates(aggregates, modes)
    if tentative.blocksize == (1, 1):
        tentative = tentative.tocsr()
    inverse = smoother.inverse
    damping = 4 / 3 / _spectral_radius(matrix, inverse)
    prolongation = tentative - (damping * inverse.to_scipy()) @ (fine @ tentative)
    restriction = prolongation.T.asformat(prolongation.format)
    # An aggregate with too few unknowns for all the modes leaves zero rows.
    coarse = restriction @ (fine @ prolongation)
    unused = sp.diags_array((coarse.diagonal() == 0).astype(float))
    size = modes.shape[1]
    coarse = coarse + (unused.tobsr((size, size)) if coarse.format == "bsr" else unused.tocsr())
    coarse.sort_indices()
    diagonal = BlockMatrix(inverse.indptr, inverse.indices, matrix.blocks[smoother.diagonal])
    level = _Level(
        smoother,
        BlockMatrix.from_scipy(restriction @ diagonal.to_scipy(), np.float32),
        BlockMatrix.from_scipy(prolongation, np.float32),
    )
    return level, BlockMatrix.from_scipy(coarse, np.float64), modes


def _spectral_radius(matrix: BlockMatrix, inverse: BlockMatrix) -> float:
    """Of D^-1 A, by power iteration. PyAMG's estimate is not seeded, and costs more."""
    vector = np.random.default_rng(0).uniform(-1, 1, (matrix.size, 1))
    for _ in range(15):
        vector = inverse.multiply(matrix.multiply(vector / norm(vector.ravel())))
    return norm(vector.ravel())
