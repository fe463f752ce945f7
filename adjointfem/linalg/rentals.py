"""The ways to solve with a matrix without factorising it, and what each is expected to cost."""

from collections.abc import Callable
from math import inf, log10, sqrt

import numpy as np

from adjointfem.linalg import costs
from adjointfem.linalg.factors import Factors, ZeroPivotError, count_factorization
from adjointfem.linalg.matrix import Matrix
from adjointfem.linalg.meter import Meter
from adjointfem.linalg.preconditioner import Preconditioner, from_factors


def digits(tolerance: float) -> float:
    """The decimal digits that a solve must gain; a Krylov method is slow to gain the first."""
    return max(-log10(tolerance), 3.0)


class Rental:
    """An iterative method. ``rate`` is its iterations per digit: a guess, then a measurement."""

    def __init__(self, name: str, rate: float, iteration: float, setup: float) -> None:
        self.name = name
        self.rate = self._guess = rate
        self.iteration = iteration
        self.setup = setup
        self.kept: dict[bool, Preconditioner] = {}
        self._failures = 0

    def price(self, matrix: Matrix, columns: int, transpose: bool, tolerance: float) -> float:
        """The expected cost of the iterations of one solve."""
        return self.rate * digits(tolerance) * self.iteration * costs.lane_groups(columns)

    def solve(
        self, matrix: Matrix, rhs: np.ndarray, transpose: bool, tolerance: float, meter: Meter
    ) -> np.ndarray | None:
        """A checked solution, or None if the meter ran out."""
        raise NotImplementedError

    @property
    def hardness(self) -> float:
        """How much worse than guessed it has turned out to be, where it works at all."""
        return max(self.rate / self._guess, 1.0) if self.kept else 1.0

    def forgive(self) -> None:
        """Matrices change, so a method that did badly gets another try, ever more rarely."""
        self.rate = min(self.rate, max(self._guess, self.rate * 0.8 ** (0.5**self._failures)))

    def fail(self, meter: Meter) -> None:
        """Learn from a solve that did not finish."""
        self._failures += 1
        self.rate = max(2 * self.rate, meter.work / max(meter.digits, 1.0))

    def _learn(self, used: Preconditioner, meter: Meter) -> None:
        """Renew a preconditioner once a digit costs more than its average, set-up included."""
        self._failures = 0
        self.rate = (6 * self.rate + meter.work) / (6 + meter.digits)
        used.work += meter.work
        used.digits += meter.digits
        used.worn = self.rate * used.digits > used.work + self.setup / used.cost


class OldFactors(Rental):
    """GMRES, preconditioned by the factors of an earlier matrix."""

    def __init__(self) -> None:
        super().__init__("old factors", costs.OLD_FACTORS_RATE, inf, inf)
        self.factors: Factors | None = None

    def offer(self, factors: Factors, cost: costs.Direct, size: int, entries: int) -> None:
        """Take the newest factors."""
        self.factors = factors
        self.setup = cost.factor
        self.iteration = costs.iteration(size, cost.solve + costs.CSR_PER_ENTRY * entries, 0)
        kept = self.kept[False] = from_factors(factors, self.iteration)
        kept.work, kept.digits = 1.0, 12.0  # The solve that they were built for.

    def price(self, matrix: Matrix, columns: int, transpose: bool, tolerance: float) -> float:
        kept = self.kept.get(False)
        if columns > 1 or kept is None or not kept.suits(matrix):
            return inf
        return (0.5 + self.rate * digits(tolerance)) * self.iteration

    def solve(
        self, matrix: Matrix, rhs: np.ndarray, transpose: bool, tolerance: float, meter: Meter
    ) -> np.ndarray | None:
        kept = self.kept[False]
        solution = kept.solve(matrix, rhs.reshape(-1), transpose, tolerance, meter)
        if solution is None:
            kept.worn = True
            self.fail(meter)
            return None
        self._learn(kept, meter)
        return solution.reshape(rhs.shape)


class Compiled(Rental):
    """CG or BiCGStab, preconditioned by incomplete factors or by multigrid."""

    def __init__(
        self, matrix: Matrix, multigrid: bool, build: Callable[[Matrix, bool, bool], Preconditioner]
    ) -> None:
        pattern = matrix.pattern
        model = costs.MULTIGRID if multigrid else costs.ILU
        size = pattern.block_size
        product = costs.block_product(pattern.size, pattern.entries / size**2, size)
        super().__init__(
            "multigrid" if multigrid else "ILU(0)",
            _first_rate(matrix, model),
            costs.iteration(pattern.size, product, model.products),
            costs.setup(model, pattern.size, pattern.entries),
        )
        self._multigrid = multigrid
        self._build = build

    def solve(
        self, matrix: Matrix, rhs: np.ndarray, transpose: bool, tolerance: float, meter: Meter
    ) -> np.ndarray | None:
        side = transpose and not matrix.looks_symmetric()
        kept = self.kept.get(side)
        if kept is None or not kept.suits(matrix):
            del kept
            self.kept.pop(side, None)
            kept = self._renew(matrix, side, meter)
        solution = None if kept is None else kept.solve(matrix, rhs, transpose, tolerance, meter)
        if kept is not None and solution is not None:
            self._learn(kept, meter)
        elif kept is None or kept.scaling is matrix.scaling:
            self.fail(meter)
        else:
            kept.worn = True
        return solution

    def _renew(self, matrix: Matrix, transpose: bool, meter: Meter) -> Preconditioner | None:
        count_factorization()
        try:
            with np.errstate(all="ignore"):
                new = self._build(matrix, transpose, self._multigrid)
        except ZeroPivotError:
            return None
        self.iteration = new.cost
        # A singular matrix would go unnoticed with a compatible right-hand side, but not with a
        # random one, whose incompatible part is about 1 / sqrt(n).
        into, out = matrix.scaling.sides(transpose)
        tolerance = 1e-2 / sqrt(len(into))
        meter.allowance += costs.ALLOWANCE * self.rate * digits(tolerance)
        response = new.solve(matrix, matrix.pattern.probe / into, transpose, tolerance, meter)
        if response is None:
            return None
        if self._multigrid:
            new.watch(response / out, matrix)
        self.kept[transpose] = new
        return new


def _first_rate(matrix: Matrix, model: costs.Method) -> float:
    """Guess the iterations per digit from the mesh size and from the share of a mass term."""
    pattern = matrix.pattern
    layout = pattern.layout
    field = max(layout.fields, key=lambda field: field.stop - field.start)
    nodes = (field.stop - field.start) / field.block_size
    images = pattern.multiply(matrix.data, pattern.free) * matrix.scaling.rows
    mass = float(np.median((images * matrix.scaling.columns)[layout.free]))
    smallest_eigenvalue = max(mass, 0.0) + nodes ** (-2 / max(layout.dimension, 1))
    return costs.rate(model, 1 / smallest_eigenvalue, field.block_size, field.degree)
