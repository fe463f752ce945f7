"""The error of the time steps, against a far more accurate method on the recorded spaces."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import polynomial

from adjointfem.blocks.dirichlet import BoundaryValues, Condition
from adjointfem.blocks.solve import SolveBlock
from adjointfem.blocks.theta import ThetaStep
from adjointfem.estimation.recording import Recording, is_step
from adjointfem.estimation.twin import Improvement, Kind, Twin
from adjointfem.fem.operator import operator_of
from adjointfem.kernels.structure import UNKNOWN
from adjointfem.tape import audit
from adjointfem.tape.block import Batches, Block, State, Value
from adjointfem.tape.copy import Copy
from adjointfem.tape.history import Entry
from adjointfem.tape.version import Version

# The L-stable, stiffly accurate SDIRK method of order 4, whose diagonal entries are all 1/4.
_DIAGONAL = 1 / 4
_BELOW_DIAGONAL = (
    (),
    (1 / 2,),
    (17 / 50, -1 / 25),
    (371 / 1360, -137 / 2720, 15 / 544),
    (25 / 24, -49 / 48, 125 / 16, -85 / 12),
)
_SUBSTEPS = 2


@cache
def _boundary_rule() -> tuple[np.ndarray, np.ndarray]:
    """Times in a step, and the matrix from boundary values at them to those of the stages.

    Exact boundary values would not fit the stages' first-order errors, which lowers the method's
    order. So the method integrates the values' rate of change instead.
    """
    tableau = np.array([[*row, _DIAGONAL, *[0] * (4 - len(row))] for row in _BELOW_DIAGONAL])
    times = np.linspace(0, 1, 5)
    basis = np.linalg.inv(polynomial.polyvander(times, 4))
    rates = polynomial.polyval(tableau.sum(axis=1), polynomial.polyder(basis)).T
    return times, np.eye(5)[0] + tableau @ rates


class AccurateStep(Block):
    """A theta step's interval, crossed in stages that are implicit Euler steps of one size.

    Its adjoint is that of the theta step, which serves as well to share the error among steps.
    """

    def __init__(self, step: ThetaStep) -> None:
        self._step = step

    @cached_property
    def _euler(self) -> SolveBlock:
        """It takes the values of the constrained dofs as one input."""
        step, old, residual = self._step, self._step.operator, self._step.stage.residual
        jacobian, bases = residual.form.gradient(UNKNOWN), (old.nullspace, old.transpose_nullspace)
        dofs = step.boundary.dofs
        given = Condition(Copy(), 1, dofs.shape, dofs, np.arange(len(dofs)), 0, None, ())
        return SolveBlock(
            residual,
            BoundaryValues([given]),
            operator_of(jacobian, dofs, old.options, *bases),
            has_load=step.load_input is not None,
            is_linear=residual.form.template.is_affine,
            space=step.space,
        )

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        step, stage = self._step, self._step.stage
        size, u = inputs[stage.size] / _SUBSTEPS, inputs[stage.old]
        load = [] if step.load_input is None else [inputs[step.load_input]]
        times, to_stages = _boundary_rule()

        def at(time: float) -> list[Value]:
            """The inputs at a time that is counted in substeps from the step's end."""
            return [x + size * time if n in stage.times else x for n, x in enumerate(inputs)]

        for begin in range(-_SUBSTEPS, 0):
            samples = [step.boundary.evaluate(at(begin + t)[step.boundary_inputs]) for t in times]
            start, changes = u, list[np.ndarray]()
            for row, boundary in zip(_BELOW_DIAGONAL, to_stages @ np.vstack(samples), strict=True):
                values = at(begin + sum(row) + _DIAGONAL)
                old = start + sum(a * change for a, change in zip(row, changes, strict=True))
                values[stage.old] = Version(old).value
                operands = [_DIAGONAL * size if n is None else values[n] for n in stage.operands]
                (u,) = self._euler.evaluate([*operands, boundary, *load, u])
                changes.append((u - old) / _DIAGONAL)
        return [u]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        return self._step.adjoint(state, adjoints, wanted)


class AccurateSteps:
    """The rule that improves theta steps and nothing else."""

    def __init__(self) -> None:
        self._made: dict[Block, Improvement] = {}

    def __call__(self, entry: Entry, kinds: tuple[Kind | None, ...]) -> Improvement | None:
        block = entry.block
        if isinstance(block, ThetaStep):
            return self._made.setdefault(block, Improvement(AccurateStep(block)))
        return Improvement(block) if any(kinds) else None


def share_of_step(twin: Twin, state: State, adjoints: Batches) -> float:
    """ȳ·δy − x̄·δx: the step's local error, weighted by the adjoint."""
    recorded, improved = state.memo["recorded"], state.memo["improved"]
    inputs = zip(state.memo["gradients"], improved.inputs, recorded.inputs, strict=True)
    inherited = sum(np.vdot(row, new - old) for row, new, old in inputs if row is not None)
    change = improved.outputs[0] - recorded.outputs[0]
    return float(np.vdot(np.asarray(adjoints[0]), change) - inherited)


def warn_of_unseen_time_error(recording: Recording) -> None:
    """The tape shows the passing of time only through ThetaMethod's own time."""
    steps = [entry for entry in recording.entries if is_step(entry)]
    solves = [entry for entry in recording.entries if isinstance(entry.block, SolveBlock)]
    if not steps and len({recording.step_of(entry) for entry in solves}) > 1:
        audit.warn(
            f"{solves[-1]} is in a time loop without ThetaMethod, so its scheme counts as exact "
            "and the estimate is that of the error in space alone."
        )
    previous: dict[Block, Entry] = {}
    for entry in steps:
        block = entry.block
        assert isinstance(block, ThetaStep)
        stage, before = block.stage, previous.get(block, entry)
        previous[block] = entry
        last = block.boundary_inputs.stop + (block.load_input is not None)
        data = {*stage.operands, *range(block.form_inputs, last)} - {stage.old, stage.size}
        for index in data.difference(stage.times):
            if index is not None and _differ(recording, before.inputs[index], entry.inputs[index]):
                audit.warn(
                    f"Data of {entry} change between its steps. The estimate holds them fixed "
                    "within each step, so it misses the error of sampling them in time. If they "
                    "stand for smooth functions, write them as expressions in ThetaMethod's time."
                )
                return


def _differ(recording: Recording, *numbers: int) -> bool:
    first, second = map(recording.original, numbers)
    values: list[Value] = [recording.history.values.get(number) for number in (first, second)]
    return first != second and (values[0] is None or not np.array_equal(*values))
