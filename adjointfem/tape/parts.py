"""Some of the entries of a value: how controls and outputs on views join the graph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adjointfem.tape.block import Batches, LinearBlock, State, Value
from adjointfem.tape.protocol import Taped
from adjointfem.tape.version import Version


class Part(NamedTuple):
    """The entries ``indices`` (None: all) of a flattened version, arranged in ``shape``."""

    version: Version
    indices: np.ndarray | None
    shape: tuple[int, ...]

    @classmethod
    def of(cls, taped: Taped) -> "Part":
        """The part that a user's object stands for now."""
        return cls(*taped.tape_origin(), taped.tape_space().shape)

    def recorded_value(self) -> Value:
        """Its value when it was recorded."""
        if self.indices is None:
            return self.version.value
        return Version(Extract(self).evaluate([self.version.value])[0]).value


class Extract(LinearBlock):
    """y = x[indices], for distinct indices."""

    def __init__(self, part: Part) -> None:
        self.indices = np.ravel(part.indices)  # type: ignore[arg-type]
        self.shape = part.shape
        self.whole_shape = np.shape(part.version.value)

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return [np.ravel(inputs[0])[self.indices].reshape(self.shape)[()]]

    def tangent(self, state: State, tangents: Batches) -> Batches:
        (batch,) = tangents
        assert batch is not None
        return [batch.reshape(len(batch), -1)[:, self.indices].reshape(len(batch), *self.shape)]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        (batch,) = adjoints
        assert batch is not None
        whole = np.zeros((len(batch), *self.whole_shape))
        whole.reshape(len(batch), -1)[:, self.indices] = batch.reshape(len(batch), -1)
        return [whole]


class Insert(LinearBlock):
    """y = x₀, except that y[indices] = x₁."""

    def __init__(self, part: Part) -> None:
        self.extract = Extract(part)

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return [self._combine(np.asarray(inputs[0])[None], np.asarray(inputs[1])[None], 1)[0]]

    def tangent(self, state: State, tangents: Batches) -> Batches:
        rows = next(len(batch) for batch in tangents if batch is not None)
        return [self._combine(tangents[0], tangents[1], rows)]

    def adjoint(self, state: State, adjoints: Batches, wanted: Sequence[bool]) -> Batches:
        (batch,) = adjoints
        assert batch is not None
        rest = self._combine(batch, None, len(batch)) if wanted[0] else None
        return [rest, self.extract.tangent(state, adjoints)[0] if wanted[1] else None]

    def _combine(self, whole: np.ndarray | None, part: np.ndarray | None, rows: int) -> np.ndarray:
        result = np.zeros((rows, *self.extract.whole_shape)) if whole is None else whole.copy()
        flat = result.reshape(rows, -1)
        flat[:, self.extract.indices] = 0.0 if part is None else part.reshape(rows, -1)
        return result
