"""A recorded output as a function of its controls."""

import copy
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.tape import audit
from adjointfem.tape.abstract_functional import AbstractReducedFunctional, unwrap_seed
from adjointfem.tape.arguments import checked_directions, checked_point, frozen, locate
from adjointfem.tape.block import Batch, Batches, Block, Value
from adjointfem.tape.control import Control, ControlList
from adjointfem.tape.graph import ON_CONTROLS, ON_PARAMETERS, VARIED, Source, Variation
from adjointfem.tape.history import Entry
from adjointfem.tape.lookup import note_evaluation, value_at
from adjointfem.tape.meter import Statistics
from adjointfem.tape.program import Program
from adjointfem.tape.recording import stop_annotating
from adjointfem.tape.replay import Replay, StateVisitor
from adjointfem.tape.tape import Tape
from adjointfem.tape.version import Version

_REPLACEMENTS = {
    "eval_cb_pre": "eval_cb_post, or update_parameters to change data",
    "derivative_cb_pre": "derivative_components, or derivative_cb_post",
    "hessian_cb_pre": "a function of your own round rf.hessian",
    "hessian_cb_post": "a function of your own round rf.hessian",
    "tlm_cb_pre": "a function of your own round rf.tlm",
    "tlm_cb_post": "a function of your own round rf.tlm",
}


