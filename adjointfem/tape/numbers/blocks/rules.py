"""The partial derivatives of NumPy's elementwise functions.

Each partial takes the inputs and then the output. Python's operators stand in for the ufuncs where
they can, because they are ten times faster on scalars.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adjointfem.tape.block import Value
from adjointfem.tape.numbers.blocks.elementwise import Elementwise, Partial, Selection

_LOG2, _LOG10, _DEGREE = math.log(2), math.log(10), math.pi / 180


def _monomial(coefficient: Value, base: Value, exponent: Value) -> Value:
    """coefficient·base**exponent, which for a zero coefficient is zero at base = 0 too."""
    return coefficient * base ** np.where(coefficient == 0, 0.0, exponent)


def _times_log(factor: Value, base: Value, power: int = 1) -> Value:
    """factor·log(base)**power, with its limit where the factor vanishes with the base."""
    return np.where(factor == 0, 0.0, factor * np.log(base) ** power)


_UNARY: dict[Any, tuple[Partial, Partial | None]] = {
    np.negative: (lambda x, y: -1.0, None),
    np.positive: (lambda x, y: 1.0, None),
    np.conjugate: (lambda x, y: 1.0, None),
    np.absolute: (lambda x, y: np.sign(x), None),
    np.fabs: (lambda x, y: np.sign(x), None),
    np.deg2rad: (lambda x, y: _DEGREE, None),
    np.radians: (lambda x, y: _DEGREE, None),
    np.rad2deg: (lambda x, y: 1 / _DEGREE, None),
    np.degrees: (lambda x, y: 1 / _DEGREE, None),
    np.square: (lambda x, y: 2 * x, lambda x, y: 2.0),
    np.reciprocal: (lambda x, y: -y * y, lambda x, y: 2 * y**3),
    np.sqrt: (lambda x, y: 0.5 / y, lambda x, y: -0.25 / (x * y)),
    np.cbrt: (lambda x, y: 1 / (3 * y * y), lambda x, y: -2 / (9 * x * y * y)),
    np.exp: (lambda x, y: y, lambda x, y: y),
    np.expm1: (lambda x, y: np.exp(x), lambda x, y: np.exp(x)),
    np.exp2: (lambda x, y: _LOG2 * y, lambda x, y: _LOG2**2 * y),
    np.log: (lambda x, y: 1 / x, lambda x, y: -1 / x**2),
    np.log1p: (lambda x, y: 1 / (1 + x), lambda x, y: -1 / (1 + x) ** 2),
    np.log2: (lambda x, y: 1 / (_LOG2 * x), lambda x, y: -1 / (_LOG2 * x**2)),
    np.log10: (lambda x, y: 1 / (_LOG10 * x), lambda x, y: -1 / (_LOG10 * x**2)),
    np.sin: (lambda x, y: np.cos(x), lambda x, y: -y),
    np.cos: (lambda x, y: -np.sin(x), lambda x, y: -y),
    np.tan: (lambda x, y: 1 + y * y, lambda x, y: 2 * y * (1 + y * y)),
    np.arcsin: (lambda x, y: (1 - x * x) ** -0.5, lambda x, y: x * (1 - x * x) ** -1.5),
    np.arccos: (lambda x, y: -((1 - x * x) ** -0.5), lambda x, y: -x * (1 - x * x) ** -1.5),
    np.arctan: (lambda x, y: 1 / (1 + x * x), lambda x, y: -2 * x / (1 + x * x) ** 2),
    np.sinh: (lambda x, y: np.cosh(x), lambda x, y: y),
    np.cosh: (lambda x, y: np.sinh(x), lambda x, y: y),
    np.tanh: (lambda x, y: np.cosh(x) ** -2, lambda x, y: -2 * y * np.cosh(x) ** -2),
    np.arcsinh: (lambda x, y: (x * x + 1) ** -0.5, lambda x, y: -x * (x * x + 1) ** -1.5),
    np.arccosh: (lambda x, y: (x * x - 1) ** -0.5, lambda x, y: -x * (x * x - 1) ** -1.5),
    np.arctanh: (lambda x, y: 1 / (1 - x * x), lambda x, y: 2 * x / (1 - x * x) ** 2),
}

_POWER = Elementwise(
    "power",
    operator.pow,
    [lambda a, b, y: _monomial(b, a, b - 1), lambda a, b, y: _times_log(y, a)],
    {
        (0, 0): lambda a, b, y: _monomial(b * (b - 1), a, b - 2),
        (0, 1): lambda a, b, y: a ** (b - 1) + _times_log(_monomial(b, a, b - 1), a),
        (1, 1): lambda a, b, y: _times_log(y, a, 2),
    },
)


def unary(name: str, function: Any, first: Partial, second: Partial | None) -> Elementwise:
    """The block of a function of one argument."""
    return Elementwise(name, function, [first], second and {(0, 0): second})


def piecewise_constant(name: str, function: Callable[..., Value], arity: int) -> Elementwise:
    """The block of a function whose derivative is zero wherever it has one."""
    return Elementwise(name, function, [None] * arity)


def _extremum(ufunc: np.ufunc) -> Selection:
    return Selection(ufunc.__name__, ufunc, [lambda a, b, y: a == y, lambda a, b, y: a != y])


RULES: dict[Any, Elementwise] = {
    np.add: Elementwise("add", operator.add, [lambda a, b, y: 1.0, lambda a, b, y: 1.0]),
    np.subtract: Elementwise("subtract", operator.sub, [lambda a, b, y: 1.0, lambda a, b, y: -1.0]),
    np.multiply: Elementwise(
        "multiply",
        operator.mul,
        [lambda a, b, y: b, lambda a, b, y: a],
        {(0, 1): lambda a, b, y: 1.0},
    ),
    np.divide: Elementwise(
        "divide",
        operator.truediv,
        [lambda a, b, y: 1 / b, lambda a, b, y: -y / b],
        {(0, 1): lambda a, b, y: -1 / b**2, (1, 1): lambda a, b, y: 2 * y / b**2},
    ),
    np.power: _POWER,
    np.float_power: _POWER,
    np.remainder: Elementwise(
        "remainder", operator.mod, [lambda a, b, y: 1.0, lambda a, b, y: -(a // b)]
    ),
    np.arctan2: Elementwise(
        "arctan2",
        np.arctan2,
        [lambda a, b, y: b / (a * a + b * b), lambda a, b, y: -a / (a * a + b * b)],
        {
            (0, 0): lambda a, b, y: -2 * a * b / (a * a + b * b) ** 2,
            (0, 1): lambda a, b, y: (a * a - b * b) / (a * a + b * b) ** 2,
            (1, 1): lambda a, b, y: 2 * a * b / (a * a + b * b) ** 2,
        },
    ),
    np.hypot: Elementwise(
        "hypot",
        np.hypot,
        [lambda a, b, y: a / y, lambda a, b, y: b / y],
        {
            (0, 0): lambda a, b, y: b * b / y**3,
            (0, 1): lambda a, b, y: -a * b / y**3,
            (1, 1): lambda a, b, y: a * a / y**3,
        },
    ),
    np.logaddexp: Elementwise(
        "logaddexp",
        np.logaddexp,
        [lambda a, b, y: np.exp(a - y), lambda a, b, y: np.exp(b - y)],
        {
            (0, 0): lambda a, b, y: np.exp(a + b - 2 * y),
            (0, 1): lambda a, b, y: -np.exp(a + b - 2 * y),
            (1, 1): lambda a, b, y: np.exp(a + b - 2 * y),
        },
    ),
    **{ufunc: unary(ufunc.__name__, ufunc, *partials) for ufunc, partials in _UNARY.items()},
    **{ufunc: _extremum(ufunc) for ufunc in (np.maximum, np.minimum, np.fmax, np.fmin)},
    **{
        ufunc: piecewise_constant(ufunc.__name__, ufunc, ufunc.nin)
        for ufunc in (np.sign, np.floor, np.ceil, np.trunc, np.rint, np.floor_divide)
    },
}

WHERE = Selection(
    "where",
    lambda mask, a, b: np.asarray(np.where(mask, a, b))[()],
    [None, lambda mask, a, b, y: mask != 0, lambda mask, a, b, y: mask == 0],
)

_ERF_SLOPE = 2 / math.sqrt(math.pi)

SPECIAL: dict[str, tuple[Partial, Partial]] = {
    "expit": (lambda x, y: y / (1 + np.exp(x)), lambda x, y: y / (1 + np.exp(x)) * (1 - 2 * y)),
    "logit": (lambda x, y: 1 / (x - x * x), lambda x, y: (2 * x - 1) / (x - x * x) ** 2),
    "erf": (
        lambda x, y: _ERF_SLOPE * np.exp(-x * x),
        lambda x, y: -2 * _ERF_SLOPE * x * np.exp(-x * x),
    ),
    "erfc": (
        lambda x, y: -_ERF_SLOPE * np.exp(-x * x),
        lambda x, y: 2 * _ERF_SLOPE * x * np.exp(-x * x),
    ),
}
"""Ufuncs of scipy.special, by name, since that module is slow to import."""
