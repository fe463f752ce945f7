"""ReducedFunctional with everything stored: its answers, and the work it does for them."""

import io
import sys

import numpy as np
import pytest
from tape.toy_blocks import Energy, Implicit, Loop, Product, apply, copy, plain, vector

from adjointfem.errors import BranchError, ConvergenceError, InputError
from adjointfem.tape import (
    Control,
    ReducedFunctional,
    Tape,
    compute_derivative,
    compute_gradient,
    compute_hessian,
    compute_tlm,
    meter,
    replay,
)
from adjointfem.tape.numbers import AdjArray, AdjFloat


def monomial(**options):
    """J = a³ b², recorded at (1, 1)."""
    with Tape():
        a, b = AdjFloat(1.0), AdjFloat(1.0)
        return ReducedFunctional(a * a * a * b * b, [Control(a), Control(b)], **options)


def test_value_and_derivatives_at_a_new_point():
    rf = monomial()
    assert plain(rf([2.0, 3.0])) == 72
    assert plain(rf.hessian([1.0, 0.0])) == [108, 72]
    assert plain(rf.derivative()) == [108, 48]
    assert plain(rf.tlm([1.0, -1.0])) == 60
    assert plain(rf.hessian([1.0, 0.0], hessian_input=1.0)) == [216, 120]
    assert plain(rf.derivative_batch([1.0, 2.0])) == [[108, 48], [216, 96]]
    assert plain(rf.tlm_batch([[1, 0], [0, 1]])) == [108, 48]
    assert rf.tlm_batch([]) == rf.hessian_batch([]) == rf.derivative_batch([]) == []
    assert rf.jacobian().tolist() == [[108, 48]]
    assert rf.hessian_matrix().tolist() == [[108, 72], [72, 16]]
    assert [plain(control.control) for control in rf.controls] == [1, 1]


def test_scale_applies_to_everything():
    rf = monomial(scale=-0.5)
    assert plain(rf([2.0, 3.0])) == -36
    assert plain(rf.derivative()) == [-54, -24]
    assert plain(rf.tlm([1, 0])) == -54
    assert plain(rf.hessian([1, 0])) == [-54, -36]


def test_other_components_count_as_fixed():
    rf = monomial(derivative_components=(1,))
    assert plain(rf([2.0, 3.0])) == 72
    assert plain(rf.derivative()) == [0, 48]
    assert rf.hessian_matrix().tolist() == [[0, 0], [0, 16]]
    with pytest.raises(InputError, match="from 0 to 1"):
        monomial(derivative_components=[2])


def test_callbacks():
    seen = []
    rf = monomial(
        eval_cb_post=lambda value, m: seen.append((plain(value), plain(m))),
        derivative_cb_post=lambda value, derivatives, m: [derivatives[0] / value, m[1]],
    )
    rf([2.0, 3.0])
    assert seen == [(72, [2, 3])]
    assert plain(rf.derivative()) == [1.5, 3]
    with pytest.raises(InputError, match="Use eval_cb_post"):
        monomial(eval_cb_pre=print)


def test_drivers():
    with Tape() as tape:
        a = AdjFloat(2.0)
        J = a * a * a
    control = Control(a)
    assert plain(compute_derivative(J, control, tape, 2.0)) == 24
    assert plain(compute_gradient(J, [control])) == [12]
    assert plain(compute_tlm(J, control, 0.5)) == 6
    assert plain(compute_hessian(J, control, 0.5)) == 6


@pytest.mark.parametrize(("rows", "columns"), [(3, 70), (70, 3), (80, 70)])
def test_an_array_output(rows, columns):
    matrix, x, w = vector(0, (rows, columns)), vector(1, columns), vector(2, rows)
    with Tape():
        m = AdjArray(np.ones(columns))
        rf = ReducedFunctional(matrix @ apply(Product(), m, m), Control(m))
    rf(x)
    np.testing.assert_allclose(rf.jacobian(), matrix * 2 * x)
    np.testing.assert_allclose(rf.hessian_matrix(adj_input=w), np.diag(2 * w @ matrix))
    with pytest.raises(InputError, match="needs a seed"):
        rf.derivative()


