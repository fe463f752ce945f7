"""Linear and Newton solvers."""
