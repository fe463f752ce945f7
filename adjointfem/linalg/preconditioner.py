"""What a matrix leaves behind for later ones to iterate with, and GMRES on old factors."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.blas import drotg

from adjointfem.linalg.factors import Factors
from adjointfem.linalg.matrix import Matrix
from adjointfem.linalg.meter import Meter
from adjointfem.linalg.scaling import Scaling
from adjointfem.linalg.vectors import TINY, dot, norm

# (scaled right-hand side, meter) -> scaled solution, or None
Iteration = Callable[[np.ndarray, Meter], np.ndarray | None]

_LONGEST_BASIS = 40
_LARGEST_DRIFT = 3.0


class Preconditioner:
    """An approximate inverse of a scaled matrix, which later matrices can use too.

    ``cost`` is that of one iteration. ``work`` and ``digits`` add up over its life.
    """

    def __init__(
        self,
        scaling: Scaling,
        bind: Callable[[Matrix, Scaling, bool], Iteration],
        nbytes: int,
        cost: float,
    ) -> None:
        self.scaling = scaling
        self.nbytes = nbytes
        self.cost = cost
        self.work = self.digits = 0.0
        self.worn = False
        self._bind = bind
        self._bound: tuple[tuple[int, bool], Scaling, Iteration] | None = None
        self._smooth: tuple[np.ndarray, float] | None = None

    def watch(self, smooth: np.ndarray, matrix: Matrix) -> None:
        """Keep a smooth scaled vector, whose energy tells how far a later matrix has moved."""
        self._smooth = smooth, matrix.energy(smooth)

    def _scaling_for(self, matrix: Matrix) -> Scaling:
        """Its own scaling cancels a smooth change of a coefficient, but worsens a rough one."""
        if self._smooth is None or matrix.scaling is self.scaling:
            return self.scaling
        smooth, energy = self._smooth
        ratios = (matrix.scaling.rows / self.scaling.rows)[matrix.pattern.layout.free]
        spread = ratios.max() / ratios.min()
        return (
            matrix.scaling
            if energy / spread < matrix.energy(smooth) < energy * spread
            else self.scaling
        )

    def suits(self, matrix: Matrix) -> bool:
        """Whether to use it for a matrix: its own, or one of similar scales until it is worn."""
        if matrix.scaling is self.scaling:
            return True
        ratios = matrix.scaling.rows / self.scaling.rows
        return not self.worn and 1 / _LARGEST_DRIFT < ratios.min() <= ratios.max() < _LARGEST_DRIFT

    def solve(
        self, matrix: Matrix, rhs: np.ndarray, transpose: bool, tolerance: float, meter: Meter
    ) -> np.ndarray | None:
        """A checked solution, or None."""
        key = matrix.number, transpose
        if self._bound is None or self._bound[0] != key:
            self._bound = None
            scaling = self._scaling_for(matrix)
            self._bound = key, scaling, self._bind(matrix, scaling, transpose)
        _, scaling, iterate = self._bound

        def approximate(scaled: np.ndarray, transpose: bool, wanted: float) -> np.ndarray | None:
            meter.tolerance = wanted
            return iterate(scaled, meter)

        with np.errstate(all="ignore"):  # An iteration that blows up is stopped by the meter.
            return matrix.solve_checked(approximate, scaling, rhs, transpose, tolerance)


def from_factors(factors: Factors, cost: float) -> Preconditioner:
    """Use the exact factors of one matrix for others."""

    def bind(matrix: Matrix, scaling: Scaling, transpose: bool) -> Iteration:
        into, out = scaling.sides(transpose)
        pattern, data = matrix.pattern, matrix.data
        return partial(
            _gmres,
            lambda x: pattern.multiply(data, x * out, transpose) * into,
            lambda x: factors.solve(x, transpose),
        )

    return Preconditioner(factors.scaling, bind, 0, cost)


def _gmres(
    multiply: Callable[[np.ndarray], np.ndarray],
    precondition: Callable[[np.ndarray], np.ndarray],
    rhs: np.ndarray,
    meter: Meter,
) -> np.ndarray | None:
    """Flexible GMRES without restarts: by then, new factors are cheaper."""
    size = norm(rhs) + TINY
    basis, steps = [rhs / size], []
    triangle = np.zeros((_LONGEST_BASIS, _LONGEST_BASIS))
    rotations: list[tuple[float, float]] = []
    target = [1.0]
    meter.start(1.0)
    for count in range(1, _LONGEST_BASIS + 1):
        steps.append(precondition(basis[-1]))
        vector = multiply(steps[-1])
        column = []
        for earlier in basis:
            column.append(dot(earlier, vector))
            vector -= column[-1] * earlier
        below = norm(vector)
        basis.append(vector / (below + TINY))
        for i, (c, s) in enumerate(rotations):
            column[i : i + 2] = c * column[i] + s * column[i + 1], c * column[i + 1] - s * column[i]
        c, s = drotg(column[-1], below)
        rotations.append((c, s))
        column[-1] = c * column[-1] + s * below
        triangle[:count, count - 1] = column
        target[-1:] = c * target[-1], -s * target[-1]
        if meter.stop(abs(target[-1]) if count < _LONGEST_BASIS else np.inf):
            break
    if not meter.converged:
        return None
    if column[-1] == 0:
        return np.zeros_like(rhs)
    weights = solve_triangular(triangle[:count, :count], target[:-1], check_finite=False)
    return np.einsum("i,ij->j", size * weights, steps)
