"""Functions and meshes as grids of Lagrange cells."""

from collections.abc import Mapping

import numpy as np

from adjointfem.io.sampling import as_nodal, at_nodes, degree_of, is_continuous, lagrange
from adjointfem.io.vtk.cells import VERTEX, cell_code, node_positions
from adjointfem.io.vtk.markup import Grid
from adjointfem.kernels.elements import Field
from adjointfem.mesh.jacobians import cell_orientations
from adjointfem.mesh.reference import local_entities, nodes_at, reference_vertices
from adjointfem.model.function import Function
from adjointfem.model.mesh import Mesh
from adjointfem.model.space import space_on

_FACETS = {
    "triangle": "interval",
    "quadrilateral": "interval",
    "tetrahedron": "triangle",
    "hexahedron": "quadrilateral",
}
UNTAGGED = -1


def function_grid(
    mesh: Mesh,
    functions: Mapping[str, Function],
    *,
    degree: int | None,
    continuous: bool | None,
    project: bool,
) -> Grid:
    """By default, on the smallest Lagrange space that holds the mesh and all the functions."""
    degrees = {name: degree_of(function, mesh) for name, function in functions.items()}
    on_cells = [] if continuous else [name for name in functions if degrees[name] == 0]
    on_points = {name: f for name, f in functions.items() if name not in on_cells}
    if continuous is None:
        continuous = all(map(is_continuous, on_points.values()))
    target = _target(mesh, degree or max(mesh.domain.data.degree, *degrees.values()), continuous)
    grid = _grid(mesh, target)
    for name, function in on_points.items():
        shape = function.ufl_shape
        if project:
            field = lagrange(mesh, "P" if continuous else "DG", target.degree, shape)
            function = Function(space_on(mesh, (field,))).project(function)
        values = at_nodes(as_nodal(function, mesh, target.degree), target)
        grid.point_data[name] = padded(values, shape)
    for name in on_cells:
        values = at_nodes(functions[name], lagrange(mesh, "DG", 0))
        grid.cell_data[name] = padded(values, functions[name].ufl_shape)
    return grid


def cloud_grid(cloud: Mesh, functions: Mapping[str, Function]) -> Grid:
    """A cell of one vertex for each point."""
    points, *values = (
        padded(at_nodes(function, lagrange(cloud, "DG", 0)), function.ufl_shape)
        for function in (cloud.coordinates, *functions.values())
    )
    cells = np.arange(len(points), dtype=np.int32)[:, None]
    return Grid(points, [(VERTEX, cells)], dict(zip(functions, values, strict=True)))


def tag_grid(mesh: Mesh) -> Grid:
    """The cells, then the facets of each group, with their numbers in the cell array "tags"."""
    data, topology = mesh.domain.data, mesh.domain.topology
    target = _target(mesh, data.degree, True)
    grid = _grid(mesh, target)
    tags = [np.full(topology.num_cells, UNTAGGED)]
    for number, cells in data.cell_tags.members.items():
        tags[0][cells] = number
    for number, facets in data.facet_tags.members.items():
        grid.blocks.append(_facet_block(mesh, target, facets))
        tags.append(np.full(len(facets), number))
    grid.cell_data["tags"] = np.concatenate(tags)
    rows = np.arange(len(grid.cell_data["tags"]))
    grid.cell_data["dimension"] = topology.dimension - (rows >= topology.num_cells).astype(np.int8)
    for number, cells in data.cell_tags.members.items():
        if (tags[0][cells] != number).any():  # a later group overlaps it
            grid.cell_data[f"in cell group {number}"] = np.isin(rows, cells).astype(np.uint8)
    for codimension, group in enumerate((data.cell_tags, data.facet_tags)):
        for name, number in group.names.items():
            key = f"{name} (facets)" if name in grid.field_data else name
            grid.field_data[key] = np.array([number, topology.dimension - codimension])
    return grid


def padded(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Rows of components. Viewers want vectors of 3 and tensors of 3 by 3."""
    if len(shape) not in (1, 2) or max(shape) > 3:
        return values
    widths = [(0, 0), *((0, 3 - size) for size in shape)]
    return np.pad(values.reshape(-1, *shape), widths).reshape(len(values), 3 ** len(shape))


def _target(mesh: Mesh, degree: int, continuous: bool) -> Field:
    # A node on a periodic seam has two positions.
    return lagrange(mesh, "P" if continuous and not mesh.domain.data.periodic else "DG", degree)


def _grid(mesh: Mesh, target: Field) -> Grid:
    domain = mesh.domain
    cell_nodes = domain.nodes(target).cell_nodes
    positions = node_positions(target.cell, target.degree)
    nodes = cell_nodes.take(nodes_at(target.cell, target.degree, positions), axis=1)
    if domain.dimension == domain.topology.dimension > 1:
        # VTK gives a left-handed cell a negative volume. Exchanging two axes mirrors it.
        mirrored = domain.keep("left-handed", lambda: _left_handed(mesh))
        order = nodes_at(target.cell, target.degree, positions[:, [1, 0, 2][: domain.dimension]])
        nodes[mirrored] = cell_nodes[mirrored].take(order, axis=1)
    points = padded(at_nodes(mesh.coordinates, target), (domain.dimension,))
    return Grid(points, [(cell_code(target.cell, target.degree), nodes)])


def _left_handed(mesh: Mesh) -> np.ndarray:
    data = mesh.data
    signs = cell_orientations(data.topology.cell_type, data.degree, data.points, data.cell_nodes)
    return np.flatnonzero(signs < 0)


def _facet_block(mesh: Mesh, target: Field, facets: np.ndarray) -> tuple[int, np.ndarray]:
    topology = mesh.domain.topology
    cells, local = topology.first_sides(facets)
    cell_nodes = mesh.domain.nodes(target).cell_nodes
    if topology.dimension == 1:
        return VERTEX, cell_nodes[cells, local][:, None]
    kind = _FACETS[target.cell]
    corners = reference_vertices(target.cell)[local_entities(target.cell, topology.dimension - 1)]
    sides = corners[:, 1 : topology.dimension] - corners[:, :1]
    positions = corners[:, :1] + node_positions(kind, target.degree) @ sides
    orders = np.array([nodes_at(target.cell, target.degree, facet) for facet in positions])
    return cell_code(kind, target.degree), cell_nodes[cells[:, None], orders[local]]
