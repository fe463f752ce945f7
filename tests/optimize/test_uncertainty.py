import numpy as np
import pytest
from model.point_meshes import MESHES, random_function, scattered
from numpy.testing import assert_allclose
from scipy.linalg import eigh
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import k1

from adjointfem import *

NOISE = 0.02
pytestmark = pytest.mark.filterwarnings("error::adjointfem.AdjointFEMWarning")


def dense(operator):
    return operator @ np.eye(operator.shape[1])


def covariance_matrix(prior):
    return prior.covariance(np.eye(len(prior.center)))


class Linear:
    """Observations of the solution of u − Δu = m, with the posterior from dense algebra."""

    def __init__(self, sensors):
        mesh = UnitSquareMesh(8, 8)
        V = FunctionSpace(mesh, "CG", 1)
        self.prior = MaternPrior(V, standard_deviation=2.0, correlation_length=0.4, mean=1.0)
        points = scattered(mesh, sensors)
        data = 1 + NOISE * np.random.default_rng(0).standard_normal(sensors)
        w, v = TrialFunction(V), TestFunction(V)
        a = (w * v + 0.1 * inner(grad(w), grad(v))) * dx
        with Tape():
            m, u = Function(V), Function(V)
            solve(a == m * v * dx, u)
            residuals = (u.at(points) - data) / NOISE
            misfit = np.sum(residuals**2) / 2
            self.misfit, self.total, self.residuals, self.average = (
                ReducedFunctional(J, Control(m))
                for J in (misfit, misfit + self.prior.cost(m), residuals, assemble(m * dx))
            )
        mass, boundary = (assemble(w * v * measure).M.values for measure in (dx, ds))
        kappa = np.sqrt(8) / 0.4
        operator = assemble(inner(grad(w), grad(v)) * dx).M.values + kappa**2 * mass
        operator = (operator + 0.68 * kappa * boundary) / (2.0 * kappa * np.sqrt(4 * np.pi))
        self.precision = operator @ np.linalg.solve(mass, operator)
        sample = np.array([Function(V, row).at(points) for row in np.eye(V.dim())]).T
        forward = sample @ np.linalg.solve(assemble(a).M.values, mass) / NOISE
        self.hessian, self.weights = forward.T @ forward, mass.sum(axis=0)
        self.covariance = np.linalg.inv(self.hessian + self.precision)
        self.peak = self.covariance @ (forward.T @ data / NOISE + self.precision.sum(axis=1))


@pytest.mark.parametrize(
    ("sensors", "rank", "output"), [(12, 20, "misfit"), (12, 12, "residuals"), (200, 500, "misfit")]
)
def test_a_linear_gaussian_posterior_matches_dense_algebra(sensors, rank, output):
    problem = Linear(sensors)
    posterior = LaplaceApproximation(getattr(problem, output), problem.prior, rank, at=problem.peak)
    assert_allclose(posterior.variance().dat.data_ro, problem.covariance.diagonal(), rtol=1e-9)
    exact = eigh(problem.hessian, problem.precision, eigvals_only=True)[::-1]
    assert_allclose(posterior.eigenvalues, exact[:rank], rtol=1e-9, atol=1e-9)
    assert_allclose(posterior.mean.dat.data_ro, problem.peak)
    spread = problem.weights @ problem.covariance @ problem.weights
    assert posterior.variance_of(problem.average) == pytest.approx(spread, rel=1e-7)
    problem.total(problem.peak)
    assert_allclose(problem.total.derivative().dat.data_ro, 0, atol=1e-8)
    assert_allclose(
        dense(hessian_operator(problem.total)), problem.hessian + problem.precision, atol=1e-9
    )


def test_the_prior_as_a_riesz_map_finds_the_peak(tmp_path):
    problem = Linear(5)
    control = Control(problem.total.controls[0].control, riesz_map=problem.prior)
    rf = ReducedFunctional(problem.total.functional, control)
    gradient = rf.derivative(apply_riesz=True).dat.data_ro
    assert_allclose(problem.precision @ gradient, rf.derivative().dat.data_ro, atol=1e-9)
    peak = minimize(rf, "Newton-CG", tol=1e-10, restart=tmp_path / "run.h5")
    assert_allclose(peak.dat.data_ro, problem.peak, atol=1e-5)


