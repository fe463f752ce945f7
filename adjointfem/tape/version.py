"""Immutable, numbered values."""

import itertools

import numpy as np

from adjointfem.tape.block import Value

_numbers = itertools.count()


class Version:
    """One value that a user's object has held. Its number is unique in the process.

    The array is frozen, not copied: whoever makes a version gives the array up.
    """

    __slots__ = ("__weakref__", "number", "value")

    def __init__(self, value: Value) -> None:
        if isinstance(value, np.ndarray):
            value.setflags(write=False)
        self.value = value
        self.number = next(_numbers)
