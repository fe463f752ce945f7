"""Whenever a writer stops, the file holds every finished save, and all or none of the last."""

import errno
import os
import subprocess
import sys

import numpy as np
import pytest

from adjointfem import *
from adjointfem.io.checkpoint.journal import Journal


def field(cells=300):
    return Function(FunctionSpace(UnitIntervalMesh(cells), "CG", 1), name="u")


def check_and_continue(path, finished):
    """Step i holds i everywhere, and "latest" is saved over after each step."""
    for mode in "ra":
        with CheckpointFile(path, mode) as file:
            mesh = file.load_mesh()
            indices = list(file.get_timestepping_history(mesh, "u")["index"])
            assert indices in (list(range(finished)), list(range(finished + 1)))
            for i in indices:
                assert set(file.load_function(mesh, "u", idx=i).dat.data_ro) == {i}
            latest = file.load_function(mesh, "latest")
            assert set(latest.dat.data_ro) in ({finished - 1}, {indices[-1]})
            if mode == "a":
                file.save_function(latest, name="after")
    with CheckpointFile(path, "r") as file:
        assert file.function_names(mesh) == ["u", "latest", "after"]


def save_step(file, u, i):
    file.save_function(u.assign(i), idx=i)
    file.save_function(u, name="latest")


def test_the_file_as_it_is_halfway_through_and_after_every_write(tmp_path, monkeypatch):
    path, u, states = tmp_path / "run.h5", field(), []
    write_at = Journal._write_at

    def watched(journal, offset, data):
        for length in (len(data) // 2, len(data)) if len(data) else ():
            write_at(journal, offset, data[:length])
            states.append((step, path.read_bytes()))

    with CheckpointFile(path, "w") as file:
        for step in range(9):
            if step == 8:  # a group's links move into a tree at the ninth
                monkeypatch.setattr(Journal, "_write_at", watched)
            save_step(file, u, step)
        monkeypatch.undo()
    assert len(states) > 20
    for finished, content in states:
        path.write_bytes(content)
        check_and_continue(path, finished)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_save_that_fails_at_any_write_leaves_the_file_usable(failure, tmp_path, monkeypatch):
    u, write_at, countdown = field(), Journal._write_at, [-1]

    def failing(journal, offset, data):
        countdown[0] -= bool(len(data))
        write_at(journal, offset, data[: len(data) // 2] if countdown[0] == 0 else data)
        if countdown[0] == 0 and len(data):
            raise type(failure)(*failure.args)

    monkeypatch.setattr(Journal, "_write_at", failing)
    for writes in range(1, 9):
        path = tmp_path / f"{writes}.h5"
        with CheckpointFile(path, "w") as file:
            save_step(file, u, 0)
            countdown[0] = writes
            with pytest.raises(CheckpointError if failure.args else KeyboardInterrupt):
                save_step(file, u, 1)
            countdown[0] = -1
            save_step(file, u, 1)
        check_and_continue(path, 2)


def test_a_save_writes_little_more_than_its_data(tmp_path, monkeypatch):
    u, written, write_at = field(20_000), [], Journal._write_at

    def counted(journal, offset, data):
        written.append(len(data))
        write_at(journal, offset, data)

    monkeypatch.setattr(Journal, "_write_at", counted)
    with CheckpointFile(tmp_path / "run.h5", "w") as file:
        for i in range(50):
            written.clear()
            file.save_function(u, idx=i)
    assert sum(written) < 1.1 * u.dat.data_ro.nbytes


KILLER = """
import os, random, signal, sys, time
from adjointfem import *

u = Function(FunctionSpace(UnitIntervalMesh(20_000), "CG", 1), name="u")
with CheckpointFile(f"{sys.argv[1]}/warm.h5", "w") as file:
    file.save_function(u)
random.seed(0)
for trial in range(int(sys.argv[2])):
    ours, theirs = os.pipe()
    if not (writer := os.fork()):
        file = CheckpointFile(f"{sys.argv[1]}/{trial}.h5", "w")
        for i in range(1000):
            file.save_function(u.assign(i), idx=i)
            file.save_function(u, name="latest")
            os.write(theirs, b".")
        os._exit(0)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as progress:
        first = progress.read(1)
        time.sleep(random.uniform(0, 0.05))
        os.kill(writer, signal.SIGKILL)
        os.waitpid(writer, 0)
        print(len(first + progress.readall()))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_writers_killed_at_random_moments(tmp_path, trials=20):
    command = [sys.executable, "-c", KILLER, tmp_path, str(trials)]
    counts = subprocess.run(command, capture_output=True, check=True).stdout.split()
    assert len(counts) == trials
    for trial, finished in enumerate(np.array(counts, dtype=int)):
        check_and_continue(tmp_path / f"{trial}.h5", finished)
