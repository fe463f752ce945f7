"""The Euclidean variables x in which SciPy works: m = origin + T x, with Tᵀ M T = length² I."""

from itertools import accumulate, pairwise

import numpy as np

from adjointfem.optimize.bounds import Box
from adjointfem.optimize.metric import Metric
from adjointfem.optimize.problem import Problem

BASIS_ENTRIES = 2**26
"""A basis is begun afresh at about this many entries (512 MiB), within ``BASIS_VECTORS``."""

BASIS_VECTORS = 40, 200

_EPSILON = np.finfo(np.float64).eps


class Diagonal:
    """T = length · diag(M)^(-1/2)."""

    is_full = False

    def __init__(self, diagonal: np.ndarray, length: float) -> None:
        self._factors = length / np.sqrt(diagonal)
        self.size = len(diagonal)

    def push(self, x: np.ndarray) -> np.ndarray:
        """T x."""
        return self._factors * x

    def pull(self, dual: np.ndarray) -> np.ndarray:
        """Tᵀ g."""
        return self._factors * dual

    def box(self, box: Box, origin: np.ndarray) -> Box:
        """The bounds on x: a rounding error wider, so that m reaches its own bounds exactly."""

        def side(bound: np.ndarray, outwards: float) -> np.ndarray:
            margin = 4 * _EPSILON * (np.abs(bound) + np.abs(origin)) * (bound != origin)
            return (bound - origin + outwards * margin) / self._factors

        return Box(side(box.lower, -1.0), side(box.upper, 1.0))


class GrowingBasis:
    """T = length · Q, where the M-orthonormal columns of Q are made as they are needed.

    Without bounds, an optimiser only ever combines the gradients and Hessian actions that it has
    seen. So each of them adds its new direction to Q, by Gram-Schmidt, and the entries of x that
    have no column yet stay zero. The iterates are those that a Cholesky factor of M would give,
    for one Riesz solve a derivative, by whichever solver suits M.
    """

    def __init__(self, metric: Metric, index: int, entries: int, length: float) -> None:
        self._metric, self._index, self._length = metric, index, length
        self._enough = int(np.clip(BASIS_ENTRIES // entries, *BASIS_VECTORS))
        self.size = min(entries, 2 * self._enough)  # with room to finish an iteration
        self._columns = np.empty((self.size, entries))
        self._count = 0

    @property
    def is_full(self) -> bool:
        """Whether the optimiser should start again from its iterate."""
        return self._count >= self._enough and self.size < self._columns.shape[1]

    def push(self, x: np.ndarray) -> np.ndarray:
        """T x."""
        return (self._length * x[: self._count]) @ self._columns[: self._count]

    def pull(self, dual: np.ndarray) -> np.ndarray:
        """Tᵀ g, after Q has grown to span M⁻¹ g."""
        result, known = np.zeros(self.size), self._columns[: self._count]
        result[: self._count] = components = known @ dual
        if self._count < self.size:
            rest = self._metric.solve(self._index, dual) - components @ known
            weighted = self._metric.apply(self._index, rest)
            leftovers = known @ weighted  # a second pass removes what rounding has left
            square = rest @ weighted - leftovers @ leftovers
            if square > max(1e-24 * components @ components, 1e-4 * leftovers @ leftovers):
                self._columns[self._count] = (rest - leftovers @ known) / np.sqrt(square)
                result[self._count] = self._columns[self._count] @ dual
                self._count += 1
        return self._length * result

    def box(self, box: Box, origin: np.ndarray) -> Box:
        """No bounds."""
        return Box(np.full(self.size, -np.inf), np.full(self.size, np.inf))


class Variables:
    """The variables of all controls, end to end. ``growing`` says which get a ``GrowingBasis``."""

    def __init__(
        self, problem: Problem, origin: np.ndarray, lengths: np.ndarray, growing: list[bool]
    ) -> None:
        metric, self._entries = problem.metric, problem.layout.slices
        self._origin, self._limits = origin, problem.box
        self._maps = [
            GrowingBasis(metric, index, entries.stop - entries.start, lengths[index])
            if growing[index]
            else Diagonal(metric.diagonal[entries], lengths[index])
            for index, entries in enumerate(self._entries)
        ]
        ends = [0, *accumulate(part.size for part in self._maps)]
        self._slices = [slice(start, stop) for start, stop in pairwise(ends)]
        self.size = ends[-1]

    @property
    def is_full(self) -> bool:
        """Whether a basis has grown as far as it should."""
        return any(part.is_full for part in self._maps)

    def box(self) -> Box:
        """The bounds on x."""
        pairs = zip(self._maps, self._entries, strict=True)
        return Box.joined([part.box(self._limits.part(e), self._origin[e]) for part, e in pairs])

    def point(self, x: np.ndarray) -> np.ndarray:
        """The controls at x, never outside their bounds."""
        return self._limits.clip(self._origin + self.push(x))

    def push(self, x: np.ndarray) -> np.ndarray:
        """A direction of the controls, from one of x."""
        pairs = zip(self._maps, self._slices, strict=True)
        return np.concatenate([part.push(x[entries]) for part, entries in pairs])

    def pull(self, dual: np.ndarray) -> np.ndarray:
        """A derivative with respect to x, from one with respect to the controls."""
        pairs = zip(self._maps, self._entries, strict=True)
        return np.concatenate([part.pull(dual[entries]) for part, entries in pairs])
