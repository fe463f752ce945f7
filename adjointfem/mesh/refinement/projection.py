"""Moving new boundary nodes onto the true boundary."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from adjointfem.errors import InvertedCellError, MeshError
from adjointfem.mesh.arrays import as_numbers, format_point
from adjointfem.mesh.data import MeshData
from adjointfem.mesh.jacobians import cell_orientations
from adjointfem.mesh.reference import facet_nodes

Projection = Callable[[np.ndarray], Any] | Mapping[Any, Callable[[np.ndarray], Any]]


def projected(mesh: MeshData, project: Projection, coordinates: np.ndarray) -> MeshData:
    """Apply `project` to the nodes of its facets, but for the coarse mesh's own vertices."""
    topology = mesh.topology
    local_nodes = facet_nodes(topology.cell_type, mesh.degree)
    is_old = np.zeros(len(mesh.points), dtype=bool)
    at_corner = ((coordinates == 0) | (coordinates == 1)).all(axis=2)
    is_old[mesh.cell_nodes[:, : coordinates.shape[1]][at_corner]] = True

    points = mesh.points.copy()
    for facets, function in projection_jobs(mesh, project):
        cells, sides = topology.facet_cells[facets], topology.facet_local[facets]
        nodes = np.unique(mesh.cell_nodes[cells[cells >= 0, None], local_nodes[sides[cells >= 0]]])
        nodes = nodes[~is_old[nodes]]
        if len(nodes):
            points[nodes] = moved_points(function, points[nodes].T.copy()).T
    _require_same_orientation(mesh, points)
    return mesh.with_points(points)


def projection_jobs(mesh: MeshData, project: Projection) -> list[tuple[np.ndarray, Any]]:
    """Each function of `project` with the facets that it applies to."""
    if isinstance(project, Mapping):
        jobs = [(mesh.facet_tags.lookup(tag), function) for tag, function in project.items()]
    else:
        jobs = [(mesh.topology.exterior_facets, project)]
    for _, function in jobs:
        if not callable(function):
            raise MeshError(f"project takes a function of x, or a dict of them, not {function!r}.")
    return jobs


def moved_points(function: Callable[[np.ndarray], Any], x: np.ndarray) -> np.ndarray:
    moved = as_numbers(function(x), "The result of project")
    if moved.shape != x.shape:
        raise MeshError(f"project was given x of shape {x.shape} and returned shape {moved.shape}.")
    if not np.isfinite(moved).all():
        raise MeshError("project returned NaN or infinity.")
    return moved


def _require_same_orientation(mesh: MeshData, points: np.ndarray) -> None:
    moved = (points != mesh.points).any(axis=1)
    cell_nodes = mesh.cell_nodes[moved[mesh.cell_nodes].any(axis=1)]
    before, after = (
        cell_orientations(mesh.topology.cell_type, mesh.degree, x, cell_nodes)
        for x in (mesh.points, points)
    )
    if (bad := np.flatnonzero(before != after)).size:
        place = format_point(mesh.points[cell_nodes[bad[0]]].mean(axis=0))
        raise InvertedCellError(
            f"Projecting the new nodes turns {len(bad)} cells inside out, the first near {place}. "
            "Start from a mesh that follows the curve more closely, or pass project={tag: "
            "function} to move only that part of the boundary."
        )
