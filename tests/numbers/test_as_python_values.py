"""Taped numbers in the hands of Python, NumPy, SciPy and Matplotlib."""

import copy
import math
import operator

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from adjointfem import *


def test_a_scalar_behaves_as_a_float():
    a, b = AdjFloat(2.5), AdjFloat(-4)
    assert not isinstance(a, float)
    assert type(a.value) is float
    assert (f"{a:.2e}", str(a), repr(a), f"{a}") == ("2.50e+00", "2.5", "AdjFloat(2.5)", "2.5")
    assert (max(a, b), abs(b), sum([a, b]), sorted([a, b]), a % 2, a // 2) == (
        (2.5, 4, -1.5, [-4, 2.5], 0.5, 1)
    )
    assert (round(a), round(a / 3, 2), int(b), math.floor(a)) == (2, 0.83, -4, 2)
    assert a == pytest.approx(2.5) and pytest.approx(a) == 2.5 and a != pytest.approx(2.6)
    assert np.isclose(a, 2.5) and np.allclose([a, b], [2.5, -4]) and np.isfinite(a)
    assert (a > 0) + (b < 0) == 2 and divmod(a, 2) == (1, 0.5)
    assert np.isclose(a, b=b, atol=3 * a) and not np.allclose(a, b, atol=2 * a)
    assert a != "text" and {2.5: "found"}[a] == "found"
    assert_allclose(a, 2.5)
    with pytest.raises(AssertionError):
        assert_allclose(a, 2.6)


def test_an_array_behaves_as_an_ndarray():
    a = AdjArray([[1, 2], [3, 4]])
    assert (a.shape, a.ndim, a.size, len(a), a.dtype, np.shape(a)) == (
        (2, 2),
        2,
        4,
        2,
        float,
        (2, 2),
    )
    assert a.tolist() == [[1, 2], [3, 4]] and 3 in a and 5 not in a
    assert a[0] == pytest.approx([1, 2]) and a == pytest.approx(np.array([[1, 2], [3, 4]]))
    assert np.isfinite(a).all() and not np.any(a < 0) and (a > 1).sum() == 3
    assert a.argmax() == 3 and np.where(a[0] > 1)[0] == [1] and np.array_equal(a, a)
    assert_array_equal(a[a > 2], [3, 4])
    assert_array_equal(a[(a > 1) * (a < 4)], [2, 3])
    assert_array_equal(np.arange(4).reshape(2, 2)[a > 2], [2, 3])
    assert_array_equal(AdjArray([[a[0, 0], 2], a[1]]), a)
    with pytest.raises(ValueError, match="ambiguous"):
        bool(a > 0)


def test_plotting_and_saving(tmp_path):
    history, a = [AdjFloat(3), AdjFloat(1)], AdjArray([[1, 2], [3, 4]])
    axes = Figure().subplots()
    for (line,) in (axes.semilogy(history), axes.plot(a[0], a[:, 0][::-1])):
        assert_array_equal(line.get_xydata()[:, 1], [3, 1])
    assert_array_equal(Figure().subplots().imshow(a).get_array(), a.value)
    assert_array_equal(axes.scatter(a[0], a[1]).get_offsets(), a.value.T)
    np.savetxt(tmp_path / "a.txt", a)
    assert_array_equal(np.loadtxt(tmp_path / "a.txt"), a)


VIEWS = [
    lambda x: x[1:],
    lambda x: x[::-1],
    lambda x: x[0] if x.ndim > 1 else x[:],
    lambda x: x[..., ::2],
    lambda x: x[[0, -1]],
    lambda x: x[None],
    lambda x: x.T,
    lambda x: x.reshape(-1),
    lambda x: x.reshape(1, -1, order="F"),
    lambda x: x.ravel(),
    lambda x: x.flatten(),
    lambda x: x.copy(),
    lambda x: copy.copy(x),
    lambda x: np.copy(x),
    lambda x: np.flip(x),
    lambda x: np.atleast_2d(x),
    lambda x: np.array_split(x, 2)[0],
    lambda x: x * 2,
    lambda x: x.real,
]
WRITES = [
    lambda x, c: operator.setitem(x, 0, c),
    lambda x, c: operator.setitem(x, (..., -1), c),
    lambda x, c: operator.setitem(x, x > 10, c),
    lambda x, c: operator.setitem(x, slice(1, None), x[:-1]),
    lambda x, c: operator.iadd(x, c),
    lambda x, c: np.multiply(x, c, out=x),
    lambda x, c: x.fill(c),
]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 20), st.sampled_from(VIEWS + WRITES)), max_size=12))
def test_views_and_writes_act_as_in_numpy(steps):
    def program(start, c):
        arrays = [start]
        for choice, action in steps:
            array = arrays[-1 - choice % len(arrays)]
            if action in WRITES:
                action(array, c)
            elif (result := action(array)).size:
                arrays.append(result)
        return np.concatenate([array.flatten() for array in arrays]) + 0 * c + 0 * start[0, 0]

    values = np.arange(24.0).reshape(4, 6)
    with Tape():
        a, c = AdjArray(values), AdjFloat(0.5)
        control = Control(c)
        rf = ReducedFunctional(program(a, c), control)
    assert_array_equal(rf(0.5), program(values.copy(), 0.5))
    assert_array_equal(rf(-7.0), program(values.copy(), -7.0))


