"""Linear and Newton solvers on plain arrays."""

from adjointfem.linalg.accounting import Usage, accounting

__all__ = ["Usage", "accounting"]
