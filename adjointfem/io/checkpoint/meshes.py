"""Meshes with their tags, and every position at which they were saved."""

import hashlib
from typing import Any

import numpy as np

from adjointfem.io.checkpoint.records import (
    child,
    describe,
    description,
    get_indices,
    get_reals,
    matching,
    put_array,
    require,
)
from adjointfem.mesh import MeshData, Tags, Topology
from adjointfem.mesh.checked import require_manifold
from adjointfem.mesh.jacobians import cell_orientations
from adjointfem.mesh.limits import MAX_ENTRIES
from adjointfem.mesh.reference import (
    DIMENSIONS,
    local_entities,
    reference_nodes,
    reference_vertices,
)
from adjointfem.mesh.refinement.marks import child_tables
from adjointfem.model.elements import MAX_DEGREE


def position_key(points: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(points, "<f8").data).hexdigest()[:32]


def put_position(group: Any, data: MeshData) -> str:
    key = position_key(data.points)
    if key not in child(group, "positions"):
        put_array(group["positions"], key, data.points)
    return key


def get_position(group: Any, key: str, shape: tuple[int | None, ...] = (None, None)) -> np.ndarray:
    points = get_reals(child(group, "positions"), key, shape)
    require(np.isfinite(points).all(), "a mesh's points are not finite.")
    return points


def put_cells(group: Any, data: MeshData) -> None:
    """What never changes."""
    cell_type = data.topology.cell_type
    arrays = {
        "cells": data.topology.cells,
        "reference_nodes": reference_nodes(cell_type, data.degree),
        "reference_facets": _facet_centres(cell_type),
        "input_vertex_indices": data.input_vertex_indices,
        "input_cell_indices": data.input_cell_indices,
        "bisection_marks": data.bisection_marks,
    }
    if not np.array_equal(data.cell_nodes, data.topology.cells):
        arrays["cell_nodes"] = data.cell_nodes
    for link, values in arrays.items():
        if values is not None:
            put_array(group, link, values)
    for link in ("positions", "facet_tags", "cell_tags", "fields"):
        group.create_group(link)
    group.create_group("functions", track_order=True)


def put_state(group: Any, data: MeshData) -> None:
    """The present position and tags."""
    content = {"cell": data.topology.cell_type, "degree": data.degree, "periodic": data.periodic}
    describe(group, {**content, "position": put_position(group, data)})
    for tags in (data.facet_tags, data.cell_tags):
        stored = child(group, f"{tags.kind}_tags")
        describe(stored, {"numbers": list(tags.members), "names": tags.names})
        for number, members in tags.members.items():
            if tags.kind == "facet":  # as cells see them, since facets' own numbers may change
                members = np.column_stack(data.topology.first_sides(members))
            put_array(stored, str(number), members)


def get_mesh(group: Any) -> MeshData:
    """The mesh, checked as closely as a user's arrays."""
    content = description(group)
    cell_type, degree, periodic = content["cell"], content["degree"], bool(content["periodic"])
    require(cell_type in DIMENSIONS, f"the cell type {cell_type!r} is unknown.")
    require(type(degree) is int and 1 <= degree <= MAX_DEGREE, f"a mesh has degree {degree!r}.")
    points = get_position(group, content["position"])
    require(DIMENSIONS[cell_type] <= points.shape[1] <= 3, "the points do not fit the cells.")
    cells, cell_nodes = _get_cells(group, cell_type, degree, len(points))
    topology = Topology(cell_type, cells, int(cells.max()) + 1)
    _require_sound_cells(topology, cell_nodes, periodic)
    data = MeshData(
        topology,
        points,
        topology.cells if cell_nodes is cells else cell_nodes,
        get_indices(group, "input_vertex_indices", (topology.num_vertices,), MAX_ENTRIES),
        get_indices(group, "input_cell_indices", (topology.num_cells,), MAX_ENTRIES),
        degree=degree,
        periodic=periodic,
        bisection_marks=_get_marks(group, topology) if "bisection_marks" in group else None,
    )
    signs = cell_orientations(cell_type, degree, points, cell_nodes)
    require((np.abs(signs) == 1).all(), "a mesh has flat or twisted cells.")
    require_manifold(data)
    facets, cell_tags = (_get_tags(group, topology, kind) for kind in ("facet", "cell"))
    return data.with_tags(facets=facets, cells=cell_tags)


