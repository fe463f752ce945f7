"""Operations that users differentiate by hand: a decorator, and their own subclasses of Block."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from adjointfem.errors import InputError, TapeError
from adjointfem.tape.block import Batch, Batches, Block, State, Value, total
from adjointfem.tape.guarded import GuardedBlock
from adjointfem.tape.numbers import as_version, wrap
from adjointfem.tape.protocol import Taped
from adjointfem.tape.recording import record

Rule = Callable[..., Any]


def apply_block(block: Block, *operands: Any) -> Any:
    """Runs and records a block on numbers and arrays. Several outputs come as a tuple."""
    if not isinstance(block, Block):
        raise InputError(f"apply_block takes an instance of Block, not {block!r}.")
    outputs = record(GuardedBlock(block), [as_version(operand) for operand in operands])
    return _one_or_tuple([wrap(version) for version in outputs])


class differentiable:
    """Makes one block of a function that the tape cannot see into.

    The function takes plain numbers and arrays, and returns one or a tuple of them. It must be
    pure, since replays call it again. Give its derivatives with the decorators `tangent`,
    `adjoint` and `hessian`. In those rules x, dx and the results in x's space are tuples if the
    function has several arguments; y and y_bar are if it has several results. Keyword arguments
    are fixed settings, which the rules get too.
    """

    def __init__(self, function: Rule) -> None:
        self._rules: dict[str, Rule] = {"value": function}
        self._name = getattr(function, "__name__", type(function).__name__)
        functools.update_wrapper(self, function, updated=())

    def tangent(self, rule: Rule) -> Rule:
        """Registers rule(x, y, dx) = f'(x) dx."""
        return self._register("tangent", rule)

    def adjoint(self, rule: Rule) -> Rule:
        """Registers rule(x, y, y_bar) = f'(x)ᵀ y_bar."""
        return self._register("adjoint", rule)

    def hessian(self, rule: Rule) -> Rule:
        """Registers rule(x, y, dx, y_bar) = (f''(x) dx)ᵀ y_bar."""
        return self._register("hessian", rule)

    def __call__(self, *operands: Any, **settings: Any) -> Any:
        for key, setting in settings.items():
            if isinstance(setting, Taped):
                raise InputError(
                    f"The keyword argument '{key}' of {self._name} is taped, but keywords are "
                    "fixed settings with no derivative. Pass it by position, or pass its .value."
                )
        fixed = {key: _private(setting) for key, setting in settings.items()}
        return apply_block(_FunctionBlock(self._name, self._rules, fixed), *operands)

    def _register(self, kind: str, rule: Rule) -> Rule:
        self._rules[kind] = rule
        return rule


class _FunctionBlock(Block):
    """Calls a user's rules once for each direction, with zeros in place of None."""

    def __init__(self, name: str, rules: dict[str, Rule], settings: dict[str, Any]) -> None:
        self._name = name
        self._rules = rules
        self._settings = settings

    @property
    def name(self) -> str:
        return self._name

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        result = self._rules["value"](*map(_private, inputs), **self._settings)
        return result if isinstance(result, tuple) else (result,)

    def tangent(self, state: State, tangents: Batches) -> Batches:
        rows = [[row] for row in _rows(tangents, state.inputs)]
        return self._run("tangent", state, rows, [True] * len(state.outputs))

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        rows = [[row] for row in _rows(adjoints, state.outputs)]
        return self._run("adjoint", state, rows, wanted)

    def second_order(
        self,
        state: State,
        input_tangents: Batches,
        output_tangents: Batches,
        adjoints: Batches,
        second_adjoints: Batches,
        wanted: Sequence[bool],
    ) -> Batches:
        linear = self.adjoint(state, second_adjoints, wanted)
        rows = [
            [tangent, adjoint]
            for tangent in _rows(input_tangents, state.inputs)
            for adjoint in _rows(adjoints, state.outputs)
        ]
        curvature = self._run("hessian", state, rows, wanted)
        return [total(terms) for terms in zip(linear, curvature, strict=True)]

    def _run(
        self, kind: str, state: State, rows: list[list[list[Value]]], wanted: Sequence[bool]
    ) -> Batches:
        if not rows:
            return [None] * len(wanted)
        if kind not in self._rules:
            raise TapeError(
                f"The block {self.name} has no '{kind}' rule, and this derivative needs it. "
                f"Supply one with @{self.name}.{kind}."
            )
        results = [self._call(kind, [state.inputs, state.outputs, *row], wanted) for row in rows]
        return [
            np.array(column) if needed else None
            for column, needed in zip(zip(*results, strict=True), wanted, strict=True)
        ]

    def _call(self, kind: str, groups: list[Sequence[Value]], wanted: Sequence[bool]) -> list[Any]:
        arguments = [_one_or_tuple([_private(value) for value in group]) for group in groups]
        result = self._rules[kind](*arguments, **self._settings)
        parts = result if isinstance(result, tuple) else (result,)
        if len(parts) != len(wanted):
            raise TapeError(
                f"The '{kind}' rule of {self.name} must return a tuple of {len(wanted)}, one for "
                f"each {'result' if kind == 'tangent' else 'argument'}, but gave {len(parts)}."
            )
        for position, (part, needed) in enumerate(zip(parts, wanted, strict=True)):
            if needed and part is None:
                raise TapeError(
                    f"The '{kind}' rule of {self.name} gave None in position {position}, and this "
                    "derivative needs it. If it is zero, return zeros."
                )
        return [_private(part) for part in parts]


def _rows(batches: Batches, values: Sequence[Value]) -> list[list[Batch]]:
    count = max((len(batch) for batch in batches if batch is not None), default=0)
    pairs = list(zip(batches, values, strict=True))
    return [
        [np.zeros_like(value)[()] if batch is None else batch[row] for batch, value in pairs]
        for row in range(count)
    ]


def _private(value: Any) -> Any:
    """Outside routines may write to their arguments, and reuse the buffers that they return."""
    return value.copy() if isinstance(value, np.ndarray) else value


def _one_or_tuple(items: Sequence[Any]) -> Any:
    return items[0] if len(items) == 1 else tuple(items)
