"""The bridge to SciPy's optimisers, constraints and uncertainty."""
