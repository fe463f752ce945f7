"""Dirichlet boundary conditions."""

import inspect
from typing import Any

import numpy as np
import ufl

from adjointfem.blocks.dirichlet import BoundaryValues, Condition
from adjointfem.blocks.indexing import Put, Selection
from adjointfem.errors import InputError
from adjointfem.fem.space import Where
from adjointfem.model.constant import Constant, as_expression
from adjointfem.model.field import DiscreteField
from adjointfem.model.function import Function
from adjointfem.model.interpolation import interpolation, require_shape
from adjointfem.model.operation import Operand, Operation, taped
from adjointfem.model.space import FunctionSpace, require_space
from adjointfem.tape.copy import Copy
from adjointfem.tape.numbers import as_version
from adjointfem.tape.recording import record
from adjointfem.tape.version import Version


class DirichletBC:
    """Fixes the dofs of the space or subspace ``V`` to the value ``g`` on ``sub_domain``.

    ``g`` is a number, a tuple, a Constant, a Function or an expression; each solve uses the values
    that its coefficients have then. ``sub_domain`` is a tag, a name, several of them,
    "on_boundary", or a function of the dofs' coordinates ``x[0]``, ``x[1]``, ... Where conditions
    overlap, the last one in the list holds.
    """

    def __init__(self, V: FunctionSpace, g: Any, sub_domain: Where) -> None:
        space = self._space = require_space(V, "DirichletBC")
        if space.is_mixed:
            raise InputError(f"A condition is on one field of {space}; choose it with .sub(i).")
        if (
            inspect.isfunction(sub_domain)
            and "on_boundary" in inspect.getfullargspec(sub_domain).args
        ):
            raise InputError(
                "The function that chooses dofs takes only x, with a column for each dof, as in "
                "`lambda x: x[0] < 1e-12`. For the whole boundary, pass 'on_boundary'."
            )
        self.sub_domain = sub_domain
        (field,) = space.element
        self.nodes = space.mesh().chosen_nodes(field, sub_domain)
        components = np.arange(field.block_size)
        self._own_dofs = (self.nodes[:, None] * np.intp(field.block_size) + components).ravel()
        self.dofs, self._field, self._component = self._own_dofs, 0, None
        while space.parent is not None:
            place = space.dofs_in_parent
            self.dofs = place.start + (place.step or 1) * self.dofs
            if space.parent.is_mixed:
                self._field = space.index or 0
            else:
                self._component = space.index
            space = space.parent
        self.root = space
        self.set_value(g)
        self._original = self._value

    def function_space(self) -> FunctionSpace:
        return self._space

    @property
    def function_arg(self) -> Any:
        return self._value

    @function_arg.setter
    def function_arg(self, value: Any) -> None:
        self.set_value(value)

    def set_value(self, value: Any) -> None:
        space, expression = self._space, as_expression(value)
        (field,) = space.element
        if isinstance(expression, ufl.classes.Zero) and not expression.ufl_shape:
            expression = ufl.zero(*space.value_shape) if space.value_shape else expression
        require_shape(expression, space, "The boundary value")
        if isinstance(expression, ufl.classes.Zero):
            source: Any = Constant(np.zeros(field.shape))
        elif field.is_nodal and _is_plain(value):
            source = Constant(as_version(value))
        elif field.is_nodal and _is_constant(expression):
            source = expression
        else:
            source = None
        if source is None:
            block, operands = interpolation(expression, space, self.nodes)
            shape: tuple[int, ...] = (space.dim(),)
            sources = self._own_dofs
        else:
            block, operands = Copy(), [source]
            shape = source.ufl_shape if isinstance(source, Constant) else (field.block_size,)
            sources = self._own_dofs % field.block_size
        place = self._field, self._component, self.sub_domain
        self.condition = Condition(block, len(operands), shape, self.dofs, sources, *place)
        self.operands = operands
        self._value = expression

    def homogenize(self) -> None:
        """Make the value zero, until ``restore``."""
        self.set_value(0)

    def restore(self) -> None:
        self.set_value(self._original)

    def reconstruct(self, *, V: Any = None, g: Any = None, sub_domain: Any = None) -> "DirichletBC":
        """A copy with some arguments changed."""
        where = self.sub_domain if sub_domain is None else sub_domain
        return DirichletBC(V or self._space, self._value if g is None else g, where)

    @taped
    def apply(self, r: Any, u: None = None) -> None:
        """Write the values into a Function or Cofunction."""
        if u is not None:
            raise InputError(
                "apply takes one Function or Cofunction. For a system, write "
                "solve(assemble(a, bcs=bcs), u, assemble(L))."
            )
        self._put(r, boundary_values([self]).run())

    @taped
    def zero(self, r: Any) -> None:
        """Zero the constrained entries of a Function or Cofunction."""
        self._put(r, Version(np.zeros(len(self.dofs))))

    def _put(self, target: Any, values: Version) -> None:
        if not isinstance(target, DiscreteField):
            raise InputError(
                f"A condition applies to a Function or a Cofunction, not to {target!r}. "
                "For a matrix, use assemble(a, bcs=bcs)."
            )
        is_own = target.space.matches(self._space)
        if not is_own:
            listed_conditions(self, target.space)
        place = (0, None) if is_own else (self._field, self._component)
        selection = Selection(target.space.domain, target.space.element, *place, self.sub_domain)
        block = Put(self._own_dofs if is_own else self.dofs, target.space.dim(), selection)
        target.storage.write(record(block, [target.tape_version(), values])[0])

    def __iter__(self) -> Any:
        return iter([self])

    def __repr__(self) -> str:
        return f"DirichletBC({self._space}, {self._value}, {self.sub_domain!r})"


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | np.ndarray)


def _is_constant(expression: Any) -> bool:
    is_real = isinstance(expression, Function) and expression.space.is_uniform
    return is_real or isinstance(expression, Constant)


def listed_conditions(bcs: Any, space: FunctionSpace) -> list[DirichletBC]:
    """One condition, a list of them or None, as a list of conditions on ``space``."""
    conditions = [] if bcs is None else list(bcs) if hasattr(bcs, "__iter__") else [bcs]
    for condition in conditions:
        if not isinstance(condition, DirichletBC):
            raise InputError(f"bcs takes DirichletBC objects, not {condition!r}.")
        if not condition.root.matches(space):
            hint = " Make it on W.sub(i), with W the mixed space." if space.is_mixed else ""
            raise InputError(
                f"The condition belongs to {condition.root}, but the unknown is in {space}.{hint}"
            )
    return conditions


def boundary_values(conditions: list[DirichletBC]) -> Operation:
    operands: list[Operand] = [o for condition in conditions for o in condition.operands]
    return Operation(BoundaryValues([c.condition for c in conditions]), operands)


def homogenize(bcs: Any) -> Any:
    """A condition, or a list of them, with zero values."""
    if isinstance(bcs, DirichletBC):
        return bcs.reconstruct(g=0)
    return [homogenize(condition) for condition in bcs]
