"""Taped scalars and arrays, which work with NumPy's functions."""

from adjointfem.tape.numbers import functions
from adjointfem.tape.numbers.array import AdjArray, wrap
from adjointfem.tape.numbers.condition import Condition
from adjointfem.tape.numbers.dispatch import array_function, array_ufunc
from adjointfem.tape.numbers.number import TapedNumber, register_symbolic
from adjointfem.tape.numbers.operands import as_version
from adjointfem.tape.numbers.scalar import AdjFloat
from adjointfem.tape.numbers.space import ArraySpace

__all__ = [
    "AdjArray",
    "AdjFloat",
    "ArraySpace",
    "Condition",
    "TapedNumber",
    "array_function",
    "array_ufunc",
    "as_version",
    "functions",
    "register_symbolic",
    "wrap",
]
