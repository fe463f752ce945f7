"""Problems with known answers, and a quiet way to solve them."""

import numpy as np

from adjointfem import *

METHODS = [
    "L-BFGS-B",
    "Newton-CG",
    "trust-ncg",
    "trust-krylov",
    "trust-constr",
    "SLSQP",
    "TNC",
    "BFGS",
    "CG",
]
BOUNDED_METHODS = ["L-BFGS-B", "trust-constr", "SLSQP", "TNC"]
HESSIAN_METHODS = ["Newton-CG", "trust-ncg", "trust-krylov", "trust-constr"]


def run(rf, method="L-BFGS-B", *, optimiser=minimize, options=(), **arguments):
    """The result of a run, with the controls as ``found``."""
    options = {"disp": False, **dict(options)}
    found, result = optimiser(rf, method, options=options, full_output=True, **arguments)
    result.found = found
    return result


def recorded(model, *starts):
    """A functional of numbers or arrays, or a list of them if the model returns a tuple."""
    taped = [AdjArray(np.array(x, dtype=float)) if np.ndim(x) else AdjFloat(x) for x in starts]
    controls = [Control(x) for x in taped] if len(taped) > 1 else Control(taped[0])
    with Tape() as tape:
        outputs = model(*taped)
    if isinstance(outputs, tuple):
        return [ReducedFunctional(output, controls, tape=tape) for output in outputs]
    return ReducedFunctional(outputs, controls, tape=tape)


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def hock_schittkowski_71():
    """The functional and the arguments of ``minimize``."""
    rf, product, squares = recorded(
        lambda x: (x[0] * x[3] * np.sum(x[:3]) + x[2], x[0] * x[1] * x[2] * x[3], np.sum(x * x)),
        [1, 5, 5, 1],
    )
    constraints = [Constraint(product, lower=25), Constraint(squares, lower=40, upper=40)]
    return rf, {"bounds": (1, 5), "constraints": constraints}


HOCK_SCHITTKOWSKI_71 = [1.0, 4.74299963, 3.82114998, 1.37940829]


class PoissonControl:
    """½‖u − d‖² + (α/2)‖f‖² with −Δu = f, on a mesh whose cells shrink by ``grading``."""

    def __init__(self, n, *, element=("DG", 0), alpha=1e-6, grading=1, scale=1, riesz_map="L2"):
        mesh = UnitSquareMesh(n, n)
        if grading > 1:
            points = mesh.coordinates.dat.data
            points[:] = (grading**points - 1) / (grading - 1)
        x, y = SpatialCoordinate(mesh)
        wave = sin(pi * x) * sin(pi * y)
        V = FunctionSpace(mesh, "CG", 1)
        self.u, v = Function(V), TestFunction(V)
        self.f = Function(FunctionSpace(mesh, *element)).interpolate(x + y)
        self.control = Control(self.f, riesz_map=riesz_map)
        with Tape() as self.tape:
            F = (inner(grad(self.u), grad(v)) - self.f * v) * dx
            solve(F == 0, self.u, bcs=DirichletBC(V, 0, "on_boundary"))
            J = assemble(((self.u - wave / (2 * pi**2)) ** 2 + alpha * self.f**2) / 2 * dx)
            if riesz_map == "H1":
                J += alpha / 2 * assemble(inner(grad(self.f), grad(self.f)) * dx)
            self.rf = ReducedFunctional(scale * J, self.control)
        self.exact = wave / (1 + 4 * alpha * pi**4)

    def total_source(self):
        with self.tape:
            return ReducedFunctional(assemble(self.f * dx), self.control)
