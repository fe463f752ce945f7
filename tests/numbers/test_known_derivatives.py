"""Small derivatives with published values, and the rules at awkward points."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from adjointfem import *


def functional(program, *recorded_at):
    with Tape():
        inputs = [AdjArray(x) if np.ndim(x) else AdjFloat(x) for x in recorded_at]
        controls = [Control(x) for x in inputs]
        return ReducedFunctional(program(*inputs), controls if len(inputs) > 1 else controls[0])


def test_product():
    rf = functional(lambda a, b: a * b, 1, 1)
    assert rf([2, 3]) == 6
    assert rf.derivative() == [3, 2]
    assert rf.hessian([1, 1]) == [1, 1]


def test_hessian_from_one_batch():
    rf = functional(lambda x: x[0] ** 2 + x[0] * x[1], [1, 0])
    rf([2, 2])
    assert_array_equal(rf.derivative(), [6, 2])
    assert_array_equal(rf.hessian_batch(np.eye(2)), [[2, 1], [1, 0]])


def test_speelpenning():
    rf, i = functional(np.prod, np.ones(7)), np.arange(1, 8)
    assert rf(i) == 5040
    assert_allclose(rf.hessian_matrix(), 5040 / np.outer(i, i) * (1 - np.eye(7)), rtol=1e-15)


def test_minimum_written_with_if():
    def program(x, y, z):
        inner = x**2 * y**2 + y**2
        return z * (inner if inner < 10 else 10)

    rf = functional(program, 1, 1, 1)
    rf([1, 1.5, 2])
    assert rf.derivative() == [9, 12, 4.5]
    with pytest.raises(BranchError):
        rf([2, 2, 2])


def test_sinc_of_a_norm():
    rf = functional(lambda r: np.sin(np.linalg.norm(r)) / np.linalg.norm(r), np.ones(4))
    assert rf([1, 2, 3, 4]) == pytest.approx(np.sin(30**0.5) / 30**0.5, rel=1e-14)
    assert str(rf([1, 2, 3, 4])).startswith("-0.1317264")
    assert rf.tlm([40, 30, 20, 10]) == pytest.approx(5.494304, abs=5e-7)


def test_quadratic_form():
    rf = functional(lambda a, x: x @ a @ x, np.eye(2), np.ones(2))
    assert rf([[[1, 2], [2, 1]], [3, 4]]) == 73
    assert rf.tlm([[[-3, 5], [4, 1]], [7, 2]]) == 291


def test_cholesky():
    def program(x):
        a = AdjArray(np.ones((3, 3)) + 10 * np.eye(3))
        a[0, 0] *= x
        return np.linalg.cholesky(a)[0, 0]

    rf = functional(program, 2)
    rf(1)
    assert rf.derivative() == pytest.approx(1.6583123951777, rel=1e-13)


def test_solve_written_back():
    swap = np.array([[0, 1], [1, 0]])

    def program(b):
        b[:] = np.linalg.solve(swap, b)
        return b

    rf = functional(program, [5, 7])
    assert_array_equal(rf([1, 3]), [3, 1])
    assert_array_equal(rf.derivative_batch(np.eye(2)), swap)


def test_zero_factors_in_prod():
    rf = functional(np.prod, np.ones(3))
    rf([2, 0, 5])
    assert_array_equal(rf.derivative(), [0, 10, 0])
    assert_array_equal(rf.hessian_matrix(), [[0, 5, 0], [5, 0, 2], [0, 2, 0]])
    rf([0, 0, 5])
    assert_array_equal(rf.derivative(), [0, 0, 0])
    assert_array_equal(rf.hessian_matrix(), [[0, 5, 0], [5, 0, 0], [0, 0, 0]])


def test_a_repeated_index():
    rf = functional(lambda x: np.sum(x[[0, 0, 0, 2]] ** 2), np.ones(3))
    rf([2, 3, 4])
    assert_array_equal(rf.derivative(), [12, 0, 8])
    assert_array_equal(rf.hessian_matrix(), np.diag([6, 0, 2]))


@pytest.mark.parametrize(("power", "first", "second"), [(0, 0, 0), (1, 1, 0), (2, 0, 2), (3, 0, 0)])
def test_powers_at_zero(power, first, second):
    rf = functional(lambda x: x**power, 1)
    rf(0)
    assert (rf.derivative(), rf.tlm(1), rf.hessian(1)) == (first, first, second)


def test_a_power_of_zero_and_of_a_negative_number():
    rf = functional(lambda x, p: x**p, 1, 1)
    rf([0, 2])
    assert rf.derivative() == [0, 0]
    assert_array_equal(rf.hessian_matrix(), [[2, 0], [0, 0]])
    rf = functional(lambda x: x**3, 1)
    rf(-2)
    assert (rf.derivative(), rf.hessian(1)) == (12, -12)


def test_exp_and_log():
    assert functional(np.exp, 1).hessian(1) == pytest.approx(np.e, rel=1e-15)
    assert functional(np.log, 1).hessian(1) == -1


def test_a_discarded_entry_does_not_spoil_the_others():
    rf = functional(lambda x: np.where(x > 0, np.log(x), 0).sum(), np.ones(3))
    assert rf([-1, 0, 2]) == np.log(2)
    assert_array_equal(rf.derivative(), [0, 0, 0.5])
    assert_array_equal(rf.hessian(np.ones(3)), [0, 0, -0.25])
    rf = functional(lambda x: np.sqrt(np.maximum(x, 0)).sum(), np.ones(2))
    rf([-1, 4])
    assert_array_equal(rf.derivative(), [0, 0.25])
    assert rf.tlm([1, 1]) == 0.25


def test_a_root_at_zero_is_right_or_says_so():
    rf = functional(lambda x: np.linalg.norm(x) ** 2, np.zeros(2))
    assert_array_equal(rf.derivative(), [0, 0])
    with pytest.raises(TapeError, match=r"sum\(x\*\*2\)"):
        rf.hessian([1, 0])
    with pytest.raises(TapeError, match="sqrt"):
        functional(np.sqrt, 0).derivative()
    rf = functional(lambda x: np.sqrt(x @ x) ** 2, np.zeros(2))
    with pytest.warns(AdjointFEMWarning, match="infinite slope"):
        assert_array_equal(rf.derivative(), [0, 0])
        with pytest.raises(TapeError, match="no second derivative"):
            rf.hessian([1, 0])


def test_a_hundred_thousand_operations():
    def program(x):
        y = x
        for _ in range(50_000):
            y = y * 1.0 + x
        return y**2

    rf = functional(program, 1)
    assert rf(2) == 100_002**2
    assert rf.derivative() == 4 * 50_001**2
    assert rf.hessian(1) == 2 * 50_001**2
