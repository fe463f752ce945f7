"""Loads that act at points."""

import math
from typing import Any

import ufl

from adjointfem.blocks.combination import Combination, Summand
from adjointfem.blocks.indexing import Put
from adjointfem.blocks.points import PointLoad
from adjointfem.errors import InputError
from adjointfem.kernels.rebuild import components
from adjointfem.model.cloud import TOLERANCE, Cloud, read_points
from adjointfem.model.constant import Constant, as_expression
from adjointfem.model.function import Cofunction
from adjointfem.model.interpolation import following, interpolation, is_uniform, uniform_value
from adjointfem.model.operation import Derived, Fixed, Operand, Operation, taped
from adjointfem.model.space import FunctionSpace, require_space
from adjointfem.tape.numbers import as_version
from adjointfem.tape.version import Version

_REMEDY = "Move the source, or allow for a curved boundary with a larger tolerance, in cell sizes."


class PointSource(Cofunction):
    """The linear form v ↦ Σ valuesᵢ · v(pointsᵢ), to add to a right-hand side or a residual.

    ``points`` are one point, several or a VertexOnlyMesh. ``values`` are one value for all of them
    or one for each: numbers, taped numbers, Constants, or an expression, whose changes the source
    follows. On a subspace ``W.sub(i)``, it is a linear form on W.
    """

    @taped
    def __init__(
        self, V: Any, points: Any, values: Any = 1.0, *, tolerance: float | None = None
    ) -> None:
        space = self._own_space = require_space(V, "PointSource")
        mesh = space.mesh()
        if not isinstance(points, Cloud):
            tolerance = TOLERANCE if tolerance is None else tolerance
            points = Cloud(read_points(points, mesh)[0], mesh.domain.dimension, tolerance, _REMEDY)
        self._cloud = points
        self._strengths = as_expression(values) if _is_symbolic(values) else None
        given = as_version(values) if self._strengths is None else self._strengths
        weights = _pulled_back(_at_each_point(given, points, space), points, space)
        load = Derived(Operation(PointLoad(points.basis(space)), [weights, points.location(mesh)]))
        while space.parent is not None:
            block, space = (
                Put(space.dofs_in_parent, space.parent.dim(), space.selection),
                space.parent,
            )
            load = Derived(Operation(block, [Fixed(Version(space.zeros)), load]))
        super().__init__(space.dual(), load, "point source")
        self._load = load

    def replaced(self, mapping: dict[Any, Any]) -> "PointSource":
        """The source with other coefficients in its values, as ``replace`` makes of a form."""
        if self._strengths is None or self.storage.source is not self._load:
            return self
        strengths = ufl.replace(self._strengths, mapping)
        if strengths is self._strengths:
            return self
        return PointSource(self._own_space, self._cloud, strengths)


def _is_symbolic(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return any(map(_is_symbolic, values))
    return isinstance(values, ufl.core.expr.Expr)


def _at_each_point(given: Any, cloud: Cloud, space: FunctionSpace) -> Derived:
    """The flat values, from a version or an expression."""
    shape = given.value.shape if isinstance(given, Version) else given.ufl_shape
    one, count = space.value_shape, cloud.num_cells()
    varies = not isinstance(given, Version) and not is_uniform(given)
    if shape != one and (varies or shape != (count, *one)):
        raise InputError(
            f"The values have shape {shape}, but {count} sources in {space} need {one} for all "
            f"alike, or {(count, *one)} for one each."
        )
    if varies:
        return Derived(interpolation(given, cloud.space(one)))
    operand: Operand = Fixed(given) if isinstance(given, Version) else given
    if not isinstance(given, Version | Constant):
        operand = Derived(uniform_value(given))
    block = Combination([Summand(1.0, None, 0, shape)], count * math.prod(one))
    return Derived(Operation(block, [operand]))


def _pulled_back(values: Derived, cloud: Cloud, space: FunctionSpace) -> Operand:
    """The weights of the reference values: the transpose of each field's Piola map."""
    if all(field.is_nodal for field in space.element):
        return values
    mesh, weights = space.mesh(), []
    rest = components(following(cloud.space(space.value_shape), values.operation))
    for field in space.element:
        size = field.block_size if field.is_nodal else mesh.domain.dimension
        own, rest = ufl.as_vector(rest[:size]), rest[size:]
        if field.family == "N1curl":
            own = ufl.JacobianInverse(mesh) * own
        elif not field.is_nodal:
            own = ufl.Jacobian(mesh).T * own / ufl.JacobianDeterminant(mesh)
        weights += components(own)
    return Derived(interpolation(ufl.as_vector(weights), cloud.space((len(weights),))))
