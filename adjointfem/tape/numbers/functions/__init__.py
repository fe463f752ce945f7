"""The taped versions of NumPy's functions. Importing a module registers its functions."""

from adjointfem.tape.numbers.functions import (
    elementwise,
    linalg,
    logic,
    products,
    reductions,
    shapes,
)

__all__ = ["elementwise", "linalg", "logic", "products", "reductions", "shapes"]
