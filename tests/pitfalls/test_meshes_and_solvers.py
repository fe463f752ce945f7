import numpy as np
import pytest

from adjointfem import *


@pytest.fixture
def V():
    return FunctionSpace(UnitSquareMesh(4, 4), "CG", 1)


@pytest.mark.parametrize(
    "use",
    [
        lambda V: assemble(Function(V) * ds(7)),
        lambda V: assemble(Function(V) * dS((1, 7))),
        lambda V: assemble(Function(V) * ds("inlet")),
        lambda V: DirichletBC(V, 0, 7),
        lambda V: DirichletBC(V, 0, (1, 7)),
    ],
)
@pytest.mark.filterwarnings("ignore:dS")
def test_a_missing_tag_lists_those_present(V, use):
    with pytest.raises(MeshError, match="1, 2, 3, 4"):
        use(V)


def singular(u, v):
    return inner(grad(u), grad(v)) * dx - v * dx


def with_nan(u, v):
    f = Function(u.function_space())
    f.dat.data[7] = np.nan
    return (u - f) * v * dx


def without_a_root(u, v):
    return (u**2 + 1) * v * dx


@pytest.mark.parametrize(
    ("residual", "error", "cause"),
    [
        (singular, SingularSystemError, "singular"),
        (with_nan, ConvergenceError, "NaN"),
        (without_a_root, SolverError, "Newton"),
    ],
)
def test_a_failed_solve_names_the_cause_and_changes_nothing(V, recording, residual, error, cause):
    u = Function(V).assign(0.3)
    F, before = residual(u, TestFunction(V)), recording.get_blocks()
    with pytest.raises(error, match=cause):
        solve(F == 0, u)
    assert (u.dat.data_ro == 0.3).all() and recording.get_blocks() == before


def beam(modulus, load, length=1.0):
    V = VectorFunctionSpace(RectangleMesh(6, 2, 3 * length, length), "CG", 2)
    u = Function(V)
    strain = (grad(u) + grad(u).T + grad(u).T * grad(u)) / 2
    energy = modulus * (inner(strain, strain) + tr(strain) ** 2) + load * u[1]
    solve(derivative(energy * dx, u) == 0, u, DirichletBC(V, 0, 1))
    return u.dat.data_ro / length


@pytest.mark.parametrize(("modulus", "length"), [(2e11, 1.0), (1e-10, 1.0), (2e11, 1e-6)])
def test_units_do_not_change_the_accuracy(modulus, length):
    expected = beam(1.5, 0.015)
    assert np.abs(expected).max() > 0.3
    np.testing.assert_allclose(beam(modulus, modulus / length / 100, length), expected, atol=1e-11)


def test_a_tiny_load_is_not_taken_for_zero():
    np.testing.assert_allclose(1e3 * beam(1.5, 1e-15), beam(1.5, 1e-12), atol=1e-19)
    assert np.abs(beam(1.5, 1e-12)).max() > 1e-11
