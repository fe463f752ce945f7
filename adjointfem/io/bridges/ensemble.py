"""The sum of many experiments' functionals, over the ranks of an MPI communicator."""

import copy
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.io.bridges import require_extra, require_functional
from adjointfem.io.bridges.ranks import Channel, Result, channel_of
from adjointfem.io.bridges.state import return_to
from adjointfem.tape.abstract_functional import AbstractReducedFunctional, unwrap_seed
from adjointfem.tape.arguments import checked_directions, checked_point, frozen
from adjointfem.tape.block import Batch, Batches, Value
from adjointfem.tape.control import Control, ControlList
from adjointfem.tape.protocol import InnerProduct, ValueSpace

Work = Callable[[AbstractReducedFunctional], Sequence[Any]]


class EnsembleReducedFunctional(AbstractReducedFunctional):
    """The sum of ``local_rf``, one functional or a list of them, over all ranks of ``comm``.

    The functionals share their controls. Every call is collective, and gives every rank the same
    bits, or raises the same error there. ``comm`` is by default ``MPI.COMM_WORLD``.
    """

    def __init__(self, local_rf: Any, comm: Any = None) -> None:
        mpi = require_extra("mpi4py.MPI", "mpi")
        self.comm = mpi.COMM_WORLD if comm is None else comm
        if not isinstance(self.comm, mpi.Intracomm) or self.comm == mpi.COMM_NULL:
            raise InputError(
                f"comm must be an mpi4py communicator, not {comm!r}. The call is "
                "EnsembleReducedFunctional(ReducedFunctional(J, control), MPI.COMM_WORLD)."
            )
        self.local = list(local_rf) if isinstance(local_rf, list | tuple) else [local_rf]
        channel = self._channel = channel_of(self.comm)
        channel.begin("EnsembleReducedFunctional")
        self._number, channel.ensembles = channel.ensembles, channel.ensembles + 1
        layouts = channel.together(self._layouts)
        expected = channel.text_from(0, layouts[0])
        weights = channel.together(lambda: self._weights(layouts, expected))
        first = self.local[0]
        channel.agreed(weights, "their controls' meshes or Riesz maps")
        self._point = checked_point(first.controls, channel.agreed(first.point, "their start"))
        self.output_space = first.output_space
        self.controls = ControlList(first.controls)
        self.controls[:] = [self._shared(control) for control in first.controls]

    def __repr__(self) -> str:
        place = f"rank {self._channel.rank} of {self.comm.Get_size()}"
        return f"EnsembleReducedFunctional({len(self.local)} functionals on {place})"

    @property
    def point(self) -> list[Value]:
        return list(self._point)

    def __call__(self, values: Any) -> Any:
        point = self._checked("the value", lambda: self.controls.unwrap(values))
        return self.output_space.primal(self.evaluate_values(point))

    def _seed(self, given: Any) -> Value:
        return self._checked("a derivative", partial(super()._seed, given))

    def _directions(self, directions: Iterable[Any]) -> list[Batch]:
        return self._checked("tlm or hessian", partial(super()._directions, directions))

    def evaluate_values(self, values: Sequence[Value]) -> Value:
        point = self._begin("the value", "the point", lambda: checked_point(self.controls, values))
        (value,) = self._sum(lambda rf: [rf.evaluate_values(point)])
        self._point = checked_point(self.controls, point)
        return value

    def tangent_values(self, batches: Batches) -> Batch:
        directions = self._begin("tlm", "the direction", lambda: self._filled(batches))
        return self._derivative(lambda rf: [rf.tangent_values(directions)])[0]

    def adjoint_values(self, seed_batch: Batch) -> list[Batch]:
        def checked() -> list[Batch]:
            return [frozen(seed_batch, (len(seed_batch), *self.output_space.shape), "The seed")]

        (seeds,) = self._begin("derivative", "the seed", checked)
        return self._derivative(lambda rf: rf.adjoint_values(seeds))

    def hessian_values(self, batches: Batches, seed: Value | None = None) -> list[Batch]:
        def checked() -> list[Any]:
            given = unwrap_seed(self.output_space, 1.0) if seed is None else seed
            return [frozen(given, self.output_space.shape, "The seed"), *self._filled(batches)]

        weight, *directions = self._begin("hessian", "the direction or the seed", checked)
        return self._derivative(lambda rf: rf.hessian_values(directions, weight))

    def _checked(self, call: str, arguments: Callable[[], Result]) -> Result:
        """Bad input on one rank must stop the others too, or they would be a call ahead."""
        self._channel.begin(f"{call} of ensemble {self._number}")
        return self._channel.together(arguments)

    def _begin(self, call: str, what: str, arguments: Callable[[], list[Any]]) -> list[Any]:
        """The checked arguments of a call, as rank 0 has them."""
        arrays = self._checked(call, arguments)
        self._channel.begin(f"{call} with shapes {[np.shape(array) for array in arrays]}")
        return self._channel.agreed(arrays, what)

    def _derivative(self, work: Work) -> list[Batch]:
        def at_the_point(rf: AbstractReducedFunctional) -> Sequence[Any]:
            return_to(rf, self._point)  # it may have moved on, while another rank failed
            return work(rf)

        return self._sum(at_the_point)

    def _sum(self, work: Work) -> list[Any]:
        def local_sum() -> list[np.ndarray]:
            sums = [np.array(result, dtype=np.float64) for result in work(self.local[0])]
            for rf in self.local[1:]:
                for total, result in zip(sums, work(rf), strict=True):
                    total += result
            return sums

        return [self._channel.total(part)[()] for part in self._channel.together(local_sum)]

    def _filled(self, batches: Batches) -> list[Batch]:
        checked, rows = checked_directions(self.controls, batches)
        pairs = zip(self.controls, checked, strict=True)
        return [np.zeros((rows, *c.space.shape)) if b is None else b for c, b in pairs]

    def _layouts(self) -> list[str]:
        if not self.local:
            raise InputError("A rank has no functional. Use no more ranks than experiments.")
        for rf in self.local:
            require_functional(rf, "EnsembleReducedFunctional")
        return [
            f"the controls {rf.controls.delist([_layout(c.space) for c in rf.controls])} "
            f"and an output that is {_layout(rf.output_space)}"
            for rf in self.local
        ]

    def _weights(self, layouts: list[str], expected: str) -> list[Value]:
        """The diagonals of the inner products, by which optimisers scale their steps."""
        for layout in layouts:
            if layout != expected:
                raise InputError(
                    f"A functional on rank {self._channel.rank} has {layout}, but rank 0's first "
                    f"has {expected}. They must all be alike."
                )
        return [control.inner_product().diagonal() for control in self.local[0].controls]

    def _shared(self, control: Control) -> Control:
        shared = copy.copy(control)
        product = _SharedProduct(control.inner_product(), self._channel)
        shared.inner_product = lambda: product  # type: ignore[method-assign]
        return shared


def _layout(values: ValueSpace) -> str:
    """What must agree for values to mean the same on two ranks."""
    if not hasattr(values, "space"):
        return f"an array of shape {values.shape}" if values.shape else "a number"
    space = values.space
    fields = " * ".join(f"{f.family}{f.degree}{list(f.shape) or ''}" for f in space.element)
    if space.is_uniform:
        return f"a function in {fields}"
    digest = zlib.crc32(repr(space.element).encode())
    digest = zlib.crc32(space.domain.topology.cells.data, digest)
    return f"a function in {fields} with {space.dim()} dofs in the layout {digest:08x}"


class _SharedProduct(InnerProduct):
    """A solve's rounding depends on the factors that a rank has kept, so rank 0's counts."""

    def __init__(self, product: InnerProduct, channel: Channel) -> None:
        self._product, self._channel = product, channel
        self._diagonal = channel.from_first(product.diagonal())[()]

    def apply(self, primal: Batch) -> Batch:
        return self._product.apply(primal)

    def solve(self, dual: Batch) -> Batch:
        self._channel.begin(f"a Riesz map of shape {np.shape(dual)}")
        return self._channel.from_first(self._channel.together(lambda: self._product.solve(dual)))

    def diagonal(self) -> Value:
        return self._diagonal
