"""Two ranks on this machine."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytest.importorskip("mpi4py")
MPIEXEC = shutil.which("mpiexec", path=sysconfig.get_path("scripts"))
RANKS = Path(__file__).with_name("ensemble_ranks.py")
pytestmark = pytest.mark.skipif(not MPIEXEC, reason="needs the mpich wheel's mpiexec")


def on_two_ranks(*arguments):
    command = [MPIEXEC, "-n", "2", sys.executable, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as job:
        try:
            return job.communicate(timeout=120)[0].decode(), job.returncode
        finally:
            job.terminate()  # unlike a kill, this lets mpiexec end its ranks


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    output, status = on_two_ranks(RANKS, folder)
    assert status == 0, output
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


@pytest.mark.parametrize("check", re.findall(r"def (check_\w+)", RANKS.read_text("utf-8")))
def test_on_both_ranks(check, outcomes):
    for outcome in outcomes:
        assert outcome[check] is None, outcome[check]


SCRIPT = """
from adjointfem import *
from mpi4py import MPI
continue_annotation()
m = AdjFloat(1.0)
if MPI.COMM_WORLD.rank == 1: {early}
ensemble = EnsembleReducedFunctional(ReducedFunctional(m * m, Control(m)), MPI.COMM_WORLD)
if MPI.COMM_WORLD.rank == 1: {late}
ensemble(2.0)
"""


@pytest.mark.parametrize(
    ("early", "late", "message"),
    [
        ("raise OSError('no ' + 'data')", "pass", "OSError: no data"),
        ("pass", "raise OSError('no ' + 'data')", "OSError: no data"),
        ("pass", "raise SystemExit", "Rank 1 has reached the end of its program"),
    ],
)
def test_a_rank_that_stops_outside_a_call_ends_the_job(early, late, message):
    output, status = on_two_ranks("-c", SCRIPT.format(early=early, late=late))
    assert status != 0
    assert message in output
