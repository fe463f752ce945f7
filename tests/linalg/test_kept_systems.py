import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from linalg.problems import error, poisson, stokes

from adjointfem.errors import InputError
from adjointfem.linalg import Usage, accounting
from adjointfem.linalg.cache import CACHE


def frozen(size=20):
    array = np.zeros(size)
    array.setflags(write=False)
    return array


class Counted:
    def __init__(self, case=None):
        self.case = case or poisson(200, 1)
        self.family = self.case.family()
        self.assemblies = 0

    def assemble(self):
        self.assemblies += 1
        return self.case.matrix.data.copy()

    def __call__(self, *dependencies):
        system = self.family.system(dependencies, self.assemble)
        system.solve(self.case.loads())
        return system


@pytest.fixture(autouse=True)
def no_garbage_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def test_arrays_count_by_identity_and_scalars_by_value():
    solve, array = Counted(), frozen()
    first = solve(array, np.float64(2), np.ones(3))
    assert solve(array, np.float64(2), np.ones(3)) is first
    assert solve(frozen(), np.float64(2), np.ones(3)) is not first
    assert solve(array, np.float64(3), np.ones(3)) is not first
    assert solve(array, np.float64(2), np.zeros(3)) is not first
    assert solve.assemblies == 4


def test_a_writable_array_is_refused():
    with pytest.raises(InputError, match="read-only"):
        Counted()(np.zeros(20))


@pytest.mark.parametrize("case", [poisson(200, 1), stokes(30)])
def test_systems_die_with_their_arrays_and_their_family(case):
    before = CACHE.nbytes
    solve, array = Counted(case), frozen()
    mortal, lasting = weakref.ref(solve(array)), weakref.ref(solve())
    assert mortal() is not None
    del array
    assert mortal() is None
    assert lasting() is not None
    del solve
    assert lasting() is None
    assert CACHE.nbytes == before


def test_scalar_keys_do_not_pile_up():
    solve = Counted()
    systems = [weakref.ref(solve(np.float64(step))) for step in range(100)]
    assert sum(system() is not None for system in systems) <= 4


def test_scalar_keys_that_recur_are_kept():
    solve = Counted()
    for step in [*range(30)] * 5:
        solve(np.float64(step))
    assert solve.assemblies <= 60


def test_the_system_in_use_is_always_allowed():
    solve = Counted()
    with accounting(Usage(), memory_limit=0) as usage:
        for _ in range(3):
            solve(np.float64(1))
        first = weakref.ref(solve(np.float64(1)))
        solve(np.float64(2))
    assert usage.factorizations == 2
    assert first() is None


@pytest.mark.parametrize("direction", [1, -1])
def test_sweeps_longer_than_the_cache_still_hit(direction):
    solve, arrays = Counted(), [frozen() for _ in range(20)]
    with accounting(Usage(), memory_limit=0):
        solve(arrays[0])
    limit = 15.5 * CACHE.nbytes
    with accounting(Usage(), memory_limit=limit):
        for sweep in range(6):
            solve.assemblies = 0
            for array in arrays[:: direction**sweep]:
                solve(array)
                assert CACHE.nbytes <= limit
    assert solve.assemblies <= 7


def test_nested_accounts_both_count():
    with accounting(Usage()) as outer:
        Counted()()
        with accounting(Usage()) as inner, accounting(outer):
            Counted()()
    assert (outer.linear_solves, inner.linear_solves) == (2, 1)


def test_threads_share_a_family():
    case = stokes(25)
    family, loads = case.family(), case.loads()
    expected = case.reference(loads)
    is_free = case.layout.free[case.matrix.indices]

    def solve(number):
        scale = 1 + number % 7 / 10
        with accounting(Usage(), memory_limit=2e7):
            data = case.matrix.data * np.where(is_free, scale, 1.0)
            return error(scale * family.system((scale,), lambda: data).solve(loads), expected)

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(solve, range(40))) < 1e-10
