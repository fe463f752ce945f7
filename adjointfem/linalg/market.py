"""The iterative methods that are open to the matrices of one pattern."""

from functools import partial
from math import inf

import numpy as np

from adjointfem.linalg import costs
from adjointfem.linalg.factors import Factors
from adjointfem.linalg.matrix import Matrix
from adjointfem.linalg.pattern import Pattern
from adjointfem.linalg.preconditioner import Preconditioner
from adjointfem.linalg.rentals import Compiled, OldFactors, Rental, digits


class _Builder:
    """Builds compiled preconditioners, and loads their code only when the first one is needed."""

    def __init__(self) -> None:
        self._build: partial[Preconditioner] | None = None

    def __call__(self, matrix: Matrix, transpose: bool, multigrid: bool) -> Preconditioner:
        if self._build is None:
            from adjointfem.linalg.iterative.blocked import Packing
            from adjointfem.linalg.iterative.solver import build

            self._build = partial(build, Packing(matrix.pattern))
        return self._build(matrix, transpose, multigrid)


class Market:
    """Holds the preconditioners of a pattern, and finds the cheapest for a solve."""

    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern
        self._old_factors = OldFactors()
        self._compiled: list[Rental] = []
        self._requests = 0
        self._spent = 0.0

    @property
    def is_new(self) -> bool:
        """Whether nothing has been solved yet."""
        return not self._requests

    def cheapest(
        self, matrix: Matrix, direct: costs.Direct, columns: int, transpose: bool, tolerance: float
    ) -> tuple[Rental | None, float, float]:
        """A method, the cost of its iterations, and this solve's share of its set-up.

        A set-up is spread over as many solves as there have been, since as many may follow.
        """
        self._requests += 1
        self._spent += direct.factor
        rentals: list[Rental] = [self._old_factors]
        if self._spent >= costs.COMPILER_TOLL and self._has_positive_diagonal(matrix):
            if not self._compiled:
                build = _Builder()
                first, *others = self._pattern.layout.fields
                one_field = not others and first.block_size == self._pattern.block_size
                kinds = (False, True) if one_field else (False,)
                self._compiled = [Compiled(matrix, multigrid, build) for multigrid in kinds]
            rentals += self._compiled
        horizon = max(self._requests, costs.FIRST_HORIZON) * 12 / digits(tolerance)
        # What is hard for one method will be hard for the other.
        hardness = max((rental.hardness for rental in self._compiled), default=1.0)
        offers = []
        for rental in rentals:
            price = rental.price(matrix, columns, transpose, tolerance)
            untried = rental, price * hardness, rental.setup / horizon
            offers.append((rental, price, 0.0) if rental.kept else untried)
        best = min(offers, key=lambda offer: offer[1] + offer[2])
        return best if best[1] < inf else (None, inf, 0.0)

    def note_purchase(self, factors: Factors, cost: costs.Direct) -> None:
        """Offer new factors to later matrices."""
        self._old_factors.offer(factors, cost, self._pattern.size, self._pattern.entries)
        for rental in self._old_factors, *self._compiled:
            rental.forgive()

    def release_factors(self) -> None:
        """Let go of the old factors, so that they need not fit in memory beside the new ones."""
        self._old_factors.factors = None
        self._old_factors.kept.clear()

    def parts(self) -> list[object]:
        """Everything held that takes memory."""
        parts: list[object] = [kept for each in self._compiled for kept in each.kept.values()]
        return parts if self._old_factors.factors is None else [*parts, self._old_factors.factors]

    def _has_positive_diagonal(self, matrix: Matrix) -> bool:
        diagonal = matrix.data.take(self._pattern.diagonal)
        return bool(np.all(diagonal * matrix.scaling.rows > 0))
