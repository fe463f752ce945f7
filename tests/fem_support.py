"""Meshes that are awkward on purpose, and a derivative check independent of taylor_test."""

import itertools

import numpy as np

from adjointfem import *

CELLS = ["interval", "triangle", "quadrilateral", "tetrahedron", "hexahedron"]


def _symmetries(cell):
    """Vertex orders that describe the same cell, mirrored ones included."""
    if cell in ("interval", "triangle", "tetrahedron"):
        return list(itertools.permutations(range({"interval": 2, "triangle": 3}.get(cell, 4))))
    square = [(0, 0), (1, 0), (1, 1), (0, 1)]
    corners = square if cell == "quadrilateral" else [(*c, z) for z in (0, 1) for c in square]
    size = len(corners[0])
    return [
        [corners.index(tuple(c[a] ^ f for a, f in zip(axes, flips, strict=True))) for c in corners]
        for axes in itertools.permutations(range(size))
        for flips in itertools.product((0, 1), repeat=size)
    ]


def shuffled_mesh(cell, n, *, distort=0.0):
    """The unit cube's mesh with shuffled vertices, and each cell turned or mirrored at random."""
    regular = {
        "interval": lambda: UnitIntervalMesh(n),
        "triangle": lambda: UnitSquareMesh(n, n),
        "quadrilateral": lambda: UnitSquareMesh(n, n, quadrilateral=True),
        "tetrahedron": lambda: UnitCubeMesh(n, n, n),
        "hexahedron": lambda: UnitCubeMesh(n, n, n, hexahedral=True),
    }[cell]().data
    points, cells = np.array(regular.points), np.array(regular.topology.cells)
    if cell in ("quadrilateral", "hexahedron"):
        cells = cells[:, [0, 1, 3, 2, 4, 5, 7, 6][: cells.shape[1]]]
    points += distort * np.sin(np.pi * points).prod(axis=1, keepdims=True)
    rng = np.random.default_rng(n)
    orders = np.array(_symmetries(cell))
    cells = np.take_along_axis(cells, orders[rng.integers(len(orders), size=len(cells))], axis=1)
    numbers = rng.permutation(len(points))
    return Mesh.from_arrays(points[np.argsort(numbers)], numbers[cells])


def check_taylor(J, controls, *, shift=0.1, step=2e-2):
    """Remainders of order 2 and 3 at a point away from the recorded one, and tangent = adjoint."""
    rf = ReducedFunctional(J, [Control(m) if not isinstance(m, Control) else m for m in controls])
    rng = np.random.default_rng(1)
    point = [m + shift * rng.uniform(0.5, 1, np.shape(m)) for m in rf.point]
    direction = [np.asarray(rng.uniform(0.2, 1, np.shape(m))) for m in point]
    rows = [h[None] for h in direction]

    def along(batches):
        return sum(np.vdot(batch[0], h) for batch, h in zip(batches, direction, strict=True))

    value = rf.evaluate_values(point)
    slope, curvature = along(rf.adjoint_values(np.ones(1))), along(rf.hessian_values(rows))
    np.testing.assert_allclose(rf.tangent_values(rows)[0], slope, rtol=1e-10)
    sizes = step / 2.0 ** np.arange(3)
    moved = [[m + size * h for m, h in zip(point, direction, strict=True)] for size in sizes]
    second = np.array([rf.evaluate_values(m) for m in moved]) - value - sizes * slope
    third = second - sizes**2 / 2 * curvature
    assert np.log2(second[:-1] / second[1:]).min() > 1.9, second
    assert np.log2(third[:-1] / third[1:]).min() > 2.9, third
