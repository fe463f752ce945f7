"""The dominant solutions of H v = λ C⁻¹ v, by randomised subspace iteration."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from adjointfem.optimize.uncertainty.prior import JointPrior

_EXHAUSTED = 1e-9


class Eigenpairs(NamedTuple):
    """The rows ``vectors`` are orthonormal in C⁻¹, and ``duals`` are C⁻¹ times them."""

    values: np.ndarray
    vectors: np.ndarray
    duals: np.ndarray


def dominant_eigenpairs(
    hessian: Callable[[np.ndarray], np.ndarray],
    prior: JointPrior,
    count: int,
    power_iterations: int,
    generator: np.random.Generator,
) -> Eigenpairs:
    """Rayleigh-Ritz pairs from ``count`` directions. ``hessian`` multiplies rows.

    It takes two batches of Hessian actions, and one more for each power iteration. Those stop
    once the directions span all that H acts on.
    """
    images = hessian(prior.deviations(generator, count))
    for _ in range(1 + power_iterations):
        vectors, duals = _orthonormal(images, prior)
        images = hessian(vectors)
        projected = vectors @ images.T
        values, rotation = np.linalg.eigh((projected + projected.T) / 2)
        if count == len(prior.center) or np.sum(np.abs(values) < _EXHAUSTED) > 1:
            break
    return Eigenpairs(values, rotation.T @ vectors, rotation.T @ duals)


def _orthonormal(images: np.ndarray, prior: JointPrior) -> tuple[np.ndarray, np.ndarray]:
    """Rows V = C X with V Xᵀ = I, whose X span the images even if those are dependent."""
    duals = np.linalg.qr((images * prior.scales).T)[0].T / prior.scales
    # C is ill conditioned, so the first round leaves an error for the second to remove.
    for _ in range(2):
        vectors = prior.covariance(duals)
        lengths, axes = np.linalg.eigh(vectors @ duals.T)
        is_resolved = lengths > len(lengths) * np.finfo(float).eps * lengths[-1]
        change = (axes[:, is_resolved] / np.sqrt(lengths[is_resolved])).T
        vectors, duals = change @ vectors, change @ duals
    return vectors, duals
