"""Small NumPy blocks that count their calls, for testing the sweeps without a PDE."""

import weakref
from collections import Counter

import numpy as np

from adjointfem.checkpointing import Revolve
from adjointfem.tape import Block, LinearBlock, Tape
from adjointfem.tape.copy import Copy
from adjointfem.tape.numbers import AdjArray, wrap
from adjointfem.tape.recording import record

SIZE = 12  # too large for a schedule to keep


def apply(block, *inputs):
    outputs = [wrap(version) for version in record(block, [x.tape_version() for x in inputs])]
    return outputs[0] if len(outputs) == 1 else outputs


def copy(x):
    return apply(Copy(), x)


def vector(seed, size=SIZE):
    return np.random.default_rng(seed).uniform(-1, 1, size)


def plain(taped):
    return [plain(item) for item in taped] if isinstance(taped, list) else taped.value


def _or_zero(batch):
    return 0.0 if batch is None else batch


class Implicit(Block):
    """y = tanh(a x + b), with a third input that only steers, like a solve's initial guess."""

    def __init__(self):
        self.calls = Counter()
        self.alive = 0
        self.most_alive = 0

    def is_differentiable(self, index):
        return index < 2

    def derivatives_read_input(self, index):
        return False

    def evaluate(self, inputs):
        self.calls["evaluate"] += 1
        assert all(value is not None and not value.flags.writeable for value in inputs)
        result = np.tanh(1.1 * inputs[0] + 0.3 * inputs[1])
        self.alive += 1
        self.most_alive = max(self.most_alive, self.alive)
        weakref.finalize(result, self._died)
        return [result]

    def _died(self):
        self.alive -= 1

    def tangent(self, state, tangents):
        self.calls["tangent"] += 1
        assert all(tangent is None for tangent in tangents[2:])
        inner = 1.1 * _or_zero(tangents[0]) + 0.3 * _or_zero(tangents[1])
        return [(1 - state.outputs[0] ** 2) * inner]

    def adjoint(self, state, adjoints, wanted):
        self.calls["adjoint"] += 1
        state.memo["adjoint"] = adjoints[0]
        state.memo["wanted"] = wanted
        return self._spread((1 - state.outputs[0] ** 2) * adjoints[0], wanted)

    def second_order(self, state, input_tangents, output_tangents, adjoints, seconds, wanted):
        self.calls["second_order"] += 1
        (y,) = state.outputs
        assert state.memo["adjoint"] is adjoints[0]
        curvature = -2 * y * _or_zero(output_tangents[0]) * adjoints[0]
        return self._spread((1 - y**2) * _or_zero(seconds[0]) + curvature, wanted)

    def adjoint_solution(self, state, adjoints):
        return (1 - state.outputs[0] ** 2) * adjoints[0][0]

    def _spread(self, inner, wanted):
        return [w * inner if on else None for w, on in zip((1.1, 0.3, 0), wanted, strict=False)]


class Product(Block):
    """y = a b, entry by entry. Its rules read its inputs only."""

    def derivatives_read_output(self, index):
        return False

    def evaluate(self, inputs):
        return [inputs[0] * inputs[1]]

    def tangent(self, state, tangents):
        a, b = state.inputs
        return [_or_zero(tangents[0]) * b + a * _or_zero(tangents[1])]

    def adjoint(self, state, adjoints, wanted):
        return [adjoints[0] * state.inputs[1 - i] if wanted[i] else None for i in (0, 1)]

    def second_order(self, state, input_tangents, output_tangents, adjoints, seconds, wanted):
        rows = max(len(b) for b in (*input_tangents, *seconds) if b is not None)
        zero = np.zeros((rows, *state.inputs[0].shape))
        return [
            zero
            + _or_zero(seconds[0]) * state.inputs[1 - i]
            + _or_zero(adjoints[0]) * _or_zero(input_tangents[1 - i])
            if wanted[i]
            else None
            for i in (0, 1)
        ]


class SumAndDifference(LinearBlock):
    """(a + b, a - b) / 2. Where it can, a rule returns one array twice."""

    def evaluate(self, inputs):
        return [(inputs[0] + inputs[1]) / 2, (inputs[0] - inputs[1]) / 2]

    def tangent(self, state, tangents):
        if tangents[1] is None:
            return [tangents[0] / 2] * 2
        return self.evaluate([_or_zero(tangents[0]), tangents[1]])

    def adjoint(self, state, adjoints, wanted):
        return self.tangent(state, adjoints)


class Energy(Block):
    """y = Σ x² / 2."""

    def evaluate(self, inputs):
        return [inputs[0] @ inputs[0] / 2]

    def tangent(self, state, tangents):
        return [tangents[0] @ state.inputs[0]]

    def adjoint(self, state, adjoints, wanted):
        return [adjoints[0][:, None] * state.inputs[0]]

    def second_order(self, state, input_tangents, output_tangents, adjoints, seconds, wanted):
        first = 0.0 if seconds[0] is None else seconds[0][:, None] * state.inputs[0]
        return [first + adjoints[0][:, None] * _or_zero(input_tangents[0])]


class Loop:
    """A recorded time loop in the usual order: solve, add to J, copy."""

    def __init__(self, steps, schedule=None, *, memory=None, size=SIZE, inner_stage=False):
        self.block = Implicit()
        with Tape() as self.tape:
            if schedule or memory:
                self.tape.enable_checkpointing(schedule, memory=memory)
            self.m = AdjArray(vector(0, size))
            old, self.J = apply(Product(), self.m, self.m), 0.0
            u = old
            for _ in self.tape.timestepper(range(steps)):
                start = apply(self.block, old, self.m) if inner_stage else old
                u = apply(self.block, start, self.m, u)
                self.J = self.J + apply(Energy(), u)
                old = copy(u)
            self.J = self.J * apply(Energy(), u)
        self.u = u


def schedules(steps, directory):
    """One of each kind, as options of ``enable_checkpointing``."""
    return [
        {"schedule": Revolve(steps, 1)},
        {"schedule": Revolve(steps, 3)},
        {"schedule": Revolve(steps, steps + 2)},
        {"schedule": Revolve(None, 2)},
        {"schedule": Revolve(steps // 2 + 1, 3)},
        {"schedule": Revolve(2 * steps, 3)},
        {"schedule": Revolve(steps, 1, on_disk=2, directory=directory)},
        {"schedule": Revolve(None, 0, on_disk=3, directory=directory)},
        {"memory": 80 * 8 * SIZE},
    ]
