"""Published goals on domains with re-entrant corners."""

import numpy as np

from adjointfem import *

# Published as 0.0334473 ± 1e-7. The further digits are from adaptive runs of degree 4.
HOLE = 0.03344723
NOTCH = 0.40863917


def without(mesh, is_removed):
    """The mesh less the cells at whose midpoints a function is true."""
    points, cells = mesh.data.points, mesh.data.cell_nodes
    kept = cells[~is_removed(points[cells].mean(axis=1).T)]
    used, renumbered = np.unique(kept, return_inverse=True)
    return Mesh.from_arrays(points[used], renumbered.reshape(kept.shape))


def hole_mesh():
    square = RectangleMesh(8, 8, 1, 1, originX=-1, originY=-1)
    return without(square, lambda x: np.abs(x).max(axis=0) < 0.5)


def hole(mesh, degree=1):
    V = FunctionSpace(mesh, "CG", degree)
    u, v = Function(V), TestFunction(V)
    solve((inner(grad(u), grad(v)) - v) * dx == 0, u, DirichletBC(V, 0, "on_boundary"))
    return u.at((0.75, 0.75))


def notch_mesh():
    mesh = without(RectangleMesh(40, 10, 4, 1), lambda x: (abs(x[0] - 1.5) < 0.1) & (x[1] < 0.5))
    outside = np.zeros(mesh.num_facets(), dtype=bool)
    outside[mesh.data.topology.exterior_facets] = True
    mesh.mark_facets("inlet", lambda x: np.isclose(x[0], 0))
    mesh.mark_facets("outlet", lambda x: np.isclose(x[0], 4))
    mesh.mark_facets("walls", lambda x: outside & (abs(x[0] - 2) < 1.99))
    return mesh


def notch(mesh, degree=2):
    W = VectorFunctionSpace(mesh, "CG", degree) * FunctionSpace(mesh, "CG", degree - 1)
    w = Function(W)
    (u, p), (v, q) = split(w), TestFunctions(W)
    F = (0.02 * inner(grad(u), grad(v)) + dot(grad(u) * u, v) - p * div(v) + q * div(u)) * dx
    solve(F + dot(v, FacetNormal(mesh)) * ds("inlet") == 0, w, DirichletBC(W.sub(0), 0, "walls"))
    return assemble(u[0] * ds("outlet"))
