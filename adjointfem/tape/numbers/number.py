"""What taped scalars, arrays and conditions share: operators, methods and conversions."""

import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from adjointfem.tape.numbers.dispatch import IMPLEMENTATIONS, array_function, array_ufunc
from adjointfem.tape.numbers.operands import Numeric, is_numeric
from adjointfem.tape.protocol import ValueSpace
from adjointfem.tape.recording import note_conversion, record_comparison

_symbolic: list[tuple[Any, Callable[[Any], Any]]] = []


def register_symbolic(types: Any, convert: Callable[[Any], Any]) -> None:
    """In an operator whose other operand is of `types`, a taped number becomes convert(number)."""
    _symbolic.append((types, convert))


def _binary(ufunc: np.ufunc, apply: Callable[[Any, Any], Any], *, reflected: bool = False) -> Any:
    def method(self: "TapedNumber", other: Any) -> Any:
        if not isinstance(other, (float, int)) and type(other) is not type(self):
            # Between symbols, == would ask whether they are the same object.
            by_value = apply in (operator.eq, operator.ne) and is_numeric(other)
            for types, convert in () if by_value else _symbolic:
                if isinstance(other, types):
                    return apply(other, convert(self)) if reflected else apply(convert(self), other)
            if is_sparse(other):
                product = IMPLEMENTATIONS["sparse"]
                return product(apply, *((other, self) if reflected else (self, other)))
            if not is_numeric(other):
                return NotImplemented
        implementation = IMPLEMENTATIONS[ufunc]
        return implementation(other, self) if reflected else implementation(self, other)

    return method


def _both_sides(ufunc: np.ufunc, apply: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return _binary(ufunc, apply), _binary(ufunc, apply, reflected=True)


def numpy_method(function: Any) -> Any:
    """The method that calls a NumPy function on its object."""
    return lambda self, *args, **options: function(self, *args, **options)


def is_sparse(operand: Any) -> bool:
    """Whether this is a SciPy sparse matrix. There is none until scipy.sparse is imported."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(operand)


class TapedNumber(Numeric):
    """A number or an array whose operations are recorded.

    It is no `float`, `numbers.Real` or `numpy.ndarray`: other libraries would take the value of
    one of those without a word, and the derivative would be lost.
    """

    __slots__ = ()

    __array_ufunc__ = array_ufunc
    __array_function__ = array_function
    __array_priority__ = 100.0

    __add__, __radd__ = _both_sides(np.add, operator.add)
    __sub__, __rsub__ = _both_sides(np.subtract, operator.sub)
    __mul__, __rmul__ = _both_sides(np.multiply, operator.mul)
    __truediv__, __rtruediv__ = _both_sides(np.divide, operator.truediv)
    __floordiv__, __rfloordiv__ = _both_sides(np.floor_divide, operator.floordiv)
    __mod__, __rmod__ = _both_sides(np.remainder, operator.mod)
    __divmod__, __rdivmod__ = _both_sides(np.divmod, divmod)
    __pow__, __rpow__ = _both_sides(np.power, operator.pow)
    __matmul__, __rmatmul__ = _both_sides(np.matmul, operator.matmul)
    __lt__, __gt__ = _binary(np.less, operator.lt), _binary(np.greater, operator.gt)
    __le__, __ge__ = _binary(np.less_equal, operator.le), _binary(np.greater_equal, operator.ge)
    __eq__, __ne__ = _binary(np.equal, operator.eq), _binary(np.not_equal, operator.ne)
    __and__, __rand__ = _both_sides(np.bitwise_and, operator.and_)
    __or__, __ror__ = _both_sides(np.bitwise_or, operator.or_)
    __xor__, __rxor__ = _both_sides(np.bitwise_xor, operator.xor)
    __neg__, __pos__, __abs__ = map(numpy_method, (np.negative, np.positive, np.absolute))

    sum, prod, mean, var, std = map(numpy_method, (np.sum, np.prod, np.mean, np.var, np.std))
    max, min, argmax, argmin = map(numpy_method, (np.max, np.min, np.argmax, np.argmin))
    all, any, nonzero, argsort = map(numpy_method, (np.all, np.any, np.nonzero, np.argsort))
    dot, clip, round, cumsum = map(numpy_method, (np.dot, np.clip, np.round, np.cumsum))
    copy, ravel, squeeze, take = map(numpy_method, (np.copy, np.ravel, np.squeeze, np.take))
    swapaxes, repeat, conjugate = map(numpy_method, (np.swapaxes, np.repeat, np.conjugate))
    diagonal, trace = map(numpy_method, (np.diagonal, np.trace))
    T, real = property(numpy_method(np.transpose)), property(lambda self: self)

    @property
    def value(self) -> Any:
        """The plain number, or a read-only array. Nothing computed from it is recorded."""
        return self.tape_version().value

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.value)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return np.size(self.value)

    @property
    def dtype(self) -> np.dtype:
        return np.asarray(self.value).dtype

    def tape_space(self) -> ValueSpace:
        from adjointfem.tape.numbers.space import ArraySpace  # It makes taped numbers in turn.

        return ArraySpace(self.shape)

    def reshape(self, *shape: Any, order: Any = "C") -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, order=order)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: Any = "C") -> Any:
        return self.ravel(order).copy()

    def astype(self, dtype: Any) -> Any:
        """A taped copy for float64, and otherwise a plain array."""
        return self.copy() if np.dtype(dtype) == np.float64 else np.array(self, dtype=dtype)

    def item(self, *index: Any) -> Any:
        return self._convert("item()").item(*index)

    def tolist(self) -> Any:
        return self._convert("tolist()").tolist()

    def __float__(self) -> float:
        return float(self._convert("float()"))

    def __int__(self) -> int:
        return int(self._convert("int()"))

    def __bool__(self) -> bool:
        return bool(record_comparison(bool, [self.tape_version()], "a != 0"))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if sys._getframe(1).f_code.co_name == "_matmul_dispatch":
            # SciPy's sparse matrices ignore NumPy's protocols. They leave a product to the other
            # operand only if that converts to an array of one object.
            return np.empty((), dtype=object)
        return np.array(self._convert("numpy.asarray()"), dtype=dtype, copy=copy or None)

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def __reduce__(self) -> Any:
        return type(self), (self._convert("pickling"),)

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        prefix = f"{type(self).__name__}("
        if not self.shape:
            return f"{prefix}{self.value})"
        return f"{prefix}{np.array2string(self.value, separator=', ', prefix=prefix)})"

    def __format__(self, specification: str) -> str:
        return format(self.value, specification)

    def _convert(self, description: str) -> Any:
        """The plain value, with a note on the tape that it has left."""
        version = self.tape_version()
        note_conversion(version, description)
        return version.value
