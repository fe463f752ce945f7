"""A replay gives what the program would have given, or an error."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from adjointfem import *

pytestmark = pytest.mark.usefixtures("recording")


@pytest.fixture(scope="module")
def V():
    return FunctionSpace(UnitSquareMesh(4, 4), "CG", 1)


def test_a_constant_reassigned_between_two_integrals(V):
    c, m = Constant(1.0), AdjFloat(1)
    first = assemble(m * c * dx(V.mesh()))
    c.assign(5)
    rf = ReducedFunctional(first + assemble(m * c * dx(V.mesh())), Control(m))
    c.assign(100)
    assert [rf(at) / at for at in (1, 2, 1, -3)] == pytest.approx([6] * 4)


def test_a_projection_that_reads_its_own_target(V):
    u, c = Function(V), Constant(1.0)
    u.project(u + c)
    rf = ReducedFunctional(assemble(u**2 * dx), Control(c))
    for at in (1.0, 3.0, 1.0):
        assert rf(at) == pytest.approx(at**2)
        assert float(rf.derivative()) == pytest.approx(2 * at)


def branching(a):
    return a * a if a > 0 else -a


def test_a_branch_that_flips():
    a = AdjFloat(2)
    rf = ReducedFunctional(branching(a), Control(a))
    assert rf(5) == 25
    line = inspect.getsourcelines(branching)[1] + 1
    with pytest.raises(BranchError, match=f"'a > b' at .*test_replay.py:{line} "):
        rf(-3)
    assert rf.derivative() == 10


def test_from_model_records_the_other_branch():
    rf = ReducedFunctional.from_model(branching, AdjFloat(2))
    assert (rf(-3), rf.derivative()) == (3, -1)
    assert (rf(4), rf.derivative()) == (16, 8)


@pytest.mark.parametrize("start", [1.0, 6.0], ids=["longer", "shorter"])
def test_a_loop_that_would_run_another_number_of_times(start):
    x = a = AdjFloat(3)
    while x < 10:
        x = 2 * x
    rf = ReducedFunctional(x, Control(a))
    assert rf(4) == 16
    with pytest.raises(BranchError):
        rf(start)


@pytest.mark.parametrize(
    "decide",
    [
        lambda x: max(x[0], x[1]),
        lambda x: x[np.argmax(x)],
        lambda x: x[0] if np.isclose(x[0], 1) else x[1],
        lambda x: x[0] if x[0] - 1 else x[1],
        lambda x: x[0] * np.count_nonzero(x > 1.5),
    ],
)
def test_other_decisions_are_recorded_too(decide):
    x = AdjArray([1, 2])
    with pytest.raises(BranchError):
        ReducedFunctional(decide(x), Control(x))([3, 2])


def nonlinear_steps(V, guess):
    x, y = SpatialCoordinate(V.mesh())
    m = Function(V).interpolate(1 + x * y)
    u, old, v = Function(V).assign(guess), Function(V), TestFunction(V)
    F = (u - old + u**3 - m) * v * dx + 0.1 * (1 + u**2) * inner(grad(u), grad(v)) * dx
    solver = NonlinearVariationalSolver(NonlinearVariationalProblem(F, u, DirichletBC(V, 0, 1)))
    for _ in range(3):
        solver.solve()
        old.assign(u)
    return ReducedFunctional(assemble((u - 0.5) ** 2 * dx), Control(m)), [m, u, old]


def test_the_gradient_does_not_depend_on_the_initial_guess(V):
    gradients = []
    for guess in (0.0, 2.0):
        rf, _ = nonlinear_steps(V, guess)
        rf(Function(V).assign(2))
        gradients.append(rf.derivative().dat.data_ro)
        assert taylor_test(rf) > 1.9
    assert_allclose(*gradients, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize(
    "action",
    [
        lambda rf, m: rf(m),
        lambda rf, m: taylor_test(rf, m, m),
        lambda rf, m: check_derivatives(rf),
        lambda rf, m: minimize(rf, tol=1e-2),
    ],
    ids=["replay", "taylor_test", "check_derivatives", "minimize"],
)
def test_users_functions_and_meshes_are_untouched(V, action):
    rf, fields = nonlinear_steps(V, 0.0)
    fields += [V.mesh().coordinates, point := Function(V).assign(2)]
    before = [np.array(field.dat.data_ro) for field in fields]
    action(rf, point)
    for field, values in zip(fields, before, strict=True):
        assert_array_equal(field.dat.data_ro, values)
