"""exp, log, sin, cos and powers on whole vectors, to about one unit in the last place.

Wheels offer no vector math library, and calling the C library lane by lane would cost more than
the rest of most kernels. It is still called for a batch with an argument outside the plain range.
"""

import math
from collections.abc import Callable

from adjointfem.kernels.emitter import Emitter, Number, Real

# Each constant as a sum of doubles, so that subtracting a multiple of it loses nothing.
_LOG_TWO = (0.6931471805599453, 2.3190468138462996e-17)
_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)
_MANTISSA_BITS = 52
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD


def exp(code: Emitter, x: Number) -> Number:
    plain = _between(code, x, -700.0, 700.0)
    return _guarded(code, plain, lambda: _exp(code, x), "exp", x)


def log(code: Emitter, x: Number) -> Number:
    return _guarded(code, _between(code, x, 1e-300, 1e300), lambda: _log(code, x), "log", x)


def sin(code: Emitter, x: Number) -> Number:
    return _guarded(code, _between(code, x, -1e6, 1e6), lambda: _sine(code, x, 0), "sin", x)


def cos(code: Emitter, x: Number) -> Number:
    return _guarded(code, _between(code, x, -1e6, 1e6), lambda: _sine(code, x, 1), "cos", x)


def power(code: Emitter, base: Number, exponent: Number) -> Number:
    """exp(exponent log base), whose relative error grows with that product, and so is bounded."""
    product = code.multiply(exponent, _log(code, base))
    tests = _between(code, base, 1e-300, 1e300), _between(code, product, -32.0, 32.0)
    plain = code.let(f"and {code.mask} {', '.join(tests)}")
    return _guarded(code, plain, lambda: _exp(code, product), "pow", base, exponent)


def _between(code: Emitter, x: Number, low: float, high: float) -> str:
    return code.let(
        f"and {code.mask} {code.compare('ogt', x, low)}, {code.compare('olt', x, high)}"
    )


def _guarded(
    code: Emitter, plain: str, formula: Callable[[], Number], fallback: str, *arguments: Number
) -> Number:
    result = code.allocate(1)
    code.store(result, 0, formula())
    bits = code.let(f"bitcast {code.mask} {plain} to i{code.lanes}")
    unusual = code.let(f"icmp ne i{code.lanes} {bits}, -1")
    code.when(unusual, lambda: code.store(result, 0, code.call_per_lane(fallback, *arguments)))
    return code.load(result)


def _polynomial(code: Emitter, x: Number, coefficients: list[float]) -> Number:
    result: Number = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        result = code.add(code.multiply(result, x), coefficient)
    return result


def _reduce(code: Emitter, x: Number, period: tuple[float, ...]) -> tuple[Number, str]:
    """r and the integer k in x = k * period + r, with |r| at most half the period."""
    count = code.intrinsic("rint", code.multiply(x, 1 / period[0]))
    for part in period:
        x = code.intrinsic("fma", count, -part, x)
    # Adding 1.5 * 2**52 leaves the integer in the low bits.
    return x, _bits(code, code.add(count, 1.5 * 2**_MANTISSA_BITS))


def _bits(code: Emitter, x: Number) -> str:
    return code.let(f"bitcast {code.vector} {code.real(x)} to <{code.lanes} x i64>")


def _from_bits(code: Emitter, bits: str) -> Real:
    return Real(code.let(f"bitcast <{code.lanes} x i64> {bits} to {code.vector}"))


def _integer(code: Emitter, operation: str, left: str, right: str | int) -> str:
    operand = right if isinstance(right, str) else f"splat (i64 {right})"
    return code.let(f"{operation} <{code.lanes} x i64> {left}, {operand}")


def _exp(code: Emitter, x: Number) -> Number:
    remainder, count = _reduce(code, x, _LOG_TWO)
    value = _polynomial(code, remainder, [1 / math.factorial(n) for n in range(14)])
    shift = _integer(code, "shl", count, _MANTISSA_BITS)
    return _from_bits(code, _integer(code, "add", _bits(code, value), shift))


def _log(code: Emitter, x: Number) -> Number:
    """With x = 2^k m and m near 1: log x = k log 2 + 2 atanh((m − 1) / (m + 1))."""
    bits = _bits(code, x)
    count = _integer(code, "ashr", _integer(code, "sub", bits, _ROOT_HALF_BITS), _MANTISSA_BITS)
    shift = _integer(code, "shl", count, _MANTISSA_BITS)
    mantissa = _from_bits(code, _integer(code, "sub", bits, shift))
    ratio = code.divide(code.add(mantissa, -1.0), code.add(mantissa, 1.0))
    series = _polynomial(code, code.multiply(ratio, ratio), [2 / (2 * n + 1) for n in range(11)])
    short = code.let(f"trunc <{code.lanes} x i64> {count} to <{code.lanes} x i32>")
    exponent = Real(code.let(f"sitofp <{code.lanes} x i32> {short} to {code.vector}"))
    return code.add(code.multiply(exponent, _LOG_TWO[0]), code.multiply(ratio, series))


def _sine(code: Emitter, x: Number, quarter_turns: int) -> Number:
    remainder, count = _reduce(code, x, _HALF_PI)
    quadrant, square = (
        _integer(code, "add", count, quarter_turns),
        code.multiply(remainder, remainder),
    )
    even, odd = (
        _polynomial(code, square, [(-1) ** n / math.factorial(2 * n + parity) for n in range(9)])
        for parity in (0, 1)
    )
    is_odd = code.let(f"trunc <{code.lanes} x i64> {quadrant} to {code.mask}")
    value = code.select(is_odd, even, code.multiply(remainder, odd))
    sign = _integer(code, "shl", _integer(code, "and", quadrant, 2), 62)
    return _from_bits(code, _integer(code, "xor", _bits(code, value), sign))