def test_the_flat_view():
    evaluations = []
    with Tape():
        a, b = AdjFloat(1.0), AdjArray(np.ones((1, 2)))
        controls = [Control(a), Control(b)]
        rf = ReducedFunctional(
            a * np.sum(b * b), controls, eval_cb_post=lambda *given: evaluations.append(given)
        )
        residual = ReducedFunctional(a * b, controls).as_numpy()
    flat, x = rf.as_numpy(), [2, 3, 4]
    assert flat.x0.tolist() == [1, 1, 1]
    assert flat.jac(x).tolist() == [25, 12, 16]
    assert flat.hessp(x, [1, 0, 1]).tolist() == [8, 6, 12] and len(evaluations) == 1
    assert flat.fun(x) == 50 and plain(flat.to_controls(x))[1].tolist() == [[3, 4]]
    assert residual.fun(x).tolist() == [6, 8] and residual.jac(x).tolist() == [[3, 2, 0], [4, 0, 2]]
    with pytest.raises(InputError, match="3 entries"):
        flat.fun([1.0])


def test_a_dense_matrix_that_is_too_large_is_refused():
    loop = Loop(1, size=20_000)
    with pytest.raises(InputError, match="20,000 by 20,000"):
        ReducedFunctional(loop.J, Control(loop.m)).hessian_matrix()


def test_nothing_is_computed_twice():
    loop = Loop(5)
    rf, calls = ReducedFunctional(loop.J, Control(loop.m)), loop.block.calls
    calls.clear()
    rf(vector(0))
    assert not calls
    for _ in range(2):
        rf(vector(1))
        rf.derivative()
        rf.hessian_batch([vector(2), vector(3)])
    assert calls == {"evaluate": 5, "adjoint": 5, "tangent": 10, "second_order": 10}
    assert rf.statistics.forward_steps == 5
    assert loop.tape.last_sweep_times["Implicit"][0] == 10


def test_a_large_gradient_keeps_its_adjoints_once_a_hessian_has_needed_them(monkeypatch):
    monkeypatch.setattr(replay, "NOTES_BYTES", 0)
    loop = Loop(5)
    rf, counts = ReducedFunctional(loop.J, Control(loop.m)), []
    for seed in (1, 2):
        loop.block.calls.clear()
        rf(vector(seed))
        rf.derivative()
        rf.hessian(vector(3))
        counts.append(loop.block.calls["adjoint"])
    assert counts == [10, 5]


def test_other_seeds_do_not_disturb_a_hessian_action():
    loop = Loop(3)
    rf = ReducedFunctional(loop.J, Control(loop.m))
    expected = plain(rf.hessian(vector(1)))
    for disturb in (lambda: rf.derivative(3.0), lambda: rf.derivative_batch([2.0, 5.0])):
        disturb()
        np.testing.assert_array_equal(plain(rf.hessian(vector(1))), expected)


def test_only_what_lies_between_controls_and_output_is_run():
    constant, unused, of_data, guess = (Implicit() for _ in range(4))
    with Tape():
        m, data, other = (AdjArray(vector(seed)) for seed in range(3))
        apply(unused, m, m)
        start = apply(of_data, data, apply(constant, other, other))
        J = apply(Energy(), apply(Implicit(), start, m, apply(guess, m, m)))
        rf = ReducedFunctional(J, Control(m), parameters=[data])
    rf(vector(3))
    rf.hessian(vector(4))
    assert constant.calls == unused.calls == of_data.calls == {"evaluate": 1}
    assert guess.calls == {"evaluate": 2}
    rf.update_parameters([vector(5)])
    assert constant.calls == {"evaluate": 1} and of_data.calls == {"evaluate": 2}


