"""Where controls may sit, and what is said when a recording cannot give a derivative."""

import inspect
import math

import numpy as np
import pytest
from tape.toy_blocks import Energy, Product, apply, copy, plain, vector

from adjointfem.errors import AdjointFEMWarning, BranchError, InputError, SolverError, TapeError
from adjointfem.tape import Control, NonFiniteError, ReducedFunctional, Tape, stop_annotating
from adjointfem.tape.numbers import AdjArray, AdjFloat, ArraySpace
from adjointfem.tape.protocol import Taped
from adjointfem.tape.recording import note_overwrite


class View(Taped):
    """Some entries of an array, as one field is of a mixed function."""

    def __init__(self, whole, indices):
        self.whole, self.indices = whole, np.array(indices)

    def tape_version(self):
        return self.whole[self.indices].tape_version()

    def tape_space(self):
        return ArraySpace(self.indices.shape)

    def tape_origin(self):
        return self.whole.tape_version(), self.indices


def this_line():
    return f"test_controls.py:{inspect.currentframe().f_back.f_lineno}"


@pytest.fixture(autouse=True)
def tape():
    with Tape() as tape:
        yield tape


def test_a_control_on_an_output_cuts_the_dependency():
    a = AdjFloat(2.0)
    b = a * a
    J = a * b * b
    rf = ReducedFunctional(J, [Control(a), Control(b)])
    assert plain(rf.derivative()) == [16, 16]
    assert plain(rf([3.0, 5.0])) == 75 and plain(rf.hessian([0.0, 1.0])) == [10, 6]
    assert plain(ReducedFunctional(J, Control(a)).derivative()) == 80


def test_a_control_on_a_copy_leaves_the_original():
    a = AdjFloat(2.0)
    b = copy(a)
    rf = ReducedFunctional(a * a * b, Control(b))
    assert plain(rf(5.0)) == 20 and plain(rf.derivative()) == 4


def test_the_output_may_be_the_control():
    a = AdjFloat(2.0)
    rf = ReducedFunctional(a, Control(a))
    assert plain([rf(3.0), rf.derivative(), rf.tlm(2.0), rf.hessian(1.0)]) == [3, 1, 2, 0]


def test_controls_on_parts_of_one_version():
    a = AdjFloat(1.0)
    w = a * np.array([1.0, 2.0, 3.0, 4.0])
    square = apply(Product(), w, w)
    controls = [Control(View(w, [3, 0])), Control(a), Control(View(w, [1]))]
    rf = ReducedFunctional(apply(Energy(), w), controls)
    assert plain(rf([[5.0, 6.0], 2.0, [7.0]])) == (36 + 49 + 36 + 25) / 2
    assert rf.jacobian().tolist() == [[5, 6, 18, 7]]
    assert rf.hessian_matrix().tolist() == np.diag([1, 1, 9, 1]).tolist()
    assert plain(rf.value_of(Control(View(square, [0, 2])))).tolist() == [36, 36]
    of_part = ReducedFunctional(View(square, [2, 3]), controls[:2])
    assert of_part.jacobian().tolist() == [[0, 0, 18], [8, 0, 0]]


def test_duplicates_are_refused():
    w = AdjArray(vector(0))
    J = apply(Energy(), w)
    for first, second in [(w, w), (w, View(w, [0])), (View(w, [1, 2]), View(w, [2]))]:
        with pytest.raises(InputError, match="Control 0 and control 1"):
            ReducedFunctional(J, [Control(first), Control(second)])
    with pytest.raises(InputError, match="Control 0 and parameter 0"):
        ReducedFunctional(J, Control(w), parameters=Control(w))


def test_tape_value_follows_the_functional_evaluated_last():
    a = AdjFloat(1.0)
    control, b = Control(a), a + 1
    first, second = ReducedFunctional(b * b, control), ReducedFunctional(3 * a, control)
    later = Control(b * 10)
    assert plain([control.tape_value(), later.tape_value()]) == [1, 20]
    first(2.0)
    assert plain([control.tape_value(), Control(b).tape_value(), later.tape_value()]) == [2, 3, 30]
    second(5.0)
    del second
    assert plain([control.tape_value(), later.tape_value(), first.value_of(later)]) == [5, 60, 30]


def test_update_moves_only_later_functionals():
    a = AdjFloat(1.0)
    control, J = Control(a), a * a
    before = ReducedFunctional(J, control)
    before(2.0)
    control.update(4.0)
    assert plain(control.tape_value()) == 4 and plain(a) == 1
    assert plain([before.derivative(), ReducedFunctional(J, control).derivative()]) == [4, 8]


def test_one_control_takes_its_value_bare_or_in_a_list():
    for shape in [(), (1,), (2,), (1, 1)]:
        m = AdjArray(np.ones(shape)) if shape else AdjFloat(1.0)
        rf, value = ReducedFunctional(np.sum(m * m), Control(m)), np.full(shape, 2.0)
        for given in (value, [value], value.tolist(), [value.tolist()]):
            assert plain(rf(given)) == 4 * value.size


