"""Blocks that move entries about, and compute nothing."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from adjointfem.tape.block import Batch, Batches, LinearBlock, State, Value


def take(batch: Batch, positions: np.ndarray) -> Batch:
    """The entries of each flattened row at `positions`."""
    return batch.reshape(len(batch), -1)[:, positions]


def spread(batch: Batch, positions: np.ndarray, shape: tuple[int, ...]) -> Batch:
    """The transpose of `take`: entries taken more than once add up."""
    flat, size = positions.ravel(), math.prod(shape)
    rows = [np.bincount(flat, weights=row.ravel(), minlength=size) for row in batch]
    return np.array(rows, dtype=float).reshape(len(batch), *shape)


class Gather(LinearBlock):
    """y = x[positions], where x is the inputs, flattened and joined end to end.

    Indexing, reshaping, stacking and their kin are all of this kind. x̄[positions] += ȳ.
    """

    def __init__(self, name: str, shapes: Sequence[tuple[int, ...]], positions: np.ndarray) -> None:
        self._name = name
        self._shapes = shapes
        self._positions = positions

    @property
    def name(self) -> str:
        return self._name

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        joined = np.concatenate(inputs, axis=None) if len(inputs) > 1 else inputs[0].ravel()
        return (joined[self._positions],)

    def tangent(self, state: State, tangents: Batches) -> Batches:
        rows = next(len(tangent) for tangent in tangents if tangent is not None)
        parts = [
            np.zeros((rows, math.prod(shape))) if tangent is None else tangent.reshape(rows, -1)
            for tangent, shape in zip(tangents, self._shapes, strict=True)
        ]
        return (take(np.hstack(parts) if len(parts) > 1 else parts[0], self._positions),)

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        ends = np.cumsum([math.prod(shape) for shape in self._shapes])
        joined = spread(adjoints[0], self._positions, (int(ends[-1]),))
        parts = np.split(joined, ends[:-1], axis=1)
        return [
            part.reshape(len(joined), *shape) if needed else None
            for part, shape, needed in zip(parts, self._shapes, wanted, strict=True)
        ]


class Overwrite(LinearBlock):
    """y = x, except that y[targets] = v[sources], in flat positions; no target occurs twice.

    x̄ = ȳ with zeros at the targets, and v̄[sources] += ȳ[targets].
    """

    name = "setitem"

    def __init__(
        self, shapes: Sequence[tuple[int, ...]], targets: np.ndarray, sources: np.ndarray
    ) -> None:
        self._shapes = shapes
        self._targets = targets
        self._sources = sources

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        result = inputs[0].copy(order="K")
        result.flat[self._targets] = inputs[1].ravel()[self._sources]
        return (result,)

    def tangent(self, state: State, tangents: Batches) -> Batches:
        old, new = tangents
        written = 0.0 if new is None else take(new, self._sources)
        if old is None:
            old = np.zeros((len(written), *self._shapes[0]))  # type: ignore[arg-type]
        return (self._write(old, written),)

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        written = take(adjoints[0], self._targets)
        return (
            self._write(adjoints[0], 0.0) if wanted[0] else None,
            spread(written, self._sources, self._shapes[1]) if wanted[1] else None,
        )

    def _write(self, batch: Batch, entries: Batch) -> Batch:
        result = batch.copy(order="C")
        result.reshape(len(batch), -1)[:, self._targets] = entries
        return result


class Pick(LinearBlock):
    """y = x[p(x)] along the last axis, for an ordering p such as argmax or argsort.

    p is found again at each point, and is constant near it.
    """

    def __init__(self, name: str, ordering: Callable[[Value], np.ndarray]) -> None:
        self._name = name
        self._ordering = ordering

    @property
    def name(self) -> str:
        return self._name

    def derivatives_read_input(self, index: int) -> bool:
        return True

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return (inputs[0].ravel()[self._positions(inputs[0])],)

    def tangent(self, state: State, tangents: Batches) -> Batches:
        return (take(tangents[0], self._positions(state.inputs[0])),)

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        (value,) = state.inputs
        return (spread(adjoints[0], self._positions(value), value.shape),)

    def _positions(self, value: Value) -> np.ndarray:
        labels = np.arange(value.size).reshape(value.shape)
        return np.take_along_axis(labels, self._ordering(value), axis=-1)
