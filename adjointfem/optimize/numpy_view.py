"""A functional as plain functions of one vector, for optimisers from elsewhere."""

from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.optimize.bounds import read_bounds
from adjointfem.optimize.flat import FlatFunctional, scalar_layout
from adjointfem.tape import AbstractReducedFunctional


class NumpyView:
    """``fun``, its Euclidean derivative ``jac`` and Hessian action ``hessp``, and a start ``x0``.

    x holds the entries of the controls, end to end. With ``weighted``, each is multiplied by the
    root of the inner product's diagonal, which keeps iteration counts independent of the mesh.
    """

    def __init__(self, rf: AbstractReducedFunctional, *, weighted: bool = False) -> None:
        self._layout = scalar_layout(rf, "as_numpy")
        self._functional = FlatFunctional(rf, self._layout)
        self._weights = np.sqrt(self._layout.diagonal()) if weighted else 1.0
        self._last = self._layout.join(rf.point)
        self.x0: np.ndarray = self._last * self._weights

    def fun(self, x: Any) -> float:
        """The value."""
        return float(self._functional.value(self._point(x))[0])

    def jac(self, x: Any) -> np.ndarray:
        """The derivative with respect to x."""
        return self._functional.adjoint(self._point(x), np.ones((1, 1)))[0] / self._weights

    def hessp(self, x: Any, p: Any) -> np.ndarray:
        """The action on p of the second derivative with respect to x."""
        action = self._functional.hessian(self._point(x), self._entries(p), np.ones(1))
        return action / self._weights

    def to_controls(self, x: Any) -> Any:
        """New Functions, Constants or numbers with the values that x stands for."""
        return self._layout.wrap(self._entries(x))

    def from_controls(self, values: Any) -> np.ndarray:
        """The x that stands for these values of the controls."""
        return self._layout.join(self._layout.controls.unwrap(values)) * self._weights

    def bounds(self, lower: Any, upper: Any) -> tuple[np.ndarray, np.ndarray]:
        """The bounds on x, from bounds on the controls as ``minimize`` takes them."""
        box = read_bounds(self._layout, (lower, upper))
        return box.lower * self._weights, box.upper * self._weights

    def _entries(self, x: Any) -> np.ndarray:
        if np.shape(x) != (self._layout.size,):
            raise InputError(f"Expected a vector of shape {self.x0.shape}, not {np.shape(x)}.")
        return np.asarray(x, dtype=np.float64) / self._weights

    def _point(self, x: Any) -> np.ndarray:
        entries = self._entries(x)
        if not np.array_equal(entries, self._last):
            self._last = entries
        return self._last
