"""Functionals in other systems. MPI, PyTorch and JAX are imported only when they are used."""

import importlib
from collections.abc import Callable
from typing import Any

from adjointfem.errors import InputError
from adjointfem.tape.abstract_functional import AbstractReducedFunctional


def torch_function(rf: AbstractReducedFunctional) -> Callable[..., Any]:
    """``rf`` as a twice differentiable function of PyTorch tensors, one for each control.

    A tensor for a Function holds its dofs, flat or shaped as ``dat.data``. The model runs on the
    CPU in float64; the result has the inputs' precision and device. Calls move rf's point.
    """
    require_functional(rf, "torch_function")
    require_extra("torch", "torch")
    from adjointfem.io.bridges.torch_operation import call

    return lambda *tensors: call(rf, tensors)


def jax_function(rf: AbstractReducedFunctional) -> Callable[..., Any]:
    """``rf`` as a twice differentiable function of JAX arrays, which jit and vmap accept.

    The arguments and the result are as for ``torch_function``.
    """
    require_functional(rf, "jax_function")
    require_extra("jax", "jax")
    from adjointfem.io.bridges.jax_primitive import call

    return lambda *arrays: call(rf, arrays)


def require_functional(rf: Any, user: str) -> None:
    if not isinstance(rf, AbstractReducedFunctional):
        raise InputError(f"{user} takes a ReducedFunctional, not a {type(rf).__name__}.")


def require_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        error.add_note(f"Install it with: pip install 'adjointfem[{extra}]'")
        raise
