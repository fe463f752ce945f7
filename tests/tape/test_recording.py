"""Tapes, the recording switch and threads."""

import gc
import inspect
import weakref
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from tape.toy_blocks import Energy, Loop, Product, apply, vector

from adjointfem.errors import InputError
from adjointfem.tape import (
    Block,
    Control,
    ReducedFunctional,
    Tape,
    annotate_tape,
    compute_derivative,
    continue_annotation,
    get_working_tape,
    no_annotations,
    pause_annotation,
    set_working_tape,
    stop_annotating,
)
from adjointfem.tape.numbers import AdjArray, AdjFloat
from adjointfem.tape.recording import record_comparison


def test_an_entry_names_its_versions_and_the_users_line():
    with Tape() as tape:
        a = AdjFloat(3.0)
        b, line = a * a, inspect.currentframe().f_lineno
        assert record_comparison(lambda x: x > 0, [b.tape_version()], "b > 0")
    entry, comparison = tape.entries
    assert entry.inputs == (a.tape_version().number,) * 2
    assert entry.outputs == (b.tape_version().number,)
    assert entry.site == (__file__, line)
    assert comparison.outputs == () and tape.get_blocks() == [entry.block]


def test_a_block_that_fails_leaves_the_tape_and_the_switch():
    with Tape() as tape:
        with pytest.raises(NotImplementedError):
            apply(Block(), AdjFloat(1.0))
        assert annotate_tape()
    assert not tape.entries and not tape.history.values


def test_what_a_block_does_inside_is_not_recorded():
    class Inner(Energy):
        def evaluate(self, inputs):
            return super().evaluate([(2 * AdjArray(inputs[0])).value])

    with Tape() as tape:
        m = AdjArray(vector(0))
        ReducedFunctional(apply(Inner(), m), Control(m))(vector(1))
    assert len(tape.entries) == 1


def test_the_switches_nest():
    outer, was_on = get_working_tape(), annotate_tape()
    with Tape() as tape:
        with stop_annotating():
            with Tape() as inner:
                assert get_working_tape() is inner and annotate_tape()
            assert get_working_tape() is tape and not annotate_tape()
        assert not no_annotations(annotate_tape)()
        options = {"annotate": False}
        assert not annotate_tape(options) and not options
        pause_annotation()
        assert not annotate_tape({"annotate": True})
        continue_annotation()
        with set_working_tape() as other:
            assert get_working_tape() is other is not tape
        assert get_working_tape() is tape and annotate_tape()
    assert get_working_tape() is outer and annotate_tape() == was_on


def test_modifies_takes_taped_objects_only():
    with pytest.raises(InputError, match="modifies"):
        stop_annotating(modifies=[1.0])


def test_step_boundaries():
    assert Loop(3).tape.step_boundaries == [1, 5, 9, 13]
    with Tape() as tape:
        a = AdjFloat(1.0)
        for _ in tape.timestepper(range(2)):
            a = a * a
            tape.end_timestep()
        with stop_annotating():
            list(tape.timestepper(range(5)))
    assert tape.step_boundaries == [0, 1, 2]


def test_clearing_gives_a_new_epoch():
    tape = Loop(2).tape
    epoch = tape.epoch
    tape.clear_tape()
    assert tape.epoch is not epoch and not tape.entries and not tape.step_boundaries


def test_threads_record_separately():
    barrier = Barrier(4, timeout=60)

    def work(power):
        assert not annotate_tape()
        continue_annotation()
        product = a = AdjFloat(2.0)
        for step in range(1, 6):
            barrier.wait()
            product = product * a if step < power else product
        return len(get_working_tape().entries), compute_derivative(product, Control(a)).value

    with Tape() as tape, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, [2, 3, 4, 5])) == [(1, 4), (2, 12), (3, 32), (4, 80)]
    assert not tape.entries


def test_a_tape_and_its_functional_go_without_the_collector():
    gc.disable()
    try:
        with Tape() as tape:
            m = AdjArray(vector(0))
            u = apply(Product(), m, m)
            rf = ReducedFunctional(apply(Energy(), u), Control(m))
        rf(vector(1))
        rf.hessian(vector(2))
        references = [weakref.ref(x) for x in (tape, rf, u.tape_version().value)]
        del tape, rf, u
        assert [reference() for reference in references] == [None] * 3
    finally:
        gc.enable()
