import logging
import subprocess
import sys

import numpy as np
import pytest
from optimize.problems import *

from adjointfem import *


@pytest.fixture
def rf():
    return recorded(rosenbrock, [-1.2, 1])


def test_a_script_shows_its_progress_on_standard_error():
    script = (
        "from adjointfem import *\ncontinue_annotation()\na = AdjFloat(3.0)\n"
        "minimize(ReducedFunctional((a - 1) ** 2, Control(a)))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    lines = done.stderr.splitlines()
    assert done.stdout == "" and lines[0].startswith("iteration    0  J = 4.000000000e+00")
    assert lines[-1].startswith("Converged")


def test_one_line_is_logged_for_each_iteration(rf, caplog):
    _, result = minimize(rf, full_output=True)
    assert len(caplog.records) == len(result.history) + 1 == result.nit + 2
    assert {(r.name, r.levelno) for r in caplog.records} == {("adjointfem.optimize", logging.INFO)}


@pytest.mark.parametrize("options", [{"disp": False}, {"disp": 0}, {"iprint": -1}])
def test_progress_can_be_switched_off(rf, caplog, options):
    minimize(rf, options=options)
    assert not caplog.records


@pytest.mark.parametrize("method", METHODS)
def test_callbacks_see_each_iterate_in_the_users_units(rf, method):
    seen = []

    def callback(x):
        assert np.array_equal(rf.point[0], x)
        seen.append(rosenbrock(x))
        rf([0, 0])  # A callback may move the functional.

    result = run(rf, method, callback=callback)
    assert seen == pytest.approx([row.value for row in result.history[1:]])
    assert result.x == pytest.approx([1, 1], abs=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
def test_a_callback_can_stop_the_run(rf, method):
    def callback(intermediate_result):
        assert rosenbrock(intermediate_result.controls.value) == intermediate_result.fun
        if intermediate_result.nit == 3:
            raise StopIteration

    result = run(rf, method, callback=callback)
    assert (result.nit, result.status, result.success) == (3, 99, False)


def test_a_callback_with_two_arguments(rf):
    numbers = []
    result = run(rf, "trust-constr", callback=lambda x, state: numbers.append(state.nit))
    assert numbers == list(range(1, result.nit + 1))


def fail_at(rf, call, error):
    calls = []

    def count(value, m):
        calls.append(value)
        if len(calls) == call:
            raise error

    rf.eval_cb_post = count


@pytest.mark.parametrize("method", METHODS)
def test_ctrl_c_keeps_the_best_iterate(rf, method):
    fail_at(rf, 15, KeyboardInterrupt)
    with pytest.warns(AdjointFEMWarning, match="interrupted.*best iterate"):
        result = run(rf, method)
    assert result.status == 3 and result.fun == min(row.value for row in result.history) < 24
    assert rosenbrock(result.found.value) == rosenbrock(rf.point[0]) == result.fun


def test_another_error_leaves_the_functional_at_the_best_iterate(rf):
    iterates = []
    fail_at(rf, 15, MemoryError)
    with pytest.raises(MemoryError):
        run(rf, callback=iterates.append)
    assert np.array_equal(rf.point[0], iterates[-1])


def test_maxfun_and_the_tolerances_hold():
    def counted(**arguments):
        return run(PoissonControl(8).rf, **arguments)

    with pytest.warns(AdjointFEMWarning, match="maxfun = 10"):
        assert 10 <= counted(options={"maxfun": 10}).nfev < 15
    default, loose = counted(), counted(tol=1e-3)
    assert loose.nit < default.nit and loose.history[-1].gradient_norm <= 1e-3
    assert counted(options={"gtol": 1e-3}).history == loose.history
    for option in ("ftol", "xtol"):
        result = counted(options={option: 1e-2})
        assert result.success and option in result.message and result.nit < default.nit
    assert counted(options={"maxcor": 2}).nit > default.nit
    assert counted(options={"gtol": 0, "ftol": 0}).success


def test_nothing_is_recorded_and_the_users_objects_are_untouched():
    problem = PoissonControl(4)
    before = problem.f.dat.data_ro.copy(), problem.u.dat.data_ro.copy()
    with problem.tape as tape:
        blocks = len(tape.get_blocks())
        run(problem.rf, bounds=(0, 1), callback=lambda x: assemble(problem.f * dx))
        assert len(tape.get_blocks()) == blocks and annotate_tape()
    assert np.array_equal(problem.f.dat.data_ro, before[0])
    assert np.array_equal(problem.u.dat.data_ro, before[1])
