"""Matrices stored as small dense blocks, in an order that suits triangular sweeps."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from adjointfem.linalg.iterative import loops
from adjointfem.linalg.matrix import Matrix
from adjointfem.linalg.pattern import Pattern
from adjointfem.linalg.scaling import Scaling
from adjointfem.threads import in_parallel, thread_count

_ZEROS = np.zeros((1024, 1))
_SMALLEST_SHARED = 1_000_000


class BlockMatrix:
    """A block CSR matrix in single or double precision. It acts on (n, lanes) doubles."""

    def __init__(self, indptr: np.ndarray, indices: np.ndarray, blocks: np.ndarray) -> None:
        self.indptr = np.ascontiguousarray(indptr, np.int32)
        self.indices = np.ascontiguousarray(indices, np.int32)
        self.blocks = np.ascontiguousarray(blocks)
        self.nbytes = self.indptr.nbytes + self.indices.nbytes + blocks.nbytes
        self._height, self._width = blocks.shape[1:]
        self.size = (len(indptr) - 1) * self._height

    @classmethod
    def from_scipy(cls, matrix: sp.sparray, dtype: type) -> "BlockMatrix":
        """Take the values of a CSR or BSR matrix."""
        blocks = matrix.data if matrix.data.ndim == 3 else matrix.data[:, None, None]
        return cls(matrix.indptr, matrix.indices, blocks.astype(dtype, copy=False))

    def to_scipy(self, columns: int | None = None) -> sp.sparray:
        """The SciPy matrix that shares these arrays."""
        shape = self.size, self.size if columns is None else columns
        if self._height == self._width == 1:
            return sp.csr_array((self.blocks.ravel(), self.indices, self.indptr), shape=shape)
        return sp.bsr_array((self.blocks, self.indices, self.indptr), shape=shape)

    def multiply(self, x: np.ndarray) -> np.ndarray:
        """A x."""
        return self._product(x, _ZEROS, np.empty((self.size, x.shape[1])), 0, False)

    def add_product(
        self, x: np.ndarray, base: np.ndarray, out: np.ndarray, *, backward: bool = False
    ) -> np.ndarray:
        """out = base + A x, in the order of the rows or against it. The arrays may coincide."""
        return self._product(x, base, out, 1, backward)

    def _product(
        self, x: np.ndarray, base: np.ndarray, out: np.ndarray, base_stride: int, backward: bool
    ) -> np.ndarray:
        loop, threads = loops.product_loop(self._height, self._width, x.shape[1]), thread_count()
        if threads == 1 or out is x or self.blocks.size * x.shape[1] < _SMALLEST_SHARED:
            loop(self.indptr, self.indices, self.blocks, x, base, out, base_stride, backward)
            return out

        def share(number: int) -> None:
            first, last = ((len(self.indptr) - 1) * n // threads for n in (number, number + 1))
            start, rows = first * self._height, self.indptr[first : last + 1]
            own = base[start * base_stride :], out[start:]
            loop(rows, self.indices, self.blocks, x, *own, base_stride, backward)

        in_parallel(share, threads)
        return out


class Packing:
    """Turns the matrices of a pattern into block matrices, in reverse Cuthill-McKee order."""

    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern
        self.block_size = size = pattern.block_size
        graph = pattern.csr(np.ones(pattern.entries, bool))
        if size > 1:
            blocked = graph.tobsr((size, size))
            graph = sp.csr_array(
                (np.ones(len(blocked.data), bool), blocked.indices, blocked.indptr)
            )
        graph = graph + graph.T
        nodes = reverse_cuthill_mckee(graph, symmetric_mode=True)
        graph = graph[nodes][:, nodes]
        graph.sort_indices()
        self._indptr, self._indices = graph.indptr.astype(np.int32), graph.indices.astype(np.int32)
        self.order = (size * nodes.astype(np.intp)[:, None] + np.arange(size)).ravel()
        self.rank = np.empty_like(self.order)
        self.rank[self.order] = np.arange(pattern.size)
        self._targets: dict[bool, np.ndarray] = {}

    def pack(self, matrix: Matrix, scaling: Scaling, transpose: bool) -> BlockMatrix:
        """The scaled matrix or its transpose."""
        pattern, size = self._pattern, self.block_size
        csr = pattern.indptr, pattern.indices
        if transpose not in self._targets:
            targets = np.empty(pattern.entries, np.uint32)
            loops.locate(*csr, self.rank, size, self._indptr, self._indices, transpose, targets)
            self._targets[transpose] = targets
        blocks = np.zeros((len(self._indices), size, size))
        scales = scaling.rows, scaling.columns
        loops.scatter(*csr, matrix.data, *scales, self._targets[transpose], blocks.ravel())
        return BlockMatrix(self._indptr, self._indices, blocks)
