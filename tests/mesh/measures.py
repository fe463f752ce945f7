"""Lengths, areas and volumes by quadrature, for the mesh tests. It uses Basix alone."""

import basix
import numpy as np


def tabulate(mesh, points):
    element = basix.create_element(
        basix.ElementFamily.P,
        basix.CellType[mesh.topology.cell_type],
        mesh.degree,
        basix.LagrangeVariant.equispaced,
    )
    return element.tabulate(1, np.ascontiguousarray(points))[..., 0]


def push_forward(mesh, cells, reference_points):
    """The image of each reference point in its cell."""
    values = tabulate(mesh, reference_points)[0]
    return np.einsum("pn,png->pg", values, mesh.points[mesh.cell_nodes[cells]])


def entity_measures(mesh, cells, dimension, local):
    cell = basix.CellType[mesh.topology.cell_type]
    if dimension == 0:
        return np.ones(len(cells))
    corners = basix.geometry(cell)[basix.topology(cell)[dimension][local]]
    kind = basix.cell.subentity_types(cell)[dimension][local]
    simplex = len(corners) == dimension + 1
    axes = corners[[1, 2, 3 if simplex else 4][:dimension]] - corners[0]
    points, weights = basix.make_quadrature(kind, 3 * mesh.degree + 3)
    gradients = np.einsum("at,tqn->aqn", axes, tabulate(mesh, corners[0] + points @ axes)[1:])
    nodes = mesh.points[mesh.cell_nodes[cells]]
    tangents = np.einsum("aqn,cng->cqag", gradients, nodes - nodes[:, :1], optimize=True)
    if dimension == mesh.points.shape[1]:
        return np.abs(np.linalg.det(tangents)) @ weights
    return np.sqrt(np.linalg.det(tangents @ tangents.swapaxes(2, 3))) @ weights


def volume(mesh, tag=None):
    cells = np.arange(mesh.topology.num_cells) if tag is None else mesh.cell_tags.lookup(tag)
    return entity_measures(mesh, cells, mesh.topology.dimension, 0).sum()


def area(mesh, tag=None):
    """The measure of a facet tag, or of the whole boundary."""
    topology = mesh.topology
    facets = topology.exterior_facets if tag is None else mesh.facet_tags.lookup(tag)
    cells, local = topology.facet_cells[facets, 0], topology.facet_local[facets, 0]
    return sum(
        entity_measures(mesh, cells[local == side], topology.dimension - 1, side).sum()
        for side in np.unique(local)
    )


def euler_characteristic(mesh):
    topology = mesh.topology
    return sum((-1) ** d * topology.num_entities(d) for d in range(topology.dimension + 1))
