"""The bridge to SciPy's optimisers, constraints and uncertainty."""

from adjointfem.optimize.constraints import Constraint, EqualityConstraint, InequalityConstraint
from adjointfem.optimize.driver import maximize, minimize

__all__ = [
    "Constraint",
    "EqualityConstraint",
    "InequalityConstraint",
    "maximize",
    "minimize",
]
