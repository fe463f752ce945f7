"""Mathematical functions on vectors of cells."""

import sys
from collections.abc import Callable

from adjointfem.errors import UnsupportedError
from adjointfem.kernels import elementary
from adjointfem.kernels.emitter import Emitter, Number, Real

# Unlike C's fmin and fmax, these two keep a NaN.
_INTRINSICS = {"sqrt": "sqrt", "abs": "fabs", "min_value": "minimum", "max_value": "maximum"}
_ELEMENTARY: dict[str, Callable[..., Number]] = {
    "exp": elementary.exp,
    "ln": elementary.log,
    "sin": elementary.sin,
    "cos": elementary.cos,
    "power": elementary.power,
}
_C_LIBRARY = ("tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "atan2", "erf")
_BESSEL_PREFIX = "_" if sys.platform == "win32" else ""
_BESSEL = {"bessel_j": _BESSEL_PREFIX + "jn", "bessel_y": _BESSEL_PREFIX + "yn"}
_LARGEST_MULTIPLIED_POWER = 64


def call(code: Emitter, name: str, arguments: list[Number]) -> Number:
    if name == "power":
        base, exponent = arguments
        is_simple = not isinstance(exponent, Real) and float(2 * exponent).is_integer()
        if is_simple and abs(exponent) <= _LARGEST_MULTIPLIED_POWER:  # type: ignore[arg-type]
            return _simple_power(code, base, exponent)  # type: ignore[arg-type]
    if name in _INTRINSICS:
        return code.intrinsic(_INTRINSICS[name], *arguments)
    if name in _ELEMENTARY:
        return _ELEMENTARY[name](code, *arguments)
    if name in _C_LIBRARY:
        return code.call_per_lane(name, *arguments)
    if name in _BESSEL:
        order, argument = arguments
        assert not isinstance(order, Real)
        return code.call_per_lane(_BESSEL[name], argument, order=int(order))
    raise UnsupportedError(f"The function '{name}' is not supported in forms.")


def _simple_power(code: Emitter, base: Number, exponent: float) -> Number:
    """A whole or half-integer power, by repeated squaring."""
    whole = int(abs(exponent))
    result: Number = 1.0 if whole == abs(exponent) else code.intrinsic("sqrt", base)
    while whole:
        if whole % 2:
            result = code.multiply(result, base)
        base, whole = code.multiply(base, base), whole // 2
    return result if exponent >= 0 else code.divide(1.0, result)
