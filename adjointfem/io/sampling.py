"""Values of fields at the same reference points in many cells, for pictures and files."""

from typing import Any

import numpy as np
import ufl
from ufl.algorithms import estimate_total_polynomial_degree, expand_derivatives

from adjointfem.errors import InputError
from adjointfem.kernels.elements import Field, basix_element
from adjointfem.kernels.structure import terminals
from adjointfem.model.cloud import Cloud
from adjointfem.model.elements import MAX_DEGREE
from adjointfem.model.function import Function
from adjointfem.model.mesh import Mesh
from adjointfem.model.space import space_on


def lagrange(mesh: Mesh, family: str, degree: int, shape: tuple[int, ...] = ()) -> Field:
    """The equispaced Lagrange field, whose nodes form a lattice in each cell."""
    cell = mesh.domain.topology.cell_type
    return Field(family, cell, degree, shape, "equispaced" if degree else "unset")


def is_continuous(function: Function) -> bool:
    return function.space.element[0].family in ("P", "R")


def mesh_of(expression: Any) -> Mesh:
    """The one mesh on which a UFL expression lives."""
    meshes = {
        ufl.domain.extract_unique_domain(terminal)
        for terminal in terminals(expression)
        if isinstance(terminal, Function | ufl.classes.GeometricQuantity)
    }
    if len(meshes) != 1:
        raise InputError(
            f"{expression} lives on {len(meshes)} meshes, not on one. Interpolate it first: "
            "Function(V).interpolate(expression)."
        )
    return meshes.pop()  # type: ignore[no-any-return]


def degree_of(expression: Any, mesh: Mesh) -> int:
    """The degree of a Lagrange element that holds the expression, or comes close."""
    if isinstance(expression, Function) and expression.space.element[0].is_nodal:
        return expression.space.element[0].degree
    if isinstance(mesh, Cloud):
        return 0
    estimate = estimate_total_polynomial_degree(expand_derivatives(expression))
    # Derivatives and Piola maps are no polynomials on cells that are not affine.
    return min(int(estimate) + mesh.domain.data.degree - 1, MAX_DEGREE)


def as_nodal(expression: Any, mesh: Mesh, degree: int) -> Function:
    """A function whose dofs are point values: the expression itself, or its DG interpolant."""
    if isinstance(expression, Function) and expression.space.element[0].is_nodal:
        return expression
    space = space_on(mesh, (lagrange(mesh, "DG", degree, expression.ufl_shape),))
    return Function(space).interpolate(expression)


def sample(function: Function, points: np.ndarray, cells: Any = slice(None)) -> np.ndarray:
    """A nodal function at reference points, shape (cells, points, components)."""
    field = function.space.element[0]
    nodes = function.space.domain.nodes(field).cell_nodes[cells]
    dofs = function.storage.readable().reshape(-1, field.block_size)
    weights = basix_element(field).tabulate(0, np.ascontiguousarray(points))[0, :, :, 0]
    closest = weights.argmax(axis=1)
    if np.allclose(weights, np.eye(weights.shape[1])[closest], rtol=0, atol=1e-11):
        return dofs.take(nodes[:, closest], axis=0)  # exact, and a NaN stays at its node
    with np.errstate(invalid="ignore"):
        return np.stack([column[nodes] @ weights.T for column in dofs.T], axis=-1)


def at_nodes(function: Function, target: Field) -> np.ndarray:
    """A nodal function at the nodes of a Lagrange field, shape (nodes, components)."""
    field, domain = function.space.element[0], function.space.domain
    if field._replace(shape=()) == target:
        return function.storage.readable().reshape(-1, field.block_size)
    values = sample(function, basix_element(target).points).reshape(-1, field.block_size)
    return values if target.family == "DG" else values.take(domain.node_owners(target), axis=0)
