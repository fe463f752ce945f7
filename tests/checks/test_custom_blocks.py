"""Users' own operations, and the report that finds the mistakes in them."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose

from adjointfem import *


def cube(tangent=3.0, adjoint=3.0, hessian=6.0):
    @differentiable
    def my_cube(x):
        return x**3

    if tangent:
        my_cube.tangent(lambda x, y, dx: tangent * x**2 * dx)
    if adjoint:
        my_cube.adjoint(lambda x, y, y_bar: adjoint * x**2 * y_bar)
    if hessian:
        my_cube.hessian(lambda x, y, dx, y_bar: hessian * x * dx * y_bar)
    return my_cube


def through(operation):
    with Tape():
        x = AdjArray([0.5, 1.0, 1.5])
        y = operation(np.sin(x))
        line = inspect.currentframe().f_lineno - 1
        return ReducedFunctional(np.exp(y).sum(), Control(x)), line


def test_a_custom_operation_matches_the_built_in_one():
    (custom, _), (built_in, _) = through(cube()), through(lambda x: x**3)
    assert custom([1, 2, 3]) == built_in([1, 2, 3])
    assert_allclose(custom.jacobian(), built_in.jacobian(), rtol=1e-14)
    assert_allclose(custom.hessian_matrix(), built_in.hessian_matrix(), rtol=1e-14)
    assert dot_product_test(custom) < 1e-14
    assert check_derivatives(custom)


def test_several_arguments_results_and_settings():
    buffer = np.empty(2)

    @differentiable
    def routine(x, c, *, power):
        np.multiply(x, c, out=buffer)
        x[:] = np.nan  # As a compiled routine might, it reuses its memory.
        return buffer, c**power

    @routine.tangent
    def _(x, y, dx, *, power):
        return dx[0] * x[1] + x[0] * dx[1], power * x[1] ** (power - 1) * dx[1]

    @routine.adjoint
    def _(x, y, bar, *, power):
        return bar[0] * x[1], bar[0] @ x[0] + power * x[1] ** (power - 1) * bar[1]

    with Tape():
        x, c = AdjArray([1, 2]), AdjFloat(3)
        first, square = routine(x, c, power=2)
        second, _ = routine(first, 2.0, power=3)
        rf = ReducedFunctional(first @ second + square, [Control(x), Control(c)])
    assert rf([[1, 1], 2]) == 20
    assert_allclose(rf.jacobian(), [[16, 16, 20]])
    assert check_derivatives(rf, hessian=False)
    with pytest.raises(InputError, match="power"):
        routine(x, c, power=c)


def test_a_rule_that_was_not_supplied_names_the_block():
    rf, _ = through(cube(tangent=None, hessian=None))
    assert taylor_test(rf) > 1.9
    assert check_derivatives(rf, tangent=False)
    assert "my_cube has no 'tangent'" in str(check_derivatives(rf))
    assert not check_derivatives(rf)
    with pytest.raises(TapeError, match="my_cube has no 'tangent'"):
        rf.tlm(np.ones(3))
    with pytest.raises(TapeError, match="my_cube has no 'hessian'"):
        through(cube(hessian=None))[0].hessian(np.ones(3))
    with pytest.raises(TapeError, match="my_cube has no 'adjoint'"):
        through(cube(adjoint=None))[0].derivative()


class Double(LinearBlock):
    def evaluate(self, inputs):
        return [2 * inputs[0]]

    def adjoint(self, state, adjoints, wanted):
        return [2 * adjoints[0]]


def test_a_subclass_of_block():
    rf, _ = through(lambda x: apply_block(Double(), x))
    assert_allclose(rf.derivative(), through(lambda x: 2 * x)[0].derivative())
    with pytest.raises(TapeError, match="Double has no 'tangent'"):
        rf.tlm(np.ones(3))


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        (lambda x, y, bar: bar.sum(), "shape"),
        (lambda x, y, bar: None, "None"),
        (lambda x, y, bar: (bar, bar), "tuple of 1"),
        (lambda x, y, bar: 1j * bar, "real"),
    ],
)
def test_a_malformed_result_is_an_error(rule, text):
    operation = cube()
    operation.adjoint(rule)
    with pytest.raises(TapeError, match=f"my_cube.*{text}"):
        through(operation)[0].derivative()


@pytest.mark.parametrize(
    ("mistake", "failed", "text"),
    [
        ({"tangent": 3.001}, "dot product", "tangent and its adjoint disagree"),
        ({"adjoint": 3.001}, "dot product", "tangent and its adjoint disagree"),
        ({"tangent": 3.001, "adjoint": 3.001}, "gradient", "not the derivative of its value"),
        ({"hessian": 5.9}, "Hessian", "second order"),
    ],
)
def test_the_report_names_the_block_and_its_line(mistake, failed, text):
    rf, line = through(cube(**mistake))
    report = check_derivatives(rf, [1.0, 2.0, 2.5])
    assert not report
    assert next(name for name, check in report.checks.items() if not check.passed) == failed
    assert (report.culprit.block.name, report.culprit.site) == ("my_cube", (__file__, line))
    for part in (text, f"test_custom_blocks.py:{line}", "y = operation(np.sin(x))"):
        assert part in str(report)


def test_the_first_of_two_faults_is_named():
    early, late = cube(adjoint=2.0), cube(adjoint=5.0)
    with Tape() as tape:
        x = AdjFloat(1.1)
        rf = ReducedFunctional(late(early(cube()(x))), Control(x))
    assert check_derivatives(rf).culprit is tape.entries[1]
    assert dot_product_test(rf) == pytest.approx(1 - 9 / 10)


def test_a_large_control_does_not_hide_a_small_one():
    with Tape():
        x, y = AdjFloat(1.0), AdjFloat(1.0)
        J = 1e9 * (x - 1) + cube(adjoint=2.0)(y)
        assert not check_derivatives(ReducedFunctional(J, [Control(x), Control(y)]))


def test_the_checks_pass_at_a_minimum():
    matrix = np.random.default_rng(0).normal(size=(5, 3))
    with Tape():
        x = AdjArray(np.linalg.lstsq(matrix, np.ones(5))[0])
        rf = ReducedFunctional(np.sum((matrix @ x - 1) ** 2), Control(x))
    assert dot_product_test(rf) < 1e-10
    assert check_derivatives(rf)
