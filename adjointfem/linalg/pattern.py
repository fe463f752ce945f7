"""A sparsity pattern, and the facts about it that are worked out once."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

# Building a SciPy matrix takes longer than solving a small system, so call its kernels directly.
from scipy.sparse._sparsetools import csc_matvec, csc_matvecs, csr_matvec, csr_matvecs

from adjointfem.linalg.layout import Layout


class Pattern:
    """A square CSR pattern with sorted indices and a full diagonal."""

    def __init__(self, indptr: np.ndarray, indices: np.ndarray, layout: Layout) -> None:
        self.indptr = indptr
        self.indices = indices
        self.layout = layout
        self.size = len(indptr) - 1
        self.entries = len(indices)
        self.row_lengths = np.diff(indptr)

    def rows(self) -> np.ndarray:
        """The row of each entry."""
        return np.arange(self.size, dtype=np.int32).repeat(self.row_lengths)

    @cached_property
    def diagonal(self) -> np.ndarray:
        """The position of each diagonal entry."""
        return np.flatnonzero(self.rows() == self.indices)

    @cached_property
    def mirror(self) -> np.ndarray | None:
        """The position of (j, i) for each entry (i, j); None if the pattern is not symmetric."""
        flipped = self.csr(np.arange(self.entries, dtype=np.int32)).tocsc()
        same = np.array_equal(flipped.indptr, self.indptr)
        return flipped.data if same and np.array_equal(flipped.indices, self.indices) else None

    @cached_property
    def probe(self) -> np.ndarray:
        """A fixed random vector, with a mean so that it is far from orthogonal to constants."""
        return np.random.default_rng(0).uniform(-1.0, 2.0, self.size) * self.layout.free

    @cached_property
    def free(self) -> np.ndarray:
        """1 at the free unknowns and 0 at the constrained ones."""
        return self.layout.free.astype(float)

    @cached_property
    def block_size(self) -> int:
        """The size of the dense blocks that couple the components at two nodes, or 1."""
        fields = self.layout.fields
        return fields[0].block_size if len(fields) == 1 and fields[0].block_size <= 4 else 1

    def csr(self, data: np.ndarray) -> sp.csr_array:
        """The SciPy matrix with these values. It shares the arrays."""
        return sp.csr_array((data, self.indices, self.indptr), shape=(self.size, self.size))

    def restricted(self, keep: np.ndarray) -> "Pattern":
        """The pattern of the entries under the mask ``keep``, which covers the diagonal."""
        indptr = np.zeros(self.size + 1, np.int32)
        np.cumsum(np.add.reduceat(keep, self.indptr[:-1], dtype=np.int32), out=indptr[1:])
        return Pattern(indptr, self.indices[keep], self.layout)

    def multiply(
        self,
        data: np.ndarray,
        x: np.ndarray,
        transpose: bool = False,
        onto: np.ndarray | None = None,
    ) -> np.ndarray:
        """A x for a vector or an (n, k) batch, added to the C-contiguous ``onto`` if given."""
        n = self.size
        out = np.zeros(x.shape) if onto is None else onto
        if x.ndim == 1:
            (csc_matvec if transpose else csr_matvec)(n, n, self.indptr, self.indices, data, x, out)
        else:
            kernel = csc_matvecs if transpose else csr_matvecs
            kernel(n, n, x.shape[1], self.indptr, self.indices, data, x.ravel(), out.ravel())
        return out