def test_posterior_samples_have_the_posterior_covariance_and_repeat():
    problem = Linear(12)
    first, second = (
        LaplaceApproximation(problem.misfit, problem.prior, at=problem.peak) for _ in "ab"
    )
    draws = np.array([draw.dat.data_ro for draw in first.sample(4000)])
    whitened = np.linalg.solve(np.linalg.cholesky(problem.covariance), (draws - problem.peak).T)
    assert_allclose(whitened @ whitened.T / 4000, np.eye(81), atol=0.08)
    assert_allclose(second.sample().dat.data_ro, draws[0])
    assert_allclose(second.sample().dat.data_ro, draws[1])


def test_a_small_rank_warns_and_errs_on_the_large_side():
    problem = Linear(40)
    with pytest.warns(AdjointFEMWarning, match="rank=3 leaves out"):
        posterior = LaplaceApproximation(problem.misfit, problem.prior, 3, at=problem.peak)
    exact = eigh(problem.hessian, problem.precision, eigvals_only=True)[::-1]
    assert_allclose([*posterior.eigenvalues, posterior.omitted], exact[:4], rtol=1e-3)
    assert (posterior.variance().dat.data_ro > problem.covariance.diagonal()).all()
    with pytest.warns(AdjointFEMWarning, match="includes the prior's cost"):
        LaplaceApproximation(problem.total, problem.prior, at=problem.peak)


def test_a_point_off_the_peak_warns():
    problem = Linear(12)
    with pytest.warns(AdjointFEMWarning, match="posterior standard deviations from"):
        LaplaceApproximation(problem.misfit, problem.prior)


def test_negative_eigenvalues(recording):
    x, prior = AdjArray(np.zeros(4)), GaussianPrior(np.zeros(4), 1.0)
    rf = ReducedFunctional(np.sum(np.array([3.0, 0.05, -0.5, 0.0]) * x**2) / 2, Control(x))
    posterior = LaplaceApproximation(rf, prior, 2)
    assert_allclose(posterior.eigenvalues, [3, -0.5])
    assert_allclose(posterior.variance().value, [0.25, 1, 2, 1])
    with pytest.raises(InputError, match=r"eigenvalue -2 .*gauss_newton=True"):
        LaplaceApproximation(rf, GaussianPrior(np.zeros(4), 2.0))


def test_controls_in_very_different_units(recording):
    V = FunctionSpace(UnitIntervalMesh(200), "CG", 1)
    m, stiffness = Function(V), Constant(2e11)
    priors = [
        MaternPrior(V, standard_deviation=1e-6, correlation_length=2.0),
        GaussianPrior(2e11, 1e10),
    ]
    reading = m.at(0.5) / 1e-6 + (AdjFloat(stiffness) - 2e11) / 1e10
    rf = ReducedFunctional(reading**2 / 2, [Control(m), Control(stiffness)])
    field, number = LaplaceApproximation(rf, priors).variance()
    own = float(priors[0].variance().at(0.5)) / 1e-12
    assert float(number) == pytest.approx(1e20 * (1 - 1 / (own + 2)), rel=1e-8)
    assert float(field.at(0.5)) == pytest.approx(
        1e-12 * (own - own**2 / (own + 2)), rel=1e-8, abs=0
    )
    cost = ReducedFunctional(priors[1].cost(stiffness), Control(stiffness))
    assert float(cost(2.3e11)) == pytest.approx(4.5)


