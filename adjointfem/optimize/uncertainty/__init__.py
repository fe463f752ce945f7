"""Hessian operators, Gaussian priors and the Laplace approximation of a posterior."""

from adjointfem.optimize.uncertainty.laplace import LaplaceApproximation
from adjointfem.optimize.uncertainty.matern import MaternPrior
from adjointfem.optimize.uncertainty.operators import gauss_newton_operator, hessian_operator
from adjointfem.optimize.uncertainty.prior import GaussianPrior

__all__ = [
    "GaussianPrior",
    "LaplaceApproximation",
    "MaternPrior",
    "gauss_newton_operator",
    "hessian_operator",
]
