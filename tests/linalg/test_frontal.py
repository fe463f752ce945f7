"""The multifrontal solver against dense algebra, on matrices that make it postpone pivots."""

import numpy as np
import pytest
import scipy.sparse as sp

from adjointfem.linalg import Field, Layout, multifrontal
from adjointfem.linalg.frontal import sharing
from adjointfem.linalg.pattern import Pattern
from adjointfem.linalg.scaling import Scaling


def random_matrix(seed):
    """Neighbours among random points, in blocks, some with no diagonal; perhaps one dense row."""
    rng = np.random.default_rng(seed)
    count, block, dimension = rng.integers(1, 260), rng.integers(1, 4), rng.integers(1, 4)
    points = rng.random((count, dimension)).round(rng.choice([1, 8]))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    near = distances <= np.quantile(distances, min(rng.uniform(1, 9) / count, 1))
    near[0] = near[:, 0] = near[0] | (seed % 5 == 0)
    size = count * block
    matrix = np.kron(near, np.ones((block, block))) * rng.normal(size=(size, size))
    if seed % 2:
        matrix += matrix.T
    elif seed % 4:
        matrix *= rng.random(matrix.shape) < 0.8
    is_connected = np.count_nonzero((matrix * matrix.T), axis=1) > 6
    np.fill_diagonal(matrix, np.where(is_connected & (rng.random(size) < 0.2), 0.0, 4.0))
    return matrix, points, block


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("seed", range(60))
def test_random_systems(seed, threads, monkeypatch):
    monkeypatch.setattr(multifrontal, "thread_count", lambda: threads)
    monkeypatch.setattr(sharing, "_SMALLEST_SHARED", 0)
    matrix, points, block = random_matrix(seed)
    size = len(matrix)
    stored = sp.csr_array((matrix != 0) | np.eye(size, dtype=bool))
    layout = Layout(points.shape[1], (Field(0, size, block),), lambda _: points)
    pattern = Pattern(stored.indptr, stored.indices, layout)
    values = matrix[pattern.rows(), pattern.indices]
    factors = multifrontal.Multifrontal(pattern).factorize(values, Scaling(None, None, False))
    assert factors.symmetric == np.array_equal(matrix, matrix.T)
    for shape in [(size,), (size, 3), (size, 17)]:
        rhs = np.random.default_rng(0).normal(size=shape)
        for transpose, dense in enumerate([matrix, matrix.T]):
            solution = factors.solve(rhs, bool(transpose))
            assert np.abs(dense @ solution - rhs).max() < 1e-10 * np.abs(solution).max()


def test_a_matrix_without_a_diagonal_goes_to_superlu(caplog):
    from adjointfem.linalg import SystemFamily

    line = sp.diags_array([-1.0, 2.5, -1.0], offsets=(-1, 0, 1), shape=(60, 60))
    square = sp.kronsum(line, line)
    matrix = sp.csr_array(sp.block_array([[None, square], [square, None]]))
    stored = abs(matrix) + sp.eye_array(7200, format="csr")
    stored.sort_indices()
    family = SystemFamily(stored.indptr, stored.indices, Layout(2, (Field(0, 7200),)))
    caplog.set_level("DEBUG", "adjointfem.linear")
    values = matrix[stored.nonzero()]
    (solution,) = family.system((), lambda: values).solve(np.ones((1, 7200)))
    np.testing.assert_allclose(matrix @ solution, 1, rtol=1e-12)
    assert caplog.messages[-1].startswith("SuperLU")
