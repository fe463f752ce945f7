"""Model matrices on tensor grids, built from one-dimensional ones."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import scipy.sparse as sp

from adjointfem.linalg import Field, Layout, SystemFamily


@dataclass
class Problem:
    matrix: sp.csr_array
    layout: Layout

    def family(self, **keywords):
        return SystemFamily(self.matrix.indptr, self.matrix.indices, self.layout, **keywords)

    def system(self, family=None, **keywords):
        """The system, kept for as long as the family and this problem live."""
        self.matrix.data.setflags(write=False)
        family = family or self.family(**keywords)
        return family.system((self.matrix.data,), lambda: self.matrix.data.copy())

    def loads(self, count=1, seed=0):
        size = self.matrix.shape[0]
        return np.random.default_rng(seed).standard_normal((count, size)) * self.layout.free

    def reference(self, loads, transpose=False):
        matrix = self.matrix.T if transpose else self.matrix
        lu = sp.linalg.splu(sp.csc_array(matrix), permc_spec="MMD_AT_PLUS_A")
        solution = lu.solve(loads.T)
        return (solution + lu.solve(loads.T - matrix @ solution)).T


def problem(matrix, dimension, constrained=(), fields=None, nodes=None):
    """Apply Dirichlet conditions, keeping the stored zeros and a full diagonal."""
    matrix, size = sp.coo_array(matrix), matrix.shape[0]
    constrained = np.asarray(constrained, int)
    fixed = np.isin(np.arange(size), constrained)
    data = np.r_[np.where(fixed[matrix.row] | fixed[matrix.col], 0.0, matrix.data), fixed]
    indices = np.r_[matrix.row, :size], np.r_[matrix.col, :size]
    layout = Layout(dimension, fields or (Field(0, size),), lambda _: nodes, constrained)
    return Problem(sp.coo_array((data, indices)).tocsr(), layout)


def error(found, expected):
    return np.abs(found - expected).max() / np.abs(expected).max()


def kron(*factors):
    return reduce(lambda a, b: sp.kron(a, b, format="csr"), factors)


def grid(cells, dimension):
    axes = np.meshgrid(*[np.linspace(0, 1, cells + 1)] * dimension, indexing="ij")
    return np.stack([axis.ravel() for axis in axes], axis=1)


def left(cells, dimension):
    return np.arange((cells + 1) ** (dimension - 1))


def _line(cells):
    """Values and derivatives of the hat functions at Gauss points, times the root of the weight."""
    shape = cells, cells + 1
    root, far = np.sqrt(0.5 / cells), 0.5 + 0.5 / np.sqrt(3)
    pairs = [(far, 1 - far), (1 - far, far)], [(-cells, cells)] * 2
    return [
        root
        * sp.vstack(
            [sp.diags_array(pair, offsets=(0, 1), shape=shape, dtype=float) for pair in two]
        )
        for two in pairs
    ]


def q1(cells, dimension):
    value, slope = _line(cells)
    axes = range(dimension)
    return kron(*[value] * dimension), [
        kron(*[slope if i == j else value for j in axes]) for i in axes
    ]


def diffusion(cells, dimension, conductivity=1.0, mass=0.0, wind=0.0):
    """Finite differences with natural boundary conditions; the conductivity is nodal."""
    step = sp.diags_array([-1.0, 1.0], offsets=(0, 1), shape=(cells, cells + 1))
    same, size = sp.eye_array(cells + 1), (cells + 1) ** dimension
    matrix = mass / cells**2 * sp.eye_array(size)
    for axis in range(dimension):
        jump = kron(*[step if other == axis else same for other in range(dimension)]).tocsr()
        weights = abs(jump) @ np.broadcast_to(conductivity, size) / 2
        matrix = matrix + jump.T @ sp.diags_array(weights) @ jump
        matrix = matrix + wind / cells / 2 * abs(jump).T @ jump
    return matrix


def poisson(cells, dimension, **terms):
    return problem(diffusion(cells, dimension, **terms), dimension, left(cells, dimension))


def elasticity(cells, dimension, modulus=1.0, clamped=True):
    _, slopes = q1(cells, dimension)
    unit = np.eye(dimension)
    gradient = [[kron(slope, sp.csr_array(row[None])) for slope in slopes] for row in unit]
    strains = [(gradient[i][j] + gradient[j][i]) / 2 for i, j in np.ndindex(unit.shape)]
    divergence = sum(gradient[i][i] for i in range(dimension))
    matrix = modulus * (sum(strain.T @ strain for strain in strains) + divergence.T @ divergence)
    fixed = np.arange(dimension * len(left(cells, dimension)) * clamped)
    fields = (Field(0, matrix.shape[0], dimension),)
    return problem(matrix, dimension, fixed, fields, grid(cells, dimension))


def stokes(cells, viscosity=1.0, drag=0.0, enclosed=False, sign=1.0):
    """Bilinear velocities on a grid twice as fine as that of the bilinear pressures."""
    value, slopes = q1(2 * cells, 2)
    coarse, fine = np.linspace(0, 1, cells + 1), np.linspace(0, 1, 2 * cells + 1)
    refine = sp.csr_array(np.array([np.interp(fine, coarse, hat) for hat in np.eye(cells + 1)]).T)
    scalar = viscosity * sum(slope.T @ slope for slope in slopes) + drag * value.T @ value
    divergence = sum(
        kron(s, sp.csr_array(row[None])) for s, row in zip(slopes, np.eye(2), strict=True)
    )
    coupling = (value @ kron(refine, refine)).T @ divergence
    matrix = sp.block_array([[kron(scalar, sp.eye_array(2)), coupling.T], [sign * coupling, None]])
    x, y = grid(2 * cells, 2).T
    walls = np.flatnonzero(((x == 0) | (y == 0) | (y == 1) | (enclosed & (x == 1))).repeat(2))
    fields = Field(0, 2 * len(x), 2), Field(2 * len(x), matrix.shape[0])
    return problem(matrix, 2, walls, fields)
