"""The discretisation error of a recorded goal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from adjointfem.blocks.solve import SolveBlock
from adjointfem.errors import InputError
from adjointfem.estimation import stepping
from adjointfem.estimation.enrichment import Enrichment
from adjointfem.estimation.geometry import BoundaryError
from adjointfem.estimation.indicators import Indicators
from adjointfem.estimation.jumps import remaining_error
from adjointfem.estimation.recording import Comparison, Recording, check_leaks, is_step
from adjointfem.estimation.spaces import primal
from adjointfem.estimation.survey import form_of
from adjointfem.estimation.twin import SAME_LAYOUT, Kind, Twin
from adjointfem.fem.space import field_offsets
from adjointfem.kernels.elements import Element, Field
from adjointfem.model.function import Function
from adjointfem.model.mesh import Mesh
from adjointfem.model.space import space_on
from adjointfem.tape.abstract_functional import AbstractReducedFunctional
from adjointfem.tape.block import Batches, State, Value
from adjointfem.tape.recording import no_annotations
from adjointfem.tape.tape import Tape
from adjointfem.tape.version import Version

MAX_ENRICHMENT = 4


@dataclass(frozen=True, kw_only=True)
class ErrorEstimate:
    """``value`` = ``space`` + ``time`` estimates J(exact) − J, where J is ``goal``.

    ``indicators`` is a DG0 function whose dofs add up to ``space``. ``space_by_step`` and
    ``time_by_step`` add up to their parts, and ``step_indicators`` to ``indicators``. ``dofs``
    counts the unknowns of the largest solve. ``resolves_data`` is false if the mesh seems to miss a
    small source or a small region of the goal.
    """

    goal: float
    space: float
    time: float
    dofs: int
    resolves_data: bool
    indicators: Function = field(repr=False)
    space_by_step: np.ndarray = field(repr=False)
    time_by_step: np.ndarray = field(repr=False)
    step_indicators: list[Function] = field(repr=False)
    element: Element = field(repr=False)

    @property
    def value(self) -> float:
        return self.space + self.time

    def __str__(self) -> str:
        parts = f" (space {self.space:+.3e}, time {self.time:+.3e})" if self.time else ""
        parts += "" if self.resolves_data else ", but the mesh seems to miss some of the data"
        return f"J = {self.goal:.10g} with {self.dofs:,} dofs; exact - J = {self.value:+.3e}{parts}"


@no_annotations
def estimate_error(
    J: Any,
    *,
    tape: Tape | None = None,
    project: Any = None,
    enrichment: int = 1,
    by_step: bool = False,
) -> ErrorEstimate:
    """Estimate J(exact) − J for a number J that was computed while recording.

    The recorded model is run again with every degree raised by ``enrichment``, and its adjoint
    shares the difference among cells and time steps. ``project``, as for ``mesh.refine``, adds the
    error of approximating a curved boundary. ``by_step`` keeps the cell indicators of each step.
    """
    if isinstance(J, AbstractReducedFunctional):
        raise InputError(
            "estimate_error takes the goal J itself. For the error in the minimum of a "
            "ReducedFunctional, use estimate_optimum_error."
        )
    rule = enrichment_of(Recording(J, tape), enrichment)
    return estimate(rule, compared(rule, {}, ()), project=project, by_step=by_step)


def enrichment_of(recording: Recording, degrees: Any) -> Enrichment:
    if not isinstance(degrees, Integral) or not 1 <= int(degrees) <= MAX_ENRICHMENT:
        raise InputError(
            f"enrichment must be a whole number from 1 to {MAX_ENRICHMENT}, not {degrees!r}."
        )
    return Enrichment(recording, int(degrees))


def compared(rule: Enrichment, kinds: Mapping[int, Kind], point: Sequence[Value]) -> Comparison:
    """The recording beside its counterpart on richer spaces."""
    element = _largest_element(rule)
    growth = rule.size(element) / max(field_offsets(rule.domain, element)[-1], 1)
    comparison = Comparison(rule.recording, rule, kinds, point, growth)
    check_leaks(rule.recording, comparison.kinds)
    stepping.warn_of_unseen_time_error(rule.recording)
    return comparison


class _Ledger:
    """Signed shares by cell and by step, and their magnitudes."""

    def __init__(self, cells: int, steps: int, *, keeps_rows: bool) -> None:
        self.cells, self.steps = np.zeros((2, cells)), np.zeros((2, max(steps, 1)))
        self.rows: dict[int, np.ndarray] = {}
        self._keeps_rows = keeps_rows

    def add(self, step: int, shares: np.ndarray) -> None:
        both = np.array([shares, np.abs(shares)])
        self.cells += both
        self.steps[:, step] += both.sum(axis=1)
        if self._keeps_rows:
            self.rows[step] = self.rows.get(step, 0.0) + both

    def mix(self, total: float) -> np.ndarray:
        """Weights for the two rows that spread what the shares lack of ``total``, by magnitude."""
        if not self.cells[1].any():
            self.add(0, np.full(self.cells.shape[1], total / self.cells.shape[1]))
        signed, magnitude = self.cells.sum(axis=1)
        return np.array([1.0, (total - signed) / (magnitude or 1.0)])


def estimate(
    rule: Enrichment,
    comparison: Comparison,
    *,
    project: Any,
    by_step: bool = False,
    scale: float = 1.0,
    of_controls: np.ndarray | None = None,
) -> ErrorEstimate:
    """``of_controls`` are the shares of the sources, if they differ from the recorded ones."""
    recording, domain = rule.recording, rule.domain
    boundary = None if project is None else BoundaryError(rule, project)
    goal, improved = comparison.values()
    steps, space = recording.step_count, improved - goal
    ledger = _Ledger(domain.topology.num_cells, steps, keeps_rows=by_step)
    indicators = Indicators(rule, comparison.kinds)

    def visit(twin: Twin, state: State, adjoints: Batches) -> None:
        nonlocal space
        # What the richer model itself lacks is added to first order.
        further = list(remaining_error(twin, state, adjoints))
        if boundary is not None:
            further += boundary.of_block(twin, state, adjoints)
        space += float(np.sum(further))
        if shares := [*indicators.of_block(twin, state, adjoints), *further]:
            ledger.add(recording.step_of(twin.entry), np.sum(shares, axis=0))

    comparison.visit(visit)
    if of_controls is not None:
        ledger.add(0, of_controls)
    time_by_step = scale * _time_errors(recording)
    mix, element = scale * ledger.mix(space), _largest_element(rule)
    mesh = domain.owner() or Mesh(domain.moved(rule.coordinates))
    cells = space_on(mesh, (Field("DG", domain.topology.cell_type, 0),))
    rows = [ledger.rows.get(step, 0 * ledger.cells) for step in range(steps if by_step else 0)]
    return ErrorEstimate(
        goal=scale * goal,
        space=scale * space,
        time=float(time_by_step.sum()),
        dofs=field_offsets(domain, element)[-1],
        resolves_data=not rule.is_rough or abs(goal) > abs(improved) / 2,
        indicators=Function(cells, Version(mix @ ledger.cells), "error indicators"),
        space_by_step=(mix @ ledger.steps)[:steps],
        time_by_step=time_by_step,
        step_indicators=[Function(cells, Version(mix @ row), "error indicators") for row in rows],
        element=element,
    )


def _time_errors(recording: Recording) -> np.ndarray:
    shares = np.zeros(recording.step_count)
    if not any(map(is_step, recording.entries)):
        return shares
    kinds, point = dict.fromkeys(recording.given, SAME_LAYOUT), list(recording.given.values())
    comparison = Comparison(recording, stepping.AccurateSteps(), kinds, point, 1.0)
    goal, improved = comparison.values()

    def visit(twin: Twin, state: State, adjoints: Batches) -> None:
        if is_step(twin.entry):
            shares[recording.step_of(twin.entry)] += stepping.share_of_step(twin, state, adjoints)

    comparison.visit(visit)
    weights = np.abs(shares) if shares.any() else np.ones(len(shares))
    return np.asarray(shares + (improved - goal - shares.sum()) * weights / weights.sum())


def _largest_element(rule: Enrichment) -> Element:
    """That of the largest solve or, without a solve, of the largest field."""
    blocks = {entry.block: None for entry in rule.recording.entries}
    solves = [block for block in blocks if isinstance(block, SolveBlock)]
    templates = [form.template for block in solves or blocks if (form := form_of(block))]
    elements = [
        e for t in templates for e in (t.arguments if solves else t.slots[1:] + t.arguments)
    ]
    return max(map(primal, elements), key=lambda e: field_offsets(rule.domain, e)[-1], default=())