def diffusion(schedule=None):
    """A nonlinear model with three steps, and each step's solution."""
    if schedule:
        get_working_tape().enable_checkpointing(schedule)
    V = FunctionSpace(UnitIntervalMesh(6), "CG", 1)
    m, u, v = Function(V), Function(V, 1.0), TestFunction(V)
    k = Function(V).interpolate(exp(m))
    stepper = ThetaMethod((k * inner(grad(u), grad(v)) + k * u**3 * v) * dx, u, 0.1)
    return Control(m), u, stepper.steps(3), random_function(V, size=0.3)


@pytest.mark.parametrize("schedule", [None, Revolve(3, 2)])
def test_gauss_newton_of_misfits_as_they_are_written(schedule, recording):
    control, u, steps, point = diffusion(schedule)
    states, by_form, by_norm = [], 0, 0
    for _ in steps:
        states.append(u.as_array())
        by_form += assemble((u - 3) ** 2 * dx) / 2
        by_norm += norm(u - 3) ** 2 / 2
    V = u.function_space()
    mass = assemble(TrialFunction(V) * TestFunction(V) * dx).M.values
    trajectory = ReducedFunctional(np.stack(states), control)
    trajectory(point)
    jacobian = trajectory.jacobian()
    exact = jacobian.T @ np.kron(np.eye(3), mass) @ jacobian
    for misfit in (by_form, by_norm):
        rf = ReducedFunctional(misfit, control)
        rf(point)
        hessian = rf.hessian_matrix()
        assert_allclose(dense(gauss_newton_operator(rf)), exact, atol=1e-12)
        assert abs(hessian - exact).max() > abs(exact).max()
        assert_allclose(dense(hessian_operator(rf, batch_size=3)), hessian, atol=1e-12)


def test_gauss_newton_of_nonlinear_observations(recording):
    control, u, steps, point = diffusion()
    list(steps)
    observed = np.log(u.at([0.2, 0.7]))
    misfit, outputs = (
        ReducedFunctional(J, control) for J in (np.sum((observed - 2) ** 2) / 2, observed)
    )
    misfit(point), outputs(point)
    exact = outputs.jacobian().T @ outputs.jacobian()
    assert_allclose(dense(gauss_newton_operator(misfit, observations=observed)), exact, atol=1e-13)
    assert_allclose(dense(gauss_newton_operator(outputs)), exact, atol=1e-13)
    with pytest.raises(TapeError, match="not computed on this"):
        gauss_newton_operator(misfit, observations=point)


def test_gauss_newton_of_a_model_that_branches():
    V = FunctionSpace(UnitIntervalMesh(2), "CG", 1)

    def model(c):
        u = project(c**2 if c > 0 else c**3, V)
        return assemble((u - 5) ** 2 * dx) / 2

    rf = ReducedFunctional.from_model(model, 1.0)
    rf(-2.0)
    assert_allclose(dense(gauss_newton_operator(rf)), [[144]])


def test_an_operator_stays_at_its_point_and_batches_its_solves():
    problem = Linear(12)
    operator = hessian_operator(problem.misfit)
    assert isinstance(operator, LinearOperator)
    top = eigsh(operator, 1, v0=np.ones(81), return_eigenvectors=False)
    assert_allclose(top, np.linalg.eigvalsh(problem.hessian)[-1])
    problem.misfit.statistics.reset()
    operator @ np.ones((81, 30))
    assert (problem.misfit.statistics.linear_solves, problem.misfit.statistics.factorizations) == (
        2,
        0,
    )
    with Tape():
        x = AdjFloat(1.0)
        rf = ReducedFunctional(x**4, Control(x))
    operator = hessian_operator(rf)
    rf(3.0)
    assert_allclose(operator.T @ np.ones(1), [12])
    assert float(rf.derivative()) == 108