class ReducedFunctional(AbstractReducedFunctional):
    """``scale * functional`` as a function of the controls, replayed from the tape.

    ``parameters`` are recorded data that ``update_parameters`` can change. Controls outside
    ``derivative_components`` count as fixed in every derivative. ``eval_cb_post(value, m)`` runs
    after each evaluation, and ``derivative_cb_post(value, derivatives, values)`` after each
    derivative, which it may replace by returning another list.
    """

    def __init__(
        self,
        functional: Any,
        controls: Control | Sequence[Control],
        *,
        parameters: Any = (),
        derivative_components: Sequence[int] | None = None,
        scale: float = 1.0,
        tape: Tape | None = None,
        eval_cb_post: Callable[..., Any] | None = None,
        derivative_cb_post: Callable[..., Any] | None = None,
        **unsupported: Any,
    ) -> None:
        for name in unsupported:
            remedy = f" Use {_REPLACEMENTS[name]}." if name in _REPLACEMENTS else ""
            raise InputError(f"ReducedFunctional has no option {name!r}.{remedy}")
        self.controls = ControlList(controls)
        self.parameters = ControlList(as_controls(parameters), "parameter")
        if not self.controls:
            raise InputError("A ReducedFunctional needs at least one Control, and was given none.")
        output, self.tape = locate(functional, tape)
        self.functional, self.output_space = functional, functional.tape_space()
        self.scale = frozen(scale, (), "scale")
        self.eval_cb_post, self.derivative_cb_post = eval_cb_post, derivative_cb_post
        self.varied = _components(derivative_components, len(self.controls))
        flags = [ON_CONTROLS | (VARIED if varied else 0) for varied in self.varied]
        flags += [ON_PARAMETERS] * len(self.parameters)
        given = [*self.controls, *self.parameters]
        audit.check_distinct([control.part for control in given], self._names())
        sources = [Source(c.part, flag) for c, flag in zip(given, flags, strict=True)]
        program = Program(self.tape.history, output, sources)
        self._audit(program)
        self._replay = Replay(self.tape, program, [control.initial_value() for control in given])

    @staticmethod
    def from_model(model: Callable[[Any], Any], m0: Any) -> AbstractReducedFunctional:
        """The functional J = model(m), which records the model again whenever a branch flips."""
        from adjointfem.tape.model_functional import ModelFunctional

        return ModelFunctional(model, m0)

    @property
    def statistics(self) -> Statistics:
        """The time steps, factorizations and linear solves that this functional has run."""
        return self._replay.statistics

    @property
    def point(self) -> list[Value]:
        return self._replay.point[: len(self.controls)]

    def evaluate_values(self, values: Sequence[Value]) -> Value:
        point = checked_point(self.controls, values)
        value = self._scaled(self._replay.move(point + self._replay.point[len(point) :]))
        note_evaluation(self._replay)
        if self.eval_cb_post is not None:
            with stop_annotating():
                self.eval_cb_post(self.output_space.primal(value), self.controls.delist(self._m()))
        return value

    def tangent_values(self, batches: Batches) -> Batch:
        return self._scaled(self._replay.tangent(*self._source_tangents(batches)))

    def adjoint_values(self, seed_batch: Batch) -> list[Batch]:
        results = self._replay.adjoint(self._seeds(seed_batch))[: len(self.controls)]
        results = self._without_fixed(results)
        if self.derivative_cb_post is None:
            return results
        rows = [self._after_derivative(row) for row in zip(*results, strict=True)]
        return [np.stack(column) for column in zip(*rows, strict=True)]

    def hessian_values(self, batches: Batches, seed: Value | None = None) -> list[Batch]:
        seeds = self._seeds([unwrap_seed(self.output_space, 1.0) if seed is None else seed])
        return self._replay.hessian(*self._source_tangents(batches), seeds)[: len(self.controls)]

    def value_of(self, control: Control) -> Any:
        """The value that a recorded object, marked by ``Control(u)``, has at the current point."""
        (control,) = as_controls([control])
        return control.space.primal(value_at(control.part, self._replay))

    def update_parameters(self, values: Any) -> None:
        """Give the parameters new values, and evaluate at the current point."""
        if not self.parameters:
            raise InputError("This functional has no parameters. Name them with parameters=...")
        self._replay.move(
            self.point + checked_point(self.parameters, self.parameters.unwrap(values))
        )
        note_evaluation(self._replay)

    def visit_states(self, visitor: StateVisitor) -> None:
        """Call ``visitor(entry, step, state, wanted)`` for each active entry, in forward order.

        The state is complete, at the current point. ``wanted`` marks the inputs that vary.
        """
        self._replay.visit_states(visitor)

    def with_blocks(self, blocks: Mapping[Entry, Block]) -> "ReducedFunctional":
        """An independent functional at the same point, with other blocks in some entries."""
        other, replay = copy.copy(self), self._replay
        history, output, sources = self.tape.history, replay.program.output, replay.program.sources
        program = Program(history, output, sources, variation=Variation(blocks=blocks))
        other._replay = Replay(self.tape, program, replay.point, self.statistics)
        other.eval_cb_post = other.derivative_cb_post = None
        return other

    def sources_and_values(self) -> tuple[Sequence[Source], list[Value]]:
        """The controls and then the parameters, as the graph knows them, and their values now."""
        return self._replay.program.sources, list(self._replay.point)

    def _audit(self, program: Program) -> None:
        audit.check_overwrites(program)
        audit.warn_of_conversions(program)
        audit.check_dependence(program, self._names())
        audit.warn_of_idle_schedule(program)

    def _names(self) -> list[str]:
        return self.controls.names() + self.parameters.names()

    def _m(self) -> list[Any]:
        return [c.space.primal(value) for c, value in zip(self.controls, self.point, strict=True)]

    def _scaled(self, value: Value) -> Value:
        return value if self.scale == 1.0 else Version(self.scale * value).value

    def _seeds(self, rows: Batch) -> Batch:
        return self._scaled(frozen(rows, (len(rows), *self.output_space.shape), "The seed"))

    def _source_tangents(self, batches: Batches) -> tuple[Batches, int]:
        checked, rows = checked_directions(self.controls, batches)
        tangents = [b if varied else None for b, varied in zip(checked, self.varied, strict=True)]
        return tangents + [None] * len(self.parameters), rows

    def _without_fixed(self, batches: Sequence[Batch]) -> list[Batch]:
        pairs = zip(batches, self.varied, strict=True)
        return [batch if varied else np.zeros_like(batch) for batch, varied in pairs]

    def _after_derivative(self, row: Sequence[Value]) -> list[Value]:
        assert self.derivative_cb_post is not None
        spaces = [control.space for control in self.controls]
        derivatives = [space.dual(value) for space, value in zip(spaces, row, strict=True)]
        value = self.output_space.primal(self._scaled(self._replay.output()))
        with stop_annotating():
            returned = self.derivative_cb_post(value, derivatives, self._m())
            returned = derivatives if returned is None else returned
            if not isinstance(returned, list | tuple) or len(returned) != len(spaces):
                raise InputError(
                    f"derivative_cb_post must return a list of {len(spaces)} derivatives, or "
                    f"None, not {returned!r}."
                )
            return [space.unwrap_dual(item) for space, item in zip(spaces, returned, strict=True)]


def as_controls(given: Any) -> Any:
    """Controls, for one or a list of controls or taped objects."""
    if isinstance(given, list | tuple):
        return [item if isinstance(item, Control) else Control(item) for item in given]
    return as_controls([given])[0]


def _components(given: Sequence[int] | None, count: int) -> list[bool]:
    if given is None:
        return [True] * count
    if not isinstance(given, list | tuple | range) or not all(
        isinstance(index, Integral) and 0 <= int(index) < count for index in given
    ):
        raise InputError(
            f"derivative_components={given!r} must list indices of controls, from 0 to {count - 1}."
        )
    chosen = set(given)
    return [index in chosen for index in range(count)]
