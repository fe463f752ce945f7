"""What functions and cofunctions have in common: an array of dofs with a history."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from adjointfem.blocks.indexing import Take
from adjointfem.errors import InputError
from adjointfem.model.display import field_table
from adjointfem.model.operation import Derived, taped
from adjointfem.model.space import FunctionSpace
from adjointfem.model.storage import OwnStorage, Storage, ViewStorage
from adjointfem.tape.copy import Copy
from adjointfem.tape.numbers import AdjArray, wrap
from adjointfem.tape.protocol import Taped, ValueSpace
from adjointfem.tape.recording import record
from adjointfem.tape.version import Version


class FieldArrays(tuple):  # type: ignore[type-arg]
    """The arrays of a mixed function, one for each field."""

    flat: np.ndarray

    def ravel(self) -> np.ndarray:
        """All the dofs, field after field."""
        return self.flat


class Dat:
    """The dofs as NumPy arrays, with a row for each node. What is done with them is not taped."""

    def __init__(self, storage: Storage, space: FunctionSpace) -> None:
        self._storage = storage
        self._space = space

    @property
    def data(self) -> Any:
        """Writable. What is written is fresh data, which depends on no control."""
        return self._shaped(self._storage.writable())

    @data.setter
    def data(self, values: Any) -> None:
        self.data[...] = values

    @property
    def data_ro(self) -> Any:
        """Read-only: the values as they are now."""
        return self._shaped(self._storage.readable())

    data_wo = data_with_halos = data
    data_ro_with_halos = data_ro

    def _shaped(self, flat: np.ndarray) -> Any:
        space = self._space
        if not space.is_mixed:
            return flat.reshape(space.data_shape)
        arrays = FieldArrays(flat[part.dofs_in_parent].reshape(part.data_shape) for part in space)
        arrays.flat = flat[:]
        return arrays


class DiscreteField(Taped):
    """``space`` is the primal space, also for a cofunction."""

    def _set_up(self, space: FunctionSpace, values: Any, name: str) -> None:
        self.space = space
        self._name = name
        self.storage: Storage = OwnStorage(Version(space.zeros))
        if isinstance(values, Version):
            self.storage = OwnStorage(values)
        elif isinstance(values, Derived):
            self.storage = OwnStorage(values.tape_version(), values)
        elif isinstance(values, OwnStorage | ViewStorage):
            self.storage = values
        elif values is not None:
            self.assign(values)

    def _on(self, space: FunctionSpace, values: Any, name: str) -> Self:
        raise NotImplementedError

    def tape_version(self) -> Version:
        return self.storage.tape_version()

    def tape_origin(self) -> tuple[Version, np.ndarray | None]:
        return self.storage.origin()

    def tape_space(self) -> ValueSpace:
        from adjointfem.model.values import value_space

        return value_space(self)

    def _repr_html_(self) -> str:
        return field_table(self)

    def function_space(self) -> Any:
        return self.ufl_function_space()  # type: ignore[attr-defined]

    def name(self) -> str:
        return self._name

    def rename(self, name: str | None = None, label: str | None = None) -> None:
        self._name = self._name if name is None else str(name)

    @property
    def dat(self) -> Dat:
        return Dat(self.storage, self.space)

    def sub(self, index: int) -> Self:
        """A view of one field of a mixed function, or of one component of a vector."""
        part = self.space.sub(index)
        if part is self.space:
            return self
        if part.index not in self._views:
            storage = ViewStorage(
                self.storage, part.dofs_in_parent, self.space.dim(), part.selection
            )
            self._views[part.index] = self._on(part, storage, f"{self._name}[{part.index}]")
        return self._views[part.index]  # type: ignore[no-any-return]

    @cached_property
    def _views(self) -> dict[Any, Any]:
        return {}

    @property
    def subfunctions(self) -> tuple[Self, ...]:
        """Views of the fields of a mixed function."""
        return tuple(map(self.sub, range(len(self.space)))) if self.space.is_mixed else (self,)

    @taped
    def copy(self, deepcopy: bool = False) -> Self:
        """With ``deepcopy``, an independent copy; without, a second name for the same values."""
        values = record(Copy(), [self.tape_version()])[0] if deepcopy else self.storage
        return self._on(self.space, values, self._name)

    def __deepcopy__(self, memo: Any) -> Self:
        return self.copy(deepcopy=True)

    @taped
    def assign(self, expr: Any, subset: None = None) -> Self:
        """Set the dofs from a number, an array, or a nodewise expression in this space's fields."""
        from adjointfem.model.assignment import assigned

        if subset is not None:
            raise InputError("assign takes no subset. Use DirichletBC(V, value, where).apply(u).")
        self.storage.write(assigned(self, expr))
        return self

    def zero(self) -> Self:
        return self.assign(0)

    def as_array(self) -> AdjArray:
        """The dofs as a taped array, shaped as ``dat.data``. ``assign`` is the way back."""
        space = self.space
        block = Take(slice(None), (space.dim(),), space.data_shape)
        return wrap(record(block, [self.tape_version()])[0])  # type: ignore[return-value]

    def _addend(self, other: Any) -> Any:
        is_field = isinstance(other, DiscreteField) and other.space.matches(self.space)
        return other if is_field else self._on(self.space, other, "addend")

    def __iadd__(self, other: Any) -> Self:
        return self.assign(self + self._addend(other))  # type: ignore[operator]

    def __isub__(self, other: Any) -> Self:
        return self.assign(self - self._addend(other))  # type: ignore[operator]

    def __imul__(self, other: Any) -> Self:
        return self.assign(other * self)

    def __itruediv__(self, other: Any) -> Self:
        return self.assign((1 / other) * self)
