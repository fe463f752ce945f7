"""Finite element functions, and the linear forms dual to them."""

from typing import Any, Self

import ufl

from adjointfem.errors import InputError, UnsupportedError
from adjointfem.model.constant import with_constants
from adjointfem.model.field import DiscreteField
from adjointfem.model.operation import taped
from adjointfem.model.space import DualSpace, FunctionSpace, require_space
from adjointfem.tape.recording import note_conversion, stop_annotating


class Function(DiscreteField, ufl.Coefficient):
    """A field in a function space: zero, unless ``val`` gives something to ``assign``.

    ``Function(f)`` copies the function ``f``.
    """

    def __new__(cls, function_space: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(function_space, DualSpace):
            return Cofunction(function_space, *args, **kwargs)
        return object.__new__(cls)

    @taped
    def __init__(self, function_space: Any, val: Any = None, name: str | None = None) -> None:
        if isinstance(function_space, Function):
            function_space, val = function_space.space, function_space
        ufl.Coefficient.__init__(self, require_space(function_space, "Function"))
        self._set_up(function_space, val, f"function_{self.count()}" if name is None else str(name))

    def _on(self, space: FunctionSpace, values: Any, name: str) -> Any:
        return Function(space, values, name)

    def ufl_domain(self) -> Any:
        return self.space.mesh()

    @taped
    def interpolate(
        self,
        expression: Any,
        *,
        allow_missing_dofs: bool = False,
        default_missing_val: float | None = None,
    ) -> Self:
        """Set the dofs to those of a UFL expression, which may be on another mesh.

        With ``allow_missing_dofs``, nodes outside that mesh keep their values, or take
        ``default_missing_val``.
        """
        from adjointfem.model.interpolation import Gaps, interpolation

        gaps = Gaps(
            allow_missing_dofs, self if default_missing_val is None else default_missing_val
        )
        self.storage.write(interpolation(expression, self.space, gaps=gaps).run())
        return self

    @taped
    def at(
        self, arg: Any, *args: Any, dont_raise: bool = False, tolerance: float | None = None
    ) -> Any:
        """The value at a point, or an array with a row for each of several. Taped while recording.

        A mixed function gives a tuple for each point. A point more than ``tolerance`` cell sizes
        outside the mesh is an error, or with ``dont_raise`` gives None, in a list.
        """
        from adjointfem.model.points import values_at

        return values_at(self, (arg, *args) if args else arg, dont_raise, tolerance)

    def __call__(self, arg: Any, *args: Any, **options: Any) -> Any:
        """``u("+")`` restricts to a side of a facet; ``u(point)`` is ``u.at(point)``."""
        if isinstance(arg, str) or (type(arg) is tuple and not arg):
            return ufl.Coefficient.__call__(self, arg, *args, **options)
        return self.at(arg, *args, **options)

    @taped
    def project(self, expression: Any, **options: Any) -> Self:
        """Set this function to the L2 projection of a UFL expression."""
        from adjointfem.model.projection import project

        project(expression, self, **options)
        return self

    def riesz_representation(self, riesz_map: Any = "L2") -> "Cofunction":
        """The linear form v ↦ (self, v) in the given inner product."""
        from adjointfem.model.projection import lower

        return lower(self, riesz_map)

    def __float__(self) -> float:
        if not self.space.is_uniform or self.ufl_shape:
            raise InputError(
                f"Only a scalar function in an 'R' space is a number; {self._name} is in "
                f"{self.space}. Use assemble, .at(point) or .dat.data_ro."
            )
        note_conversion(self.tape_version(), "float()")
        return float(self.storage.readable()[0])

    def __format__(self, specification: str) -> str:
        with stop_annotating():
            return format(float(self), specification) if specification else str(self)

    def evaluate(self, x: Any, mapping: Any, component: Any, index_values: Any) -> float:
        """UFL calls this for ``float(expression)``."""
        return float(self)

    def __hash__(self) -> int:
        return hash(("Function", self.count()))

    _ufl_compute_hash_ = __hash__

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"Function({self.space}, name={self._name!r})"


class Cofunction(DiscreteField, ufl.Cofunction):
    """An assembled linear form, or a derivative: ``Cofunction(V.dual())``."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return object.__new__(cls)

    @taped
    def __init__(self, function_space: Any, val: Any = None, name: str | None = None) -> None:
        if isinstance(function_space, Cofunction):
            function_space, val = function_space.function_space(), function_space
        if not isinstance(function_space, DualSpace):
            raise InputError(f"Cofunction needs a dual space, V.dual(), not {function_space!r}.")
        ufl.Cofunction.__init__(self, function_space)
        name = f"cofunction_{self.count()}" if name is None else str(name)
        self._set_up(function_space.dual(), val, name)

    def _on(self, space: FunctionSpace, values: Any, name: str) -> Any:
        return Cofunction(space.dual(), values, name)

    def riesz_representation(self, riesz_map: Any = "L2", *, bcs: Any = None) -> Function:
        """The function g with (g, v) = self(v) in "L2", "l2", "H1" or a bilinear form."""
        from adjointfem.model.projection import lift

        return lift(self, riesz_map, bcs)

    @taped
    def interpolate(self, expression: Any) -> Self:
        """The transpose of point evaluation: take the loads of a cofunction on a VertexOnlyMesh."""
        from adjointfem.model.cloud import Cloud
        from adjointfem.model.point_source import PointSource

        if not isinstance(expression, Cofunction) or not isinstance(expression.space.mesh(), Cloud):
            raise UnsupportedError(
                f"A Cofunction interpolates only a Cofunction on a VertexOnlyMesh, not "
                f"{expression!r}. Use assemble, or interpolate its .riesz_representation()."
            )
        points = expression.space.mesh()
        return self.assign(PointSource(self.space.collapse(), points, expression.as_array()))

    def __mul__(self, other: Any) -> Any:
        """Scaled by a number, or acting on a function of its space."""
        other = with_constants(other)
        is_argument = isinstance(other, Function) and other.space.matches(self.space)
        scaled = NotImplemented if is_argument else self.__rmul__(other)
        return ufl.Cofunction.__mul__(self, other) if scaled is NotImplemented else scaled

    def __truediv__(self, other: Any) -> Any:
        if isinstance(other, Cofunction):
            raise InputError(
                "Cofunctions cannot be divided by each other. For a lumped mass, write "
                "u.assign(b.as_array() / mass.as_array())."
            )
        return self.__rmul__(1 / with_constants(other))

    def equals(self, other: Any) -> bool:
        return self is other

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"Cofunction({self.function_space()}, name={self._name!r})"
