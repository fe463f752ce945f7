"""The record of each iteration, and the line that shows it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

log = logging.getLogger("adjointfem.optimize")
if log.level == logging.NOTSET:
    log.setLevel(logging.INFO)


class Iteration(NamedTuple):
    """One row of a result's ``history``. Row 0 is the start.

    ``value`` is the functional. ``gradient_norm`` is the size of the gradient (of the Lagrangian,
    less what the bounds block), about 1 at the start. ``violation`` is the largest relative
    violation of a constraint. ``evaluations`` counts those of the functional so far.
    """

    iteration: int
    value: float
    gradient_norm: float
    violation: float
    evaluations: int

    def line(self, *, constrained: bool) -> str:
        """The progress line."""
        violation = f"  violation {self.violation:.2e}" if constrained else ""
        return (
            f"iteration {self.iteration:4d}  J = {self.value:.9e}  "
            f"gradient {self.gradient_norm:.2e}{violation}  evaluations {self.evaluations}"
        )


@contextmanager
def visible_log() -> Iterator[None]:
    """Show the log on standard error, unless the program has set up logging itself."""
    handler = logging.NullHandler() if log.hasHandlers() else logging.StreamHandler()
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
