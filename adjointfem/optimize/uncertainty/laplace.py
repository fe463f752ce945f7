"""The Gaussian that approximates a posterior at its peak."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.mesh import require_size
from adjointfem.optimize.uncertainty.checks import whole
from adjointfem.optimize.uncertainty.eigenpairs import dominant_eigenpairs
from adjointfem.optimize.uncertainty.operators import (
    BATCH_SIZE,
    gauss_newton_operator,
    hessian_operator,
    is_scalar,
    joined,
    split,
)
from adjointfem.optimize.uncertainty.prior import Gaussian, JointPrior, Prior
from adjointfem.tape.abstract_functional import AbstractReducedFunctional
from adjointfem.tape.audit import warn
from adjointfem.tape.control import ControlList
from adjointfem.tape.recording import no_annotations

NEGLIGIBLE = 0.1
"""Leaving out an eigenvalue of this size changes the variance along its vector by a tenth."""


class LaplaceApproximation(Gaussian):
    """N(m, (H + C⁻¹)⁻¹), for the misfit's Hessian H at its point m and the prior's covariance C.

    ``misfit_rf`` is the negative log-likelihood without the prior's cost, or its residuals r for
    ½‖r‖². ``prior`` is a list if there are several controls. ``at`` moves the functional first,
    to the minimiser of misfit and cost together. ``gauss_newton`` and ``observations`` choose
    ``gauss_newton_operator`` for H.

    The ``rank`` solutions of H v = λ C⁻¹ v that change the variance most are found from
    ``rank + oversampling`` random directions. With them as the columns of V, the covariance is
    C − V diag(λ / (1 + λ)) Vᵀ. ``eigenvalues`` descend, and ``omitted`` is the size of the largest
    one found and left out.
    """

    @no_annotations
    def __init__(
        self,
        misfit_rf: AbstractReducedFunctional,
        prior: Prior | Sequence[Prior],
        rank: int = 50,
        *,
        at: Any = None,
        gauss_newton: bool = False,
        observations: Any = (),
        oversampling: int = 10,
        power_iterations: int = 1,
        batch_size: int = BATCH_SIZE,
        seed: int = 0,
    ) -> None:
        is_marked = not isinstance(observations, list | tuple) or len(observations) > 0
        gauss_newton = not is_scalar(misfit_rf) or gauss_newton or is_marked
        self._controls = misfit_rf.controls
        self._prior = JointPrior(_matching(prior, self._controls))
        size = len(self._prior.center)
        count = min(whole("rank", rank, 1) + whole("oversampling", oversampling, 1), size)
        iterations = whole("power_iterations", power_iterations, 0)
        require_size(f"A rank of {rank:,} for {size:,} entries", size, 6 * 8 * count * size)
        if at is not None:
            misfit_rf(at)
        super().__init__(np.concatenate([np.ravel(value) for value in misfit_rf.point]), seed)

        if gauss_newton:
            hessian = gauss_newton_operator(
                misfit_rf, observations=observations, batch_size=batch_size
            )
        else:
            hessian = hessian_operator(misfit_rf, batch_size=batch_size)
        values, vectors, duals = dominant_eigenpairs(
            lambda rows: hessian.matmat(rows.T).T, self._prior, count, iterations, self._generator
        )
        _require_minimum(values, gauss_newton)
        by_effect = np.argsort(-np.abs(values / (1 + values)), kind="stable")
        kept = np.sort(by_effect[:rank])[::-1]
        self.eigenvalues = values[kept]
        self.omitted = float(np.abs(values[by_effect[rank:]]).max(initial=0.0))
        self._vectors, self._duals = vectors[kept], duals[kept]
        self._reductions = self.eigenvalues / (1 + self.eigenvalues)
        self._warn_of_truncation(rank)
        self._warn_if_off_the_peak(misfit_rf)

    @property
    def eigenvectors(self) -> list[Any]:
        """The directions that the data inform, each one prior standard deviation long."""
        return [self.to_user(vector) for vector in self._vectors]

    def variance_of(self, quantity_rf: AbstractReducedFunctional) -> float:
        """The variance of a scalar functional of the same controls, linearised at the mean.

        It moves that functional to the mean.
        """
        if not is_scalar(quantity_rf):
            raise InputError("variance_of takes a functional whose output is one number.")
        quantity_rf(self.mean)
        return self._spread_along(joined(quantity_rf.adjoint_values(np.ones(1))))

    def to_user(self, entries: np.ndarray) -> Any:
        spaces = [control.space for control in self._controls]
        parts = split(entries[None], [space.shape for space in spaces])
        return self._controls.delist([s.primal(p[0]) for s, p in zip(spaces, parts, strict=True)])

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        explained = (rows @ self._vectors.T * self._reductions) @ self._vectors
        return np.asarray(self._prior.covariance(rows) - explained)

    def variances(self) -> np.ndarray:
        # Where the data all but fix a value, rounding could take the difference below zero.
        return np.asarray((self._prior.variances() - self._reductions @ self._vectors**2).clip(0))

    def deviations(self, generator: np.random.Generator, count: int) -> np.ndarray:
        draws = self._prior.deviations(generator, count)
        shrinkage = 1 - 1 / np.sqrt(1 + self.eigenvalues)
        return np.asarray(draws - (draws @ self._duals.T * shrinkage) @ self._vectors)

    def _spread_along(self, row: np.ndarray) -> float:
        return max(float(np.vdot(row, self.covariance(row))), 0.0)

    def _warn_of_truncation(self, rank: int) -> None:
        if self.omitted > NEGLIGIBLE:
            warn(
                f"rank={rank} leaves out eigenvalues as large as {self.omitted:.3g}, so along "
                "their vectors the variance stays the prior's, whatever the data say. Raise the "
                f"rank until those left out are below {NEGLIGIBLE}. If they level off at 1, the "
                "functional includes the prior's cost: pass the misfit alone."
            )

    def _warn_if_off_the_peak(self, rf: AbstractReducedFunctional) -> None:
        seed = np.ones(1)
        if not is_scalar(rf):
            seed = rf.output_space.inner_product("L2").apply(rf.evaluate_values(rf.point)[None])
        pull = self._prior.precision((self.center - self._prior.center)[None])
        distance = np.sqrt(self._spread_along(joined(rf.adjoint_values(seed)) + pull))
        if distance > 1:
            warn(
                f"The misfit functional stands about {distance:.3g} posterior standard deviations "
                "from the minimiser of misfit + prior.cost(m), and the approximation is centred "
                "where it stands. Minimise that sum, and pass the result as at=."
            )


def _matching(given: Any, controls: ControlList) -> list[Prior]:
    priors = list(given) if isinstance(given, list | tuple) else [given]
    if len(priors) != len(controls) or not all(isinstance(prior, Prior) for prior in priors):
        raise InputError(
            f"The functional has {len(controls)} controls, and needs a MaternPrior or a "
            f"GaussianPrior for each, not {given!r}."
        )
    return [prior.on(control.space) for prior, control in zip(priors, controls, strict=True)]


def _require_minimum(values: np.ndarray, gauss_newton: bool) -> None:
    if values[0] <= -1:
        remedy = "Minimise further, or use gauss_newton=True."
        if gauss_newton:
            remedy = "Name the values that the misfit compares with the data as observations=."
        raise InputError(
            f"The misfit's Hessian has the eigenvalue {values[0]:.3g} relative to the prior. At -1 "
            f"or below, the posterior has no peak at this point, and so no variance. {remedy}"
        )
