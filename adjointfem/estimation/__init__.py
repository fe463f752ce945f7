"""Goal-oriented error estimates and adaptive refinement."""

from adjointfem.estimation.adaptation import AdaptResult, adapt, adapt_control
from adjointfem.estimation.estimate import ErrorEstimate, estimate_error
from adjointfem.estimation.optimum import estimate_optimum_error

__all__ = [
    "AdaptResult",
    "ErrorEstimate",
    "adapt",
    "adapt_control",
    "estimate_error",
    "estimate_optimum_error",
]
