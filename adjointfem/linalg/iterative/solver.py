"""A Krylov method with a compiled preconditioner, as a step of iterative refinement."""

from functools import partial

import numpy as np

from adjointfem.linalg import costs
from adjointfem.linalg.iterative.blocked import BlockMatrix, Packing
from adjointfem.linalg.iterative.krylov import Operator, bicgstab, conjugate_gradients
from adjointfem.linalg.iterative.splitting import IncompleteLU
from adjointfem.linalg.matrix import Matrix
from adjointfem.linalg.meter import Meter
from adjointfem.linalg.preconditioner import Preconditioner
from adjointfem.linalg.scaling import Scaling
from adjointfem.linalg.vectors import TINY, norm


def build(packing: Packing, matrix: Matrix, transpose: bool, multigrid: bool) -> Preconditioner:
    """Incomplete factors or a multigrid hierarchy, of a matrix or its transpose."""
    scaling = matrix.scaling
    packed = packing.pack(matrix, scaling, transpose)
    if multigrid:
        from adjointfem.linalg.iterative.multigrid import Multigrid

        modes = matrix.pattern.layout.rigid_motions() / scaling.columns
        inverse: IncompleteLU | Multigrid = Multigrid(packed, modes.T[packing.order])
    else:
        inverse = IncompleteLU(packed)
    pattern = matrix.pattern
    product = costs.block_product(pattern.size, len(packed.blocks), packing.block_size)
    return Preconditioner(
        scaling,
        partial(_Iteration, packing, inverse),
        inverse.nbytes + packed.nbytes,
        costs.iteration(pattern.size, product, inverse.products),
    )


class _Iteration:
    """Iterates on one matrix, which need not be the one that the preconditioner was built for."""

    def __init__(
        self,
        packing: Packing,
        inverse: Operator,
        matrix: Matrix,
        scaling: Scaling,
        transpose: bool,
    ) -> None:
        self._packing = packing
        self._inverse = inverse
        self._operator: BlockMatrix = packing.pack(matrix, scaling, transpose)
        symmetric = matrix.looks_symmetric()
        self._method = conjugate_gradients if symmetric else bicgstab

    def __call__(self, rhs: np.ndarray, meter: Meter) -> np.ndarray | None:
        columns = rhs.reshape(len(rhs), -1).take(self._packing.order, axis=0)
        count = columns.shape[1]
        lanes = 1 if count < costs.SMALLEST_BATCH else costs.LANES
        sizes = norm(rhs) + TINY
        columns /= sizes
        for first in range(0, count, lanes):
            part = columns[:, first : first + lanes]
            residual = np.zeros((len(rhs), lanes))
            residual[:, : part.shape[1]] = part
            meter.start(1 if lanes == 1 else costs.LANES_COST)
            solution = self._method(self._operator.multiply, self._inverse, residual, meter)
            if not meter.converged:
                return None
            part[:] = solution[:, : part.shape[1]]
        columns *= sizes
        return columns.take(self._packing.rank, axis=0).reshape(rhs.shape)
