"""Goal-oriented error estimates and adaptive refinement."""
