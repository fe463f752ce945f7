"""Linear and Newton solvers on plain arrays."""

from adjointfem.linalg.accounting import Usage, accounting
from adjointfem.linalg.family import SystemFamily
from adjointfem.linalg.layout import Field, Layout
from adjointfem.linalg.newton import newton
from adjointfem.linalg.options import SolverOptions
from adjointfem.linalg.system import LinearSystem

__all__ = [
    "Field",
    "Layout",
    "LinearSystem",
    "SolverOptions",
    "SystemFamily",
    "Usage",
    "accounting",
    "newton",
]
