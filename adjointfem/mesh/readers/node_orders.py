"""Where Gmsh and VTK put the nodes of a cell, and the way to Basix's order."""

from functools import cache

import basix
import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.lattice import lattice_numbers
from adjointfem.mesh.reference import (
    CYCLIC_CORNERS,
    DIMENSIONS,
    SIMPLICES,
    nodes_at,
    reference_nodes,
    reference_vertices,
    shape_functions,
)
from adjointfem.mesh.topology import Topology

MAX_DEGREE = 5

# The edges and faces in the order of their nodes, each spelled by its corners in cyclic numbering.
_ENTITIES = {
    ("gmsh", "triangle"): "01 12 20",
    ("gmsh", "quadrilateral"): "01 12 23 30",
    ("gmsh", "tetrahedron"): "01 12 20 30 32 31 021 013 032 312",
    ("gmsh", "hexahedron"): "01 03 04 12 15 23 26 37 45 47 56 67 0321 0154 0473 1265 2376 4567",
    ("vtk", "triangle"): "01 12 20",
    ("vtk", "quadrilateral"): "01 12 32 03",
    ("vtk", "tetrahedron"): "01 12 20 03 13 23 013 231 032 021",
    ("vtk", "hexahedron"): "01 12 32 03 45 56 76 47 04 15 26 37 0374 1265 0154 3267 0123 4567",
}
_ENTITY_TYPES = {2: "interval", 3: "triangle", 4: "quadrilateral"}
_SERENDIPITY = {("quadrilateral", 8), ("hexahedron", 20)}


def to_basix_order(
    convention: str, cell_type: str, nodes: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, int, np.ndarray]:
    """The cells' nodes in Basix's order, their degree, and the points, perhaps with new ones."""
    width = nodes.shape[1]
    degree = _degree(cell_type, width)
    places = nodes_at(cell_type, degree, _positions(convention, cell_type, degree)[:width])
    if (cell_type, width) not in _SERENDIPITY:
        return nodes[:, np.argsort(places)], degree, points

    # Add the centres of faces and cells where the serendipity map puts them.
    nodes = nodes[:, np.argsort(places)]
    corners = nodes[:, : len(reference_vertices(cell_type))]
    centres = lattice_numbers(Topology(cell_type, corners, len(points)), 2)[:, width:]
    centres = centres - centres.min()
    added = np.zeros((centres.max() + 1, points.shape[1]))
    added[centres] = _serendipity_weights(cell_type, width) @ points[nodes]
    return np.hstack([nodes, centres + len(points)]), degree, np.concatenate([points, added])


def _degree(cell_type: str, width: int) -> int:
    if (cell_type, width) in _SERENDIPITY:
        return 2
    for degree in range(1, MAX_DEGREE + 1):
        if len(reference_nodes(cell_type, degree)) == width:
            return degree
    raise MeshError(
        f"It has {cell_type} cells with {width} nodes, which are not supported. "
        f"Use complete Lagrange cells of order 1 to {MAX_DEGREE}."
    )


@cache
def _positions(convention: str, cell_type: str, degree: int) -> np.ndarray:
    """The reference position of each node, in the convention's order."""
    corners = reference_vertices(cell_type)[CYCLIC_CORNERS[cell_type]]
    if degree == 0:
        return corners.mean(axis=0, keepdims=True)
    parts = [corners]
    for spelling in _ENTITIES.get((convention, cell_type), "").split():
        entity_type = _ENTITY_TYPES[len(spelling)]
        inside = _interior(convention, entity_type, degree)
        if len(inside):
            weights = shape_functions(entity_type, 1, inside)[0][:, CYCLIC_CORNERS[entity_type]]
            parts.append(weights @ corners[list(map(int, spelling))])
    return np.concatenate([*parts, _interior(convention, cell_type, degree)])


def _interior(convention: str, cell_type: str, degree: int) -> np.ndarray:
    """Interior nodes run row by row in VTK's boxes, and otherwise form a smaller cell."""
    dimension = DIMENSIONS[cell_type]
    inner = degree - (dimension + 1 if cell_type in SIMPLICES else 2)
    if inner < 0:
        return np.empty((0, dimension))
    if dimension == 1 or (convention == "vtk" and cell_type not in SIMPLICES):
        return (np.array(list(np.ndindex((inner + 1,) * dimension)))[:, ::-1] + 1) / degree
    return (1 + inner * _positions(convention, cell_type, inner)) / degree


def _serendipity_weights(cell_type: str, width: int) -> np.ndarray:
    element = basix.create_element(
        basix.ElementFamily.serendipity,
        basix.CellType[cell_type],
        2,
        basix.LagrangeVariant.legendre,
        basix.DPCVariant.legendre,
    )
    values = element.tabulate(0, reference_nodes(cell_type, 2))[0, :, :, 0]
    return values[width:] @ np.linalg.inv(values[:width])
