"""What the solvers may know about the meaning of the unknowns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Field:
    """A contiguous range of unknowns with one unit; ``block_size`` components are interleaved."""

    start: int
    stop: int
    block_size: int = 1
    degree: int = 1


def _no_coordinates(index: int) -> None:
    return None


@dataclass(frozen=True, eq=False)
class Layout:
    """Hints about a system.

    ``dimension`` is that of the mesh. ``coordinates(i)`` gives the nodes of field ``i``, or None if
    they are unknown. The rows and columns of the ``constrained`` unknowns hold only a 1 on
    the diagonal.
    """

    dimension: int
    fields: tuple[Field, ...]
    coordinates: Callable[[int], np.ndarray | None] = _no_coordinates
    constrained: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))

    @cached_property
    def free(self) -> np.ndarray:
        """A mask of the unknowns that are not constrained."""
        mask = np.ones(self.fields[-1].stop, bool)
        mask[self.constrained] = False
        return mask

    @cached_property
    def slices(self) -> tuple[slice, ...]:
        """The range of each field."""
        return tuple(slice(field.start, field.stop) for field in self.fields)

    def positions(self) -> np.ndarray:
        """Where each unknown sits. Without coordinates, its place in its field stands in."""
        parts = []
        for index, own in enumerate(self.fields):
            nodes = self.coordinates(index)
            if nodes is None:
                nodes = np.linspace(0, 1, (own.stop - own.start) // own.block_size)[:, None]
            parts.append(nodes.repeat(own.block_size, axis=0))
        return np.concatenate(parts)

    def constants(self) -> np.ndarray:
        """One row for each component of each field: 1 on its free unknowns, 0 elsewhere."""
        components = [
            slice(field.start + offset, field.stop, field.block_size)
            for field in self.fields
            for offset in range(field.block_size)
        ]
        modes = np.zeros((len(components), len(self.free)))
        for mode, component in zip(modes, components, strict=True):
            mode[component] = self.free[component]
        return modes

    def rigid_motions(self) -> np.ndarray:
        """The constants and, for a single field of displacements, the rotations."""
        modes = list(self.constants())
        size = self.fields[0].block_size
        nodes = self.coordinates(0) if len(self.fields) == 1 and size > 1 else None
        if nodes is not None and nodes.shape[1] == size:
            nodes = nodes - nodes.mean(axis=0)
            nodes /= np.abs(nodes).max()
            for first, second in zip(*np.triu_indices(size, 1), strict=True):
                rotation = np.zeros_like(nodes)
                rotation[:, first], rotation[:, second] = -nodes[:, second], nodes[:, first]
                modes.append(rotation.ravel() * self.free)
        return np.array(modes)
