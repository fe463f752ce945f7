"""A live Gmsh model, read through the object that the user passes. Gmsh is never imported."""

from typing import Any

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.readers.raw import Block, Labels, RawMesh, cell_type_named


def read(model: Any) -> RawMesh:
    """Every element of the model, whether or not it is in a group."""
    tags, coordinates, _ = model.mesh.getNodes()
    if not len(tags):
        raise MeshError("It has no mesh. Call gmsh.model.mesh.generate(dimension) first.")
    labels = Labels(tags)
    raw = RawMesh(np.reshape(coordinates, (-1, 3)), [], "gmsh")
    pairs = []
    for dimension, entity in model.getEntities():
        physical = model.getPhysicalGroupsForEntity(dimension, entity)
        codes, _, node_tags = model.mesh.getElements(dimension, entity)
        for code, nodes in zip(codes, node_tags, strict=True):
            name, _, _, width, *_ = model.mesh.getElementProperties(code)
            rows = labels.rows(nodes).reshape(-1, width)
            groups: dict = {abs(int(tag)): np.arange(len(rows)) for tag in physical}
            raw.blocks.append(Block(cell_type_named(name), rows, groups))
        _, copies, originals, _ = model.mesh.getPeriodicNodes(dimension, entity)
        pairs.append(labels.find(np.column_stack([copies, originals])))
    raw.periodic_pairs = np.concatenate(pairs)
    for dimension, tag in model.getPhysicalGroups():
        if name := model.getPhysicalName(dimension, tag):
            raw.names[dimension, name] = tag
    note_unsaved_cells(raw, model.getDimension())
    return raw


def note_unsaved_cells(raw: RawMesh, geometry_dimension: int) -> None:
    """Tell the user who got only the boundary of their geometry."""
    if 0 < raw.dimension < geometry_dimension:
        group = "Volume" if geometry_dimension == 3 else "Surface"
        raw.notices.append(
            f"Its geometry has dimension {geometry_dimension}, but its cells have dimension "
            f"{raw.dimension}. If that is not intended, generate the mesh in {geometry_dimension}D "
            f"and add a Physical {group}: once there are groups, Gmsh saves only their elements."
        )
