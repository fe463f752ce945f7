"""The stopping test of the Krylov methods, and the count of their work."""

from math import inf, log10

from adjointfem.linalg.accounting import active_usages


class Meter:
    """Watches the iterations of one solve, which may start several times.

    ``allowance`` is the work that it may do, in iterations on one right-hand side, and ``limit``
    the iterations of any one start. ``work`` and ``digits`` are what it has spent and gained.
    """

    def __init__(self, allowance: float, limit: float) -> None:
        self.tolerance = 1.0
        self.converged = False
        self.iterations = 0
        self.work = self.digits = 0.0
        self.allowance = allowance
        self._limit = limit
        self.start(1.0)

    def start(self, weight: float) -> None:
        """Begin on a residual of norm 1, with iterations that cost ``weight`` each."""
        self._weight = weight
        self._count = 0
        self._best = 1.0

    def stop(self, residual: float) -> bool:
        """Count an iteration, and say whether it was the last."""
        self._count += 1
        self.work += self._weight
        self._best = min(self._best, residual)
        # With a margin, since the true residual differs a little from the recursive one.
        self.converged = residual <= 0.9 * self.tolerance
        hopeless = self._count * self._weight > self.allowance / 3 and (
            self._best > self.tolerance**0.1
        )
        exhausted = self.work >= self.allowance or self._count >= self._limit
        if not (self.converged or hopeless or exhausted) and residual < inf:
            return False
        self.digits -= self._weight * log10(max(self._best, 1e-16))
        self.iterations += self._count
        for usage in active_usages():
            usage.iterations += self._count
        return True
