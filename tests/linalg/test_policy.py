"""What the solver chooses, with the real cost model."""

import subprocess
import sys
from pathlib import Path

import pytest
from linalg.problems import error, grid, poisson, problem, q1, stokes

from adjointfem.linalg import SolverOptions, Usage, accounting


def work(case, family, solves=1, **keywords):
    with accounting(Usage()) as usage:
        system = case.system(family)
        for seed in range(solves):
            loads = case.loads(seed=seed)
            solution = system.solve(loads, **keywords)
    assert error((case.matrix @ solution.T).T, loads) < 1e-8
    return usage


def test_a_modest_problem_factorizes_once():
    case = poisson(150, 2)
    assert work(case, case.family(), solves=20) == Usage(1, 20, 0)


def test_a_large_cube_uses_one_hierarchy_for_nearby_matrices():
    first, second = (poisson(40, 3, conductivity=1 + c * grid(40, 3)[:, 1]) for c in (0.0, 2.0))
    family = first.family()
    usage = work(first, family, solves=3)
    assert usage.factorizations == 1
    assert 0 < usage.iterations < 70
    usage = work(second, family)
    assert usage.factorizations == 0
    assert usage.iterations < 18


def test_a_large_mass_matrix_is_not_factorized():
    values, _ = q1(30, 3)
    case = problem(values.T @ values, 3)
    usage = work(case, case.family(), solves=10)
    assert usage.factorizations == 1
    assert 0 < usage.iterations < 150


@pytest.fixture(scope="module")
def drifting():
    return [stokes(30, drag=drag) for drag in (100.0, 100.1, 100.2, 100.3, 100.4)]


def test_old_factors_are_rented_until_buying_pays(drifting):
    family = drifting[0].family()
    assert work(drifting[0], family).factorizations == 1
    rented = work(drifting[1], family)
    assert rented.factorizations == 0
    assert 0 < rented.iterations < 8
    bought = work(drifting[2], family, solves=50)
    assert bought.factorizations == 1
    assert bought.iterations < 50
    assert work(drifting[3], family, solves=50) == Usage(1, 50, 0)


def test_old_factors_of_a_distant_matrix_are_given_up(drifting):
    family = drifting[0].family()
    work(drifting[0], family)
    usage = work(stokes(30, drag=-3000.0), family)
    assert usage.factorizations == 1
    assert usage.iterations <= 40


def test_asking_for_lu_gives_every_matrix_its_factors(drifting):
    family = drifting[0].family(options=SolverOptions.from_petsc({"pc_type": "lu"}))
    assert [work(case, family) for case in drifting[:3]] == [Usage(1, 1, 0)] * 3


def test_direct_solves_load_no_iterative_code():
    script = (
        "import sys\n"
        "from linalg.problems import poisson, stokes\n"
        "for case in poisson(200, 1), poisson(100, 2), stokes(30):\n"
        "    case.system().solve(case.loads())\n"
        "assert 'adjointfem.linalg.iterative' not in sys.modules and 'pyamg' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1], check=True)
