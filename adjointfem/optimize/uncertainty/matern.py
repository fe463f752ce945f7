"""Smooth random fields, as solutions of an elliptic equation driven by white noise."""

import math
from functools import cached_property
from typing import Any

import basix
import numpy as np
import ufl
from scipy import sparse

from adjointfem.errors import InputError
from adjointfem.fem.points import PointBasis
from adjointfem.model.assembly import assemble
from adjointfem.model.constant import Constant
from adjointfem.model.function import Function
from adjointfem.model.measures import ds, dx
from adjointfem.model.solving import solve
from adjointfem.model.space import FunctionSpace, require_space
from adjointfem.optimize.uncertainty.checks import positive
from adjointfem.optimize.uncertainty.inverse_diagonal import inverse_diagonal
from adjointfem.optimize.uncertainty.prior import Prior
from adjointfem.tape.recording import no_annotations

_ROBIN = {1: 0.48, 2: 0.68, 3: 1.3}
"""β/κ by dimension. It balances the standard deviation's shortfall at a flat boundary, of about 6%,
against its excess near edges and corners. No flux (β = 0) gives 41% too much at a flat boundary."""

_IMAGINARY_STEP = 1e-10


class MaternPrior(Prior):
    """A Gaussian field in the Lagrange space V, with γ (κ² − Δ)(m − mean) = white noise.

    In d dimensions that is the Matérn field of smoothness ν = 2 − d/2. κ and γ are set so that the
    correlation falls to about 0.14 over ``correlation_length``, and the field has
    ``standard_deviation``. A Robin condition ∂m/∂n + βm = 0 keeps that true at the boundary.

    With A the matrix of the operator and M the mass matrix, the covariance is A⁻¹ M A⁻¹. The
    components of a vector are independent. ``mean`` is a number, a Function or an expression.
    """

    @no_annotations
    def __init__(
        self,
        V: FunctionSpace,
        *,
        standard_deviation: float,
        correlation_length: float,
        mean: Any = 0.0,
        seed: int = 0,
    ) -> None:
        space = self._functions = require_space(V, "MaternPrior")
        if space.is_mixed or space.element[0].family != "P":
            raise InputError(
                f"A Matérn prior needs a continuous Lagrange space, not {space}. Put the control "
                "in a 'CG' space, and interpolate it where the model needs another."
            )
        self.standard_deviation = positive("standard_deviation", standard_deviation)
        self.correlation_length = positive("correlation_length", correlation_length)
        self._mean = Function(space)
        (self._mean.assign if isinstance(mean, int | float) else self._mean.interpolate)(mean)
        values = self._mean.tape_space()
        super().__init__(values, self._mean.storage.readable(), self.standard_deviation, seed)

        self._coordinates = space.mesh().coordinates.storage.readable()
        self._positions = space.dof_coordinates()
        operator, mass = self._forms()
        self._operator, self._mass = values.inner_product(operator), values.inner_product(mass)
        self._operator_matrix, self._mass_matrix = assemble(operator), assemble(mass)

    @property
    def _degree(self) -> int:
        """That of the mass matrix's integrand, with the Jacobian's determinant."""
        domain = self._functions.domain
        geometry = domain.data.degree - domain.topology.is_simplex
        return 2 * self._functions.element[0].degree + domain.topology.dimension * geometry

    def _forms(self) -> tuple[Any, Any]:
        dimension = self._functions.domain.topology.dimension
        smoothness = 2 - dimension / 2
        kappa = math.sqrt(8 * smoothness) / self.correlation_length
        unit_variance = math.gamma(smoothness) / (4 * math.pi) ** (dimension / 2)
        gamma = math.sqrt(unit_variance) / kappa**smoothness / self.standard_deviation
        u, v = ufl.TrialFunction(self._functions), ufl.TestFunction(self._functions)
        product, cells = ufl.inner(u, v), dx(degree=self._degree)
        operator = Constant(gamma) * ufl.inner(ufl.grad(u), ufl.grad(v)) * cells
        operator += Constant(gamma * kappa**2) * product * cells
        operator += Constant(gamma * kappa * _ROBIN[dimension]) * product * ds
        return operator, product * cells

    def cost(self, m: Any) -> Any:
        if not isinstance(m, Function) or not m.space.matches(self._functions):
            raise InputError(f"The prior is for a Function in {self._functions}, not {m!r}.")
        load = self._operator_matrix @ Function(self._functions, m - self._mean)
        noise = Function(self._functions)
        solve(self._mass_matrix, noise, load)
        return assemble(ufl.action(load, noise)) / 2

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self._operator.solve(self._mass.apply(self._operator.solve(rows))))

    def precision(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self._operator.apply(self._mass.solve(self._operator.apply(rows))))

    def diagonal(self) -> np.ndarray:
        """That of the precision, to within a factor that does not depend on the mesh."""
        return np.asarray(self._operator.diagonal() ** 2 / self._mass.diagonal())

    def deviations(self, generator: np.random.Generator, count: int) -> np.ndarray:
        factor = self._mass_factor
        loads = [factor @ generator.standard_normal(factor.shape[1]) for _ in range(count)]
        return np.asarray(self._operator.solve(np.array(loads)))

    @cached_property
    def _mass_factor(self) -> Any:
        """L with L Lᵀ = M: the basis at the quadrature points, times the weights' roots."""
        domain, (field,) = self._functions.domain, self._functions.element
        points, weights = basix.make_quadrature(basix.CellType[field.cell], self._degree)
        cells = np.arange(domain.topology.num_cells)
        location = np.column_stack([np.tile(points, (len(cells), 1)), cells.repeat(len(points))])
        geometry = PointBasis(domain, (domain.coordinate_field,))
        (jacobians,) = geometry.slopes(location, 0, self._coordinates[None])
        volumes = np.tile(weights, len(cells)) * np.sqrt(np.linalg.det(jacobians.mT @ jacobians))
        roots = sparse.diags_array(np.sqrt(volumes).repeat(field.block_size))
        return (roots @ PointBasis(domain, (field,)).matrix(location, 0)).T

    def variances(self) -> np.ndarray:
        return self._variances

    @cached_property
    @no_annotations
    def _variances(self) -> np.ndarray:
        """A⁻¹ M A⁻¹ is −d/dt (A + tM)⁻¹ at 0, which an imaginary t gives without cancellation."""
        step = self._functions.element[0].block_size
        operator, mass = (
            matrix.to_scipy()[::step, ::step]
            for matrix in (self._operator_matrix, self._mass_matrix)
        )
        t = _IMAGINARY_STEP * abs(operator.sum()) / mass.sum()
        return -inverse_diagonal(operator + 1j * t * mass, self._positions).imag.repeat(step) / t
