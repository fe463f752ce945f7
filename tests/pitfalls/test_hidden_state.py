"""An answer depends on the functional's point, and on no earlier call."""

import itertools
import math

import numpy as np
import pytest

from adjointfem import *


@pytest.fixture(scope="module")
def V():
    return FunctionSpace(UnitSquareMesh(3, 3), "CG", 1)


def field(V, offset):
    x, y = SpatialCoordinate(V.mesh())
    return Function(V).interpolate(offset + x * y)


def two_functionals(V):
    m, u, v = field(V, 1), Function(V), TestFunction(V)
    with Tape() as tape:
        F = (m * (1 + u**2) * inner(grad(u), grad(v)) - 10 * v) * dx
        solve(F == 0, u, DirichletBC(V, 0, "on_boundary"))
        outputs = assemble(u**2 * dx), assemble(m * u**3 * dx)
    return [ReducedFunctional(J, Control(m), tape=tape) for J in outputs]


def assert_close(found, expected):
    assert np.linalg.norm(found - expected) <= 1e-10 * np.linalg.norm(expected)


@pytest.mark.parametrize("in_a_form", [False, True])
def test_a_hessian_after_a_move(V, in_a_form):
    with Tape():
        m = Constant(1.0) if in_a_form else AdjFloat(1.0)
        J = assemble(m**4 * dx(domain=V.mesh())) if in_a_form else m**4
        rf = ReducedFunctional(J, Control(m))
    assert float(rf.derivative()) == pytest.approx(4)
    rf(3.0)
    assert float(rf.hessian(1.0)) == pytest.approx(108)


def test_calls_in_any_order_on_two_functionals(V):
    h, points = field(V, -0.5), [field(V, 2), field(V, 3)]
    calls = [
        lambda rf: rf.hessian(h).dat.data_ro,
        lambda rf: rf.derivative().dat.data_ro,
        lambda rf: float(rf.tlm(h)),
    ]

    def alone(index, call):
        rf = two_functionals(V)[index]
        rf(points[index])
        return call(rf)

    expected = {(index, call): alone(index, call) for index in (0, 1) for call in calls}
    for order in itertools.permutations(calls):
        functionals = two_functionals(V)
        for rf, point in zip(functionals, points, strict=True):
            rf(point)
        for call, index in itertools.product(order * 2, (0, 1)):
            assert_close(call(functionals[index]), expected[index, call])


def test_a_taylor_test_leaves_the_point(V):
    rf, twin = two_functionals(V)[0], two_functionals(V)[0]
    rf(field(V, 2))
    twin(field(V, 2))
    assert taylor_test(rf, field(V, 4), field(V, -0.5)) > 1.9
    assert_close(rf.derivative().dat.data_ro, twin.derivative().dat.data_ro)


@pytest.mark.parametrize(("function", "expected"), [(np.exp, math.e), (np.log, -1.0)])
def test_second_derivatives_of_numbers(function, expected):
    with Tape():
        a = AdjFloat(2.0)
        rf = ReducedFunctional(function(a), Control(a))
    rf(1.0)
    assert float(rf.hessian(1.0)) == pytest.approx(expected)


def test_the_second_derivative_of_a_nodewise_square(V):
    m, u = field(V, 1), Function(V)
    with Tape():
        u.assign(m**2)
        rf = ReducedFunctional(assemble(u * dx), Control(m))
    rf(field(V, 5))
    action = rf.hessian(Function(V).assign(1), apply_riesz=True)
    np.testing.assert_allclose(action.dat.data_ro, 2)
