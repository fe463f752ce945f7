"""The HDF5 store, alone and under a functional."""

import gc
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import h5py
import numpy as np
import pytest
from tape.toy_blocks import Loop, plain, vector

from adjointfem.checkpointing import Revolve
from adjointfem.checkpointing.hdf5 import SnapshotFile
from adjointfem.errors import CheckpointError
from adjointfem.tape import Control, ReducedFunctional, Tape


def functional(directory, steps=20, size=12):
    schedule = None if directory is None else Revolve(steps, 1, on_disk=4, directory=directory)
    loop = Loop(steps, schedule, size=size)
    return ReducedFunctional(loop.J, Control(loop.m))


def python(script, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def test_arrays_come_back_exactly_and_shared_ones_are_written_once(tmp_path):
    file, shared = SnapshotFile(tmp_path), vector(0, 5000)
    snapshot = {1: shared, 2: shared, -2: vector(1, (3, 4)).T, 7: np.empty((0, 2))}
    file.write(4, snapshot)
    file.write(5, {})
    restored = file.read(4)
    assert restored.keys() == snapshot.keys() and file.read(5) == {}
    for key, array in snapshot.items():
        np.testing.assert_array_equal(restored[key], array, strict=True)
        assert not restored[key].flags.writeable
    assert file.path.stat().st_size < 1.5 * shared.nbytes


def test_the_file_stops_growing(tmp_path):
    rf, sizes = functional(tmp_path, size=1000), []
    for seed in range(4):
        rf(vector(seed, 1000))
        rf.derivative()
        rf.hessian(vector(9, 1000))
        (path,) = tmp_path.iterdir()
        sizes.append(path.stat().st_size)
    assert sizes[0] == sizes[-1] < 4 * 3 * 8000 + 10_000


def test_the_file_goes_with_its_tape(tmp_path):
    gc.disable()
    try:
        rf = functional(tmp_path / "made" / "here")
        rf.derivative()
        rf.tape.clear_tape()
        rf(vector(1))
        assert len(list(tmp_path.rglob("*.h5"))) == 1
        del rf
        assert not list(tmp_path.rglob("*.h5"))
    finally:
        gc.enable()


def delete(path):
    path.unlink()


def truncate(path):
    path.write_bytes(path.read_bytes()[:-50])


def scramble(path):
    path.write_bytes(np.random.default_rng(0).bytes(path.stat().st_size))


def change_one_bit(path):
    with h5py.File(path, "r+") as file:
        for dataset in file.values():
            if dataset.size:
                dataset[0] = np.nextafter(dataset[0], 2)


@pytest.mark.parametrize("damage", [delete, truncate, scramble, change_one_bit])
def test_damage_is_an_error_and_the_next_call_recovers(tmp_path, damage):
    rf = functional(tmp_path)
    (path,) = tmp_path.iterdir()
    damage(path)
    with pytest.raises(CheckpointError, match=re.escape(str(path))):
        rf.derivative()
    np.testing.assert_allclose(plain(rf.derivative()), plain(functional(None).derivative()), 1e-12)


def test_a_file_from_an_earlier_point_is_refused(tmp_path):
    rf = functional(tmp_path)
    (path,) = tmp_path.iterdir()
    earlier = path.read_bytes()
    rf(vector(1))
    path.write_bytes(earlier)
    with pytest.raises(CheckpointError, match="checksum"):
        rf.derivative()


def test_damage_anywhere_never_gives_wrong_data(tmp_path):
    file, snapshot = SnapshotFile(tmp_path), {0: vector(0, 100)}
    file.write(0, snapshot)
    intact, refused = file.path.read_bytes(), 0
    for offset in range(0, len(intact), 13):
        damaged = bytearray(intact)
        damaged[offset] ^= 0x55
        file.path.write_bytes(damaged)
        try:
            np.testing.assert_array_equal(file.read(0)[0], snapshot[0])
        except CheckpointError:
            refused += 1
    assert refused >= 800 // 13


def test_an_unusable_directory_is_refused_before_the_loop(tmp_path):
    (tmp_path / "file").touch()
    schedule = Revolve(10, 1, on_disk=2, directory=tmp_path / "file" / "below")
    with pytest.raises(CheckpointError, match=re.escape(str(tmp_path / "file" / "below"))):
        Tape().enable_checkpointing(schedule)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk(tmp_path):
    script = """
        import resource, sys
        from checkpointing.test_disk import *

        rf, expected = functional(sys.argv[1], size=5000), functional(None, size=5000)
        soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        for limit in (100, 3000, 60_000):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, hard))
            for call in (lambda: rf(vector(1, 5000)), lambda: functional(sys.argv[1], size=5000)):
                with pytest.raises(CheckpointError, match=re.escape(sys.argv[1])):
                    call()
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
        np.testing.assert_allclose(plain(rf.derivative()), plain(expected.derivative()), 1e-12)
    """
    with python(script, tmp_path) as process:
        assert process.wait() == 0
    assert not list(tmp_path.iterdir())


def test_two_processes_share_a_directory(tmp_path):
    script = """
        import sys
        from checkpointing.test_disk import *

        rf = functional(sys.argv[1], steps=15)
        print(plain(rf.derivative())[0])
    """
    rf = functional(tmp_path)
    with python(script, tmp_path) as process:
        theirs = float(process.stdout.read())
    assert theirs == pytest.approx(plain(functional(None, steps=15).derivative())[0], rel=1e-12)
    assert len(list(tmp_path.iterdir())) == 1
    np.testing.assert_allclose(plain(rf.derivative()), plain(functional(None).derivative()), 1e-12)
