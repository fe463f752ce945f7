"""A dependence on a control is followed, or its loss is reported."""

import inspect
import math
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from adjointfem import *

pytestmark = [pytest.mark.usefixtures("recording"), pytest.mark.filterwarnings("error")]


@pytest.fixture(scope="module")
def V():
    return FunctionSpace(UnitSquareMesh(4, 4), "CG", 1)


def test_adding_to_a_zero_field(V):
    u, m = Function(V), Function(V).assign(2)
    u += m
    rf = ReducedFunctional(assemble(u * dx), Control(m))
    assert rf(Function(V).assign(5)) == pytest.approx(5)
    assert_allclose(rf.derivative(apply_riesz=True).dat.data_ro, 1)


def test_a_plain_constant_as_control(V):
    k, x = Constant(1.0), SpatialCoordinate(V.mesh())
    rf = ReducedFunctional(-assemble(k * x[0] * dx), Control(k))
    assert rf(3.0) == pytest.approx(-1.5)
    assert float(rf.derivative()) == pytest.approx(-0.5)


def test_components_written_in_turn_through_early_views(V):
    x, y = SpatialCoordinate(V.mesh())
    with stop_annotating():
        views = (mixed := Function(V * V)).subfunctions
        m, other, elsewhere = (Function(V).interpolate(e) for e in (1 + x, y, 2 - x * y))
    separate, results = (Function(V), Function(V)), []
    for (first, second), (p, q) in [(views, split(mixed)), (separate, separate)]:
        first.assign(m**2)
        second.assign(other)
        rf = ReducedFunctional(assemble(p**2 * (1 + q) * dx), Control(m))
        results.append([rf(elsewhere).value, *rf.derivative().dat.data_ro])
    assert np.all(np.array(results) > 0)
    assert_allclose(*results, rtol=1e-12)


def test_a_system_assembled_first(V):
    x, y = SpatialCoordinate(V.mesh())
    w, v, m = TrialFunction(V), TestFunction(V), Function(V).interpolate(1 + x)
    a, L = m * inner(grad(w), grad(v)) * dx, m**2 * v * dx
    bc, results = DirichletBC(V, 1, 1), []
    for assembled in (True, False):
        u = Function(V)
        if assembled:
            solve(assemble(a, bcs=bc), u, assemble(L))
        else:
            solve(a == L, u, bc)
        rf = ReducedFunctional(assemble(u**2 * dx), Control(m))
        results.append([rf(Function(V).interpolate(2 + y)).value, *rf.derivative().dat.data_ro])
        assert taylor_test(rf) > 1.9
    assert_allclose(*results, rtol=1e-9)


def test_an_integral_inside_a_later_form(V):
    u = Function(V).assign(1)
    mean = assemble(u * dx)
    rf = ReducedFunctional(assemble(mean * u**2 * dx) + assemble(sin(mean) * u * dx), Control(u))
    assert rf(Function(V).assign(2)) == pytest.approx(8 + 2 * math.sin(2))
    gradient = rf.derivative(apply_riesz=True).dat.data_ro
    assert_allclose(gradient, 12 + math.sin(2) + 2 * math.cos(2))


def test_taped_numbers_in_assign_and_as_boundary_values(V):
    p, u, shift = AdjArray([1.0, 1.0]), Function(V), Function(V)
    w, v = TrialFunction(V), TestFunction(V)
    solve(inner(grad(w), grad(v)) * dx == 0 * v * dx, u, DirichletBC(V, p[0] ** 2, "on_boundary"))
    shift.assign(p[1])
    shift.assign(p[0] * shift + u)
    rf = ReducedFunctional(assemble(shift * dx), Control(p))
    assert rf([3, 5]) == pytest.approx(24)
    assert_allclose(rf.derivative(), [11, 3])


def test_from_a_field_to_an_array_and_back(V):
    m = Function(V).assign(1)
    values = m.as_array()
    u = Function(V, val=values**2 * values.mean())
    rf = ReducedFunctional(assemble(u * dx), Control(m))
    assert rf(Function(V).assign(2)) == pytest.approx(8)
    assert rf.derivative().dat.data_ro.sum() == pytest.approx(12)
    with pytest.raises(InputError, match="as_array"):
        np.dot(values, m)


def test_overwriting_a_dependent_field_is_an_error(V):
    m = Function(V).assign(2)
    u = Function(V).assign(m**2)
    u.dat.data[:] *= 2
    with pytest.raises(TapeError, match=r"\.dat\.data"):
        ReducedFunctional(assemble(u * m * dx), Control(m))


def test_declared_overwrites_reading_and_fresh_data_are_fine(V):
    m = Function(V).assign(2)
    declared, read, fresh = Function(V).assign(m**2), Function(V).assign(m**2), Function(V)
    with stop_annotating(modifies=declared):
        declared.dat.data[:] = 5
    assert read.dat.data.max() == 4
    fresh.dat.data[:] = 7
    rf = ReducedFunctional(assemble((declared + read + fresh) * m * dx), Control(m))
    assert rf(Function(V).assign(3)) == pytest.approx(63)
    assert_allclose(rf.derivative(apply_riesz=True).dat.data_ro, 39)


def test_no_control_and_no_recording_are_told_apart(V, recording):
    m, other = Function(V), Function(V)
    with pytest.raises(TapeError, match="depends on no control"):
        ReducedFunctional(assemble(other * dx), Control(m))
    pause_annotation()
    recording.clear_tape()
    with pytest.raises(TapeError, match="recording was never started"):
        ReducedFunctional(assemble(m * dx), Control(m))


def test_one_unused_control_gets_zero_and_a_warning():
    a, b = AdjFloat(2), AdjFloat(3)
    with pytest.warns(AdjointFEMWarning, match="control 1"):
        rf = ReducedFunctional(a**2, [Control(a), Control(b)])
    rf([4, 5])
    assert rf.derivative() == [8, 0]


@pytest.mark.parametrize(
    "leave",
    [
        lambda a: math.sin(a),
        lambda a: float(a),
        lambda a: int(a),
        lambda a: round(a),
        lambda a: np.array([a, a])[0],
        lambda a: np.asarray(a * np.ones(2))[0],
        lambda a: (a * np.ones(2)).tolist()[0],
    ],
)
def test_a_conversion_gives_one_warning_that_names_its_line(leave):
    a = AdjFloat(2)
    J = leave(a) * a + leave(a)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ReducedFunctional(J, Control(a)).derivative()
    (warning,) = caught
    assert f"{__file__}:{inspect.getsourcelines(leave)[1]}" in str(warning.message)


def test_looking_at_a_value_gives_no_warning(capsys):
    a, data = AdjFloat(2), AdjFloat(3)
    print(a, [a], f"{a:.1f}", a * np.ones(1), round(a, 1), a.value)
    J = float(data) * a
    float(J)
    assert ReducedFunctional(J, Control(a))(5) == 15
    assert capsys.readouterr().out == "2.0 [AdjFloat(2.0)] 2.0 [2.] 2.0 2.0\n"


@pytest.mark.parametrize(
    ("function", "name"),
    [(np.fft.fft, "numpy.fft.fft"), (np.linalg.eigh, "eigh"), (np.frexp, "frexp")],
)
def test_a_function_without_a_rule_is_named(function, name):
    with pytest.raises(UnsupportedError, match=name):
        function(AdjArray(np.eye(2)))
