"""Random programs from every kind of block: transposes, symmetry and finite differences.

The differences come from running the program itself again, unrecorded, not from a replay.
"""

import functools

import numpy as np
import pytest
import scipy.sparse
from hypothesis import example, given, settings
from hypothesis import strategies as st

from adjointfem import *


@functools.cache
def space():
    return FunctionSpace(UnitSquareMesh(2, 2), "CG", 1)


class Registers:
    """What a program works on. Each operation overwrites some of them, and keeps them moderate."""

    def __init__(self, values):
        self.V = V = space()
        self.w, self.v = TrialFunction(V), TestFunction(V)
        self.f, self.g = Function(V, val=values[:9]), Function(V, val=values[9:18])
        self.c, self.a, self.x = Constant(values[18]), AdjFloat(values[19]), AdjArray(values[20:])
        self.mixed = Function(V * V)
        self.views = self.mixed.subfunctions
        self.controls = [Control(m) for m in (self.f, self.g, self.c, self.a, self.x)]

    def stiffness(self, u):
        return (1 + self.g**2) * inner(grad(u), grad(self.v)) * dx + u * self.v * dx

    def functional(self):
        p, q = split(self.mixed)
        integral = assemble((sin(self.f) * self.g + self.c * self.f**2 + p * cos(q)) * dx)
        return integral * np.cos(self.a) + np.sum(np.sin(self.x * self.a))


def assemble_number(r):
    r.a = np.tanh(assemble(r.a * r.f * r.g * dx + r.c * r.f * ds + jump(grad(r.g)) ** 2 / 50 * dS))


def linear_solve(r):
    solve(r.stiffness(r.w) == r.a * r.f * r.v * dx, r.f, DirichletBC(r.V, r.c, 1))


def assembled_solve(r):
    matrix = assemble(r.stiffness(r.w), bcs=DirichletBC(r.V, r.f, 2))
    solve(matrix, r.g, assemble(sin(r.f) * r.v * dx) + assemble(r.c * r.v * ds))


def nonlinear_solve(r):
    u = Function(r.V)
    F = r.stiffness(u) + (u**3 - r.f) * r.v * dx
    solve(F == 0, u, [DirichletBC(r.V, r.x[0] * r.g, 1), DirichletBC(r.V, r.a, 3)])
    r.f.assign(u)


def theta_step(r):
    F = r.stiffness(r.f) + r.c**2 * r.f**3 * r.v * dx
    ThetaMethod(F, r.f, 0.05, theta=0.7).step()


def mixed_solve(r):
    (p, q), (s, t) = TrialFunctions(r.V * r.V), TestFunctions(r.V * r.V)
    a = ((1 + r.f**2) * p * s + q * t + r.c * (q * s - p * t)) * dx
    solve(a == (r.g * s + r.a * t) * dx, r.mixed)


def assign_linear(r):
    r.f.assign(0.5 * r.f - r.a * r.g)


def assign_nonlinear(r):
    r.g.assign(r.g * r.f / (1 + r.f**2) + r.c)


def add_in_place(r):
    r.g += r.f
    r.g *= 0.5


def assign_constant(r):
    r.c.assign(np.sin(r.a + r.x[1]))


def interpolation(r):
    r.f.interpolate(cos(r.g * SpatialCoordinate(r.V.mesh())[0]) * r.c + r.f / 2)


def projection(r):
    r.g.project(tanh(r.f.dx(0) + r.a * r.g))


def write_view(r):
    r.views[0].assign(r.f * r.c)
    r.views[1].interpolate(sin(r.g))


def read_view(r):
    r.f.assign(r.f / 2 + r.views[0] - r.mixed.sub(1) / 2)


def field_to_array(r):
    r.x = np.tanh(r.f.as_array().reshape(3, 3) @ r.x)


def array_to_field(r):
    r.g.assign(np.outer(r.x, np.cos(r.x)).ravel() + r.g.as_array()[::-1] / 2)


def array_write(r):
    r.x[1:][0] = r.x[[0, 0, 2]].prod() * r.a
    r.x += scipy.sparse.eye_array(3, k=1) @ np.sin(r.x)


def dense_algebra(r):
    factor = np.linalg.cholesky(np.outer(r.x, r.x) + np.eye(3))
    r.x = np.linalg.solve(factor, np.stack([r.a, r.x.mean(), 1.0]))


def selection(r):
    mask = np.array([True, False, True])
    r.a = np.linalg.norm(np.where(mask, np.clip(r.x, -50, 50), 1 + r.a**2)) / (2 + r.a**2)


def reductions(r):
    r.x = np.cumsum(r.x) / 3 + np.einsum("i,i,j->j", r.x, r.x, np.cos(r.x)) / np.max(10 + r.x)


@differentiable
def squash(x):
    return np.arctan(x)


squash.tangent(lambda x, y, dx: dx / (1 + x**2))
squash.adjoint(lambda x, y, bar: bar / (1 + x**2))
squash.hessian(lambda x, y, dx, bar: -2 * x * dx * bar / (1 + x**2) ** 2)


def custom(r):
    r.x = squash(r.x * r.a + 0.3)


OPERATIONS = [
    *(assemble_number, linear_solve, assembled_solve, nonlinear_solve, theta_step, mixed_solve),
    *(assign_linear, assign_nonlinear, add_in_place, assign_constant, interpolation, projection),
    *(write_view, read_view, field_to_array, array_to_field, array_write, dense_algebra),
    *(selection, reductions, custom),
]


def run(program, values):
    registers = Registers(values)
    for operation in program:
        operation(registers)
    return registers.functional(), registers.controls


@pytest.mark.filterwarnings("ignore:The functional does not depend on control")
@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.sampled_from(OPERATIONS), min_size=3, max_size=10), st.integers(0, 1000))
@example(OPERATIONS, 0)
@example(OPERATIONS[::-1], 1)
def test_random_program(program, seed):
    recorded, point, h, k = np.random.default_rng(seed).uniform(0.2, 1.0, (4, 23))

    def parts(flat):
        return [flat[:9], flat[9:18], flat[18], flat[19], flat[20:]]

    def differences(function):
        """Along h, to fourth order."""
        values = [function(point + step * h) for step in (2e-3, 1e-3, -1e-3, -2e-3)]
        return np.array([-1, 8, -8, 1]) @ values / 12e-3

    def gradient_at(values):
        rf(parts(values))
        return rf.jacobian()[0]

    with Tape():
        rf = ReducedFunctional(*run(program, recorded))
    assert rf(parts(point)) == pytest.approx(run(program, point)[0].value, rel=1e-10)

    gradient, hessian = rf.jacobian()[0], rf.hessian_matrix()
    slope_size, curvature_size = abs(gradient) @ h, abs(hessian).max()
    assert abs(rf.tlm(parts(k)) - gradient @ k) < 1e-10 * slope_size
    assert dot_product_test(rf) < 1e-10
    assert abs(hessian - hessian.T).max() < 1e-10 * curvature_size
    assert abs(differences(lambda m: run(program, m)[0].value) - gradient @ h) < 1e-6 * slope_size
    assert abs(differences(gradient_at) - hessian @ h).max() < 1e-6 * curvature_size
