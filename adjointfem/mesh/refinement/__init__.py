"""Uniform and local refinement."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.arrays import as_count, frozen
from adjointfem.mesh.data import MeshData
from adjointfem.mesh.refinement.bisection import bisect
from adjointfem.mesh.refinement.geometry import fine_mesh
from adjointfem.mesh.refinement.inheritance import with_inherited_tags
from adjointfem.mesh.refinement.projection import Projection, projected
from adjointfem.mesh.refinement.uniform import split_all


@dataclass(frozen=True, eq=False)
class Refinement:
    """A finer mesh, and where each of its cells lies in the coarse one.

    `parent_cells` is ascending. `parent_coordinates` (cells, vertices, tdim) holds each fine
    cell's vertices in its parent's reference cell, as they were before any projection.
    """

    mesh: MeshData
    parent_cells: np.ndarray
    parent_coordinates: np.ndarray


def refine(
    mesh: MeshData, marked: Any = None, *, project: Projection | None = None, bisections: int = 1
) -> Refinement:
    """Halve every edge, or bisect the `marked` simplices and as few others as conformity needs.

    `marked` is a mask or a list of cell numbers; each such cell is bisected `bisections` times.
    `project` maps x (gdim, n) onto the true boundary. It moves the new nodes of the whole
    boundary or, as a dict by facet tag, those of each tag.
    """
    topology = mesh.topology
    times = as_count(bisections, "bisections", least=1)
    cells = None if marked is None else _marked_cells(marked, topology.num_cells)
    if cells is not None and topology.is_simplex:
        pieces = bisect(mesh, cells, times)
    elif cells is None or len(cells) == topology.num_cells:
        pieces = split_all(mesh)
    else:
        raise MeshError(
            f"{topology.cell_type} cells cannot be refined locally without hanging vertices. "
            "Refine uniformly, or use triangles or tetrahedra."
        )
    parents = frozen(pieces.parents)
    fine, coordinates = fine_mesh(mesh, pieces)
    del pieces
    fine = with_inherited_tags(mesh, fine, parents, coordinates)
    if project is not None:
        fine = projected(fine, project, coordinates)
    return Refinement(fine, parents, frozen(coordinates, np.float64))


def _marked_cells(marked: Any, num_cells: int) -> np.ndarray:
    values = np.asarray(marked)
    usage = f"marked must be {num_cells} booleans, one for each cell, or a list of cell numbers"
    if values.ndim != 1 or values.dtype.kind not in "biuf":
        raise MeshError(f"{usage}; it has shape {values.shape} and type {values.dtype}.")
    # On a mesh of one or two cells, integers 0 and 1 are taken as cell numbers.
    may_be_mask = values.dtype.kind in "bf" or num_cells > 2
    if may_be_mask and len(values) == num_cells and ((values == 0) | (values == 1)).all():
        return np.flatnonzero(values)
    if values.dtype.kind in "bf" and len(values):
        raise MeshError(f"{usage}; it has {len(values)} values of type {values.dtype}.")
    if (stray := values[(values < 0) | (values >= num_cells)]).size:
        raise MeshError(f"{usage} from 0 to {num_cells - 1}; it holds {stray[0]}.")
    return np.unique(values).astype(np.int64)
