"""Points in a mesh, and the values of basis functions there.

A location has a row for each point: its reference coordinates, then its cell (-1 for none).
"""

import itertools
from dataclasses import replace

import basix
import numpy as np
from scipy import sparse

from adjointfem.fem.domain import Domain
from adjointfem.fem.space import field_offsets
from adjointfem.kernels.elements import Element, Field, basix_element
from adjointfem.mesh import MeshData, locate_points, require_size
from adjointfem.mesh.reference import local_entities, reference_vertices

_ON_FACET = 1e-10
_NEWTON_STEPS = 3


def cells_of(location: np.ndarray) -> np.ndarray:
    return location[:, -1].astype(np.intp)


class PointBasis:
    """The sparse matrices Tₖ that take dofs to k-th reference derivatives at some points.

    A row stands for a point, a component of the reference value, and k reference directions.
    The matrices of the last location are kept.
    """

    def __init__(self, domain: Domain, element: Element) -> None:
        self.domain = domain
        self.element = element
        self._kept: tuple[np.ndarray | None, dict[int, sparse.csr_array]] = None, {}

    def apply(self, location: np.ndarray, order: int, dofs: np.ndarray) -> np.ndarray:
        """Tₖ u for each row u, with the axes (row, point, the rest)."""
        return (self.matrix(location, order) @ dofs.T).T.reshape(len(dofs), len(location), -1)

    def spread(self, location: np.ndarray, order: int, weights: np.ndarray) -> np.ndarray:
        """Tₖᵀ w for each row w."""
        return (self.matrix(location, order).T @ weights.reshape(len(weights), -1).T).T

    def slopes(self, location: np.ndarray, order: int, dofs: np.ndarray) -> np.ndarray:
        """The derivative of ``apply`` along each reference direction, on a last axis."""
        shape = len(dofs), len(location), -1, location.shape[1] - 1
        return self.apply(location, order + 1, dofs).reshape(shape)

    def matrix(self, location: np.ndarray, order: int) -> sparse.csr_array:
        known, matrices = self._kept
        if known is not location:
            matrices = {}
            self._kept = location, matrices
        if order not in matrices:
            matrices[order] = self._tabulate(location, order)
        return matrices[order]

    def _tabulate(self, location: np.ndarray, order: int) -> sparse.csr_array:
        offsets, count = field_offsets(self.domain, self.element), len(location)
        values, columns, lengths = [], [], []
        for field, offset in zip(self.element, offsets, strict=False):
            table = _derivatives(field, location[:, :-1], order)
            nodes = self.domain.nodes(field).cell_nodes[cells_of(location)]
            shape = count, field.block_size, *table.shape[1:]
            dofs = nodes[:, None] * np.int32(field.block_size)
            dofs = dofs + np.arange(offset, offset + field.block_size, dtype=np.int32)[:, None]
            values.append(np.broadcast_to(table[:, None], shape).reshape(count, -1))
            columns.append(np.broadcast_to(dofs[:, :, None], shape).reshape(count, -1))
            lengths += [shape[3]] * (shape[1] * shape[2])
        starts = np.concatenate([[0], np.cumsum(np.tile(lengths, count))]).astype(np.int32)
        arrays = np.hstack(values).ravel(), np.hstack(columns).ravel(), starts
        return sparse.csr_array(arrays, shape=(len(starts) - 1, offsets[-1]))


def _derivatives(field: Field, points: np.ndarray, order: int) -> np.ndarray:
    """The axes are the point, the component with the directions, and the basis function."""
    element, dimension = basix_element(field), points.shape[1]
    entries = len(points) * field.block_size * element.dim * element.value_size * dimension**order
    require_size(f"Evaluation at {len(points):,} points", entries, 32 * entries)
    paths = itertools.product(range(dimension), repeat=order)
    rows = [basix.index(*map(path.count, range(dimension))) for path in paths]
    table = element.tabulate(order, np.ascontiguousarray(points))[rows]
    return table.transpose(1, 3, 0, 2).reshape(len(points), -1, element.dim)


def locate(
    domain: Domain,
    coordinates: np.ndarray,
    points: np.ndarray,
    tolerance: float,
    hints: np.ndarray | None = None,
) -> np.ndarray:
    """The location of points. One that several cells share goes to the cell that holds its hint."""
    data, points = _as_it_stands(domain, coordinates), points.reshape(-1, domain.dimension)
    location = np.column_stack(locate_points(data, points, tolerance=tolerance)[::-1])
    if hints is None:
        return location
    hinted = np.column_stack(locate_points(data, hints.reshape(points.shape))[::-1])
    rows = np.flatnonzero((hinted[:, -1] >= 0) & (hinted[:, -1] != location[:, -1]))
    if len(rows):
        moved = _walk_to(domain, coordinates, hinted[rows], points[rows])
        holds = _beyond_facets(domain, moved).max(axis=1) < 100 * _ON_FACET
        location[rows[holds]] = moved[holds]
    return location


def _as_it_stands(domain: Domain, coordinates: np.ndarray) -> MeshData:
    if not domain.data.periodic or coordinates is domain.initial_coordinates:
        return domain.moved(coordinates)
    # Each cell of a periodic mesh has its own nodes, which need not move with its neighbours'.
    nodes = domain.nodes(domain.coordinate_field).cell_nodes
    return replace(domain.data, points=coordinates.reshape(-1, domain.dimension), cell_nodes=nodes)


def _walk_to(
    domain: Domain, coordinates: np.ndarray, location: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Newton's method within each cell, from a location that is very near the points."""
    basis, dofs = PointBasis(domain, (domain.coordinate_field,)), coordinates[None]
    is_affine = domain.topology.is_simplex and domain.data.degree == 1
    for _ in range(1 if is_affine else _NEWTON_STEPS):
        jacobian, gap = basis.slopes(location, 0, dofs)[0], points - basis.apply(location, 0, dofs)
        step = np.linalg.solve(jacobian.mT @ jacobian, jacobian.mT @ gap[0, :, :, None])
        location = location + np.pad(step[:, :, 0], ((0, 0), (0, 1)))
    return location


def _beyond_facets(domain: Domain, location: np.ndarray) -> np.ndarray:
    """How far each point is past each facet of its reference cell; negative inside."""
    cell, dimension = domain.topology.cell_type, domain.topology.dimension
    corners = reference_vertices(cell)[local_entities(cell, dimension - 1)[:, 0]]
    normals = [[-1.0], [1.0]]
    if dimension > 1:
        normals = basix.cell.facet_outward_normals(basix.CellType[cell])
    return np.asarray(np.vecdot(location[:, None, :-1] - corners, normals))


def between_cells(domain: Domain, location: np.ndarray) -> np.ndarray:
    """The numbers of the points that lie on a facet that two cells share."""
    topology = domain.topology
    points, local = np.nonzero(np.abs(_beyond_facets(domain, location)) < _ON_FACET)
    if not len(points):
        return points
    facets = topology.cell_entities(topology.dimension - 1)[cells_of(location)[points], local]
    return np.unique(points[~np.isin(facets, topology.exterior_facets)])
