import numpy as np
import pytest
from linalg.problems import diffusion, elasticity, error, poisson, problem, stokes

from adjointfem.errors import InputError, SingularSystemError
from adjointfem.linalg import Usage, accounting


def neumann(**terms):
    case = problem(diffusion(12, 2, **terms), 2)
    return case, {"nullspace": np.full((1, 169), 7.0)}


def transposed_convection():
    case, given = neumann(wind=3.0)
    return problem(case.matrix.T, 2), {"transpose_nullspace": given["nullspace"]}


def free_body():
    case = elasticity(3, 3, clamped=False)
    mixing = np.random.default_rng(0).random((6, 6))
    return case, {"nullspace": mixing @ case.layout.rigid_motions()}


def cavity(viscosity=1.0):
    case = stokes(10, viscosity, enclosed=True)
    pressure = case.layout.constants()[2:]
    return case, {"nullspace": pressure, "transpose_nullspace": pressure}


@pytest.mark.parametrize(
    "build", [neumann, lambda: neumann(wind=3.0), transposed_convection, free_body, cavity]
)
def test_solve_applies_the_pseudo_inverse(build):
    case, given = build()
    inverse = np.linalg.pinv(case.matrix.toarray(), rtol=1e-12)
    with accounting(Usage()) as usage:
        system = case.system(**given)
        for loads in case.loads(1), case.loads(3):
            assert error(system.solve(loads, transpose=True), loads @ inverse) < 1e-9
            assert error(system.solve(loads), loads @ inverse.T) < 1e-9
    assert usage.factorizations == 1


def test_cavity_in_the_units_of_the_mantle():
    (unit, given), (case, _) = cavity(), cavity(1e21)
    loads = unit.loads()
    velocity, pressure = unit.layout.slices
    loads[:, pressure] = 0.0
    expected, found = unit.system(**given).solve(loads), case.system(**given).solve(loads)
    assert error(found[:, velocity] * 1e21, expected[:, velocity]) < 1e-10
    assert error(found[:, pressure], expected[:, pressure]) < 1e-10


def test_a_false_null_vector_is_refused():
    case = poisson(10, 2)
    with pytest.raises(InputError, match="not a null vector"):
        case.system(nullspace=np.ones((1, 121)))


def test_an_incomplete_null_space_is_singular():
    case, given = free_body()
    with pytest.raises(SingularSystemError):
        case.system(nullspace=given["nullspace"][:5]).solve(case.loads())


@pytest.mark.parametrize(
    "vectors", [np.ones((2, 169)), np.zeros((1, 169)), np.ones((1, 5)), np.full((1, 169), np.nan)]
)
def test_unusable_vectors(vectors):
    with pytest.raises(InputError, match="nullspace"):
        neumann()[0].family(nullspace=vectors)
