"""Every rule against NumPy's own values, and against finite differences of NumPy."""

import numpy as np
import pytest
import scipy.sparse
import scipy.special

from adjointfem import *
from adjointfem.tape.numbers.blocks.rules import RULES

SPARSE = scipy.sparse.csr_array(np.array([[1.0, 0, 2], [0, 0, 3], [4, 5, 0], [0, 6, 0]]))
PLAIN = np.array([[0.3, -1.0, 2.0], [1.5, 0.2, -0.7]])


def write(key, value):
    def program(a, b):
        c = a * a
        c[key] = value(b)
        return c

    return program


def update_in_place(a, b):
    c = a * 1
    c += b
    c[0] *= b
    c[:, 1:] /= c[:, :-1]
    c.T[1] **= 2
    np.subtract(c, a * b, out=c)
    return c


def add_at(a, b):
    c = a * 1
    np.add.at(c, [0, 2, 0], b**2)
    return c


def mask_write(a):
    c = a * a
    c[a > 0.5] = 0.25
    return c


M, V, S = (2, 3), (3,), ()
CASES = {
    "operators": (lambda a, b, c: (a + b) * c - a / b + (-c) ** 2 + 2**a + 1 / c - (+b), M, V, S),
    "plain operands": (lambda a, c: PLAIN * c + (PLAIN - a) / np.float64(2) + [1, 2, 3] * a, M, S),
    "two-way broadcast": (lambda a, b: a**b, (2, 1), (1, 3)),
    "one operand twice": (lambda a: a * a + a**a + a / a, V),
    "special": (lambda a: scipy.special.expit(a) * scipy.special.erf(a), V),
    "special too": (lambda a: scipy.special.logit(a) * scipy.special.erfc(a), V),
    "where": (lambda a, b: np.where((a > 0.5) & ~(b > 0.6), a * b, np.sin(b)), M, V),
    "where on scalars": (lambda a, b: np.where(a > b, a * b, a**3), S, S),
    "step": (lambda a: (a > 0.5) * a**2 + ((a > 0.3) + (a > 0.6)) * a, M),
    "clip": (lambda a, c: np.clip(a, 0.4, c + 0.2) ** 2 + a.clip(max=0.5), M, S),
    "mask write": (mask_write, M),
    "index": (lambda a: a[1, 2] * a[0] + a[::-1, 1:].sum() * a[..., None][1, :, 0], M),
    "repeated index": (lambda a: a[[0, 0, 2, 0]] ** 2, V),
    "write": (write((0, slice(1, None)), lambda b: b[:2]), M, V),
    "broadcast write": (write(slice(None), lambda b: b), M, V),
    "repeated write": (write(([0, 0, 1], [1, 1, 2]), lambda b: b), M, V),
    "list write": (write(0, lambda b: [b[0] * b[1], 2.0, b[2]]), M, V),
    "in place": (update_in_place, M, V),
    "add.at": (add_at, V, V),
    "reshape": (lambda a: a.reshape(3, 2).T * a.T.reshape((2, 3), order="F"), M),
    "flatten": (lambda a: a.flatten("F") * a.ravel() + np.expand_dims(a, 0).squeeze().ravel(), M),
    "axes": (lambda a: np.moveaxis(a, 0, 2) * a.transpose(1, 2, 0).swapaxes(0, 0), (2, 3, 4)),
    "shuffles": (lambda a: np.roll(a, 1, 1) * np.flip(a) + np.take(a, [0, 0, 1], axis=1), M),
    "repeat": (lambda a: np.tile(a, 2) * np.repeat(a, 2) * np.pad(a, (1, 2)), V),
    "stack": (lambda a, b: np.vstack([a, b, np.ones(3)]) * np.stack([b[0], 1.0, b[1]]), M, V),
    "concatenate": (lambda a, c: np.hstack([a, c]) * np.append(c, a), V, S),
    "columns": (lambda a: np.column_stack([a, a * a]) * np.concatenate([a, a]).reshape(3, 2), V),
    "block": (lambda a, b: np.block([[a, np.ones((2, 1))], [b, b[0]]]) ** 2, M, V),
    "split": (lambda a: np.split(a, 3, axis=1)[2] * np.array_split(a, 2)[0], M),
    "triangles": (lambda a, b: np.tril(a) @ np.diag(b) + np.triu(a, 1) * np.diag(a), (3, 3), V),
    "like": (lambda a, c: np.full_like(a, 2) * np.ones_like(a) * a + np.zeros_like(a) + c, V, S),
    "sum": (lambda a: a.sum() * np.sum(a, 0) * a.sum(axis=(-1,), keepdims=True) + sum(a), M),
    "mean": (lambda a, b: a.mean() * a.mean(1) + np.average(a, 1, weights=b), M, V),
    "spread": (lambda a: a.var(0) * np.std(a, ddof=1), M),
    "prod": (lambda a: a.prod() + np.prod(a, 0) * a.prod(axis=(0, 2), keepdims=True), (3, 2, 5)),
    "empty": (lambda a: a[:0].prod() * a[0] ** 2 + a[:0].sum(), V),
    "extrema": (lambda a: a.max() * np.min(a, 0) * a.max(1, keepdims=True), M),
    "sort": (lambda a: np.sort(a) * np.sort(a, 0) + np.sort(a, None)[1], M),
    "cumsum": (lambda a: np.cumsum(a, 1) * a.cumsum()[3] + np.diff(a, 2) * np.diff(a, axis=0), M),
    "trapezoid": (lambda a, b: np.trapezoid(a, b) * np.trapezoid(a, dx=0.5, axis=0)[0], M, V),
    "polyval": (lambda a, b: np.polyval(b, a) + np.linspace(b[0], b[1], 3), M, V),
    "interp": (lambda b: np.interp([-1, 0.2, 1.0, 1.7, 3], [0, 1, 2], b) ** 2, V),
    "vector @ vector": (lambda a, b: a @ b * np.vdot(a, b), V, V),
    "matrix @ vector": (lambda a, b: a @ b * (PLAIN @ b) * a.dot(b), M, V),
    "vector @ matrix": (lambda a, b: a @ b, (2,), M),
    "matrix @ matrix": (lambda a, b: a @ b, M, (3, 4)),
    "stacks": (lambda a, b: a @ b, (2, 1, 2, 3), (4, 3, 2)),
    "stack @ vector": (lambda a, b: (a @ b) * (b @ a.transpose(0, 2, 1)), (4, 2, 3), V),
    "dot": (lambda a, b: np.dot(a, b) * np.dot(a[0, 0], 2.0), M, (4, 3, 2)),
    "inner": (lambda a, b: np.inner(a, a) @ np.outer(a[:, 0], b) + np.cross(a, b), M, V),
    "tensordot": (lambda a, b: np.tensordot(a, b, ([1, 0], [0, 2])), M, (3, 4, 2)),
    "einsum": (lambda a, b, c: np.einsum("ij,j,kk->i", a, b, c) * np.trace(c), M, V, (2, 2)),
    "implicit einsum": (lambda a: np.einsum("ji,jk", a, a), M),
    "sparse": (lambda a, b: (SPARSE @ a.T) * SPARSE.dot(b)[:, None] * (a @ SPARSE.T).T, M, V),
    "old sparse": (lambda b: (scipy.sparse.coo_matrix(SPARSE) * b) * (b @ SPARSE.T), V),
    "norm": (lambda a: np.linalg.norm(a) * np.linalg.norm(a, axis=0), M),
    "p-norms": (lambda b: sum(np.linalg.norm(b - 0.5, p) ** 2 for p in (1, 2, 3, np.inf)), V),
    "solve": (lambda a, b: np.linalg.solve(a + 2 * np.eye(3), b), (3, 3), V),
    "solve many": (lambda a, b: np.linalg.solve(a + 2 * np.eye(3), b), (3, 3), (3, 2)),
    "inv": (lambda a: np.linalg.inv(a + 2 * np.eye(3)), (3, 3)),
    "cholesky": (lambda a: np.linalg.cholesky(a + 3 * np.eye(3)), (3, 3)),
    "upper cholesky": (lambda a: np.linalg.cholesky(a + 3 * np.eye(3), upper=True), (3, 3)),
}
for ufunc in RULES:
    shift = 1.0 if ufunc is np.arccosh else 0.0
    for shapes in [(M, V), (S, S)]:
        CASES[f"{ufunc.__name__}{shapes[0]}"] = (
            lambda *x, f=ufunc, shift=shift: f(x[0] + shift, *x[1:]) * x[0],
            *shapes[: ufunc.nin],
        )


