"""Small meshes of every kind, for the mesh tests."""

import numpy as np

from adjointfem.mesh import box_mesh, from_arrays, interval_mesh, rectangle_mesh
from adjointfem.mesh.checked import checked_mesh
from adjointfem.mesh.lattice import lattice_numbers
from adjointfem.mesh.reference import CYCLIC_CORNERS, reference_nodes, shape_functions

CELL_TYPES = ["interval", "triangle", "quadrilateral", "tetrahedron", "hexahedron"]
SIMPLICES = ["interval", "triangle", "tetrahedron"]


def unit_mesh(cell_type, n=3, *, periodic=False):
    if cell_type == "interval":
        return interval_mesh(n, 0, 1, periodic=periodic)
    if cell_type in ("triangle", "quadrilateral"):
        return rectangle_mesh(
            n, n, (0, 0), (1, 1), quadrilateral=cell_type != "triangle", periodic=[periodic] * 2
        )
    return box_mesh(
        n, n, n, (0, 0, 0), (1, 1, 1), hexahedral=cell_type == "hexahedron", periodic=[periodic] * 3
    )


def shuffled_arrays(cell_type, n=3, *, seed=0):
    """The unit box with its inner vertices shaken, and every number and orientation random."""
    random = np.random.default_rng(seed)
    mesh = unit_mesh(cell_type, n)
    inner = (mesh.points > 0) & (mesh.points < 1)
    points = mesh.points + inner * random.uniform(-0.15, 0.15, inner.shape) / n
    cells = random.permutation(mesh.topology.cells)
    if mesh.topology.is_simplex:
        cells = random.permuted(cells, axis=1)
    else:
        dimension = mesh.topology.dimension
        boxes = cells.reshape(-1, *[2] * dimension)
        turned = [box.transpose(random.permutation(dimension)).ravel() for box in boxes]
        cells = np.array([box[np.arange(len(box)) ^ random.integers(len(box))] for box in turned])
    order = random.permutation(len(points))
    return points[order], np.argsort(order)[cells][:, CYCLIC_CORNERS[cell_type]]


def shuffled_mesh(cell_type, n=3, *, seed=0):
    return from_arrays(*shuffled_arrays(cell_type, n, seed=seed))


def curved(mesh, degree, bend):
    """The mesh of `degree` that interpolates `bend`, a function of points (n, gdim)."""
    cell_type = mesh.topology.cell_type
    nodes = lattice_numbers(mesh.topology, degree)
    points = np.empty((nodes.max() + 1, mesh.points.shape[1]))
    weights = shape_functions(cell_type, 1, reference_nodes(cell_type, degree))[0]
    points[nodes] = weights @ mesh.points[mesh.cell_nodes]
    return checked_mesh(cell_type, bend(points), nodes, degree=degree)


def wavy(points):
    return points + 0.1 * np.sin(3 * np.roll(points, 1, axis=1))
