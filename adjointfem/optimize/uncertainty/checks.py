"""Checks of the numbers that users give."""

import math
from numbers import Integral, Real
from typing import Any

from adjointfem.errors import InputError


def whole(name: str, given: Any, least: int) -> int:
    if not isinstance(given, Integral) or int(given) < least:
        raise InputError(f"{name} must be a whole number from {least} up, not {given!r}.")
    return int(given)


def positive(name: str, given: Any) -> float:
    if not isinstance(given, Real) or not 0 < float(given) < math.inf:
        raise InputError(f"{name} must be a positive, finite plain number, not {given!r}.")
    return float(given)
