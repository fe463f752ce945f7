"""The discretisation error of an optimal cost."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adjointfem.errors import InputError, UnsupportedError
from adjointfem.estimation.enrichment import Enrichment
from adjointfem.estimation.estimate import ErrorEstimate, compared, enrichment_of, estimate
from adjointfem.estimation.indicators import Indicators
from adjointfem.estimation.recording import Comparison, Recording
from adjointfem.estimation.spaces import is_uniform
from adjointfem.estimation.twin import SAME_LAYOUT, Kind
from adjointfem.model.function import Cofunction, Function
from adjointfem.model.space import space_on
from adjointfem.optimize import minimize
from adjointfem.tape.abstract_functional import AbstractReducedFunctional
from adjointfem.tape.block import Batch, Batches, Value
from adjointfem.tape.control import Control, ControlList
from adjointfem.tape.functional import ReducedFunctional
from adjointfem.tape.recording import no_annotations
from adjointfem.tape.version import Version


class _RicherCost(AbstractReducedFunctional):
    """The improved cost as a function of the improved controls, with first derivatives only."""

    def __init__(
        self, rf: ReducedFunctional, controls: list[Control], comparison: Comparison
    ) -> None:
        self.controls, self.output_space = ControlList(controls), rf.output_space
        self._scale, self._comparison, self._replay = rf.scale, comparison, comparison.replay

    @property
    def point(self) -> list[Value]:
        return self._replay.point[: len(self.controls)]

    def evaluate_values(self, values: Sequence[Value]) -> Value:
        point = [Version(np.array(value)[()]).value for value in values]
        self._replay.move(point + self._replay.point[len(point) :])
        return self._scale * np.float64(self._comparison.values()[1])

    def adjoint_values(self, seed_batch: Batch) -> list[Batch]:
        return self._replay.adjoint(self._scale * seed_batch)[: len(self.controls)]

    def tangent_values(self, batches: Batches) -> Batch:
        raise UnsupportedError("The cost on richer spaces has a gradient and no other derivative.")

    def hessian_values(self, batches: Batches, seed: Value | None = None) -> list[Batch]:
        return [self.tangent_values(batches)]


@no_annotations
def estimate_optimum_error(
    rf: ReducedFunctional, *, bounds: Any = None, project: Any = None, enrichment: int = 1
) -> ErrorEstimate:
    """Estimate min J(exact) − J for a functional that ``minimize`` has left at its minimiser.

    The controls are enriched with the states, and the cost is minimised again from there, within
    the same ``bounds``. So the estimate counts the error of the controls' own spaces, and whatever
    the optimiser left undone. ``rf`` stays where it is.
    """
    if not isinstance(rf, ReducedFunctional):
        raise InputError(f"estimate_optimum_error takes a ReducedFunctional, not {rf!r}.")
    sources, point = rf.sources_and_values()
    rule = enrichment_of(Recording(rf.functional, rf.tape, sources, point), enrichment)
    kinds = [_kind(control, rule) for control in rf.controls]
    controls = [_richer_control(*pair, rule) for pair in zip(rf.controls, kinds, strict=True)]
    triples = zip(kinds, point, strict=False)
    start = [rule.embedding(kind.element)(x) if kind.element else x for kind, x in triples]
    numbers = [control.part.version.number for control in rf.controls]
    start = [Version(value).value for value in start]
    comparison = compared(rule, dict(zip(numbers, kinds, strict=True)), start + point[len(start) :])
    cost = _RicherCost(rf, controls, comparison)
    minimize(cost, bounds=_richer_bounds(bounds, rf, controls), options={"disp": False})
    shares, indicators = np.zeros(rule.domain.topology.num_cells), Indicators(rule, {})
    gradients = comparison.replay.adjoint(np.ones(1))
    for kind, old, new, gradient in zip(kinds, start, cost.point, gradients, strict=False):
        shares += indicators.on_cells(kind.element, gradient[0] * (new - old))
    return estimate(rule, comparison, project=project, scale=float(rf.scale), of_controls=shares)


def _kind(control: Control, rule: Enrichment) -> Kind:
    given = control.control
    if control.part.indices is not None or isinstance(given, Cofunction):
        raise UnsupportedError(
            f"{control} is a Cofunction or part of a function, and cannot be enriched on its own. "
            "Make the control a whole Function."
        )
    is_field = isinstance(given, Function) and given.space.domain is rule.domain
    return (
        Kind(given.space.element)
        if is_field and not is_uniform(given.space.element)
        else SAME_LAYOUT
    )


def _richer_control(control: Control, kind: Kind, rule: Enrichment) -> Control:
    if kind.element is None:
        return control
    space = space_on(control.control.space.mesh(), rule.richer(kind.element))
    return Control(Function(space), control.riesz_map if control.riesz_map == "H1" else "L2")


def _richer_bounds(bounds: Any, rf: ReducedFunctional, controls: list[Control]) -> Any:
    """The same nesting of lists, with each function interpolated into its richer space."""
    if isinstance(bounds, list | tuple):
        return type(bounds)(_richer_bounds(item, rf, controls) for item in bounds)
    for old, new in zip(rf.controls, controls, strict=True):
        if (
            isinstance(bounds, Function)
            and new is not old
            and bounds.space.matches(old.control.space)
        ):
            return Function(new.control.space).interpolate(bounds)
    return bounds
