"""The iterative paths. Factorisation is made to look dear, so that small problems take them."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
from linalg.problems import diffusion, elasticity, error, grid, left, poisson, problem

from adjointfem.errors import SingularSystemError
from adjointfem.linalg import SolverOptions, Usage, accounting, costs


@pytest.fixture(params=["ILU(0)", "multigrid"])
def method(request, monkeypatch, caplog):
    other = "MULTIGRID" if request.param == "ILU(0)" else "ILU"
    monkeypatch.setattr(costs, other, getattr(costs, other)._replace(rate=1e9))
    monkeypatch.setattr(costs, "FACTOR_CALL", 0)
    monkeypatch.setattr(costs, "FACTOR_PER_PRODUCT", 1e3)
    caplog.set_level("DEBUG", "adjointfem.linear")
    return request.param


def layers(contrast):
    return np.where(grid(14, 3)[:, 0] < 0.5, 1.0, contrast)


def penalty():
    matrix = diffusion(14, 3) + sp.diags_array(1e20 * np.isin(np.arange(15**3), left(14, 3)))
    return problem(matrix, 3)


CASES = {
    "poisson": lambda: poisson(14, 3),
    "negative": lambda: poisson(50, 2, conductivity=-1.0),
    "contrast": lambda: poisson(14, 3, conductivity=layers(1e-9)),
    "convection": lambda: poisson(14, 3, wind=5.0, mass=20.0),
    "steel": lambda: elasticity(8, 3, 2e11),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_a_direct_solve(name, method, caplog):
    case = CASES[name]()
    system = case.system()
    for count, transpose in (1, False), (1, True), (10, True):
        loads = 1e-12 * case.loads(count)
        loads[2:3] = 0.0
        assert (
            error(system.solve(loads, transpose=transpose), case.reference(loads, transpose))
            < 1e-10
        )
    assert re.fullmatch(rf"({re.escape(method)} \w+ in \d+ iterations)+", "".join(caplog.messages))


def test_penalty_rows_do_not_hide_the_others(method):
    case = penalty()
    expected = 1 + grid(14, 3)[:, 0] ** 2
    assert error(case.system().solve((case.matrix @ expected)[None]), expected) < 1e-10


def test_transposed_solves_pass_a_dot_product_test(method):
    case = CASES["convection"]()
    system, (one, other) = case.system(), np.abs(case.loads(2))
    forward = other @ system.solve(one[None])[0]
    assert one @ system.solve(other[None], transpose=True)[0] == pytest.approx(forward, rel=1e-11)


def test_results_repeat_exactly(method):
    case = poisson(14, 3)
    assert np.array_equal(case.system().solve(case.loads()), case.system().solve(case.loads()))


@pytest.mark.parametrize("bodies", [1, 2])
def test_singular_with_a_compatible_load(method, bodies):
    case = problem(sp.block_diag([diffusion(12, 3)] * bodies), 3, [0][: bodies - 1])
    with pytest.raises(SingularSystemError):
        case.system().solve((case.matrix @ case.loads().T).T)


def test_a_later_matrix_turns_singular(method):
    first, second = (problem(diffusion(12, 3, mass=mass), 3) for mass in (1.0, 0.0))
    family = first.family()
    first.system(family).solve(first.loads())
    with pytest.raises(SingularSystemError):
        second.system(family).solve((second.matrix @ second.loads().T).T)


def test_null_space(method, caplog):
    case = problem(diffusion(14, 3), 3)
    expected = case.loads() - case.loads().mean()
    system = case.system(nullspace=np.ones_like(expected))
    assert error(system.solve((case.matrix @ expected.T).T + 5), expected) < 1e-10
    assert caplog.messages[-1].startswith(f"{method} converged")


def test_failure_falls_back_to_factors(method, caplog):
    case = poisson(14, 3)
    system = case.system(options=SolverOptions(linear_max_iterations=2))
    assert error(system.solve(case.loads()), case.reference(case.loads())) < 1e-10
    assert caplog.messages[0] == f"{method} failed in 2 iterations"
    assert caplog.messages[-1].startswith("LDL^T")


def iterations(case, loads, **keywords):
    system = case.system(**keywords)
    system.solve(case.loads())
    with accounting(Usage()) as usage:
        system.solve(loads)
    return usage.iterations


def test_a_loose_tolerance_saves_iterations(method):
    case = poisson(14, 3)
    loose = iterations(case, case.loads(), options=SolverOptions(linear_rtol=1e-4))
    assert 0 < loose < 0.6 * iterations(case, case.loads())


def test_a_batch_shares_its_iterations(method):
    case = poisson(14, 3)
    assert iterations(case, case.loads(16)) < 2.5 * iterations(case, case.loads())


@pytest.mark.parametrize("method", ["multigrid"], indirect=True)
@pytest.mark.parametrize(
    ("build", "dimension", "sizes", "most"),
    [(poisson, 2, (50, 300), 20), (poisson, 3, (14, 45), 20), (elasticity, 2, (30, 120), 30)],
)
def test_multigrid_iterations_do_not_grow(method, build, dimension, sizes, most):
    for case in (build(cells, dimension) for cells in sizes):
        assert 0 < iterations(case, case.loads()) <= most
