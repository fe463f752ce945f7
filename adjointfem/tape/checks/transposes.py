"""Tests that need no step size: the adjoint is the tangent's transpose, the Hessian its own."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from adjointfem.tape.abstract_functional import AbstractReducedFunctional
from adjointfem.tape.block import Value
from adjointfem.tape.checks.probing import OUTSIDE_DOMAIN, Probe, pairing, probing


def dot_product_test(
    rf: AbstractReducedFunctional, m: Any = None, h: Any = None, *, seed: int = 0
) -> float:
    """The relative mismatch of ⟨w, J'h⟩ and ⟨J'ᵀw, h⟩, which is rounding if the two rules agree.

    m is by default the current point, and h a random direction. rf is left at the point it had.
    """
    with probing(rf, m, seed) as probe:
        return transpose_mismatch(probe, probe.direction() if h is None else rf.controls.unwrap(h))


def transpose_mismatch(probe: Probe, direction: Sequence[Value]) -> float:
    """As `dot_product_test`."""

    def compare(point: Sequence[Value]) -> tuple[float, float]:
        forward = pairing([probe.weights], [probe.tangent(direction, point)])
        reverse = pairing(probe.gradient(point), direction)
        return abs(forward[0] - reverse[0]), max(forward[1], reverse[1])

    difference, size = compare(probe.point)
    if difference > 1e-11 * size:
        # At a stationary point both sides are rounding. A point nearby then supplies the scale.
        with suppress(*OUTSIDE_DOMAIN):
            near_difference, near_size = compare(probe.moved(probe.direction(), 0.01))
            if near_size > 100 * size:
                return max(difference, near_difference) / near_size
    return difference / size if difference else 0.0


def symmetry_mismatch(probe: Probe, first: Sequence[Value], second: Sequence[Value]) -> float:
    """The relative mismatch of ⟨J''h, k⟩ and ⟨J''k, h⟩."""
    one, other = pairing(probe.hessian(first), second), pairing(probe.hessian(second), first)
    # The Hessian of a linear map may be all rounding, so the slope sets a least size.
    size = max(one[1], other[1], 1e-4 * pairing(probe.gradient(), first)[1])
    return abs(one[0] - other[0]) / size if size else 0.0
