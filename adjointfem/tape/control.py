"""The values with respect to which a functional is differentiated."""

from collections.abc import Sequence
from typing import Any

from adjointfem.errors import InputError
from adjointfem.tape.block import Value
from adjointfem.tape.lookup import latest_value, next_moment
from adjointfem.tape.parts import Part
from adjointfem.tape.protocol import InnerProduct, Taped

_RIESZ_MAPS = ("L2", "l2", "H1")


class Control:
    """The value that ``control`` has now, wherever the tape uses it.

    ``riesz_map`` is the inner product that turns derivatives into gradients: "L2", "l2", "H1", a
    bilinear form or a prior.
    """

    def __init__(self, control: Any, riesz_map: Any = "L2") -> None:
        if not isinstance(control, Taped):
            raise InputError(
                f"A Control needs a Function, Constant, AdjFloat or AdjArray, not the "
                f"{type(control).__name__} {control!r}. Wrap a plain number or array in AdjFloat "
                "or AdjArray before the model uses it."
            )
        if isinstance(riesz_map, str) and riesz_map not in _RIESZ_MAPS:
            raise InputError(
                f"riesz_map={riesz_map!r} is unknown. Use one of {_RIESZ_MAPS} or a bilinear form."
            )
        self.control: Any = control
        self.riesz_map = "L2" if riesz_map is None else riesz_map
        self.space = control.tape_space()
        self.part = Part.of(control)
        self._updated: Value = None
        self._updated_at = -1
        self._inner_product: InnerProduct | None = None

    def __repr__(self) -> str:
        return f"Control({self.control!r})"

    def initial_value(self) -> Value:
        """The plain value at which a functional made now starts."""
        return self.part.recorded_value() if self._updated is None else self._updated

    def inner_product(self) -> InnerProduct:
        """The inner product of the Riesz map."""
        if isinstance(self.riesz_map, InnerProduct):
            return self.riesz_map.on(self.space)
        if self._inner_product is None:
            self._inner_product = self.space.inner_product(self.riesz_map)
        return self._inner_product

    def tape_value(self) -> Any:
        """The value at the point evaluated last by any functional on the tape."""
        value = latest_value(self.part, self._updated_at)
        return self.space.primal(self.initial_value() if value is None else value)

    def update(self, value: Any) -> None:
        """Let functionals that are made from now on start at this value."""
        self._updated, self._updated_at = self.space.unwrap(value), next_moment()


class ControlList(list[Control]):
    """Controls that remember whether the user gave a list of them or a single one."""

    def __init__(self, controls: Control | Sequence[Control], role: str = "control") -> None:
        self.role = role
        self.listed: bool = getattr(controls, "listed", isinstance(controls, list | tuple))
        super().__init__(controls if isinstance(controls, list | tuple) else [controls])  # type: ignore[list-item]
        for control in self:
            if not isinstance(control, Control):
                raise InputError(
                    f"Each {role} must be a Control, not the {type(control).__name__} "
                    f"{control!r}. Write Control(m)."
                )

    def names(self) -> list[str]:
        """What messages call each."""
        return [f"{self.role} {index}" for index in range(len(self))]

    def delist(self, items: Sequence[Any]) -> Any:
        """One item for each control, in the way the controls were given."""
        return list(items) if self.listed else items[0]

    def unwrap(self, given: Any) -> list[Value]:
        """The plain values of a point or a direction: one item for each control."""
        is_list = isinstance(given, list | tuple)
        if len(self) == 1 and not (is_list and len(given) == 1 and self._holds_item(given)):
            given = [given]
        elif not (is_list or _depth(given)) or len(given) != len(self):
            count = len(given) if is_list else f"one {type(given).__name__}"
            raise InputError(
                f"There are {len(self)} {self.role}s, so a list of {len(self)} values is needed, "
                f"not {count}."
            )
        return [control.space.unwrap(item) for control, item in zip(self, given, strict=True)]

    def _holds_item(self, single: Sequence[Any]) -> bool:
        """Whether a list of length one wraps the value, rather than being the value."""
        shape = self[0].space.shape
        return shape[:1] != (1,) or isinstance(single[0], Taped) or _depth(single) > len(shape)


def _depth(nested: Any) -> int:
    if isinstance(nested, list | tuple):
        return 1 + (_depth(nested[0]) if nested else 0)
    return len(getattr(nested, "shape", ()))