def test_read_only_views_refuse_writes():
    a = AdjArray(np.eye(2))
    for view in (np.broadcast_to(a, (3, 2, 2)), a.diagonal(), a.value, a[0].value):
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 5


def test_a_view_taken_before_recording_and_a_view_as_control():
    a = AdjArray([1, 2, 3])
    tail = a[1:]
    for _ in range(2):
        with Tape():
            J = np.sum(tail**2) + a[1]
            assert_array_equal(ReducedFunctional(J, Control(a)).derivative(), [0, 5, 6])
            assert_array_equal(ReducedFunctional(J, Control(tail)).derivative(), [5, 6])


@pytest.mark.parametrize("kind", [np.array, scipy.sparse.csr_array])
def test_data_are_recorded_as_they_were_and_stored_once(kind):
    matrix, index = kind(np.eye(20)), np.array([0, 1])
    with Tape() as tape:
        x = AdjArray(np.ones(20))
        y = matrix @ (matrix @ x)
        first, second = tape.entries
        assert first.block is second.block
        assert len({id(value) for value in tape.history.values.values() if value.size > 20}) <= 1
        matrix[0, 0] = 5
        J = (matrix @ y)[index].sum()
    matrix[0, 0], index[0] = 100, 7
    assert ReducedFunctional(J, Control(x))(np.full(20, 2.0)) == 12


def test_selections_follow_the_values_and_masks_do_not():
    def select(x):
        y = np.where(x > 0, x, 3 * x) + np.maximum(x, 0) + abs(x) + np.clip(x, -1, 1) + x.max()
        y[x < -1] = 0.5
        return y

    with Tape():
        x = AdjArray([1.5, -2.0, 0.5])
        rf = ReducedFunctional(select(x), Control(x))
        masked = ReducedFunctional(x[x > 0].sum(), Control(x))
    other = np.array([-3.0, 2.0, -0.5])
    assert_array_equal(rf(other), select(other))
    assert masked([2, -1, 1]) == 3
    with pytest.raises(BranchError):
        masked(other)


def test_bad_operands_are_named():
    a, plain = AdjArray([1, 2]), np.zeros(2)
    for error, text, action in [
        (TapeError, "plain = plain", lambda: operator.iadd(plain, a)),
        (InputError, "complex", lambda: a * np.array([1j, 2])),
        (InputError, "rectangular", lambda: AdjArray([[1], [2, 3]])),
        (InputError, "real numbers", lambda: AdjFloat("1.5")),
        (InputError, "Use AdjArray", lambda: AdjFloat([1, 2])),
        (InputError, r"\(3,\)", lambda: operator.setitem(a, slice(None), np.ones(3))),
        (InputError, "does not fit", lambda: operator.iadd(a, np.ones((2, 2)))),
        (InputError, "brackets", lambda: a > 0 & a < 1),
        (UnsupportedError, "initial", lambda: np.sum(a, initial=1)),
        (UnsupportedError, "float32", lambda: np.sum(a, dtype=np.float32)),
        (UnsupportedError, "where", lambda: np.sqrt(a, where=[True, False])),
        (SingularSystemError, "solve", lambda: np.linalg.solve(np.ones((2, 2)), a)),
        (np.linalg.LinAlgError, "cholesky", lambda: np.linalg.cholesky(-np.diag(a))),
    ]:
        with pytest.raises(error, match=text):
            action()
    assert_array_equal(a, [1, 2])
