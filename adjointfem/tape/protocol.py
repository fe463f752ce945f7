"""What the tape needs to know about the objects that users differentiate."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from adjointfem.tape.block import Batch, Value
from adjointfem.tape.version import Version


class InnerProduct(ABC):
    """A symmetric positive definite matrix M on the values of one space."""

    @abstractmethod
    def apply(self, primal: Batch) -> Batch:
        """M x for each row."""

    @abstractmethod
    def solve(self, dual: Batch) -> Batch:
        """M⁻¹ x for each row: the Riesz map."""

    @abstractmethod
    def diagonal(self) -> Value:
        """The diagonal of M, in the shape of a value."""

    def on(self, space: "ValueSpace") -> "InnerProduct":
        """Itself, as a control's Riesz map. A subclass checks that it fits the control's space."""
        return self


class ValueSpace(ABC):
    """Converts between plain values and users' objects of one kind and shape."""

    shape: tuple[int, ...]

    @abstractmethod
    def unwrap(self, given: Any) -> Value:
        """The checked, immutable value of a point or a direction."""

    def unwrap_dual(self, given: Any) -> Value:
        """The checked, immutable value of an adjoint seed."""
        return self.unwrap(given)

    @abstractmethod
    def primal(self, value: Value) -> Any:
        """A new user's object with this value, and no history."""

    def dual(self, value: Value) -> Any:
        """A new user's object for a derivative with respect to this space."""
        return self.primal(value)

    @abstractmethod
    def inner_product(self, riesz_map: Any) -> InnerProduct:
        """The inner product named "L2", "l2" or "H1", or given as a bilinear form."""


class Taped:
    """A user's object that stands for one version of a value at a time.

    It has no metaclass, because UFL's terminals, which implement it, bring their own.
    """

    __slots__ = ()

    @abstractmethod
    def tape_version(self) -> Version:
        """The version that holds the object's current value. The same one until it is written."""

    @abstractmethod
    def tape_space(self) -> ValueSpace:
        """The space of the object's values."""

    def tape_origin(self) -> tuple[Version, np.ndarray | None]:
        """The version that a control on this object moves, and which entries of it (None: all).

        It differs from ``tape_version`` for a view, such as one field of a mixed function.
        """
        return self.tape_version(), None
