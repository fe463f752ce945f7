"""Numbers that stand in forms and may change, and how other values become UFL."""

import operator
from numbers import Real
from typing import Any, Self

import numpy as np
import ufl
from ufl.core.expr import Expr
from ufl.utils.counted import Counted

from adjointfem.errors import FormError, InputError
from adjointfem.kernels.structure import Parameter
from adjointfem.model.operation import taped
from adjointfem.tape import numbers
from adjointfem.tape.block import Value
from adjointfem.tape.numbers.scalar import own_version
from adjointfem.tape.protocol import Taped, ValueSpace
from adjointfem.tape.recording import note_conversion
from adjointfem.tape.version import Version

_ARITHMETIC = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.power: operator.pow,
}


class ConstantSpace(numbers.ArraySpace):
    def primal(self, value: Value) -> "Constant":
        return Constant(Version(np.array(value, dtype=np.float64)[()]))


class Constant(Taped, Parameter, Counted):
    """A scalar, vector or tensor that is the same everywhere. It may change and be a control.

    With ``domain``, the result is a Function in the "R" space of that mesh.
    """

    def __new__(cls, value: Any, domain: Any = None, name: str | None = None) -> Any:
        if domain is None:
            return object.__new__(cls)
        from adjointfem.model.function import Function
        from adjointfem.model.space import TensorFunctionSpace

        constant = Constant(value)
        space = TensorFunctionSpace(domain, "R", 0, shape=constant.ufl_shape)
        return Function(space, constant, name)

    def __init__(self, value: Any, domain: None = None, name: str | None = None) -> None:
        Parameter.__init__(self)
        Counted.__init__(self, None, Constant)
        self.version = value if isinstance(value, Version) else _version_of(value)
        self.ufl_shape = np.shape(self.version.value)
        self.name = f"constant_{self.count()}" if name is None else str(name)

    def tape_version(self) -> Version:
        return self.version

    def tape_space(self) -> ValueSpace:
        return ConstantSpace(self.ufl_shape)

    @taped
    def assign(self, value: Any) -> Self:
        """Take a new value: a number, an array, a taped number, or an expression in constants."""
        version = _version_of(value)
        if np.shape(version.value) != self.ufl_shape:
            raise InputError(
                f"{self.name} has shape {self.ufl_shape}, so it cannot take a value of shape "
                f"{np.shape(version.value)}."
            )
        self.version = version
        return self

    def values(self) -> np.ndarray:
        """The value as a flat, read-only array. What is done with it is not taped."""
        return np.ravel(self.version.value)

    def __iadd__(self, other: Any) -> Self:
        return self.assign(self + as_expression(other))

    def __isub__(self, other: Any) -> Self:
        return self.assign(self - as_expression(other))

    def __imul__(self, other: Any) -> Self:
        return self.assign(self * as_expression(other))

    def __itruediv__(self, other: Any) -> Self:
        return self.assign(self / as_expression(other))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        note_conversion(self.version, "numpy.asarray()")
        return np.array(self.version.value, dtype=dtype)

    __array_function__ = numbers.array_function

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        # A NumPy scalar on the left of an operator arrives here, and means what a float does.
        if ufunc in _ARITHMETIC and method == "__call__" and isinstance(inputs[0], np.generic):
            return _ARITHMETIC[ufunc](inputs[0].item(), self)
        return numbers.array_ufunc(self, ufunc, method, *inputs, **options)

    def evaluate(self, x: Any, mapping: Any, component: Any, index_values: Any) -> float:
        """UFL calls this for ``float(expression)``."""
        note_conversion(self.version, "float()")
        return float(self.version.value[tuple(component)])

    def __float__(self) -> float:
        if self.ufl_shape:
            raise InputError(f"{self.name} has shape {self.ufl_shape}; use .values() to read it.")
        return self.evaluate(None, None, (), None)

    def __format__(self, specification: str) -> str:
        return format(self.version.value, specification)

    def __eq__(self, other: object) -> bool:
        return NotImplemented if isinstance(other, numbers.TapedNumber) else self is other

    def __ne__(self, other: object) -> bool:
        return NotImplemented if isinstance(other, numbers.TapedNumber) else self is not other

    def __hash__(self) -> int:
        return hash(("Constant", self.count()))

    _ufl_compute_hash_ = __hash__

    def __str__(self) -> str:
        return str(self.version.value)

    def __repr__(self) -> str:
        # UFL sorts operands by this text, so the part that never changes comes first.
        return f"Constant#{self.count():06}({self.version.value.tolist()})"


def _version_of(value: Any) -> Version:
    if isinstance(value, Constant) or not holds_expression(value):
        return own_version(value)
    from adjointfem.model.interpolation import uniform_value

    return uniform_value(as_expression(value)).run()


def holds_expression(value: Any) -> bool:
    """Whether it is a UFL expression, or a nested list with one in it."""
    if isinstance(value, list | tuple):
        return any(map(holds_expression, value))
    return isinstance(value, Expr)


def with_constants(value: Any) -> Any:
    """The value with each taped number in it, also inside lists, replaced by a Constant."""
    if isinstance(value, numbers.TapedNumber):
        return Constant(value.tape_version())
    if type(value) in (list, tuple):
        return type(value)(map(with_constants, value))
    return value


def as_expression(value: Any) -> Any:
    """A number, an array, a taped number or a list of them as a UFL expression."""
    value = with_constants(value.tolist() if isinstance(value, np.ndarray) else value)
    if isinstance(value, Expr | Real):
        return ufl.as_ufl(value)
    if isinstance(value, list | tuple) and value:
        return ufl.as_tensor([as_expression(entry) for entry in value])
    hint = " Write it in terms of x = SpatialCoordinate(mesh)." if callable(value) else ""
    raise FormError(f"Expected a number or a UFL expression, not {value!r}.{hint}")


def _taking_taped_numbers(compare: Any) -> Any:
    return lambda left, right: compare(left, with_constants(right))


# UFL's comparisons raise for an operand that they do not know, and never let it take its turn.
for _name in ("__lt__", "__le__", "__gt__", "__ge__"):
    setattr(Expr, _name, _taking_taped_numbers(getattr(Expr, _name)))

numbers.register_symbolic((Expr, ufl.BaseForm, ufl.Measure, ufl.measure.MeasureSum), with_constants)
