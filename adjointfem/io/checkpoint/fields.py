"""What stored dofs mean: each cell's nodes, and the basis on the reference cell.

A later release may number the nodes otherwise or place them elsewhere. Loading converts.
"""

from typing import Any, NamedTuple

import numpy as np

from adjointfem.fem.domain import Domain
from adjointfem.io.checkpoint.records import (
    child,
    describe,
    description,
    get_indices,
    get_reals,
    put_array,
    require,
)
from adjointfem.kernels.elements import Field, basix_element
from adjointfem.mesh.limits import MAX_ENTRIES
from adjointfem.mesh.reference import reference_nodes
from adjointfem.model.elements import FiniteElement, TensorElement


def put_field(group: Any, domain: Domain, field: Field) -> dict[str, Any]:
    """Store the field's layout unless it is there already, and say how to find it."""
    standard = FiniteElement(field.family, None, field.degree).on(field.cell, domain.dimension)[0]
    variant = None if field.variant == standard.variant else "equispaced"
    content = {"family": field.family, "degree": field.degree, "variant": variant}
    fields = child(group, "fields")
    for link in fields:
        is_alike = description(child(fields, link)) == content
        if is_alike and get_layout(group, link, domain).is_unchanged:
            return {"field": link, "shape": field.shape}
    link = str(len(fields))
    stored = fields.create_group(link)
    describe(stored, content)
    put_array(stored, "cell_nodes", domain.nodes(field).cell_nodes)
    if field.is_nodal:
        put_array(stored, "points", basix_element(field).points)
    else:
        points = reference_nodes(field.cell, field.degree)
        put_array(stored, "points", points)
        put_array(stored, "basis", basix_element(field).tabulate(0, points)[0])
    return {"field": link, "shape": field.shape}


class Layout(NamedTuple):
    """In each cell, this release's dofs are ``change`` times the stored ones.

    The last two members are None if nothing has changed.
    """

    element: FiniteElement
    stored_count: int
    stored_nodes: np.ndarray | None
    change: np.ndarray | None

    @property
    def is_unchanged(self) -> bool:
        return self.change is None

    def with_shape(self, shape: Any) -> Any:
        require(all(type(size) is int for size in shape), f"a field has the shape {shape}.")
        return TensorElement(self.element, shape=tuple(shape)) if shape else self.element

    def convert(self, rows: np.ndarray, domain: Domain, field: Field, is_dual: bool) -> np.ndarray:
        """This release's dofs, from stored ones with a row for each node."""
        if self.change is None or self.stored_nodes is None:
            return rows
        nodes, count = domain.nodes(field)
        local, result = rows[self.stored_nodes], np.zeros((count, rows.shape[1]))
        sources = np.abs(self.change).argmax(axis=1)
        if np.allclose(self.change, np.eye(len(sources))[sources], rtol=0, atol=1e-11):
            result[nodes] = local[:, sources]  # a renumbering keeps every bit
        elif is_dual:
            # Share each entry among its node's cells; there it changes as the basis does.
            shares = np.bincount(self.stored_nodes.ravel())[self.stored_nodes, None]
            np.add.at(result, nodes, np.linalg.inv(self.change).T @ (local / shares))
        else:
            result[nodes] = self.change @ local
        return result


def get_layout(group: Any, link: str, domain: Domain) -> Layout:
    stored, topology = child(child(group, "fields"), link), domain.topology
    content = description(stored)
    element = FiniteElement(content["family"], None, content["degree"], content["variant"])
    (field,) = element.on(topology.cell_type, domain.dimension)
    shape = topology.num_cells, field.nodes_per_cell
    stored_nodes = get_indices(stored, "cell_nodes", shape, MAX_ENTRIES)
    nodes, count = domain.nodes(field)
    require(stored_nodes.max() + 1 == count, "a field has the wrong number of nodes.")

    points = get_reals(stored, "points", (None, topology.dimension))
    require(0 < len(points) <= 2 * shape[1], "a field has the wrong number of points.")
    require((np.abs(points) < 2).all(), "a field has points outside the reference cell.")
    present = basix_element(field).tabulate(0, points)[0]
    basis = np.eye(shape[1])[..., None]
    if not field.is_nodal:
        basis = get_reals(stored, "basis", present.shape)
    present, basis = (table.swapaxes(1, 2).reshape(-1, shape[1]) for table in (present, basis))
    if np.array_equal(stored_nodes, nodes) and np.allclose(present, basis, rtol=0, atol=1e-9):
        return Layout(element, count, None, None)
    change, _, rank, _ = np.linalg.lstsq(present, basis)
    is_same_space = rank == shape[1] and np.allclose(present @ change, basis)
    require(is_same_space, f"a stored basis is not one of {field.family}{field.degree}.")
    return Layout(element, count, stored_nodes, change)
