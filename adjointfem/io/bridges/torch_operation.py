"""A functional in PyTorch's autograd."""

import atexit
import functools
import sys
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from adjointfem.errors import InputError
from adjointfem.io.bridges import calculus
from adjointfem.io.bridges.calculus import Calculus
from adjointfem.tape.abstract_functional import AbstractReducedFunctional


def call(rf: AbstractReducedFunctional, given: Sequence[Any]) -> torch.Tensor:
    tensors = [x if isinstance(x, torch.Tensor) else _tensor(x) for x in given]
    calculus.check_arguments(rf, [x.shape for x in tensors])
    dtype = functools.reduce(torch.promote_types, (x.dtype for x in tensors))
    if dtype.is_complex:
        raise InputError(f"The controls are real, so the tensors cannot be {dtype}.")
    dtype = torch.promote_types(dtype, torch.float32) if dtype.is_floating_point else torch.float64
    point = torch.cat([x.to("cpu", dtype).reshape(-1) for x in tensors])
    operations = Calculus(rf)
    weakref.finalize(operations, vars(operations).clear)  # a graph outlives the exit; see below
    value = _run(operations, "value", (point,))
    return value.reshape(calculus.natural_shape(rf.output_space)).to(tensors[0].device)


@atexit.register
def _empty_caches() -> None:
    """After autograd has run, our modules outlive the exit. Basix would report leaked elements."""
    for name, module in list(sys.modules.items()):
        if name.startswith("adjointfem."):
            for member in vars(module).values():
                if hasattr(type(member), "cache_clear"):
                    member.cache_clear()


def _tensor(given: Any) -> torch.Tensor:
    array = np.array(given)
    if array.dtype.kind not in "fiuc":
        raise InputError(
            f"Expected a tensor, not a {type(given).__name__}. For a Function f, pass "
            "torch.tensor(f.dat.data_ro)."
        )
    return torch.from_numpy(array)


def _run(operations: Calculus, name: str, arguments: Sequence[Any]) -> Any:
    x, *others = arguments
    x = _LastOrder.apply(x) if name in calculus.SECOND_ORDER else x
    return _Operation.apply(operations, name, x, *others)


class _Operation(torch.autograd.Function):
    @staticmethod
    def forward(operations: Calculus, name: str, *arguments: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(operations.apply(name, *(a.numpy(force=True) for a in arguments)))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.operations, ctx.name, *arguments = inputs
        ctx.save_for_backward(*arguments)
        ctx.save_for_forward(*arguments)
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *seeds: Any) -> Any:
        results: list[Any] = [None, None]
        for position, is_wanted in enumerate(ctx.needs_input_grad[2:]):
            if not is_wanted or seeds[0] is None:
                results.append(None)
            elif position == 0 and ctx.name in calculus.SECOND_ORDER:
                results.append(torch.zeros_like(ctx.saved_tensors[0]))  # for _LastOrder to refuse
            else:
                rule = calculus.reverse_rule(ctx.name, ctx.saved_tensors, position, seeds[0])
                results.append(_run(ctx.operations, *rule))
        return tuple(results)

    @staticmethod
    def jvp(ctx: Any, *changes: Any) -> Any:
        effects = [
            _run(ctx.operations, *calculus.forward_rule(ctx.name, ctx.saved_tensors, i, change))
            for i, change in enumerate(changes[2:])
            if change is not None
        ]
        return functools.reduce(_Sum.apply, effects)

    @staticmethod
    def vmap(info: Any, in_dims: Any, *args: Any) -> Any:
        stacked = [
            a.expand(info.batch_size, *a.shape) if axis is None else a.movedim(axis, 0)
            for a, axis in zip(args[2:], in_dims[2:], strict=True)
        ]
        return _Operation.apply(*args[:2], *stacked), 0


class _Sum(torch.autograd.Function):
    """Within a jvp rule, PyTorch's own addition silently drops an outer forward derivative."""

    generate_vmap_rule = True

    @staticmethod
    def forward(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        return first + second

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        """There is nothing to save."""

    @staticmethod
    def backward(ctx: Any, *seeds: Any) -> Any:
        return seeds[0], seeds[0]

    @staticmethod
    def jvp(ctx: Any, *changes: Any) -> Any:
        return _Sum.apply(*changes)


class _LastOrder(torch.autograd.Function):
    """The identity, which refuses to be differentiated.

    An operation is not told which of its inputs a backward pass is for, but this node runs only
    if the pass needs it.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(x: torch.Tensor) -> torch.Tensor:
        return x.view_as(x)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        """There is nothing to save."""

    @staticmethod
    def backward(ctx: Any, *seeds: Any) -> Any:
        calculus.refuse_third_order()

    jvp = backward
