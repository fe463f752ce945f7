"""Where a functional stands."""

from collections.abc import Sequence

import numpy as np

from adjointfem.tape.abstract_functional import AbstractReducedFunctional
from adjointfem.tape.block import Value
from adjointfem.tape.functional import ReducedFunctional


def are_equal(first: Sequence[Value], second: Sequence[Value]) -> bool:
    return all(a is b or np.array_equal(a, b) for a, b in zip(first, second, strict=True))


def return_to(rf: AbstractReducedFunctional, point: Sequence[Value]) -> None:
    """Move to a point, unless the functional is still there."""
    if not are_equal(rf.point, point):
        rf.evaluate_values(point)


def parameter_values(rf: AbstractReducedFunctional) -> list[Value]:
    """All that ``update_parameters`` can change, also in an ensemble's members."""
    if isinstance(rf, ReducedFunctional):
        return [parameter.space.unwrap(rf.value_of(parameter)) for parameter in rf.parameters]
    return [value for member in getattr(rf, "local", ()) for value in parameter_values(member)]
