"""Halving one chosen edge of a simplex mesh."""

from dataclasses import replace

import numpy as np

from adjointfem.mesh.data import MeshData
from adjointfem.mesh.reference import reference_vertices
from adjointfem.mesh.refinement.geometry import fine_mesh
from adjointfem.mesh.refinement.inheritance import with_inherited_tags
from adjointfem.mesh.refinement.pieces import Pieces


def split_edge(mesh: MeshData, start: int, end: int) -> tuple[MeshData, np.ndarray]:
    """The mesh with the cells round an edge cut in two, and each old vertex's new number.

    Halves keep their cell's input index, and the new vertex takes that of `start`.
    """
    topology, count = mesh.topology, mesh.topology.num_vertices
    corners = reference_vertices(topology.cell_type)
    on_edge = np.isin(topology.cells, (start, end))
    parents = np.repeat(np.arange(topology.num_cells), 1 + (on_edge.sum(axis=1) == 2))
    cells, coordinates = topology.cells[parents], np.tile(corners, (len(parents), 1, 1))
    firsts = np.flatnonzero(np.diff(parents) == 0)
    for halves, replaced in ((firsts, start), (firsts + 1, end)):
        local = (cells[halves] == replaced).argmax(axis=1)
        cells[halves, local] = count
        coordinates[halves, local] = on_edge[parents[halves]] @ corners / 2
    fine, coordinates = fine_mesh(mesh, Pieces(cells, parents, coordinates))

    cell, local, parent_local = np.nonzero((coordinates[:, :, None] == corners).all(axis=3))
    renumbered = np.empty(count, dtype=np.int32)
    renumbered[topology.cells[parents[cell], parent_local]] = fine.topology.cells[cell, local]
    inputs = np.full(count + 1, mesh.input_vertex_indices[start])
    inputs[renumbered] = mesh.input_vertex_indices
    fine = replace(
        with_inherited_tags(mesh, fine, parents, coordinates),
        input_vertex_indices=inputs,
        input_cell_indices=mesh.input_cell_indices[parents],
    )
    return fine, renumbered
