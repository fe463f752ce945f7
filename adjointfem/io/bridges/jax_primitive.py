"""A functional as a JAX primitive.

JAX's custom_jvp and custom_vjp each give one mode. A primitive whose linear operations know
their transposes gives both, in any nesting.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from adjointfem.errors import InputError
from adjointfem.io.bridges import calculus
from adjointfem.io.bridges.calculus import Calculus
from adjointfem.tape.abstract_functional import AbstractReducedFunctional

_primitive = Primitive("adjointfem")


def call(rf: AbstractReducedFunctional, given: Sequence[Any]) -> jax.Array:
    try:
        arrays = [jnp.asarray(x) for x in given]
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Expected arrays, not {[type(x).__name__ for x in given]}. For a Function f, pass "
            "f.dat.data_ro."
        ) from error
    calculus.check_arguments(rf, [x.shape for x in arrays])
    dtype = jnp.promote_types(jnp.result_type(float, *arrays), jnp.float32)
    if dtype.kind == "c":
        raise InputError(f"The controls are real, so the arrays cannot be {dtype}.")
    point = jnp.concatenate([x.astype(dtype).ravel() for x in arrays])
    value = _run(Calculus(rf), "value", (point,))
    return value.reshape(calculus.natural_shape(rf.output_space))


def _run(operations: Calculus, name: str, arguments: Sequence[Any]) -> Any:
    return _primitive.bind(*arguments, operations=operations, name=name)


def _evaluate(*arguments: Any, operations: Calculus, name: str) -> Any:
    """Outside jit, errors reach the caller with their own types."""
    return jnp.asarray(operations.apply(name, *arguments))


def _abstract(x: Any, *others: Any, operations: Calculus, name: str) -> Any:
    return jax.core.ShapedArray((*x.shape[:-1], operations.result_size(name)), x.dtype)


def _call_back(*arguments: Any, operations: Calculus, name: str) -> Any:
    result = _abstract(*arguments, operations=operations, name=name)
    return jax.pure_callback(functools.partial(operations.apply, name), result, *arguments)


def _jvp(arguments: Any, changes: Any, *, operations: Calculus, name: str) -> Any:
    effects = [
        _run(operations, *calculus.forward_rule(name, arguments, position, change))
        for position, change in enumerate(changes)
        if not isinstance(change, ad.Zero)
    ]
    return _run(operations, name, arguments), functools.reduce(operator.add, effects)


def _transpose(seed: Any, *arguments: Any, operations: Calculus, name: str) -> Any:
    return [
        _run(operations, *calculus.reverse_rule(name, arguments, position, seed))
        if ad.is_undefined_primal(argument) and not isinstance(seed, ad.Zero)
        else None
        for position, argument in enumerate(arguments)
    ]


def _batch(arguments: Any, axes: Any, *, operations: Calculus, name: str) -> Any:
    pairs = list(zip(arguments, axes, strict=True))
    size = next(a.shape[axis] for a, axis in pairs if axis is not None)
    stacked = [
        jnp.broadcast_to(a, (size, *a.shape)) if axis is None else jnp.moveaxis(a, axis, 0)
        for a, axis in pairs
    ]
    return _run(operations, name, stacked), 0


_primitive.def_impl(_evaluate)
_primitive.def_abstract_eval(_abstract)
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
batching.primitive_batchers[_primitive] = _batch
mlir.register_lowering(_primitive, mlir.lower_fun(_call_back, multiple_results=False))