@pytest.mark.parametrize("name", CASES)
def test_rule(name):
    program, *shapes = CASES[name]
    random = np.random.default_rng(1)

    def draw():
        return [random.uniform(0.2, 0.9, shape)[()] for shape in shapes]

    def pair(left, right):
        return sum(np.sum(np.asarray(a) * b) for a, b in zip(left, right, strict=True))

    with Tape():
        inputs = [AdjArray(x) if np.ndim(x) else AdjFloat(x) for x in draw()]
        rf = ReducedFunctional(program(*inputs), [Control(x) for x in inputs])
    point, directions = draw(), [draw(), draw()]

    def moved(s, h, t=0.0, k=point):
        return program(*(x + s * dx + t * dy for x, dx, dy in zip(point, h, k, strict=True)))

    expected = program(*point)
    assert np.shape(rf(point)) == np.shape(expected)
    np.testing.assert_allclose(rf(point), expected, rtol=1e-13, atol=1e-15)

    seeds = [random.normal(size=np.shape(expected))[()] for _ in range(3)]
    tangents, gradients = rf.tlm_batch(directions), rf.derivative_batch(seeds)
    for h, tangent in zip(directions, tangents, strict=True):
        differences = (moved(1e-6, h) - moved(-1e-6, h)) / 2e-6
        np.testing.assert_allclose(tangent, differences, rtol=1e-7, atol=1e-7)
        for seed, gradient in zip(seeds, gradients, strict=True):
            assert pair(gradient, h) == pytest.approx(pair([tangent], [seed]), rel=1e-11, abs=1e-13)

    def misfit(y):
        return np.sum(seeds[0] * y + 0.1 * y**2)

    with Tape():
        rf = ReducedFunctional(misfit(program(*inputs)), [Control(x) for x in inputs])
    rf(point)
    k, e = draw(), 1e-4
    for h, action in zip(directions, rf.hessian_batch(directions), strict=True):
        corners = [s * t * misfit(moved(s * e, h, t * e, k)) for s in (1, -1) for t in (1, -1)]
        assert pair(action, k) == pytest.approx(sum(corners) / (4 * e * e), rel=2e-5, abs=2e-6)
