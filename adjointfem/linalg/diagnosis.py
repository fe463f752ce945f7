"""Tell a singular matrix from an ill-conditioned one, and say what is wrong."""

from collections.abc import Callable

import numpy as np

from adjointfem.errors import SingularSystemError
from adjointfem.linalg.pattern import Pattern
from adjointfem.linalg.vectors import norm

# Round-off in assembly moves the singular values of a scaled matrix by nearly this much.
SINGULAR_VALUE_FLOOR = 1e-15


def null_vector(
    solve: Callable[[np.ndarray, bool], np.ndarray], pattern: Pattern
) -> np.ndarray | None:
    """A unit null vector of the scaled matrix that ``solve`` inverts, or None if there is none.

    A small residual proves nothing, since a huge solution has one. So use inverse iteration.
    """
    vector = solve(pattern.probe, False)
    growth = norm(vector)
    if growth < 1e-4 / SINGULAR_VALUE_FLOOR:
        return None
    with np.errstate(all="ignore"):
        for transpose in True, False:
            vector = solve(vector / growth, transpose)
            growth = norm(vector)
        return None if growth < 1 / SINGULAR_VALUE_FLOOR else vector / growth


def singular(
    pattern: Pattern, evidence: str, vector: np.ndarray | None = None
) -> SingularSystemError:
    """The error for a singular matrix; a null ``vector`` points to the field at fault."""
    parts = pattern.layout.slices
    if vector is not None and len(parts) > 1 and np.isfinite(vector).all():
        index = np.argmax([norm(vector[part]) for part in parts])
        evidence += f", mostly in field {index} of the mixed space"
    return SingularSystemError(
        f"The linear system of {pattern.size} unknowns is singular: {evidence}. Likely causes are "
        "a missing Dirichlet condition (a pure Neumann problem, a body free to move), a pressure "
        "fixed only up to a constant, a coefficient that vanishes, an unstable pair of elements, "
        "or a Jacobian that vanishes at the initial guess. Add a DirichletBC, pass "
        "nullspace=VectorSpaceBasis(...) with every null vector, add a multiplier in the space "
        "'R', or start from another guess."
    )
