"""Expressions of a mesh, rewritten as expressions on a cloud of points in it.

UFL writes each field and its gradients in terms of reference values and the derivatives of the
coordinates. Those are tabulated at the points, and the kernels do the pointwise rest.
"""

from collections.abc import Iterator
from typing import Any

import ufl
from ufl import classes
from ufl.algorithms.apply_derivatives import apply_derivatives
from ufl.algorithms.apply_function_pullbacks import apply_function_pullbacks
from ufl.algorithms.apply_geometry_lowering import apply_geometry_lowering

from adjointfem.blocks.indexing import Take
from adjointfem.blocks.points import PointValues
from adjointfem.errors import FormError
from adjointfem.kernels.rebuild import expand, form_errors
from adjointfem.kernels.structure import terminals
from adjointfem.model.cloud import Cloud
from adjointfem.model.function import Function
from adjointfem.model.interpolation import following, interpolation
from adjointfem.model.operation import Operation
from adjointfem.model.space import FunctionSpace
from adjointfem.model.vertex_only import VertexOnlyMesh

_MODIFIERS = (classes.Grad, classes.ReferenceGrad, classes.ReferenceValue)
_FROM_THE_MAP = (
    classes.SpatialCoordinate,
    classes.Jacobian,
    classes.JacobianInverse,
    classes.JacobianDeterminant,
    classes.CellNormal,
)


def point_values(expression: Any, space: FunctionSpace) -> Operation:
    """The dofs of an expression of any meshes, in a space on a cloud."""
    cloud = space.mesh()
    assert isinstance(cloud, Cloud)
    if _is_tabulated(expression, cloud) and not space.is_mixed:
        return _tabulation(expression, 0, cloud)
    with form_errors():
        expression = expand(expression)
    foreign = [leaf for leaf in _leaves(expression) if _mesh_of(leaf) not in (None, cloud)]
    pointwise = ufl.replace(expression, {leaf: _sampled(leaf, cloud) for leaf in foreign})
    return interpolation(pointwise, space)


def meshes_of(expression: Any) -> set[Any]:
    """The meshes on which an expression varies."""
    return {_mesh_of(terminal) for terminal in terminals(expression)} - {None}


def _is_tabulated(expression: Any, cloud: Cloud) -> bool:
    """Whether it is a function of a mesh with cells, whose values are its reference values."""
    return (
        isinstance(expression, Function)
        and not isinstance(expression.space.mesh(), Cloud)
        and all(field.is_nodal for field in expression.space.element)
    )


def _tabulation(function: Function, order: int, cloud: Cloud) -> Operation:
    block = PointValues(cloud.basis(function.space), order)
    return Operation(block, [function, cloud.location(function.space.mesh())])


def _leaves(expression: Any) -> Iterator[Any]:
    """The terminals, each with the gradients that are taken of it."""
    stack, seen = [expression], set()
    while stack:
        node = stack.pop()
        if node not in seen:
            seen.add(node)
            if node._ufl_is_terminal_ or isinstance(node, _MODIFIERS):
                yield node
            else:
                stack += node.ufl_operands


def _unwrapped(leaf: Any) -> tuple[Any, int]:
    """The terminal, and the order of its derivative."""
    order = 0
    while isinstance(leaf, _MODIFIERS):
        order += not isinstance(leaf, classes.ReferenceValue)
        (leaf,) = leaf.ufl_operands
    return leaf, order


def _mesh_of(leaf: Any) -> Any:
    terminal, _ = _unwrapped(leaf)
    if isinstance(terminal, Function):
        return None if terminal.space.is_uniform else terminal.space.mesh()
    if isinstance(terminal, classes.Argument):
        raise FormError(
            "An expression with a test or trial function has no values to take. For a load at "
            "points, use PointSource."
        )
    return terminal._domain if isinstance(terminal, classes.GeometricQuantity) else None


def _sampled(leaf: Any, cloud: Cloud) -> Any:
    """What stands on the cloud for a terminal of another mesh, or for a gradient of one."""
    mesh, (terminal, order) = _mesh_of(leaf), _unwrapped(leaf)
    if (
        isinstance(leaf, classes.SpatialCoordinate)
        and leaf.ufl_shape == cloud.coordinates.ufl_shape
    ):
        return cloud.coordinates
    if isinstance(cloud, VertexOnlyMesh) and mesh is cloud.input_ordering:
        whole = following(
            mesh.space(leaf.ufl_shape), interpolation(leaf, mesh.space(leaf.ufl_shape))
        )
        index = cloud.kept_dofs(leaf.ufl_shape)
        block = Take(index, (whole.space.dim(),), index.shape)
        return following(cloud.space(leaf.ufl_shape), Operation(block, [whole]))
    if isinstance(terminal, classes.GeometricFacetQuantity):
        raise FormError(f"{type(terminal).__name__} has values only on facets, not at points.")
    if not isinstance(terminal, (Function, *_FROM_THE_MAP)):
        if order:
            return ufl.zero(*leaf.ufl_shape)
        cellwise = FunctionSpace(mesh, "DG", 0)
        leaf = following(cellwise, interpolation(leaf, cellwise))
    lowered = apply_function_pullbacks(leaf)
    # Differentiating brings in Jacobians again.
    for _ in range(2):
        lowered = apply_derivatives(apply_geometry_lowering(lowered))
    tabulated = [part for part in _leaves(lowered) if _mesh_of(part) is not None]
    return ufl.replace(lowered, {part: _reference_values(part, cloud) for part in tabulated})


def _reference_values(leaf: Any, cloud: Cloud) -> Any:
    terminal, order = _unwrapped(leaf)
    if isinstance(terminal, classes.CellOrientation):
        return ufl.as_ufl(1)
    function = terminal if isinstance(terminal, Function) else terminal._domain.coordinates
    return following(cloud.space(leaf.ufl_shape), _tabulation(function, order, cloud))
