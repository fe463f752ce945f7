"""The bridge to SciPy's optimisers, constraints and uncertainty."""

from adjointfem.optimize.driver import maximize, minimize

__all__ = ["maximize", "minimize"]
