"""Richer elements on the same mesh, and the ways between them and the recorded ones."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import basix
import numpy as np
from scipy import sparse

from adjointfem.fem.domain import Domain
from adjointfem.fem.space import field_offsets
from adjointfem.kernels.elements import Element, Field, basix_element
from adjointfem.model.elements import FiniteElement
from adjointfem.tape.block import Batches, LinearBlock, State, Value


def richer(element: Element, enrichment: int) -> Element:
    """Every field's degree goes up alike, which keeps the usual mixed pairs stable."""
    return tuple(_richer_field(field, enrichment) for field in element)


def _richer_field(field: Field, enrichment: int) -> Field:
    if field.family == "R":
        return field
    family, degree = field.family, field.degree
    dimension = len(basix.topology(basix.CellType[field.cell])) - 1
    if family == "CR":
        # Its partner DG0 becomes DG1, which is stable against velocities with cell bubbles.
        family, degree = "P", dimension
    (rich,) = FiniteElement(family, None, degree + enrichment).on(field.cell, dimension)
    return rich._replace(shape=field.shape, dual=field.dual)


def is_uniform(element: Element) -> bool:
    """Whether the element has nothing to enrich."""
    return all(field.family == "R" for field in element)


def primal(element: Element) -> Element:
    """The element that an interpolation's dual test functions belong to."""
    return tuple(field._replace(dual=False) for field in element)


class Interpolation(LinearBlock):
    """y = P x, the interpolant in one element of a function in another on the same mesh."""

    def __init__(self, domain: Domain, source: Element, target: Element) -> None:
        self._domain, self._source, self._target = domain, source, target

    @cached_property
    def _matrices(self) -> list[Any]:
        pairs = zip(self._source, self._target, strict=True)
        return [_node_matrix(self._domain, *pair) for pair in pairs]

    def __call__(self, values: Value) -> Value:
        return self._apply(self._matrices, self._source, values)

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return [self(inputs[0])]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        transposes, rows = [matrix.T for matrix in self._matrices], np.asarray(adjoints[0])
        return [np.stack([self._apply(transposes, self._target, row) for row in rows])]

    def _apply(self, matrices: list[Any], element: Element, values: Value) -> Value:
        parts = zip(matrices, by_node(self._domain, element, values), strict=True)
        return np.concatenate([(matrix @ part).ravel() for matrix, part in parts])


def interpolation(domain: Domain, source: Element, target: Element) -> Interpolation:
    return domain.keep(
        (Interpolation, source, target), lambda: Interpolation(domain, source, target)
    )


def _node_matrix(domain: Domain, source: Field, target: Field) -> sparse.csr_array:
    local = basix.compute_interpolation_operator(basix_element(source), basix_element(target))
    local = np.where(np.abs(local) < 1e-13, 0.0, local)
    (columns, width), (rows, height) = domain.nodes(source), domain.nodes(target)
    # The cells round a node disagree on a Crouzeix-Raviart function, so all of them have a say.
    places = np.arange(rows.size) if source.family == "CR" else domain.node_owners(target)
    cells, nodes = np.divmod(places, rows.shape[1])
    starts = np.arange(len(places) + 1) * local.shape[1]
    entries = local[nodes].ravel(), columns[cells].ravel(), starts
    matrix = sparse.csr_array(entries, shape=(len(places), width))
    if source.family != "CR":
        return matrix
    shares = 1 / np.bincount(rows.ravel())[rows.ravel()]
    return sparse.csr_array((shares, (rows.ravel(), places)), (height, len(places))) @ matrix


def by_node(domain: Domain, element: Element, values: Value) -> list[np.ndarray]:
    """For each field, its dofs with a row for each node."""
    spans = zip(element, pairwise(field_offsets(domain, element)), strict=True)
    return [values[start:stop].reshape(-1, field.block_size) for field, (start, stop) in spans]


def on_cells(domain: Domain, element: Element, values: Value) -> np.ndarray:
    """Share a number for each dof equally among the cells round the dof."""
    result = np.zeros(domain.topology.num_cells)
    for field, part in zip(element, by_node(domain, element, values), strict=True):
        if field.family != "R":
            nodes = domain.nodes(field).cell_nodes
            result += (part.sum(axis=1) / np.bincount(nodes.ravel()))[nodes].sum(axis=1)
    return result
