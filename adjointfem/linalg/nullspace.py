"""The pseudo-inverse of a matrix with a known null space.

Adding to m well-chosen diagonal entries E makes the matrix regular: B = A + E D E^T. For a
compatible b, the solution of B x = b vanishes on E and so solves A x = b. With the orthogonal
projectors P off the null space and Q off that of the transpose, the pseudo-inverse is P B^-1 Q.
A null space that was not given is the range of B^-1 E, or of B^-T E.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import qr

from adjointfem.errors import InputError
from adjointfem.linalg.matrix import Matrix
from adjointfem.linalg.vectors import norm

# Orthonormal columns for the matrix and for its transpose, so that ``transpose`` is the index.
Bases = list[np.ndarray | None]
_NAMES = "nullspace", "transpose_nullspace"


def orthonormal_bases(size: int, *given: np.ndarray | None) -> Bases | None:
    """Check and orthonormalise the rows of the two null spaces. None if neither has any."""
    bases = [
        None if vectors is None or len(vectors) == 0 else _orthonormal(vectors, size, name)
        for vectors, name in zip(given, _NAMES, strict=True)
    ]
    counts = [basis.shape[1] for basis in bases if basis is not None]
    if len(set(counts)) > 1:
        raise InputError(
            f"nullspace has {counts[0]} vectors and transpose_nullspace has {counts[1]}, but the "
            "two null spaces of a square matrix have the same dimension."
        )
    return bases if counts else None


def _orthonormal(vectors: np.ndarray, size: int, name: str) -> np.ndarray:
    vectors = np.asarray(vectors, float)
    if vectors.shape[1:] != (size,) or not np.isfinite(vectors).all():
        raise InputError(f"{name} must be finite, of shape (m, {size}); got {vectors.shape}.")
    basis = _span(vectors.T)
    if len(vectors) > size or (np.abs((basis * vectors.T).sum(0)) <= 1e-12 * norm(vectors.T)).any():
        raise InputError(
            f"The vectors of {name} are zero or linearly dependent. Remove the extras."
        )
    return basis


def _span(columns: np.ndarray) -> np.ndarray:
    """An orthonormal basis whose rows are exactly zero where those of ``columns`` are."""
    support = columns.any(axis=1)
    basis = np.zeros(columns.shape)
    factor = np.linalg.qr(columns[support])[0]
    basis[support, : factor.shape[1]] = factor
    return basis


def project(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Remove from a vector or an (n, k) batch its part in the span of ``basis``."""
    return values - np.einsum("ij,j...->i...", basis, np.einsum("ij,i...->j...", basis, values))


class NullSpaces:
    """The null spaces of one matrix, and the regular matrix that stands in for it."""

    def __init__(self, matrix: Matrix, bases: Bases) -> None:
        self._bases = list(bases)
        given = [
            _checked_and_scaled(matrix, basis, bool(transpose))
            for transpose, basis in enumerate(bases)
            if basis is not None
        ]
        # Pin where both null spaces are large, and far enough apart to hold every null vector.
        weighted = given[0] * np.linalg.norm(given[-1], axis=1, keepdims=True)
        self._pins = qr(weighted.T, mode="r", pivoting=True)[1][: weighted.shape[1]]
        scaling, positions = matrix.scaling, matrix.pattern.diagonal[self._pins]
        data = matrix.data.copy()
        shifts = 1 / (scaling.rows[self._pins] * scaling.columns[self._pins])
        data[positions] += np.where(data[positions] / shifts < 0, -shifts, shifts)
        self._singular = matrix
        self.regular = Matrix(matrix.pattern, data)
        self.nbytes = matrix.nbytes + 2 * weighted.nbytes

    def basis(self, transpose: bool, solve: Callable[[np.ndarray, bool], np.ndarray]) -> np.ndarray:
        """The null space of the matrix or its transpose; ``solve`` inverts the regular matrix."""
        basis = self._bases[transpose]
        if basis is None:
            basis = self._bases[not transpose]
            assert basis is not None
            if _defects(self._singular, basis, transpose).max() > 1e-13:
                units = np.zeros(basis.shape)
                units[self._pins, np.arange(len(self._pins))] = 1.0
                basis = _span(solve(units, transpose))
            self._bases[transpose] = basis
        return basis


def _defects(matrix: Matrix, basis: np.ndarray, transpose: bool) -> np.ndarray:
    """How far each column is from being a null vector, free of units."""
    into, out = matrix.scaling.sides(transpose)
    images = matrix.pattern.multiply(matrix.data, basis, transpose) * into[:, None]
    return np.abs(images).max(axis=0) / np.abs(basis / out[:, None]).max(axis=0)


def _checked_and_scaled(matrix: Matrix, basis: np.ndarray, transpose: bool) -> np.ndarray:
    defects = _defects(matrix, basis, transpose)
    if defects.max() > 1e-10:
        index = np.argmax(defects > 1e-10)
        raise InputError(
            f"Vector {index} of {_NAMES[transpose]} is not a null vector: the matrix maps it to "
            f"{defects[index]:.1e} of its size. A Dirichlet condition, an open boundary or a term "
            f"without derivatives may already fix it; if so, leave it out of {_NAMES[transpose]}."
        )
    return _span(basis / matrix.scaling.sides(transpose)[1][:, None])
