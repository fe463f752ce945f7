import numpy as np
import pytest
import scipy.sparse as sp
from linalg.problems import diffusion, error, grid, poisson, problem, stokes

from adjointfem.errors import ConvergenceError, SingularSystemError, UnsupportedError
from adjointfem.linalg import Field, SolverOptions, newton


class Equation:
    """A u + g(u) = 0 on the free unknowns, with g acting on each unknown by itself."""

    def __init__(self, case, term, slope, **keywords):
        self.case, self.term, self.slope = case, term, slope
        self.family = case.family(**keywords)
        self.jacobians = 0

    def residual(self, u):
        return (self.case.matrix @ u + self.term(u)) * self.case.layout.free

    def jacobian(self, u):
        self.jacobians += 1
        matrix = self.case.matrix.copy()
        matrix.setdiag(matrix.diagonal() + self.slope(u) * self.case.layout.free)
        return self.family.system((u,), lambda: matrix.data)

    def solve(self, guess=0.0, **parameters):
        layout = self.case.layout
        options = SolverOptions.from_petsc(parameters)
        return newton(self.residual, self.jacobian, guess * layout.free, options, layout)


def pointwise(term, slope, size=1):
    fields = tuple(Field(index, index + 1) for index in range(size))
    return Equation(problem(sp.csr_array((size, size)), 1, fields=fields), term, slope)


def cubic(case, exact, unit=1.0, stiffness=1.0):
    weight = stiffness * 0.1 / unit**2
    load = case.matrix @ exact + weight * exact**3
    return Equation(case, lambda u: weight * u**3 - load, lambda u: 3 * weight * u**2)


@pytest.mark.parametrize(("cells", "dimension"), [(50, 1), (60, 2), (18, 3)])
def test_same_accuracy_and_work_in_any_units(cells, dimension):
    shape = np.sin(3 * grid(cells, dimension)[:, 0])
    counts = []
    for unit, stiffness in (1.0, 1.0), (1e-12, 2e11), (1e9, 1e-20):
        equation = cubic(
            poisson(cells, dimension, conductivity=stiffness), unit * shape, unit, stiffness
        )
        assert error(equation.solve(), unit * shape) < 1e-11
        counts.append(equation.jacobians)
    assert max(counts) - min(counts) <= 1


def test_the_guess_is_the_solution():
    exact = np.sin(grid(50, 1)[:, 0])
    equation = cubic(poisson(50, 1), exact)
    assert error(equation.solve(exact * (1 + 1e-15)), exact) < 1e-13
    assert equation.jacobians == 1


def test_a_close_guess_needs_one_jacobian():
    exact = np.sin(grid(50, 1)[:, 0])
    equation = cubic(poisson(50, 1), exact)
    assert error(equation.solve(exact * (1 + 1e-4)), exact) < 1e-12
    assert equation.jacobians == 1


@pytest.mark.parametrize("guess", [0.0, 1.0])
@pytest.mark.parametrize("size", [0.0, 1e-40])
def test_zero_and_tiny_solutions(guess, size):
    exact = size * np.sin(grid(50, 1)[:, 0])
    assert np.abs(cubic(poisson(50, 1), exact).solve(guess) - exact).max() <= 1e-11 * size


@pytest.mark.parametrize("field", [0, 1])
@pytest.mark.parametrize("cells", [3, 14])
def test_one_field_is_zero(field, cells):
    case = stokes(cells)
    exact = case.loads()[0]
    exact[case.layout.slices[field]] = 0.0
    moving = case.layout.constants()[:2].sum(axis=0)
    load = case.matrix @ exact + moving * exact**3
    equation = Equation(case, lambda u: moving * u**3 - load, lambda u: 3 * moving * u**2)
    assert error(equation.solve(0.3), exact) < 1e-10


def test_a_tiny_field_converges_too():
    scales = np.array([1.0, 1e-30])
    equation = pointwise(
        lambda u: scales * ((u / scales) ** 3 - [1, 8]), lambda u: 3 * (u / scales) ** 2, 2
    )
    assert equation.solve(scales * [1.01, 500]) / scales == pytest.approx([1, 2], rel=1e-12)


@pytest.mark.parametrize("load", [0.0, 1e-12, 1e-8])
def test_cancellation_in_the_residual_is_not_a_stall(load):
    case = poisson(50, 1)
    offset = 1 + np.random.default_rng(0).random(51)
    equation = Equation(case, lambda u: (offset + u) ** 2 / offset - offset - load, lambda u: 2.0)
    expected = poisson(50, 1, mass=2 * 50**2).reference(load * case.layout.free[None])
    assert np.abs(equation.solve(1e-3) - expected).max() < 2e-15


