"""Sparse LDLᵀ and LU, with one analysis of the pattern for all its matrices."""

import numpy as np

from adjointfem.errors import SolverError
from adjointfem.linalg import costs
from adjointfem.linalg.factors import Factors
from adjointfem.linalg.frontal import factorization, inverse, ordering, sharing
from adjointfem.linalg.frontal.tree import Tree, build_tree
from adjointfem.linalg.matrix import is_symmetric
from adjointfem.linalg.pattern import Pattern
from adjointfem.linalg.scaling import Scaling
from adjointfem.memory import physical_memory
from adjointfem.threads import thread_count


class Multifrontal:
    """Factorises the matrices of one pattern. ``cost`` is a guess until the first analysis.

    Its pivots come from the diagonal. ``is_unfit`` says that this failed on a regular matrix.
    """

    def __init__(self, pattern: Pattern) -> None:
        self._pattern = self._symmetrised = pattern
        self._tree: Tree | None = None
        self.is_unfit = False
        self.cost = costs.guess_direct(pattern.size, pattern.entries, pattern.layout.dimension)

    def factorize(self, scaled: np.ndarray, scaling: Scaling) -> Factors:
        """Factorise the scaled values."""
        symmetric = is_symmetric(self._pattern, scaled)
        if self._tree is None:
            self._tree = self._analyse(scaled)
            self._shares = sharing.shares(self._tree, thread_count())
            self._rest = sharing.remainder(self._tree, self._shares)
        tree, pattern, sides = self._tree, self._symmetrised, 1 if symmetric else 2
        self.cost = costs.direct(pattern.size, pattern.entries, *tree.counts, sides)
        self._check_size()
        if pattern is not self._pattern:
            scaled = np.append(0.0, scaled)[self._sources]
        matrix = pattern.indptr, pattern.indices, pattern.mirror, scaled
        out = factorization.eliminate(matrix, tree, sides, self._shares, self._rest)
        solver = inverse.Inverse(pattern.size, out, sides, self._shares, self._rest)
        factors = Factors("LDL^T" if symmetric else "LU", solver.solve, scaling, solver.nbytes)
        factors.symmetric = symmetric
        # Only the pivots of a definite matrix bound its least singular value in practice.
        factors.regular = (
            symmetric and 0 <= out.inverse_pivots.min() < out.inverse_pivots.max() < 1e5
        )
        return factors

    def _analyse(self, scaled: np.ndarray) -> Tree:
        pattern = self._pattern
        has_no_pivot = np.abs(scaled.take(pattern.diagonal)) < 1e-3
        if pattern.mirror is None:
            # Each entry carries its place, counted from 1, and the added ones carry 0.
            marked = pattern.csr(2 * np.arange(1, pattern.entries + 1))
            both = marked + pattern.csr(np.ones(pattern.entries, int)).T
            both.sort_indices()
            indptr, indices = both.indptr.astype(np.int32), both.indices.astype(np.int32)
            self._symmetrised, self._sources = (
                Pattern(indptr, indices, pattern.layout),
                both.data // 2,
            )
        graph = ordering.compressed(self._symmetrised)
        order = ordering.nested_dissection(graph, pattern.layout.positions())
        return build_tree(graph.adjacency, order, graph.groups, has_no_pivot[graph.groups[:-1]])

    def _check_size(self) -> None:
        limit = physical_memory()
        if self.cost.nbytes > limit:
            raise SolverError(
                f"No iterative method solves this system of {self._pattern.size} unknowns, and its "
                f"factors would take {self.cost.nbytes / 1e9:.0f} GB, above this machine's "
                f"{limit / 1e9:.0f} GB. Use a coarser mesh."
            )
