import numpy as np
import pytest
from optimize.problems import run

from adjointfem import *

pytestmark = pytest.mark.filterwarnings("error::adjointfem.AdjointFEMWarning")


def deformed(mesh, model):
    """Functionals of a displacement of the mesh, with the H1 inner product."""
    shift = Function(mesh.coordinates.function_space())
    control = Control(shift, riesz_map="H1")
    with Tape():
        mesh.coordinates.assign(mesh.coordinates + shift)
        return [ReducedFunctional(J, control) for J in model(*SpatialCoordinate(mesh))]


@pytest.mark.parametrize("method", ["L-BFGS-B", "trust-ncg"])
def test_a_disc_becomes_an_ellipse_in_as_many_steps_on_any_mesh(method):
    """The integral of a function is least over the set where it is negative."""
    counts = []
    for level in (3, 5):
        mesh = UnitDiskMesh(level)
        (rf,) = deformed(mesh, lambda x, y: [assemble((x**2 / 2 + 3 * y**2 - 1) * dx)])
        result = run(rf, method, tol=1e-3)
        assert result.fun == pytest.approx(-np.pi * np.sqrt(2 / 3) / 2, rel=1e-3)
        counts.append(result.nit)
    assert max(counts) <= 1.5 * min(counts)


@pytest.mark.parametrize("method", ["L-BFGS-B", "SLSQP"])
def test_a_shape_with_a_fixed_area(method):
    """Of all shapes of area π, an ellipse has the least ∫ x² + 4y², which is π."""
    mesh = UnitDiskMesh(3)
    rf, area = deformed(
        mesh, lambda x, y: [assemble((x**2 + 4 * y**2) * dx), assemble(1 * dx(domain=mesh))]
    )
    result = run(rf, method, constraints=Constraint(area, lower=np.pi, upper=np.pi), tol=1e-3)
    assert result.fun == pytest.approx(np.pi, rel=1e-3)