def test_ill_conditioning_is_not_a_stall():
    cells = 50_000
    exact = np.sin(grid(cells, 1)[:, 0])
    assert error(cubic(poisson(cells, 1), exact, stiffness=1e-9).solve(), exact) < 1e-7


@pytest.mark.parametrize(
    ("term", "slope", "guess", "root"),
    [
        (lambda u: np.arctan(u - 1), lambda u: 1 / (1 + (u - 1) ** 2), 30.0, 1.0),
        (np.log, lambda u: 1 / u, 50.0, 1.0),
        (lambda u: np.exp(u) - 500, np.exp, 0.0, np.log(500)),
        (lambda u: np.exp(u) - 1e6, np.exp, 0.0, np.log(1e6)),
        (lambda u: u**5 + 1e-10 * (u - 1) - 1, lambda u: 5 * u**4 + 1e-10, 0.0, 1.0),
        (lambda u: u * (u - 1), lambda u: 2 * u - 1, 1e6, 1.0),
        (lambda u: u**3, lambda u: 3 * u**2, 1.0, 0.0),
    ],
)
def test_hard_starts(term, slope, guess, root):
    assert pointwise(term, slope).solve(guess) == pytest.approx([root], rel=1e-12, abs=0)


@pytest.mark.parametrize("guess", [1.2, 1.3, 1.4, 1.5, 1.65, 1.8])
def test_reaches_the_root_of_plain_newton(guess):
    plain = guess
    for _ in range(12):
        plain -= np.tan(plain)
    assert pointwise(np.sin, np.cos).solve(guess) == pytest.approx([plain], abs=1e-11)


@pytest.mark.parametrize(
    ("term", "slope"),
    [
        (lambda u: u**2 + 1, lambda u: 2 * u),
        (np.exp, np.exp),
        (lambda u: u + np.sign(u) - 0.5, np.ones_like),
        (lambda u: u - 1, lambda u: -np.ones_like(u)),
    ],
)
def test_failure_reports_the_history(term, slope):
    with pytest.raises(ConvergenceError, match=r"(?s)did not converge.*Residual norms: \d"):
        pointwise(term, slope).solve(0.7)


def test_nan_at_the_guess():
    with pytest.raises(ConvergenceError, match=r"NaN.*initial guess"):
        pointwise(np.log, lambda u: 1 / u).solve(-1.0)


def test_singular_at_the_guess():
    with pytest.raises(SingularSystemError, match="initial guess"):
        pointwise(lambda u: u**3 - 1, lambda u: 3 * u**2).solve(0.0)


def test_null_space_with_an_incompatible_load():
    case = problem(diffusion(20, 2), 2)
    exact = case.loads()[0] - case.loads().mean()
    load = case.matrix @ exact + 1
    equation = Equation(case, lambda u: -load, np.zeros_like, nullspace=np.ones((1, 441)))
    assert error(equation.solve(5.0), exact) < 1e-11


def test_limits_and_tolerances_hold():
    exact = np.sin(grid(50, 1)[:, 0])
    tight, loose = cubic(poisson(50, 1), exact), cubic(poisson(50, 1), exact)
    with pytest.raises(ConvergenceError, match="limit of 2 iterations"):
        cubic(poisson(50, 1), exact).solve(snes_max_it=2)
    tight.solve()
    sizes = [np.linalg.norm(loose.residual(u)) for u in (0 * exact, loose.solve(snes_rtol=0.01))]
    assert sizes[1] <= 0.01 * sizes[0]
    assert loose.jacobians < tight.jacobians


def test_ksponly_solves_a_linear_equation_and_refuses_others():
    case = poisson(50, 1)
    linear = Equation(case, lambda u: -case.loads()[0], np.zeros_like)
    assert error(linear.solve(snes_type="ksponly"), case.reference(case.loads())) < 1e-12
    with pytest.raises(UnsupportedError, match="ksponly"):
        cubic(case, np.sin(grid(50, 1)[:, 0])).solve(snes_type="ksponly")


def test_monitor_goes_to_logging(caplog):
    caplog.set_level("INFO", "adjointfem")
    pointwise(np.sin, np.cos).solve(3.0)
    assert not caplog.messages
    pointwise(np.sin, np.cos).solve(3.0, snes_monitor=None)
    assert "residual norm" in caplog.messages[0]
