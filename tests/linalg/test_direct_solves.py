import numpy as np
import pytest
import scipy.sparse as sp
from linalg.problems import diffusion, elasticity, error, grid, kron, poisson, problem, q1, stokes

import adjointfem as fe
from adjointfem.errors import ConvergenceError, InputError, SingularSystemError
from adjointfem.linalg import Field, Layout, SystemFamily, Usage, accounting


def periodic():
    return problem(
        sp.diags_array([1.0, -1, 3, -2, 1], offsets=(-399, -1, 0, 1, 399), shape=(400, 400)), 1
    )


def small_blocks():
    random = np.random.default_rng(0)
    blocks = sp.block_diag([random.random((n, n)) + n * np.eye(n) for n in [1, 3, 6] * 50], "csr")
    order = random.permutation(500)
    return problem(blocks[order][:, order], 2)


def upwind():
    line = sp.diags_array([-1.0, 1.5], offsets=(-1, 0), shape=(50, 50))
    return problem(sp.kronsum(line, line), 2)


def mixed_poisson():
    step = sp.diags_array([-1.0, 1.0], offsets=(0, 1), shape=(40, 41))
    mass = sp.eye_array(41)
    same = sp.eye_array(40)
    divergence = sp.hstack([kron(step, same), kron(same, step)])
    masses = sp.block_diag([kron(mass, same), kron(same, mass)])
    matrix = sp.block_array([[masses, divergence.T], [divergence, None]])
    return problem(matrix, 2, fields=(Field(0, 3280), Field(3280, 4880)))


CASES = {
    "mixed poisson": (mixed_poisson, "LDL^T"),
    "one unknown": (lambda: problem(sp.csr_array([[-3.0]]), 1), "block inverse"),
    "interval": (lambda: poisson(200, 1, wind=30.0), "banded LU"),
    "periodic": (periodic, "banded LU"),
    "small blocks": (small_blocks, "block inverse"),
    "square": (lambda: poisson(50, 2), "LDL^T"),
    "negative": (lambda: poisson(50, 2, conductivity=-1.0), "LDL^T"),
    "helmholtz": (lambda: poisson(50, 2, mass=-900.0), "LDL^T"),
    "convection": (lambda: poisson(50, 2, wind=500.0), "LU"),
    "unsymmetric pattern": (upwind, "LU"),
    "tiny stokes": (lambda: stokes(2), "banded LU"),
    "stokes": (lambda: stokes(12), "LDL^T"),
    "stokes with a scaled constraint": (lambda: stokes(12, sign=-0.01), "LDL^T"),
}


@pytest.mark.parametrize("name", CASES)
def test_one_factorization_serves_every_solve(name, caplog):
    build, method = CASES[name]
    case = build()
    caplog.set_level("DEBUG", "adjointfem.linear")
    with accounting(Usage()) as usage:
        system = case.system()
        for count, transpose in np.ndindex(3, 2):
            loads = case.loads(1 + 2 * count)
            loads.setflags(write=False)
            solution = system.solve(loads, transpose=transpose)
            assert solution.shape == loads.shape
            assert error(solution, case.reference(loads, transpose)) < 1e-10
    assert usage == Usage(factorizations=1, linear_solves=6, iterations=0)
    assert caplog.messages[0].startswith(method + " of")


def test_a_saddle_point_that_needs_delayed_pivots(caplog):
    caplog.set_level("DEBUG", "adjointfem.linear")
    mesh = fe.UnitSquareMesh(40, 40)
    space = fe.FunctionSpace(mesh, "RT", 1) * fe.FunctionSpace(mesh, "DG", 0)
    (flux, u), (tau, v) = fe.TrialFunctions(space), fe.TestFunctions(space)
    a = (fe.inner(flux, tau) + fe.div(tau) * u + fe.div(flux) * v) * fe.dx
    solution = fe.Function(space)
    with accounting(Usage()) as usage:
        fe.solve(
            a == fe.SpatialCoordinate(mesh)[0] * fe.dot(tau, fe.FacetNormal(mesh)) * fe.ds, solution
        )
    assert fe.norm(fe.split(solution)[0] - fe.as_vector([1, 0])) < 1e-11
    assert usage.factorizations == 1
    assert caplog.messages[0].startswith("LDL^T of")


@pytest.mark.parametrize("cells", [2, 12])
@pytest.mark.parametrize("viscosity", [1e21, 1e-21])
@pytest.mark.parametrize("hinted", [True, False])
def test_stokes_in_any_units(cells, viscosity, hinted):
    unit, case = stokes(cells), stokes(cells, viscosity)
    velocity, pressure = unit.layout.slices
    if not hinted:
        case = problem(case.matrix, 2, case.layout.constrained)
    loads = unit.loads()
    loads[:, pressure] = 0
    solution, expected = case.system().solve(loads), unit.reference(loads)
    assert error(solution[:, velocity] * viscosity, expected[:, velocity]) < 1e-10
    assert error(solution[:, pressure], expected[:, pressure]) < 1e-10


