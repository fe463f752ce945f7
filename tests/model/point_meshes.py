"""Small meshes of every kind, with points inside them."""

import numpy as np

from adjointfem import *
from adjointfem.mesh import MeshData
from adjointfem.mesh.reference import reference_nodes, shape_functions


def warped(mesh):
    """The mesh with its inside nodes moved, so that no cell is a parallelogram."""
    points = mesh.coordinates.dat.data
    bump = np.prod(np.sin(np.pi * points), axis=1, keepdims=True)
    points += 0.08 * bump * np.array([1.0, -0.7, 0.5])[: points.shape[1]]
    return mesh


def curved(mesh):
    """The same cells with quadratic, bent sides inside the unit box."""
    data = mesh.data
    cell = data.topology.cell_type
    weights = shape_functions(cell, 1, reference_nodes(cell, 2))[0]
    positions = (weights @ data.points[data.cell_nodes]).reshape(-1, data.points.shape[1])
    points, nodes = np.unique(positions.round(12), axis=0, return_inverse=True)
    indices = data.input_vertex_indices, data.input_cell_indices
    nodes = nodes.reshape(mesh.num_cells(), -1)
    return warped(Mesh(MeshData(data.topology, points, nodes, *indices, 2, False, data.facet_tags)))


MESHES = {
    "interval": lambda: warped(UnitIntervalMesh(4)),
    "triangle": lambda: warped(UnitSquareMesh(3, 3)),
    "quadrilateral": lambda: warped(UnitSquareMesh(3, 3, quadrilateral=True)),
    "tetrahedron": lambda: warped(UnitCubeMesh(2, 2, 2)),
    "hexahedron": lambda: warped(UnitCubeMesh(2, 2, 2, hexahedral=True)),
    "curved": lambda: curved(UnitSquareMesh(3, 3)),
    "periodic": lambda: PeriodicUnitSquareMesh(4, 4),
}


def scattered(mesh, count=7):
    return np.random.default_rng(1).uniform(0.05, 0.95, (count, mesh.geometric_dimension))


def random_function(space, seed=0, size=1.0):
    values = size * np.random.default_rng(seed).standard_normal(space.dim())
    return Function(space, values)


def assert_taylor(rf, point, direction, step=1e-2):
    """Remainders of orders two and three at a point, and a tangent that agrees with the adjoint."""
    listed = isinstance(point, list)
    at, along = (rf.controls.unwrap(given) for given in (point, direction))
    assert listed or len(at) == 1
    value = rf.evaluate_values(at)

    def dot(batches):
        return sum(np.vdot(batch[0], h) for batch, h in zip(batches, along, strict=True))

    rows = [np.asarray(h)[None] for h in along]
    slope, curvature = dot(rf.adjoint_values(np.ones(1))), dot(rf.hessian_values(rows))
    np.testing.assert_allclose(rf.tangent_values(rows)[0], slope, rtol=1e-9)
    steps = step / 2.0 ** np.arange(3)
    values = [
        rf.evaluate_values([m + s * h for m, h in zip(at, along, strict=True)]) for s in steps
    ]
    first = np.array(values) - value - steps * slope
    second = first - steps**2 / 2 * curvature
    assert np.log2(abs(first[1] / first[2])) > 1.9
    is_quadratic = abs(second[0]) < 1e-13 * abs(value)
    assert is_quadratic or np.log2(abs(second[1] / second[2])) > 2.85
