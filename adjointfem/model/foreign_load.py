"""The right-hand side of a projection from another mesh."""

import math
from typing import Any

import numpy as np
import ufl
from ufl.algorithms import estimate_total_polynomial_degree

from adjointfem.fem.points import PointBasis
from adjointfem.kernels.rebuild import expand
from adjointfem.mesh import locate_points
from adjointfem.mesh.reference import reference_nodes
from adjointfem.model.assembly import assemble
from adjointfem.model.cloud import Cloud
from adjointfem.model.function import Function
from adjointfem.model.measures import dx
from adjointfem.model.mesh import Mesh
from adjointfem.model.point_source import PointSource
from adjointfem.model.sampling import meshes_of
from adjointfem.model.space import FunctionSpace, TensorFunctionSpace
from adjointfem.tape.recording import no_annotations

_HIGHEST_DEGREE = 6
"""Above this, an estimate of an expression's degree says only that it is no polynomial."""


def projection_load(expression: Any, space: FunctionSpace, degree: int | None) -> Any:
    """v ↦ ∫ expression·v, integrated on the finer mesh if one refines the other, and then exact.

    Whichever factor belongs to the other mesh is a polynomial on each cell of the finer one.
    """
    mesh, (source, *more) = space.mesh(), meshes_of(expression)
    own_degree = max(field.degree for field in space.element)
    if not more and not isinstance(source, Cloud) and _refines(source, mesh):
        broken = _broken_space(source, own_degree, space.value_shape)
        test = ufl.TestFunction(broken)
        moments = assemble(ufl.inner(expression, test) * dx(domain=source, degree=degree))
        nodes = Function(_broken_space(source, own_degree, (source.domain.dimension,)))
        nodes.interpolate(ufl.SpatialCoordinate(source))
        return PointSource(space, nodes.as_array(), moments.as_array())
    estimate = estimate_total_polynomial_degree(expand(expression))
    highest = max(own_degree, min(estimate, _HIGHEST_DEGREE))
    if isinstance(mesh, Cloud):
        highest = 0
    sampled = Function(_broken_space(mesh, highest, space.value_shape)).interpolate(expression)
    return ufl.inner(sampled, ufl.TestFunction(space)) * dx(domain=mesh, degree=degree)


def _broken_space(mesh: Mesh, degree: int, shape: tuple[int, ...]) -> FunctionSpace:
    """Its nodes lie inside the cells."""
    return TensorFunctionSpace(mesh, "DG", degree, shape=shape)


@no_annotations
def _refines(fine: Mesh, coarse: Mesh) -> bool:
    """Whether each cell of ``fine`` lies in one of ``coarse``, and together they fill it."""
    domain = fine.domain
    if isinstance(coarse, Cloud) or domain.dimension != coarse.domain.dimension:
        return False
    volumes = [assemble(1 * dx(domain=mesh)) for mesh in (fine, coarse)]
    if fine.num_cells() <= coarse.num_cells() or not math.isclose(*volumes, rel_tol=1e-10):
        return False
    corners = reference_nodes(domain.topology.cell_type, 1)
    inward = 0.999 * corners + 0.001 * corners.mean(axis=0)
    cells = np.arange(fine.num_cells()).repeat(len(corners))
    location = np.column_stack([np.tile(inward, (fine.num_cells(), 1)), cells])
    basis = PointBasis(domain, (domain.coordinate_field,))
    (points,) = basis.apply(location, 0, fine.coordinates.storage.readable()[None])
    parents = locate_points(coarse.data, points)[0].reshape(-1, len(corners))
    return bool((parents == parents[:, :1]).all() and parents.min() >= 0)
