import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from optimize.problems import *

from adjointfem import *

TESTS = Path(__file__).parents[1]


@pytest.fixture
def path(tmp_path):
    """The restart file of five iterations on Rosenbrock's function."""
    with pytest.warns(AdjointFEMWarning, match="maxiter"):
        run(recorded(rosenbrock, [-1.2, 1]), restart=tmp_path / "run.h5", options={"maxiter": 5})
    return tmp_path / "run.h5"


def refused(path, message, rf=None, **arguments):
    rf = rf or recorded(rosenbrock, [-1.2, 1])
    before, point = path.read_bytes(), rf.point[0]
    with pytest.raises(CheckpointError, match=message):
        run(rf, restart=path, **arguments)
    assert path.read_bytes() == before and np.array_equal(rf.point[0], point)


KILLED_WHILE_WRITING = """
import os, signal, sys
from optimize.problems import PoissonControl, run
writes = []
def fsync(descriptor):
    writes.append(descriptor)
    if len(writes) == 12:
        os.ftruncate(descriptor, 1000)
        os.kill(os.getpid(), signal.SIGKILL)
os.fsync = fsync
run(PoissonControl(8).rf, bounds=(0, 0.8), restart=sys.argv[1])
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_run_killed_in_the_middle_of_a_write_goes_on(tmp_path):
    expected, path = run(PoissonControl(8).rf, bounds=(0, 0.8)), tmp_path / "run.h5"
    command = [sys.executable, "-c", KILLED_WHILE_WRITING, path]
    assert subprocess.run(command, cwd=TESTS).returncode == -signal.SIGKILL
    iterates = []
    result = run(PoissonControl(8).rf, bounds=(0, 0.8), restart=path, callback=iterates.append)
    assert len(iterates) == result.nit - 10
    assert np.array(result.history[:11]) == pytest.approx(np.array(expected.history[:11]))
    assert result.success and result.x == pytest.approx(expected.x, abs=1e-3)
    assert result.fun == pytest.approx(expected.fun, rel=1e-7)
    assert os.listdir(tmp_path) == ["run.h5"]


def test_a_stored_file_of_version_1_resumes(tmp_path):
    """It holds 30 iterations of L-BFGS-B."""
    path = shutil.copy(TESTS / "data" / "restart_v1.h5", tmp_path)
    (rf, arguments), iterates = hock_schittkowski_71(), []
    result = run(rf, restart=path, callback=iterates.append, **arguments)
    assert len(iterates) == result.nit - 30
    assert result.success and result.x == pytest.approx(HOCK_SCHITTKOWSKI_71, abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_any_method_can_go_on(path, method):
    result = run(recorded(rosenbrock, [9, 9]), method, restart=path)
    assert result.history[0].value == pytest.approx(24.2)
    assert result.success and result.x == pytest.approx([1, 1], abs=1e-4)


def test_a_finished_run_stays_finished(path):
    first, second = (run(recorded(rosenbrock, [-1.2, 1]), restart=path) for _ in range(2))
    assert second.success and second.nit <= first.nit + 2 and second.fun <= first.fun


def test_maxiter_counts_the_whole_run(path):
    with pytest.warns(AdjointFEMWarning, match="after 7 iterations in all"):
        run(recorded(rosenbrock, [-1.2, 1]), restart=path, options={"maxiter": 7})


def test_a_different_problem_is_refused(path):
    refused(path, r"different problem.*are \[2\].*are \[3\]", recorded(rosenbrock, [0, 0, 0]))
    refused(path, "different problem.*J was", recorded(lambda x: 1.001 * rosenbrock(x), [0, 0]))
    refused(path, "different problem.*fails", recorded(lambda x: np.sum(np.log(x - 9)), [10, 10]))
    refused(path, "different problem: the bounds", bounds=(-5, 5))
    refused(path, "different problem.*maximised", optimiser=maximize)
    rf, total = recorded(lambda x: (rosenbrock(x), np.sum(x)), [0, 0])
    refused(path, "different problem.*constraints", rf, constraints=Constraint(total, upper=9))


def test_newer_and_foreign_files_are_refused(path):
    with h5py.File(path, "r+") as file:
        file.attrs["version"] = 2
    refused(path, "version 2 .* reads version 1")
    with h5py.File(path, "w") as file:
        file["precious"] = [1, 2, 3]
    refused(path, "no restart file of adjointfem")
    for content in (b"", b"my notes"):
        path.write_bytes(content)
        refused(path, "damaged, or is no restart file")


def test_damaged_files_are_refused(path):
    whole = path.read_bytes()
    with h5py.File(path) as file:
        offset = file["controls"].id.get_chunk_info(0).byte_offset
    path.write_bytes(whole[: len(whole) // 2])
    refused(path, "damaged")
    path.write_bytes(whole[:offset] + bytes([whole[offset] ^ 1]) + whole[offset + 1 :])
    refused(path, "damaged")
    path.write_bytes(whole)
    with h5py.File(path, "r+") as file:
        file["lengths"][0] = -1
    refused(path, "damaged.*lengths")


def test_a_path_that_cannot_be_written_fails_before_the_first_iteration(tmp_path):
    with pytest.raises(CheckpointError, match="directory must exist"):
        run(recorded(rosenbrock, [0, 0]), restart=tmp_path / "no" / "run.h5", callback=pytest.fail)
