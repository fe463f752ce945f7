"""A comparison that steered the user's program, as a block without outputs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from adjointfem.errors import BranchError
from adjointfem.tape.block import Block, Value
from adjointfem.tape.history import Site, describe_site


class Comparison(Block):
    """Checks on replay that ``compare(*inputs)`` comes out as it did when it was recorded."""

    is_listed = False

    def __init__(
        self, compare: Callable[..., Any], outcome: Any, description: str, site: Site
    ) -> None:
        self.compare = compare
        self.outcome = outcome.copy() if isinstance(outcome, np.ndarray) else outcome
        self.description = description
        self.site = site

    def is_differentiable(self, index: int) -> bool:
        return False

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        outcome = self.compare(*inputs)
        if outcome is not self.outcome and not np.array_equal(outcome, self.outcome):
            operands = ", ".join(np.array2string(np.asarray(x), threshold=8) for x in inputs)
            raise BranchError(
                f"The comparison '{self.description}' at {describe_site(self.site)} was "
                f"{self.outcome} when it was recorded and is {outcome} at this point (on "
                f"{operands}), so the program would take another path. Use "
                "ReducedFunctional.from_model, which records again, or numpy.where."
            )
        return ()
