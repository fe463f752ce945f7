"""The bridge to SciPy's optimisers, constraints and uncertainty."""

from adjointfem.optimize.constraints import Constraint, EqualityConstraint, InequalityConstraint
from adjointfem.optimize.driver import maximize, minimize
from adjointfem.optimize.numpy_view import NumpyView
from adjointfem.tape import AbstractReducedFunctional

AbstractReducedFunctional.numpy_view = NumpyView

__all__ = [
    "Constraint",
    "EqualityConstraint",
    "InequalityConstraint",
    "NumpyView",
    "maximize",
    "minimize",
]
