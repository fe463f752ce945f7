"""``minimize`` and ``maximize``."""

from typing import Any

import numpy as np

from adjointfem.errors import InvertedCellError, SolverError


def minimize(
    rf: Any,
    method: str = "L-BFGS-B",
    scale: float = 1.0,
    *,
    bounds: Any = None,
    tol: float | None = None,
    options: Any = None,
    full_output: bool = False,
) -> Any:
    """The controls that minimise ``scale * rf``, from rf's current point."""
    from scipy import optimize

    spaces = [control.space for control in rf.controls]
    weights = np.sqrt(np.hstack([np.ravel(c.inner_product().diagonal()) for c in rf.controls]))
    cuts = np.cumsum([np.size(value) for value in rf.point])[:-1]
    history: list[Any] = []

    def split(x: np.ndarray) -> list[Any]:
        pieces = np.split(x / weights, cuts)
        return [piece.reshape(s.shape) for piece, s in zip(pieces, spaces, strict=True)]

    def joined(values: Any) -> np.ndarray:
        return np.hstack([np.ravel(value) for value in values])

    def both(x: np.ndarray) -> tuple[float, np.ndarray]:
        try:
            value = scale * float(rf.evaluate_values(split(x)))
            return value / size, scale * joined(rf.adjoint_values(np.ones(1))) / weights / size
        except (SolverError, InvertedCellError):
            return start / size + 1.0, np.zeros_like(x)

    def hessp(x: np.ndarray, p: np.ndarray) -> np.ndarray:
        rf.evaluate_values(split(x))
        return scale * joined(rf.hessian_values([v[None] for v in split(p)])) / weights / size

    def side(given: Any, default: float) -> np.ndarray:
        items = given if isinstance(given, list | tuple) else [given] * len(spaces)
        items = [default if item is None else item for item in items]
        return weights * joined(
            np.full(s.shape, item) if isinstance(item, int | float) else s.unwrap(item)
            for s, item in zip(spaces, items, strict=True)
        )

    x0 = joined(rf.point) * weights
    start = scale * float(rf.evaluate_values(rf.point))
    size = float(np.linalg.norm(scale * joined(rf.adjoint_values(np.ones(1))) / weights)) or 1.0
    box = None
    if bounds is not None:
        box = optimize.Bounds(side(bounds[0], -np.inf), side(bounds[1], np.inf))
    is_newton = method == "Newton-CG"
    settings = {"xtol": 1e-10} if is_newton else {"gtol": 1e-9, "ftol": tol or 1e-13}
    result = optimize.minimize(
        both,
        x0,
        jac=True,
        hessp=hessp if is_newton else None,
        method=method,
        bounds=box,
        options=settings | {k: v for k, v in (options or {}).items() if k != "disp"},
    )
    result.fun, result.history = float(rf.evaluate_values(split(result.x))), history
    found = rf.controls.delist([s.primal(v) for s, v in zip(spaces, rf.point, strict=True)])
    return (found, result) if full_output else found


def maximize(rf: Any, method: str = "L-BFGS-B", scale: float = 1.0, **options: Any) -> Any:
    """The controls that maximise ``scale * rf``."""
    return minimize(rf, method, -scale, **options)