def test_bad_arguments():
    a = AdjFloat(1.0)
    b = AdjFloat(1.0)
    rf = ReducedFunctional(a * b, [Control(a), Control(b)])
    for call, message in [
        (lambda: Control(1.0), "AdjFloat"),
        (lambda: Control(a, riesz_map="L3"), "'L3'"),
        (lambda: ReducedFunctional(a * a, a), r"Write Control\(m\)"),
        (lambda: ReducedFunctional(a * a, []), "at least one"),
        (lambda: rf(1.0), "list of 2"),
        (lambda: rf([1.0, 2.0, 3.0]), "not 3"),
        (lambda: rf([1.0, math.nan]), "control 1 is not finite"),
        (lambda: rf.tlm([math.inf, 0.0]), "direction of control 0"),
        (lambda: rf.evaluate_values([np.ones(2), 1.0]), r"shape \(2,\)"),
        (lambda: rf.update_parameters([]), "no parameters"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_lost_dependence_is_explained(tape):
    a, unused = AdjFloat(1.0), AdjFloat(2.0)
    with stop_annotating():
        unrecorded = a * a
    with pytest.raises(TapeError, match="never started"):
        ReducedFunctional(unrecorded, Control(a))
    J = a * a
    with pytest.raises(TapeError, match="did not record it"):
        ReducedFunctional(unrecorded, Control(a))
    with pytest.raises(TapeError, match="depends on no control"):
        ReducedFunctional(J, Control(unused))
    with pytest.raises(TapeError, match="is a float"):
        ReducedFunctional(1.0, Control(a))
    with pytest.warns(AdjointFEMWarning, match="control 1") as caught:
        rf = ReducedFunctional(J, [Control(a), Control(unused)])
    assert plain(rf.derivative()) == [2, 0] and caught[0].filename == __file__


def test_only_dependent_conversions_before_the_end_are_warned_of():
    a, other = AdjFloat(1.0), AdjFloat(2.0)
    sine, line = math.sin(a * a) + float(other), this_line()
    J = a * sine
    float(J)
    with pytest.warns(AdjointFEMWarning) as caught:
        ReducedFunctional(J, Control(a))
    (warning,) = caught
    assert line in str(warning.message) and str(warning.message).count("test_controls") == 1


def test_an_overwrite_is_an_error_only_between_control_and_output():
    a = AdjFloat(1.0)
    dependent, first, second, data = a * a, AdjFloat(3.0), AdjFloat(4.0), AdjFloat(5.0)
    note_overwrite(dependent.tape_version(), first.tape_version())
    note_overwrite(first.tape_version(), second.tape_version())
    note_overwrite(AdjFloat(0.0).tape_version(), data.tape_version())
    assert plain(ReducedFunctional(dependent * data, Control(a)).derivative()) == 10
    with pytest.raises(TapeError, match="overwritten"):
        ReducedFunctional(a * (second + 1), Control(a))
    assert plain(ReducedFunctional(a * first, [Control(a), Control(first)]).derivative()) == [3, 1]


def test_a_comparison_is_checked_before_what_it_guards():
    a, limit = AdjFloat(2.0), AdjFloat(0.0)
    is_safe, line = bool(a - 1 > limit), this_line()
    rf = ReducedFunctional(np.log(a) if is_safe else a, Control(a), parameters=limit)
    with pytest.raises(BranchError, match=line):
        rf(-1.0)
    with pytest.raises(BranchError, match=line):
        rf.update_parameters(5.0)
    assert plain(rf(4.0)) == math.log(4)


def test_what_is_not_finite_names_its_line():
    a = AdjFloat(1.0)
    root, line = np.sqrt(a), this_line()
    rf = ReducedFunctional(3 * root + 1, Control(a))
    with pytest.raises(SolverError, match=f"value of .*{line}"):
        rf(-1.0)
    assert plain(rf.derivative()) == 1.5
    rf(0.0)
    with pytest.raises(NonFiniteError, match=f"adjoint of .*{line}"):
        rf.derivative()
    with pytest.raises(NonFiniteError, match=f"tangent of .*{line}"):
        rf.tlm(1.0)


def test_a_recorded_nan_is_traced_to_its_origin():
    a = AdjFloat(1.0)
    with np.errstate(all="ignore"):
        bad, line = np.log(AdjFloat(-1.0)), this_line()
    with pytest.raises(NonFiniteError, match=line):
        ReducedFunctional(a + 2 * bad, Control(a)).derivative()
    with pytest.raises(NonFiniteError, match="data that"):
        ReducedFunctional(a + AdjFloat(math.nan), Control(a)).derivative()


def test_a_derivative_without_its_batch_axis_is_refused():
    class Careless(Energy):
        def adjoint(self, state, adjoints, wanted):
            return [state.inputs[0]]

    m = AdjArray(vector(0))
    with pytest.raises(TapeError, match="one row for each direction"):
        ReducedFunctional(apply(Careless(), m), Control(m)).derivative()
