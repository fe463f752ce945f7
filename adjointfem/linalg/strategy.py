"""The choice of solver: factorise a matrix ("buy") or iterate on it ("rent").

A matrix is factorised once the rent paid for it, with the rent still expected, covers the cost.
"""

import logging
import threading
import weakref

import numpy as np

from adjointfem.linalg import costs
from adjointfem.linalg.accounting import DEFAULT_MEMORY_LIMIT, active_memory_limit
from adjointfem.linalg.cache import CACHE, Entry
from adjointfem.linalg.diagnosis import ConstantsTest
from adjointfem.linalg.direct import best_method, factorize_and_solve
from adjointfem.linalg.factors import Factors
from adjointfem.linalg.market import Market
from adjointfem.linalg.matrix import Matrix
from adjointfem.linalg.meter import Meter
from adjointfem.linalg.multifrontal import Multifrontal
from adjointfem.linalg.options import SolverOptions
from adjointfem.linalg.pattern import Pattern

_log = logging.getLogger("adjointfem.linear")


class Account:
    """One matrix, with what has been bought for it and spent on it."""

    __slots__ = (
        "__weakref__",
        "entry",
        "expected",
        "factors",
        "matrix",
        "parts",
        "rent",
        "solves",
        "was_transposed",
    )

    def __init__(self, matrix: Matrix, entry: Entry, parts: tuple[object, ...]) -> None:
        self.matrix = matrix
        self.entry = entry
        self.parts = parts
        self.factors: Factors | None = None
        self.rent = 0.0
        self.expected = 0
        self.was_transposed = False
        self.solves = [0]  # A list, so that the count can outlive the matrix.


class Strategy:
    """Solves the matrices of one pattern, and learns from each for the next."""

    def __init__(self, pattern: Pattern, options: SolverOptions) -> None:
        self._options = options
        self._method = best_method(pattern)
        self._level = logging.INFO if options.linear_monitor else logging.DEBUG
        self._lock = threading.Lock()
        self._previous_solves = [costs.FIRST_EXPECTED_SOLVES]
        self._nonlinear = False
        self.entry: Entry | None = None
        self._pattern = pattern
        self._bought: weakref.WeakSet[Account] = weakref.WeakSet()
        self._constants_test = ConstantsTest(pattern)

    def solve(
        self, account: Account, rhs: np.ndarray, transpose: bool, tolerance: float, inexact: bool
    ) -> np.ndarray:
        """Solve for a vector or an (n, k) batch. An ``inexact`` solve is a Newton step."""
        if inexact:
            self._nonlinear = True
        else:
            if not account.solves[0]:
                account.expected = self._previous_solves[0]
                self._previous_solves = account.solves
            account.solves[0] += 1
            # A tangent after an adjoint is a Hessian action, and those seldom come alone.
            if account.was_transposed and not transpose:
                account.expected = max(account.expected, costs.SECOND_ORDER_SOLVES)
            account.was_transposed = transpose
        solution = self._with_own_factors(account, rhs, transpose, tolerance)
        if solution is None:
            with self._lock:
                solution = self._rent_or_buy(account, rhs, transpose, tolerance, inexact)
        return solution

    def _with_own_factors(
        self, account: Account, rhs: np.ndarray, transpose: bool, tolerance: float
    ) -> np.ndarray | None:
        factors = account.factors
        if factors is None:
            return None
        return account.matrix.solve_checked(
            factors.approximate, factors.scaling, rhs, transpose, tolerance
        )

    def _rent_or_buy(
        self, account: Account, rhs: np.ndarray, transpose: bool, tolerance: float, inexact: bool
    ) -> np.ndarray:
        method, matrix = self._method, account.matrix
        always = costs.ALWAYS_FACTORIZE if self._nonlinear else costs.ALWAYS_FACTORIZE_LINEAR
        if (
            not isinstance(method, Multifrontal)
            or self._options.direct
            or method.cost.factor <= always
        ):
            return self._buy(account, rhs, transpose, tolerance, None)
        # The preconditioners are in the cache like everything else, and may have been evicted.
        self.entry = entry = CACHE.entry((self,), None)
        market = entry.value or Market(self._pattern)
        CACHE.fill(entry, market)
        try:
            self._constants_test(matrix.data, matrix.scaling.rows)
            solution = self._rent(market, method.cost, account, rhs, transpose, tolerance, inexact)
            if solution is None:
                market.release_factors()
                CACHE.charge(entry, market.parts(), account.entry)
                solution = self._buy(account, rhs, transpose, tolerance, entry)
                assert account.factors is not None
                market.note_purchase(account.factors, method.cost)
        finally:
            CACHE.charge(entry, market.parts(), account.entry)
        return solution

    def _rent(
        self,
        market: Market,
        direct: costs.Direct,
        account: Account,
        rhs: np.ndarray,
        transpose: bool,
        tolerance: float,
        inexact: bool,
    ) -> np.ndarray | None:
        """Try the cheapest iteration, then the next, until factorising looks better."""
        matrix, columns = account.matrix, rhs.size // len(rhs)
        own_solve = direct.solve * (1 + costs.BATCH_SHARE * (columns - 1))
        to_come = 1 if inexact else max(account.expected - account.solves[0] + 1, 1)
        budget = max(active_memory_limit(), DEFAULT_MEMORY_LIMIT)
        too_large = direct.nbytes > costs.LARGEST_FACTOR_SHARE * budget
        modest = market.is_new and not inexact and direct.factor <= costs.MODEST_FACTORIZATION
        factor = direct.factor * (costs.OVERSIZE_PENALTY if too_large else 1)
        # Factors for every step of a long loop would take many times the memory of its states.
        hoarding = (len(self._bought) + 1) * direct.nbytes > max(
            costs.HOARDED_BYTES, costs.HOARDED_FACTORS * direct.nbytes
        )
        factor *= costs.HOARDING_PENALTY if hoarding else 1
        wasted = 0.0
        for _ in range(costs.MOST_TRIALS):
            rental, price, share = market.cheapest(matrix, direct, columns, transpose, tolerance)
            if rental is None or wasted > factor:
                return None
            if price > costs.CHEAP_RENT * own_solve:
                due = price - own_solve + share
                if modest or (due if too_large else account.rent + to_come * due) >= factor:
                    return None
            allowance = costs.allowance(price, factor + own_solve) / rental.iteration
            limit = self._options.linear_max_iterations
            meter = Meter(
                allowance + costs.FREE_ITERATIONS, costs.MOST_ITERATIONS if limit is None else limit
            )
            solution = rental.solve(matrix, rhs, transpose, tolerance, meter)
            spent = meter.work * rental.iteration
            outcome = "failed" if solution is None else "converged"
            _log.log(self._level, "%s %s in %d iterations", rental.name, outcome, meter.iterations)
            if solution is not None:
                account.rent += max(spent - own_solve, 0.0)
                return solution
            wasted += spent + rental.setup
        return None

    def _buy(
        self,
        account: Account,
        rhs: np.ndarray,
        transpose: bool,
        tolerance: float,
        spared: Entry | None,
    ) -> np.ndarray:
        matrix = account.matrix
        factors, solution = factorize_and_solve(self._method, matrix, rhs, transpose, tolerance)
        account.factors = factors
        self._bought.add(account)
        _log.log(self._level, "%s of %d unknowns", factors.name, matrix.pattern.size)
        CACHE.charge(account.entry, (*account.parts, factors), spared)
        return solution
