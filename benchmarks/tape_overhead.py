"""The tape's own cost for each entry, and the time to generate a schedule of a million steps."""

import argparse
import time

import numpy as np

from adjointfem import AdjFloat, Control, ReducedFunctional, Revolve, Tape
from adjointfem.tape import Block
from adjointfem.tape.numbers import wrap
from adjointfem.tape.recording import record


class Idle(Block):
    """Passes its first argument on, so that only the tape's work is timed."""

    def evaluate(self, inputs):
        return inputs[:1]

    def tangent(self, state, tangents):
        return tangents[:1]

    def adjoint(self, state, adjoints, wanted):
        return [adjoints[0], None]

    def second_order(self, state, input_tangents, output_tangents, adjoints, seconds, wanted):
        return [np.zeros(1), None]


def timed(label, count, unit, call):
    start = time.perf_counter()
    result = call()
    print(f"{label:42s} {(time.perf_counter() - start) / count:8.2f} {unit}")
    return result


def recording(control, entries):
    block, first = Idle(), control.tape_version()
    last = first
    for _ in range(entries):
        (last,) = record(block, [last, first])
    return wrap(last)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=10_000)
    parser.add_argument("--steps", type=int, default=1_000_000)
    options = parser.parse_args()
    each, a = (options.entries * 1e-6, "µs an entry"), AdjFloat(1.0)
    with Tape():
        J = timed("recording", *each, lambda: recording(a, options.entries))
        rf = timed("building the functional", *each, lambda: ReducedFunctional(J, Control(a)))
    timed("value", *each, lambda: rf(2.0))
    timed("gradient", *each, rf.derivative)
    timed("tangent", *each, lambda: rf.tlm(1.0))
    timed("Hessian action", *each, lambda: rf.hessian(1.0))
    steps = options.steps
    for schedule in (Revolve(steps, 20), Revolve(None, 20), Revolve(steps, 5, on_disk=50)):
        timed(repr(schedule), 1, "s", lambda s=schedule: sum(1 for _ in s.actions(steps)))


if __name__ == "__main__":
    main()
