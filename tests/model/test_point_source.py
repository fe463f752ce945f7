import numpy as np
import pytest
from model.point_meshes import MESHES, assert_taylor, random_function, scattered
from numpy.testing import assert_allclose

from adjointfem import *


def test_greens_function_of_a_string():
    V = FunctionSpace(UnitIntervalMesh(10), "CG", 1)
    u, v, solution = TrialFunction(V), TestFunction(V), Function(V)
    bc = DirichletBC(V, 0, "on_boundary")
    solve(inner(grad(u), grad(v)) * dx == 2 * v * dx + PointSource(V, 0.33, 5.0), solution, bc)
    assert solution.at(0.7) == pytest.approx(5 * 0.33 * 0.3 + 0.7 * 0.3)
    solve(inner(grad(solution), grad(v)) * dx - PointSource(V, [0.33]) == 0, solution, bc)
    assert solution.at(0.7) == pytest.approx(0.33 * 0.3)
    residual = inner(grad(u), grad(v)) * dx - 2 * PointSource(V, 0.33)
    solve(lhs(residual) == rhs(residual), solution, bc)
    assert solution.at(0.7) == pytest.approx(2 * 0.33 * 0.3)
    jacobian = derivative(solution * v * dx - PointSource(V, 0.33), solution)
    assert assemble(jacobian).to_scipy().sum() == pytest.approx(1)


@pytest.mark.parametrize("family", ["RT", "N1curl"])
def test_it_is_the_transpose_of_evaluation(family):
    mesh = MESHES["curved"]()
    W = FunctionSpace(mesh, family, 2) * VectorFunctionSpace(mesh, "CG", 2)
    w, points = random_function(W), scattered(mesh)
    values = np.random.default_rng(2).standard_normal((len(points), 4))
    at_points = np.hstack([part.at(points) for part in w.subfunctions])

    def acting(source):
        return source.dat.data_ro.ravel() @ w.dat.data_ro.ravel()

    assert acting(PointSource(W, points, values)) == pytest.approx((values * at_points).sum())
    assert acting(PointSource(W.sub(1).sub(1), points, 2.0)) == pytest.approx(
        2 * at_points[:, 3].sum()
    )


def test_values_follow_constants_and_fields():
    mesh = UnitSquareMesh(2, 2)
    V, cloud = FunctionSpace(mesh, "CG", 1), VertexOnlyMesh(mesh, [[0.1, 0.2], [0.6, 0.7]])
    one, both, field = Constant(1.0), Constant([1.0, 1.0]), Function(FunctionSpace(cloud, "DG", 0))
    sources = [PointSource(V, cloud, values) for values in (one, both, [one**2, 1.0], 2 * field)]
    one.assign(3.0), both.assign([2.0, 5.0]), field.assign(2.0)
    assert_allclose([source.dat.data_ro.sum() for source in sources], [6, 7, 10, 8])
    with pytest.raises(InputError, match=r"shape \(3,\), but 2 sources"):
        PointSource(V, cloud, [1.0, 2.0, 3.0])
    with pytest.raises(PointNotInDomainError, match=r"\(2, 0\)"):
        PointSource(V, [2, 0])


def test_theta_method_weighs_a_source_at_both_times(recording):
    V = FunctionSpace(UnitIntervalMesh(4), "CG", 1)
    u, v, t, rate, extra = Function(V), TestFunction(V), Constant(0.0), Constant(1.0), Constant(0.0)
    F = inner(grad(u), grad(v)) * dx - PointSource(V, 0.3, rate * t) - PointSource(V, 0.6, extra)
    for _ in ThetaMethod(F, u, 0.25, time=t).steps(4):
        extra += 1
    # The trapezoidal rule integrates rate * t exactly; extra is 0, 1, 2, 3 in the four steps.
    rf = ReducedFunctional(assemble(u * dx), Control(rate))
    assert float(rf(3.0)) == pytest.approx(1.5 + 1.5)
    assert float(rf.derivative()) == pytest.approx(0.5)


def test_derivatives_in_the_values_the_points_and_the_mesh(recording):
    mesh = MESHES["triangle"]()
    V = FunctionSpace(mesh, "CG", 3)
    points, values = AdjArray(scattered(mesh, 2)), AdjArray([1.0, 2.0])
    u, v = Function(V), TestFunction(V)
    F = (inner(grad(u), grad(v)) + u * v) * dx
    solve(F - PointSource(V, points, values) == 0, u)
    controls = [Control(points), Control(values), Control(mesh.coordinates)]
    rf = ReducedFunctional(assemble(inner(grad(u), grad(u)) * dx), controls)
    pause_annotation()
    shift = random_function(mesh.coordinates.function_space(), size=0.01)
    point = [points.value + 0.01, [0.5, 3.0], Function(shift).assign(shift + mesh.coordinates)]
    assert_taylor(rf, point, [[[0.1, -0.05], [0.03, 0.1]], [1.0, -1.0], shift])
