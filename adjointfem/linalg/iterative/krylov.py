"""CG and BiCGStab on (n, lanes) arrays: independent iterations that share each matrix sweep."""

from collections.abc import Callable

import numpy as np

from adjointfem.linalg.iterative.loops import vector_loops
from adjointfem.linalg.meter import Meter

Operator = Callable[[np.ndarray], np.ndarray]


class _Lanes:
    def __init__(self, count: int) -> None:
        self._count = count
        self._dot, self.update = vector_loops(count)
        self.one = np.ones(count)

    def dot(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        out = np.zeros(self._count)
        self._dot(x, y, out)
        return out

    def largest_norm(self, x: np.ndarray) -> float:
        squares = self.dot(x, x)
        return float(squares[squares.argmax()]) ** 0.5


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """A lane that is finished or empty holds 0 / 0."""
    return top / (bottom + 1e-300)


def conjugate_gradients(
    multiply: Operator, precondition: Operator, residual: np.ndarray, meter: Meter
) -> np.ndarray:
    """Solve a symmetric system. ``residual`` starts as the right-hand side, of norm 1."""
    lanes = _Lanes(residual.shape[1])
    x, direction, rho = np.zeros_like(residual), np.zeros_like(residual), lanes.one
    while True:
        preconditioned = precondition(residual)
        rho, previous = lanes.dot(residual, preconditioned), rho
        lanes.update(direction, lanes.one, preconditioned, _ratio(rho, previous))
        image = multiply(direction)
        alpha = _ratio(rho, lanes.dot(direction, image))
        lanes.update(x, alpha, direction, lanes.one)
        lanes.update(residual, -alpha, image, lanes.one)
        if meter.stop(lanes.largest_norm(residual)):
            return x


def bicgstab(
    multiply: Operator, precondition: Operator, residual: np.ndarray, meter: Meter
) -> np.ndarray:
    """Solve any system, with the same convention. Each half step counts as an iteration."""
    lanes = _Lanes(residual.shape[1])
    x, direction, shadow = np.zeros_like(residual), residual.copy(), residual.copy()
    rho = lanes.dot(shadow, residual)

    def advance(length: np.ndarray, step: np.ndarray, image: np.ndarray) -> bool:
        lanes.update(x, length, step, lanes.one)
        lanes.update(residual, -length, image, lanes.one)
        return meter.stop(lanes.largest_norm(residual))

    while True:
        step = precondition(direction)
        first = multiply(step)
        slope = lanes.dot(shadow, first)
        if advance(_ratio(rho, slope), step, first):
            return x
        step = precondition(residual)
        second = multiply(step)
        omega = _ratio(lanes.dot(second, residual), lanes.dot(second, second))
        if advance(omega, step, second):
            return x
        rho = lanes.dot(shadow, residual)
        lanes.update(direction, -omega, first, lanes.one)
        lanes.update(direction, lanes.one, residual, _ratio(_ratio(rho, slope), omega))
