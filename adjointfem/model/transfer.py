"""Interpolation of expressions from other meshes."""

from typing import Any, NamedTuple

import numpy as np
import ufl
from scipy import sparse

from adjointfem.blocks.points import PointValues
from adjointfem.blocks.sparse_map import SparseMap, placing
from adjointfem.errors import UnsupportedError
from adjointfem.fem.points import PointBasis
from adjointfem.kernels.elements import Field, basix_element
from adjointfem.kernels.rebuild import components
from adjointfem.mesh.reference import reference_vertices
from adjointfem.model.cloud import Cloud, recent
from adjointfem.model.interpolation import Gaps
from adjointfem.model.mesh import Mesh
from adjointfem.model.operation import Derived, Fixed, Operand, Operation
from adjointfem.model.sampling import point_values
from adjointfem.model.space import FunctionSpace
from adjointfem.model.vertex_only import InputOrdering
from adjointfem.tape.version import Version

OVERHANG = 0.5
"""How far outside the source mesh a node may be, in cell sizes. Two meshes of one curved domain
do not cover each other."""

_NUDGE = 1e-4
_REMEDY = (
    "It is a node of the space interpolated into. With allow_missing_dofs=True such nodes keep "
    "their values, or take default_missing_val."
)


class Sites(NamedTuple):
    """The points at which a field's nodes sample an expression, and the matrix from the samples
    (point by point, then by reference component) to the values of all its nodes."""

    cloud: Cloud
    weights: sparse.csr_array


def transfer(
    expression: Any, space: FunctionSpace, sources: set[Mesh], nodes: np.ndarray | None, gaps: Gaps
) -> Operation:
    """The dofs of an expression that holds fields of the meshes ``sources``."""
    mesh = space.mesh()
    if isinstance(mesh, InputOrdering):
        return _in_input_order(expression, space, mesh, gaps)
    if isinstance(mesh, Cloud):
        return point_values(expression, space)
    ordered = sorted(sources, key=lambda source: source.ufl_id())
    matrices, rest = [], components(expression)
    operands: list[Operand] = []
    for field, offset in zip(space.element, space.offsets, strict=False):
        size = field.block_size if field.is_nodal else mesh.domain.dimension
        value, rest = ufl.as_vector(rest[:size]), rest[size:]
        if field.is_nodal and not space.is_mixed:
            value = expression
        sites = _sites(mesh, field, nodes, ordered, gaps.allowed)
        if sites is not None:
            value = _pulled_back(value, field, mesh)
            operands.append(Derived(point_values(value, sites.cloud.space(value.ufl_shape))))
            own = sparse.kron(sites.weights, sparse.eye_array(field.block_size), format="csr")
            matrices.append(placing(offset + np.arange(own.shape[0]), space.dim()) @ own)
    return _filled(matrices, operands, space, gaps)


def _filled(
    matrices: list[Any], operands: list[Operand], space: FunctionSpace, gaps: Gaps
) -> Operation:
    """The sum of the products, with the dofs that they leave out taken from the gaps' filling."""
    is_gap = np.ones(space.dim(), dtype=bool)
    for matrix in matrices:
        is_gap &= np.diff(matrix.indptr) == 0
    if not is_gap.any():
        return Operation(SparseMap(matrices), operands)
    keep = placing(np.flatnonzero(is_gap), space.dim())
    return Operation(SparseMap([*matrices, keep @ keep.T]), [*operands, gaps.filling(space)])


def _in_input_order(
    expression: Any, space: FunctionSpace, mesh: InputOrdering, gaps: Gaps
) -> Operation:
    if space.is_mixed:
        raise UnsupportedError("On input_ordering, interpolate each field of a mixed space alone.")
    values = Derived(point_values(expression, mesh.found.space(space.value_shape)))
    matrix = placing(mesh.found.kept_dofs(space.value_shape), space.dim())
    return _filled([matrix], [values], space, gaps)


def _pulled_back(value: Any, field: Field, mesh: Mesh) -> Any:
    if field.is_nodal:
        return value
    if field.family == "N1curl":
        return ufl.Jacobian(mesh).T * value
    return ufl.JacobianDeterminant(mesh) * ufl.JacobianInverse(mesh) * value


def _sites(
    mesh: Mesh, field: Field, nodes: np.ndarray | None, sources: list[Mesh], may_miss: bool
) -> Sites | None:
    """Those of the nodes (None: all), less any that may be, and are, outside a source."""
    key = mesh, field._replace(shape=()), None if nodes is None else nodes.tobytes()
    sites = recent(sources[0], key, lambda: _make_sites(mesh, field, nodes))
    if not may_miss:
        return sites
    outside = ~np.all([sites.cloud.inside(source) for source in sources], axis=0)
    if not outside.any():
        return sites
    samples = outside.repeat(sites.weights.shape[1] // len(outside))
    is_used = np.diff(sites.weights.indptr) > 0
    covered = np.flatnonzero(is_used & (abs(sites.weights) @ samples == 0))
    return _sites(mesh, field, covered, sources, False) if len(covered) else None


def _make_sites(mesh: Mesh, field: Field, nodes: np.ndarray | None) -> Sites:
    """Each node is sampled in the cell that owns it, and so on that cell's side of any jump."""
    domain, element = mesh.domain, basix_element(field)
    owners = domain.node_owners(field)
    nodes = np.arange(len(owners)) if nodes is None else nodes
    cells, local = np.divmod(owners[nodes].astype(np.intp), element.dim)
    count, size = len(element.points), element.value_size
    rule = element.interpolation_matrix.reshape(-1, size, count).swapaxes(1, 2)
    rule = np.where(np.abs(rule) > 1e-14, rule, 0.0).reshape(element.dim, -1)
    entries = sparse.csr_array(rule)[local].tocoo()
    point, component = np.divmod(entries.col, size)
    used, places = np.unique(cells[entries.row] * count + point, return_inverse=True)
    weights = sparse.csr_array(
        (entries.data, (nodes[entries.row], places * size + component)),
        shape=(len(owners), len(used) * size),
    )
    cells, reference = used // count, element.points[used % count]
    inward = reference + _NUDGE * (reference_vertices(field.cell).mean(axis=0) - reference)
    own, nudged = (Fixed(Version(np.column_stack([xi, cells]))) for xi in (reference, inward))

    def positions(location: Operand) -> Derived:
        block = PointValues(PointBasis(domain, (domain.coordinate_field,)))
        return Derived(Operation(block, [mesh.coordinates, location]))

    cloud = Cloud(positions(own), domain.dimension, OVERHANG, _REMEDY, positions(nudged))
    cloud.locations[mesh] = own
    return Sites(cloud, weights)