def test_values_that_no_rule_reads_are_freed():
    class Linear(Implicit):
        def derivatives_read_output(self, index):
            return False

    block = Linear()
    with Tape():
        u = m = AdjArray(vector(0))
        for _ in range(20):
            u = apply(block, u, m)
        rf = ReducedFunctional(u, Control(m))
    rf(vector(1))
    assert block.most_alive <= 20 + 2


@pytest.mark.parametrize("error", [ConvergenceError("diverged"), KeyboardInterrupt()])
def test_a_failed_evaluation_leaves_the_point(error):
    class Fragile(Product):
        def evaluate(self, inputs):
            if inputs[0] > 100:
                raise error
            return super().evaluate(inputs)

    with Tape():
        a = AdjFloat(1.0)
        rf = ReducedFunctional(apply(Fragile(), a * a, a), Control(a))
    for point in (1.0, 2.0):
        rf(point)
        with pytest.raises(type(error)):
            rf(20.0)
        assert rf.point == [point] and plain(rf.hessian(1.0)) == 6 * point
        assert plain(rf(point)) == point**3


def test_a_functional_outlives_its_tapes_contents():
    with Tape() as tape:
        a = AdjFloat(1.0)
        square = a * a
        rf = ReducedFunctional(square * a, Control(a))
        assert a < 2
        tape.clear_tape()
        other = ReducedFunctional(a * square, Control(a))
    assert plain(rf(3.0)) == 27 and plain(rf.value_of(Control(square))) == 9
    assert plain(other(3.0)) == 3


def test_the_callers_arrays_are_neither_kept_nor_frozen():
    with Tape():
        m = AdjArray(vector(0))
        rf = ReducedFunctional(apply(Energy(), copy(m)), Control(m))
    x = vector(1)
    rf.evaluate_values([x])
    x[:] = 0
    (gradient,) = rf.adjoint_values(np.ones(1))
    np.testing.assert_array_equal(gradient[0], vector(1))
    assert not gradient.flags.writeable


def test_a_long_tape_needs_no_recursion():
    with Tape():
        J = a = AdjFloat(1.0)
        for _ in range(20_000):
            J = J + a
        rf = ReducedFunctional(J * a, Control(a))
    assert plain(rf(2.0)) == 80_004 and plain(rf.hessian(1.0)) == 40_002


def test_from_model_records_again_only_when_a_branch_flips():
    rf = ReducedFunctional.from_model(lambda a: a * a if a > 0 else (-a if a > -5 else 5), 2.0)
    assert plain(rf(3.0)) == 9 and rf.recordings == 1
    assert plain(rf(-3.0)) == 3 and plain(rf.derivative()) == -1 and rf.recordings == 2
    assert plain(rf(-9.0)) == 5 and plain(rf.derivative()) == plain(rf.hessian(1.0)) == 0
    assert plain(rf(4.0)) == 16 and plain(rf.hessian(1.0)) == 2


def test_from_model_keeps_its_point_when_the_model_fails():
    def model(m):
        if m[0] < 0:
            raise ConvergenceError("diverged")
        return m[1] if m[0] > 5 else m[0] * np.sum(m[1])

    rf = ReducedFunctional.from_model(model, [1.0, np.ones(2)])
    with pytest.raises(ConvergenceError):
        rf([-1.0, np.ones(2)])
    with pytest.raises(BranchError, match="shape"):
        rf([6.0, np.ones(2)])
    assert plain(rf.derivative())[0] == 2


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_slow_sweep_shows_progress_on_a_terminal_only(monkeypatch, is_terminal):
    class Stream(io.StringIO):
        def isatty(self):
            return is_terminal

    monkeypatch.setattr(sys, "stderr", Stream())
    monkeypatch.setattr(meter, "QUIET_SECONDS", -1.0)
    monomial().derivative()
    assert ("reverse sweep" in sys.stderr.getvalue()) == is_terminal
    assert is_terminal or not sys.stderr.getvalue()
