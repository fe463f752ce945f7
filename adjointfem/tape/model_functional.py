"""A functional that can record its model again."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from adjointfem.errors import BranchError, InputError
from adjointfem.linalg.accounting import accounting
from adjointfem.tape import audit
from adjointfem.tape.abstract_functional import AbstractReducedFunctional
from adjointfem.tape.arguments import checked_point
from adjointfem.tape.block import Batch, Batches, Value
from adjointfem.tape.control import Control, ControlList
from adjointfem.tape.functional import ReducedFunctional, as_controls
from adjointfem.tape.meter import Statistics
from adjointfem.tape.numbers import AdjArray, AdjFloat
from adjointfem.tape.program import Program
from adjointfem.tape.replay import StateVisitor
from adjointfem.tape.tape import Tape


class _Branch(ReducedFunctional):
    """One path through a model. It may well be constant, or leave controls out."""

    def _audit(self, program: Program) -> None:
        audit.check_overwrites(program)
        audit.warn_of_conversions(program)


class ModelFunctional(AbstractReducedFunctional):
    """J = model(m). It replays the last recording, and records again when that no longer fits.

    The model gets new objects like ``m0`` on a tape of its own, which is its working tape.
    """

    def __init__(self, model: Callable[[Any], Any], m0: Any) -> None:
        if not callable(model):
            raise InputError(f"from_model needs a function J = model(m), not {model!r}.")
        self.model = model
        listed = isinstance(m0, list | tuple)
        self.controls = ControlList(as_controls([_taped(m) for m in m0] if listed else _taped(m0)))
        self.statistics = Statistics()
        self.recordings = 0
        self._branch = self._record([control.initial_value() for control in self.controls])
        self.output_space = self._branch.output_space
        program = self._branch._replay.program
        if not any(program.needed[slot] for slot in program.graph.source_slots):
            audit.check_dependence(program, self.controls.names())
        self.statistics.reset()

    @property
    def tape(self) -> Tape:
        """The tape of the current recording."""
        return self._branch.tape

    @property
    def branch(self) -> ReducedFunctional:
        """The functional of the current recording."""
        return self._branch

    @property
    def point(self) -> list[Value]:
        return self._branch.point

    def evaluate_values(self, values: Sequence[Value]) -> Value:
        point = checked_point(self.controls, values)
        try:
            return self._branch.evaluate_values(point)
        except BranchError:
            pass
        branch = self._record(point)
        if branch.output_space.shape != self.output_space.shape:
            raise BranchError(
                f"The model returned shape {branch.output_space.shape} at this point, and shape "
                f"{self.output_space.shape} before."
            )
        value = branch.evaluate_values(point)
        self._branch = branch
        return value

    def tangent_values(self, batches: Batches) -> Batch:
        return self._branch.tangent_values(batches)

    def adjoint_values(self, seed_batch: Batch) -> list[Batch]:
        return self._branch.adjoint_values(seed_batch)

    def hessian_values(self, batches: Batches, seed: Value | None = None) -> list[Batch]:
        return self._branch.hessian_values(batches, seed)

    def visit_states(self, visitor: StateVisitor) -> None:
        """As ``ReducedFunctional.visit_states``, on the current recording."""
        self._branch.visit_states(visitor)

    def _record(self, point: Sequence[Value]) -> _Branch:
        arguments = [c.space.primal(value) for c, value in zip(self.controls, point, strict=True)]
        controls = [Control(argument) for argument in arguments]
        with Tape() as tape, accounting(self.statistics):
            output = _taped(self.model(self.controls.delist(arguments)))
            branch = _Branch(output, controls, tape=tape)
        branch._replay.statistics = self.statistics
        self.statistics.forward_steps += max(len(tape.step_boundaries) - 1, 0)
        self.recordings += 1
        return branch


def _taped(given: Any) -> Any:
    if isinstance(given, np.ndarray):
        return AdjArray(given)
    return AdjFloat(float(given)) if type(given) in (int, float, np.float64) else given
