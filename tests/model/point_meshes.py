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


def assert_taylor(rf, point, direction):
    """Remainders of orders two and three at a point, and a tangent that agrees with the adjoint."""
    rates = taylor_to_dict(rf, point, direction)
    assert 1.9 < min(rates["R1"]["Rate"]) < np.inf
    assert min(rates["R2"]["Rate"]) > 2.85
    rf(point)
    assert dot_product_test(rf) < 1e-10
