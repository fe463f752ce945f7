"""PDE-constrained optimisation with finite element models written in UFL."""
