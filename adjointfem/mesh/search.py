"""The compiled loops of point location. Importing this module imports Numba."""

import numba
import numpy as np

# Reference coordinates that are outside a cell by less than this count as inside.
_ON_BOUNDARY = 1e-13
_ROUNDING = 8 * np.finfo(np.float64).eps
_NEWTON_STEPS = 25

compiled = numba.njit(cache=True, error_model="numpy")


@compiled
def search(
    targets: np.ndarray,
    tree: tuple,
    geometry: tuple,
    starts: np.ndarray,
    longest_step: float,
    results: tuple,
) -> None:
    """For each target, the cell that it is least outside of, and the lowest of equals.

    `results` holds the cells, reference coordinates and distances outside to improve on.
    """
    leaves, boxes, cell_boxes, thin_directions = tree
    cells, coordinates, distances = results
    dimension = coordinates.shape[1]
    stack = np.empty(64, dtype=np.int64)
    work = np.empty((6, 3))
    polynomial = np.empty((len(geometry[2]), 3))
    for point in range(len(targets)):
        least = distances[point]
        margin = 2 * dimension * (least + _ON_BOUNDARY)
        stack[0], height = 1, 1
        while height and least >= 0:
            height -= 1
            node = stack[height]
            if not _in_box(boxes, node, targets, point, margin):
                continue
            if node < len(leaves):
                stack[height], stack[height + 1] = 2 * node + 1, 2 * node
                height += 2
                continue
            for slot in range(leaves.shape[1]):
                cell = leaves[node - len(leaves), slot]
                across, slack = 0.0, margin * cell_boxes[cell, 2, -1]
                for axis in range(targets.shape[1]):
                    across += thin_directions[cell, axis] * targets[point, axis]
                if not cell_boxes[cell, 0, -1] - slack <= across <= cell_boxes[cell, 1, -1] + slack:
                    continue
                if least < 0 or not _in_box(cell_boxes, cell, targets, point, margin):
                    continue
                for start in range(len(starts)):
                    for axis in range(3):
                        work[5, axis] = starts[start, axis]
                    outside = _pull_back(
                        geometry, cell, targets, point, dimension, longest_step, polynomial, work
                    )
                    if outside < least or (outside == least and not 0 <= cells[point] <= cell):
                        least, cells[point] = outside, cell
                        for axis in range(dimension):
                            coordinates[point, axis] = work[5, axis]
                    if outside <= 0:
                        break
        distances[point] = least


@compiled
def _in_box(boxes: np.ndarray, box: int, targets: np.ndarray, point: int, margin: float) -> bool:
    inside = True
    for axis in range(targets.shape[1]):
        x, slack = targets[point, axis], margin * boxes[box, 2, axis]
        inside &= (boxes[box, 0, axis] - slack <= x) & (x <= boxes[box, 1, axis] + slack)
    return inside


@compiled
def _pull_back(
    geometry: tuple,
    cell: int,
    targets: np.ndarray,
    point: int,
    dimension: int,
    longest_step: float,
    polynomial: np.ndarray,
    work: np.ndarray,
) -> float:
    """Invert a cell's map by Newton's method, and say how far outside the cell the target is.

    The result is in reference coordinates: negative inside, 0 on the boundary to within rounding,
    infinite if the iteration fails. The rows of `work` are three tangents, the residual, the
    coordinates' rounding errors, and the reference point, from first guess to answer.
    """
    points, cell_nodes, powers, to_monomials, is_simplex = geometry
    is_affine = len(powers) == dimension + 1
    for axis in range(3):
        for term in range(len(powers)):
            polynomial[term, axis] = 0.0
        work[4, axis] = 0.0
    for axis in range(points.shape[1]):
        origin = points[cell_nodes[cell, 0], axis]
        polynomial[0, axis] = origin - targets[point, axis]
        for node in range(len(powers)):
            x = points[cell_nodes[cell, node], axis]
            work[4, axis] = max(work[4, axis], _ROUNDING * abs(x))
            for term in range(len(powers)):
                polynomial[term, axis] += to_monomials[node, term] * (x - origin)

    for _ in range(_NEWTON_STEPS):
        _evaluate(polynomial, powers, work)
        dx, dy, dz, off_surface, noise = _newton_step(work, dimension)
        size = max(abs(dx), abs(dy), abs(dz))
        damping = 1.0 if is_affine else min(1.0, longest_step / size)
        work[5, 0] -= damping * dx
        work[5, 1] -= damping * dy
        work[5, 2] -= damping * dz
        if is_affine or size <= 1e-9 + noise:
            x, y, z = work[5, 0], work[5, 1], work[5, 2]
            outside = (x + y + z if is_simplex else max(x, y, z)) - 1
            for axis in range(dimension):
                outside = max(outside, -work[5, axis])
            if dimension < points.shape[1]:
                outside = max(outside, off_surface)
            return 0.0 if abs(outside) <= _ON_BOUNDARY + noise else outside
    return np.inf


@compiled
def _evaluate(polynomial: np.ndarray, powers: np.ndarray, work: np.ndarray) -> None:
    """The tangents and the residual at the reference point."""
    for row in range(4):
        work[row, 0], work[row, 1], work[row, 2] = 0.0, 0.0, 0.0
    for term in range(len(powers)):
        x, dx = _power(work[5, 0], powers[term, 0])
        y, dy = _power(work[5, 1], powers[term, 1])
        z, dz = _power(work[5, 2], powers[term, 2])
        for axis in range(3):
            work[0, axis] += dx * y * z * polynomial[term, axis]
            work[1, axis] += x * dy * z * polynomial[term, axis]
            work[2, axis] += x * y * dz * polynomial[term, axis]
            work[3, axis] += x * y * z * polynomial[term, axis]


@compiled
def _power(base: float, exponent: int) -> tuple[float, float]:
    value, slope = 1.0, 0.0
    for _ in range(exponent):
        value, slope = value * base, slope * base + value
    return value, slope


@compiled
def _newton_step(work: np.ndarray, dimension: int) -> tuple[float, float, float, float, float]:
    """The least-squares step, the distance off a surface over its size, and the step's noise."""
    a, b, c, residual, rounding = (
        (work[0, 0], work[0, 1], work[0, 2]),
        (work[1, 0], work[1, 1], work[1, 2]),
        (work[2, 0], work[2, 1], work[2, 2]),
        (work[3, 0], work[3, 1], work[3, 2]),
        (work[4, 0], work[4, 1], work[4, 2]),
    )
    if dimension == 1:
        square, off = _dot(a, a), _cross(a, residual)
        noise = np.sqrt(_dot(rounding, rounding) / square)
        return _dot(a, residual) / square, 0.0, 0.0, np.sqrt(_dot(off, off)) / square, noise
    normal = _cross(a, b)
    if dimension == 2:
        scale = 1 / np.sqrt(np.sqrt(_dot(normal, normal)))
        c = normal[0] * scale, normal[1] * scale, normal[2] * scale
    first, second, volume = _cross(b, c), _cross(c, a), _dot(normal, c)
    noise = 0.0
    for axis in range(3):
        noise += (abs(first[axis]) + abs(second[axis]) + abs(normal[axis])) * rounding[axis]
    dx, dy = _dot(first, residual) / volume, _dot(second, residual) / volume
    dz = _dot(normal, residual) / volume
    if dimension == 2:
        return dx, dy, 0.0, abs(dz), noise / abs(volume)
    return dx, dy, dz, 0.0, noise / abs(volume)


@compiled
def _dot(a: tuple, b: tuple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def _cross(a: tuple, b: tuple) -> tuple[float, float, float]:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