@pytest.mark.parametrize("kind", MESHES)
def test_the_priors_parts_agree(kind):
    mesh = MESHES[kind]()
    V = (VectorFunctionSpace if kind == "triangle" else FunctionSpace)(mesh.refine(), "CG", 2)
    if kind in ("tetrahedron", "hexahedron"):
        V = FunctionSpace(mesh, "CG", 2)
    mean = random_function(V)
    prior = MaternPrior(V, standard_deviation=0.5, correlation_length=0.3, mean=mean)
    covariance, m = covariance_matrix(prior), random_function(V, 1)
    assert_allclose(prior.variance().dat.data_ro.ravel(), covariance.diagonal(), rtol=1e-10)
    offset = (m.dat.data_ro - mean.dat.data_ro).ravel()
    assert prior.cost(m) == pytest.approx(offset @ np.linalg.solve(covariance, offset) / 2)

    class UnitVectors:
        """Noise that is each unit vector in turn, so that the draws are a factor of C."""

        drawn = 0

        def standard_normal(self, size):
            self.drawn += 1
            self.size = size
            return np.eye(1, size, self.drawn - 1)[0]

    prior.deviations(probe := UnitVectors(), 1)
    factor = prior.deviations(UnitVectors(), probe.size)
    assert_allclose(factor.T @ factor, covariance, atol=1e-12)


@pytest.mark.parametrize(
    ("mesh", "length", "error"),
    [
        (lambda: UnitIntervalMesh(200), 0.2, 0.055),
        (lambda: UnitSquareMesh(64, 64, diagonal="crossed"), 0.3, 0.07),
    ],
)
def test_the_standard_deviation_holds_up_to_the_boundary(mesh, length, error):
    prior = MaternPrior(
        FunctionSpace(mesh(), "CG", 1), standard_deviation=3.0, correlation_length=length
    )
    assert_allclose(np.sqrt(prior.variance().dat.data_ro), 3.0, rtol=error)


def test_the_standard_deviation_in_a_cube():
    V = FunctionSpace(UnitCubeMesh(16, 16, 16, hexahedral=True), "CG", 1)
    variance = MaternPrior(V, standard_deviation=1.0, correlation_length=0.3).variance()
    centre, face, edge, corner = np.sqrt(variance.at(np.triu(np.full((4, 3), 0.5))))
    assert_allclose([centre, face, edge], 1.0, rtol=0.06)
    # Without the Robin term it would be 2.8.
    assert corner < 1.25


def test_the_correlation_is_materns():
    V = FunctionSpace(UnitSquareMesh(40, 40), "CG", 2)
    prior = MaternPrior(V, standard_deviation=1.0, correlation_length=0.2)
    (column,) = prior.covariance(PointSource(V, [0.5, 0.5]).dat.data_ro[None])
    distances = np.array([0.05, 0.1, 0.2])
    scaled = np.sqrt(8) * distances / 0.2
    values = Function(V, column).at([[0.5 + r, 0.5] for r in distances])
    assert_allclose(values, scaled * k1(scaled), rtol=3e-3)


def test_bad_input_is_named():
    problem, mesh = Linear(12), UnitSquareMesh(8, 8)
    V, good = FunctionSpace(mesh, "CG", 1), {"standard_deviation": 1, "correlation_length": 1}
    for message, call in [
        ("continuous Lagrange", lambda: MaternPrior(FunctionSpace(mesh, "DG", 0), **good)),
        ("correlation_length .* not 0", lambda: MaternPrior(V, **good | {"correlation_length": 0})),
        ("NaN", lambda: MaternPrior(V, mean=np.nan, **good)),
        ("positive", lambda: GaussianPrior([1.0, 2.0], [1.0, -1.0])),
        ("prior is for a Function", lambda: problem.prior.cost(Function(V))),
        (
            "prior is for values like",
            lambda: LaplaceApproximation(problem.misfit, MaternPrior(V, **good)),
        ),
        ("1 controls", lambda: LaplaceApproximation(problem.misfit, [problem.prior] * 2)),
        ("rank .* not 0", lambda: LaplaceApproximation(problem.misfit, problem.prior, 0)),
        ("Expected a ReducedFunctional", lambda: LaplaceApproximation(1.0, problem.prior)),
        ("scalar functional", lambda: hessian_operator(problem.residuals)),
    ]:
        with pytest.raises(InputError, match=message):
            call()
