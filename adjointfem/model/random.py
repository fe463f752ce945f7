"""Random functions."""

from typing import Any

import numpy as np

from adjointfem.model.function import Function
from adjointfem.model.space import DualSpace, FunctionSpace

PCG64 = np.random.PCG64


class RandomGenerator:
    """NumPy's generator, whose methods also take a space first and then return a Function.

    ``RandomGenerator(PCG64(seed)).uniform(V, -1, 1)`` draws each dof independently.
    """

    def __init__(self, bit_generator: Any = None) -> None:
        self._generator = np.random.default_rng(bit_generator)

    def __getattr__(self, name: str) -> Any:
        method = getattr(self.__dict__.get("_generator"), name)

        def draw(*args: Any, **kwargs: Any) -> Any:
            if not args or not isinstance(args[0], FunctionSpace | DualSpace):
                return method(*args, **kwargs)
            field = Function(args[0])
            field.storage.writable()[:] = method(*args[1:], size=args[0].dim(), **kwargs)
            return field

        return draw