@pytest.mark.parametrize("load", [1e-200, 1e-12, 1e200])
@pytest.mark.parametrize("count", [1, 3])
def test_steel_under_any_load(load, count):
    unit = elasticity(20, 2)
    loads = unit.loads(count)
    solution = elasticity(20, 2, 2e11).system().solve(load * loads)
    assert error(solution * 2e11 / load, unit.reference(loads)) < 1e-10


@pytest.mark.parametrize(("cells", "dimension"), [(100, 1), (40, 2)])
def test_rows_scaled_at_random(cells, dimension):
    case = poisson(cells, dimension)
    loads = case.loads()
    scales = 10 ** np.random.default_rng(1).uniform(-15, 15, loads.size)
    scaled = problem(sp.diags_array(scales) @ case.matrix, dimension, case.layout.constrained)
    assert error(scaled.system().solve(loads * scales), case.reference(loads)) < 1e-10


def test_stiff_island_in_a_void_is_not_singular():
    island = np.abs(grid(60, 2) - 0.5).max(axis=1) < 0.2
    case = poisson(60, 2, conductivity=np.where(island, 1.0, 1e-9))
    loads = np.abs(case.loads())
    # The condition number is 1e12, which limits the reference too.
    assert error(case.system().solve(loads), case.reference(loads)) < 1e-4


def test_very_fine_interval_is_not_singular():
    cells = 200_000
    loads = np.zeros((1, cells + 1))
    loads[0, -1] = 1.0
    assert error(poisson(cells, 1).system().solve(loads), np.arange(cells + 1.0)) < 1e-5


def two_bodies():
    return problem(sp.block_diag([diffusion(30, 2)] * 2), 2, [0])


SINGULAR = {
    "interval": lambda: problem(diffusion(100, 1, np.linspace(1, 2, 101)), 1),
    "square": lambda: problem(sum(slope.T @ slope for slope in q1(45, 2)[1]), 2),
    "convection": lambda: problem(diffusion(40, 2, wind=70.0), 2),
    "free body": lambda: elasticity(5, 3, 2e11, clamped=False),
    "hinge": lambda: problem(elasticity(20, 2, clamped=False).matrix, 2, [0, 1]),
    "second body": two_bodies,
    "tiny cavity": lambda: stokes(2, enclosed=True),
    "cavity": lambda: stokes(14, 1e21, enclosed=True),
    "empty row": lambda: problem(sp.diags_array([1.0, 0.0, 1.0]), 1),
    "block": lambda: problem(sp.block_diag([np.ones((2, 2))] * 3), 2),
}


@pytest.mark.parametrize("name", SINGULAR)
@pytest.mark.parametrize("size", [0.0, 1.0])
def test_singular_even_with_a_compatible_load(name, size):
    case = SINGULAR[name]()
    with pytest.raises(SingularSystemError, match=r"Dirichlet.*nullspace"):
        case.system().solve(size * (case.matrix @ case.loads().T).T)


def test_singular_error_names_the_field():
    case = stokes(14, enclosed=True)
    with pytest.raises(SingularSystemError, match="field 1"):
        case.system().solve(case.loads())


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("cells", [3, 80])
def test_values_that_are_not_finite(value, cells):
    case = poisson(cells, 2)
    loads = case.loads()
    loads[0, -1] = value
    with pytest.raises(ConvergenceError, match="right-hand side holds NaN"):
        case.system().solve(loads)
    case = poisson(cells, 2)
    case.matrix.data[-2] = value
    with pytest.raises(ConvergenceError, match="matrix holds NaN"):
        case.system().solve(case.loads())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_overflow_is_an_error():
    case = poisson(10, 1, conductivity=1e-200)
    with pytest.raises(ConvergenceError, match="overflows"):
        case.system().solve(1e200 * case.loads())


def test_every_unknown_constrained():
    case = problem(diffusion(2, 1), 1, [0, 1, 2])
    assert not case.system().solve(np.zeros((1, 3))).any()


def test_stored_zeros_may_come_to_life():
    full = problem(q1(60, 2)[0].T @ q1(60, 2)[0], 2)
    family, loads = full.family(), full.loads()
    distance = np.abs(full.matrix.tocoo().row - full.matrix.indices)
    for reach in 0, 1, 61, 62, 0:
        case = problem(full.matrix, 2)
        case.matrix.data[distance > reach] = 0.0
        assert error(case.system(family).solve(loads), case.reference(loads)) < 1e-10


@pytest.mark.parametrize(
    ("indptr", "indices"),
    [([0, 1, 2], [0, 2]), ([0, 2, 3], [1, 0, 1]), ([0, 1, 2], [1, 0]), ([0, 1, 5], [0, 1])],
)
def test_malformed_pattern(indptr, indices):
    with pytest.raises(InputError, match="pattern"):
        SystemFamily(np.array(indptr), np.array(indices), Layout(1, (Field(0, 2),)))


def test_wrong_shapes():
    case = poisson(5, 1)
    with pytest.raises(InputError, match=r"\(k, 6\)"):
        case.system().solve(np.ones(6))
    with pytest.raises(InputError, match="entries"):
        case.family().system((), lambda: np.ones(3))
