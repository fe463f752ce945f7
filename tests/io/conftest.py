import numpy as np
import pytest

from adjointfem import *


@pytest.fixture
def diffusion():
    """Makes a functional of a field and a number, through a nonlinear solve."""

    def make(output):
        with Tape():
            V = FunctionSpace(UnitIntervalMesh(3), "CG", 1)
            k, load, u, v = Function(V), Constant(1.0), Function(V), TestFunction(V)
            F = (exp(k) * (1 + u**2) * inner(grad(u), grad(v)) - load * v) * dx
            solve(F == 0, u, bcs=DirichletBC(V, 0, 1), solver_parameters={"snes_rtol": 1e-14})
            outputs = {
                "number": lambda: assemble(u**2 * dx),
                "array": lambda: np.sin(u.as_array()).reshape(2, 2),
                "function": lambda: u,
            }
            return ReducedFunctional(outputs[output](), [Control(k), Control(load)])

    return make


@pytest.fixture
def misfit():
    """Σ (m − data)⁴, whose data are a parameter."""
    with Tape():
        m, data = AdjArray(np.ones(3)), AdjArray(np.zeros(3))
        return ReducedFunctional(np.sum((m - data) ** 4), Control(m), parameters=Control(data))
