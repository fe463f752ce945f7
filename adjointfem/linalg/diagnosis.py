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


class ConstantsTest:
    """Raises if a matrix annihilates a constant, which an iteration might never notice."""

    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern
        self._modes = [mode for mode in pattern.layout.constants().astype(bool) if mode.any()]
        # The row that cleared a constant last time nearly always clears it again.
        self._witnesses = [0] * len(self._modes)

    def __call__(self, data: np.ndarray, rows: np.ndarray) -> None:
        pattern = self._pattern
        for index, mode in enumerate(self._modes):
            row = self._witnesses[index]
            part = slice(*pattern.indptr[row : row + 2])
            terms = data[part] * mode[pattern.indices[part]]
            if abs(terms.sum()) > 1e-10 * np.abs(terms).sum():
                continue
            vector = mode.astype(float)
            images = np.abs(pattern.multiply(data, vector))
            defects = images - 1e-14 * pattern.multiply(np.abs(data), vector)
            self._witnesses[index] = row = int((defects * np.abs(rows)).argmax())
            if defects[row] <= 0:
                raise singular(pattern, "a constant is a null vector", vector)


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
