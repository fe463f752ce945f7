"""A large batch, whose rows share the lanes of a kernel, against its rows one by one."""

import numpy as np
import pytest

from adjointfem import *


@pytest.fixture(scope="module")
def rf():
    mesh = UnitSquareMesh(3, 3)
    V = FunctionSpace(mesh, "CG", 2)
    W = VectorFunctionSpace(mesh, "DG", 1) * FunctionSpace(mesh, "R", 0)
    m, c = RandomGenerator(PCG64(0)).uniform(V), Constant([0.3, 0.6])
    with Tape():
        w = Function(W)
        (u, r), (v, s) = split(w), TestFunctions(W)
        f = Function(V).interpolate(exp(m * c[0]))
        solve((inner(f * u - c, v) + (r - u[0]) * s) * dx + inner(jump(u), jump(v)) * dS == 0, w)
        return ReducedFunctional(assemble(r**2 * u**2 * dx + sin(m) * ds), [Control(m), Control(c)])


@pytest.mark.parametrize("count", [7, 27])
def test_rows_in_lanes(rf, count):
    rng = np.random.default_rng(0)
    batches = [rng.normal(size=(count, *value.shape)) for value in rf.point]
    seeds = rng.normal(size=count)
    together = [rf.tangent_values(batches), *rf.hessian_values(batches), *rf.adjoint_values(seeds)]
    for row in (0, count - 1):
        one = [batch[row : row + 1] for batch in batches]
        alone = [rf.tangent_values(one), *rf.hessian_values(one), *rf.adjoint_values(seeds[[row]])]
        for batch, single in zip(together, alone, strict=True):
            np.testing.assert_allclose(batch[row], single[0], rtol=1e-10, atol=1e-13)