def is_stored_as(group: Any, data: MeshData, moved: MeshData) -> bool:
    """Whether the mesh has the stored cells, and stands or first stood at a stored position."""
    content, topology = description(group), data.topology
    kind = content["cell"], content["degree"], content["periodic"]
    if kind != (topology.cell_type, data.degree, data.periodic):
        return False
    cells, cell_nodes = _get_cells(group, topology.cell_type, data.degree, MAX_ENTRIES)
    if not (np.array_equal(cells, topology.cells) and np.array_equal(cell_nodes, data.cell_nodes)):
        return False
    if any(position_key(state.points) in child(group, "positions") for state in {data, moved}):
        return True
    return are_close(get_position(group, content["position"]), moved.points)


def are_close(first: np.ndarray, second: np.ndarray) -> bool:
    """Equal but for the rounding in which two machines may differ."""
    return first.shape == second.shape and np.abs(first - second).max() <= 1e-14 * abs(first).max()


def _facet_centres(cell_type: str) -> np.ndarray:
    facets = local_entities(cell_type, DIMENSIONS[cell_type] - 1)
    return reference_vertices(cell_type)[facets].mean(axis=1)


def _get_cells(
    group: Any, cell_type: str, degree: int, bound: int
) -> tuple[np.ndarray, np.ndarray]:
    nodes, corners = reference_nodes(cell_type, degree), len(reference_vertices(cell_type))
    order = matching(get_reals(group, "reference_nodes", nodes.shape), nodes)
    cells = get_indices(group, "cells", (None, corners), bound).take(order[:corners], axis=1)
    if degree == 1 and "cell_nodes" not in group:
        return cells, cells
    cell_nodes = get_indices(group, "cell_nodes", (len(cells), len(nodes)), bound)
    return cells, cell_nodes.take(order, axis=1)


def _require_sound_cells(topology: Topology, cell_nodes: np.ndarray, periodic: bool) -> None:
    cells = topology.cells
    ascending = cells if topology.is_simplex else np.sort(cells, axis=1)
    require((ascending[:, 1:] > ascending[:, :-1]).all(), "a cell's vertices are out of order.")
    require(np.bincount(cells.ravel()).all(), "a mesh has a vertex that no cell uses.")
    if not periodic and cell_nodes is not cells:
        corners, nodes = cell_nodes[:, : cells.shape[1]], np.empty(topology.num_vertices, np.int32)
        nodes[cells] = corners
        require(np.array_equal(nodes[cells], corners), "a vertex stands in two places.")


def _get_marks(group: Any, topology: Topology) -> np.ndarray:
    cells, states = topology.cells, child_tables(topology.dimension)[0]
    bounds = [topology.num_vertices] * cells.shape[1] + [len(states)]
    marks = get_indices(group, "bisection_marks", (len(cells), len(bounds)), bounds)
    is_possible = states.sum(axis=(1, 2))[marks[:, -1]].all()
    fits = np.array_equal(np.sort(marks[:, :-1], axis=1), cells)
    require(is_possible and fits, "a mesh's bisection marks do not fit its cells.")
    return marks


def _get_tags(group: Any, topology: Topology, kind: str) -> Tags:
    stored = child(group, f"{kind}_tags")
    content, centres = description(stored), _facet_centres(topology.cell_type)
    local = matching(centres, get_reals(group, "reference_facets", centres.shape))
    members = {}
    for number in content["numbers"]:
        if kind == "cell":
            entities = get_indices(stored, str(number), (None,), topology.num_cells)
        else:
            sides = get_indices(stored, str(number), (None, 2), [topology.num_cells, len(local)])
            entities = topology.cell_entities(topology.dimension - 1)[
                sides[:, 0], local[sides[:, 1]]
            ]
        members[number] = np.unique(entities)
    names = dict(content["names"])
    require(set(names.values()) <= set(members), f"a {kind} tag has a name but no members.")
    return Tags(members, names, kind)
