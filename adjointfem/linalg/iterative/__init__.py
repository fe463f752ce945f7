"""Compiled Krylov methods and their preconditioners. Importing these modules imports Numba."""
