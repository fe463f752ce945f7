"""From what a file says to a checked mesh with its tags."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.arrays import Preimages
from adjointfem.mesh.checked import checked_mesh
from adjointfem.mesh.data import MeshData
from adjointfem.mesh.periodic import join_vertices
from adjointfem.mesh.readers.cells import gather_cells
from adjointfem.mesh.readers.raw import Block, RawMesh
from adjointfem.mesh.tags import Tags
from adjointfem.mesh.topology import Topology

_VERSION_2 = (
    "In format 2.2, Gmsh saves the pairing only of sides that are in physical groups; "
    "format 4.1 saves all."
)
_FACET_TYPES = {"tetrahedron": "triangle", "hexahedron": "quadrilateral"}


def to_mesh(raw: RawMesh, *, periodic: bool) -> MeshData:
    """Check and renumber the cells, join periodic sides, and attach the groups."""
    dimension = raw.dimension
    if dimension == 0:
        raise MeshError("It holds no cells. Generate the mesh before saving it.")
    raw.points = np.asarray(raw.points, dtype=np.float64)
    cells = gather_cells(raw)
    mesh = checked_mesh(
        cells.cell_type, cells.points, cells.nodes, degree=cells.degree, origins=cells.origins
    )
    # One entry longer than the points, so that a missing point (-1) is no vertex either.
    vertices = np.full(len(cells.points) + 1, -1, dtype=np.int32)
    vertices[mesh.input_vertex_indices] = np.arange(mesh.topology.num_vertices)
    pieces = Preimages(mesh.input_cell_indices)
    cell_groups = _merged_groups(raw.blocks_of(dimension))
    mesh = mesh.with_tags(
        cells=_tags(raw, "cell", cell_groups, lambda _, rows: pieces.of(cells.distinct[rows])),
        facets=_facet_tags(raw, mesh.topology, vertices),
    )
    pairs = vertices[np.empty((0, 2), int) if raw.periodic_pairs is None else raw.periodic_pairs]
    pairs = pairs[(pairs >= 0).all(axis=1)]
    if periodic:
        return _joined(raw, mesh, pairs)
    if len(pairs):
        raw.notices.append(
            "It has periodic sides, which are left apart, as stored. "
            "Pass periodic=True to join them."
        )
    return mesh


def _joined(raw: RawMesh, stored: MeshData, pairs: np.ndarray) -> MeshData:
    if not len(pairs):
        raise MeshError(
            "periodic=True needs a Gmsh $Periodic section that pairs nodes, and it has none. "
            "Declare Periodic Curve or Periodic Surface before meshing. "
            + (_VERSION_2 if raw.pairs_need_groups else "")
        )
    mesh = join_vertices(stored, pairs)
    if added := mesh.topology.num_cells - stored.topology.num_cells:
        raw.notices.append(
            f"In places it is only 2 cells across, so edges are halved there, which adds {added} "
            "cells. A finer mesh avoids that."
        )
    if raw.pairs_need_groups and mesh.facet_tags.members:
        tagged = np.concatenate(list(mesh.facet_tags.members.values()))
        if not np.isin(mesh.topology.exterior_facets, tagged).all():
            raw.notices.append(f"Part of its boundary has no group and is not joined. {_VERSION_2}")
    return mesh


def _merged_groups(blocks: list[Block]) -> dict[int | str, np.ndarray]:
    """Each group's rows, counted through all the blocks."""
    parts = defaultdict(list)
    offset = 0
    for block in blocks:
        for tag, rows in block.groups.items():
            parts[tag].append(rows + offset)
        offset += len(block.nodes)
    return {tag: np.concatenate(rows) for tag, rows in parts.items()}


def _tags(raw: RawMesh, kind: str, groups: dict, entities_of: Callable) -> Tags:
    dimension = raw.dimension - (kind == "facet")
    names = {name: tag for (d, name), tag in raw.names.items() if d == dimension}
    free = max([0, *(tag for tag in groups if not isinstance(tag, str))]) + 1
    members = {}
    for tag, rows in groups.items():
        entities = np.sort(entities_of(tag, rows))
        if not len(entities):
            continue
        if isinstance(tag, str):
            names[tag], tag, free = free, free, free + 1
        members[tag] = entities[np.diff(entities, prepend=-1) > 0]
    return Tags(members, {name: tag for name, tag in names.items() if tag in members}, kind)


def _facet_tags(raw: RawMesh, topology: Topology, vertices: np.ndarray) -> Tags:
    blocks = [block for block in raw.blocks_of(topology.dimension - 1) if block.groups]
    if not blocks:
        return Tags()
    width = topology.entities(topology.dimension - 1).shape[1]
    rows = []
    for block in blocks:
        if block.nodes.min() < 0 or block.nodes.max() >= len(raw.points):
            raise MeshError("A tagged facet refers to a point that does not exist.")
        fits = block.cell_type == _FACET_TYPES.get(topology.cell_type, block.cell_type)
        rows.append(block.nodes[:, :width] if fits else np.full((len(block.nodes), width), -1))
    facets = topology.find_facets(vertices[np.concatenate(rows)])

    def entities_of(tag: int | str, rows: np.ndarray) -> np.ndarray:
        found = facets[rows]
        if strays := np.count_nonzero(found < 0):
            raw.notices.append(
                f"{strays} of the {len(rows)} elements in facet group {tag!r} are not facets of "
                "any cell, and are left out. Embed that curve or surface before meshing."
            )
        return found[found >= 0]

    return _tags(raw, "facet", _merged_groups(blocks), entities_of)
