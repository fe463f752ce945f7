"""Meshes from a user's own arrays."""

from typing import Any

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.arrays import as_numbers
from adjointfem.mesh.checked import checked_mesh, require_indices, spanned_dimension
from adjointfem.mesh.data import MeshData
from adjointfem.mesh.reference import CYCLIC_CORNERS, DIMENSIONS, SIMPLICES, reference_vertices


def from_arrays(points: Any, cells: Any, *, cell_type: str | None = None) -> MeshData:
    """A validated mesh from points (points, gdim) and 0-based cells (cells, vertices).

    The cell type follows from the shapes. Four vertices in 3D are a tetrahedron, unless z is 0
    throughout or `cell_type` says "quadrilateral". Quadrilaterals and hexahedra list their
    vertices cyclically, as VTK and Gmsh do, or all in tensor-product order.
    """
    points, cells = _as_points(points), _as_cells(cells)
    require_indices(cells, len(points))
    cells = cells.astype(np.int64, copy=False)
    guessed, cell_type = cell_type is None, _cell_type(points, cells, cell_type)
    if cell_type in SIMPLICES:
        try:
            return checked_mesh(cell_type, points, cells)
        except MeshError as error:
            if guessed and "no volume" in str(error):
                raise MeshError(f'{error} For a surface, pass cell_type="quadrilateral".') from None
            raise
    try:
        return checked_mesh(cell_type, points, cells[:, CYCLIC_CORNERS[cell_type]])
    except MeshError as cyclic_error:
        try:
            return checked_mesh(cell_type, points, cells)
        except MeshError:
            raise cyclic_error from None


def _as_points(values: Any) -> np.ndarray:
    points = as_numbers(values, "points").astype(np.float64, copy=False)
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or not 1 <= points.shape[1] <= 3 or not len(points):
        raise MeshError(
            f"points has shape {points.shape}. It needs a row for each point, with 1, 2 or 3 "
            "coordinates; transpose an array that has a row for each coordinate."
        )
    return points


def _as_cells(values: Any) -> np.ndarray:
    cells = as_numbers(values, "cells")
    if cells.ndim != 2 or not cells.size:
        raise MeshError(f"cells has shape {cells.shape}. It needs a row of points for each cell.")
    if cells.dtype.kind == "f" and (fractions := cells[cells != np.floor(cells)]).size:
        raise MeshError(f"cells must hold the indices of points, but it holds {fractions[0]}.")
    return cells


def _cell_type(points: np.ndarray, cells: np.ndarray, wanted: str | None) -> str:
    if wanted is not None and wanted not in list(DIMENSIONS):
        raise MeshError(f"cell_type must be one of {', '.join(DIMENSIONS)}, not {wanted!r}.")
    candidates = {
        name: len(reference_vertices(name)) for name in ([wanted] if wanted else DIMENSIONS)
    }
    fitting = [name for name, count in candidates.items() if count == cells.shape[1]]
    if not fitting:
        counts = ", ".join(f"{count} for {name} cells" for name, count in candidates.items())
        raise MeshError(f"cells has shape {cells.shape}. Its number of columns must be {counts}.")
    if len(fitting) == 1:
        return fitting[0]
    solid = spanned_dimension(np.nan_to_num(points[cells.ravel()])) == 3
    return "tetrahedron" if solid else "quadrilateral"
