"""Which cell holds a point, and where."""

from functools import cache
from typing import Any

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.arrays import as_numbers, format_point, frozen
from adjointfem.mesh.data import MeshData
from adjointfem.mesh.reference import DIMENSIONS, reference_nodes, reference_vertices


def locate_points(
    mesh: MeshData, points: Any, *, tolerance: float = 1e-10
) -> tuple[np.ndarray, np.ndarray]:
    """For points (n, gdim): each one's cell, or -1, and its reference coordinates, or NaN.

    A point that several cells share goes to the lowest of them. A point in no cell goes to the
    cell that it is least outside of, if that is by at most `tolerance` in reference coordinates
    (a fraction of the cell's size); its coordinates then lie that far outside the reference cell.
    """
    targets = _checked_points(points, mesh.points.shape[1])
    if not 0 <= tolerance < np.inf:
        raise MeshError(f"The tolerance must be finite and not negative, but it is {tolerance}.")
    topology = mesh.topology
    results = (
        np.full(len(targets), -1, dtype=np.int32),
        np.full((len(targets), topology.dimension), np.nan),
        np.zeros(len(targets)),
    )
    cells, coordinates, distances = results
    centre, *others = _first_guesses(topology.cell_type, mesh.degree)
    _search(mesh, targets, results, [centre], np.inf)
    # Few points need the wider boxes of the tolerance, or the retries that a bent cell may.
    distances[cells < 0] = tolerance
    for longest_step in (np.inf, 0.25) if others else (np.inf,):
        if (missed := np.flatnonzero((cells < 0) | (distances > 0))).size:
            retried = tuple(array[missed] for array in results)
            _search(mesh, targets[missed], retried, [centre, *others], longest_step)
            cells[missed], coordinates[missed], distances[missed] = retried
    return cells, coordinates


def _search(
    mesh: MeshData, targets: np.ndarray, results: tuple, guesses: list, longest_step: float
) -> None:
    """Full Newton steps suit thin curved cells, and short ones suit strongly distorted cells."""
    from adjointfem.mesh.search import search

    topology, tree = mesh.topology, mesh.box_tree
    monomials = _monomials(topology.cell_type, mesh.degree)
    search(
        targets,
        (tree.leaves, tree.boxes, tree.cell_boxes, tree.thin_directions),
        (mesh.points, mesh.cell_nodes, *monomials, topology.is_simplex),
        np.array(guesses),
        longest_step,
        results,
    )


def _checked_points(values: Any, gdim: int) -> np.ndarray:
    points = np.array(as_numbers(values, "points"), dtype=np.float64, order="C")
    if points.ndim == 1 and (gdim == 1 or not points.size):
        points = points.reshape(-1, gdim)
    if points.ndim != 2 or points.shape[1] != gdim:
        raise MeshError(f"The points have shape {points.shape}, and this mesh needs (n, {gdim}).")
    if not np.isfinite(points).all():
        row = np.flatnonzero(~np.isfinite(points).all(axis=1))[0]
        raise MeshError(f"Point {row} is {format_point(points[row])}: it must be finite.")
    return points


@cache
def _monomials(cell_type: str, degree: int) -> tuple[np.ndarray, np.ndarray]:
    """The powers of x, y and z in the geometry's space, and each shape function's coefficients."""
    nodes = _in_3d(reference_nodes(cell_type, degree))
    # The nodes' integer coordinates are exactly the powers that the space has, 0 first.
    powers = np.rint(nodes * degree)
    vandermonde = (nodes[:, None] ** powers).prod(axis=2)
    return frozen(powers), frozen(np.linalg.inv(vandermonde).T, np.float64)


@cache
def _first_guesses(cell_type: str, degree: int) -> np.ndarray:
    """The cell's centre and, unless its map is affine, a point near each corner."""
    corners = _in_3d(reference_vertices(cell_type))
    centre = corners.mean(axis=0, keepdims=True)
    if len(reference_nodes(cell_type, degree)) == DIMENSIONS[cell_type] + 1:
        return centre
    return np.concatenate([centre, centre + 0.9 * (corners - centre)])


def _in_3d(points: np.ndarray) -> np.ndarray:
    return np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
