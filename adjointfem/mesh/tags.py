"""Numbered and named groups of facets or cells."""

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.arrays import frozen


@dataclass(frozen=True, eq=False)
class Tags:
    """Groups of entities, which may overlap. `kind` ("facet" or "cell") is for messages.

    `members` maps a number to its sorted entity numbers, and `names` maps a name to a number.
    """

    members: dict[int, np.ndarray] = field(default_factory=dict)
    names: dict[str, int] = field(default_factory=dict)
    kind: str = "facet"

    def __post_init__(self) -> None:
        members = {int(tag): frozen(self.members[tag]) for tag in sorted(self.members)}
        object.__setattr__(self, "members", members)

    def number(self, tag: int | str) -> int:
        """The number of a group that exists."""
        number = self.names.get(tag) if isinstance(tag, str) else self._checked(tag)
        if number is None or number not in self.members:
            raise MeshError(f"No {self.kind} has the tag {tag!r}. {self._listing()}")
        return number

    def lookup(self, tag: int | str) -> np.ndarray:
        """The sorted entities of a group, given by number or by name."""
        return self.members[self.number(tag)]

    def with_members(self, tag: int | str, entities: Any) -> "Tags":
        """A copy in which the group `tag` holds exactly `entities`. A new name gets a number."""
        names = dict(self.names)
        if isinstance(tag, str):
            number = names.setdefault(tag, max([0, *self.members, *names.values()]) + 1)
        else:
            number = self._checked(tag)
        return replace(self, members={**self.members, number: np.unique(entities)}, names=names)

    def _checked(self, tag: Any) -> int:
        if isinstance(tag, bool) or not isinstance(tag, Integral):
            raise MeshError(f"A {self.kind} tag is an integer or a name, not {tag!r}.")
        return int(tag)

    def _listing(self) -> str:
        if not self.members:
            return f"The mesh has no {self.kind} tags; add some with mark_{self.kind}s."
        labels = {number: str(number) for number in self.members}
        for name, number in self.names.items():
            labels[number] += f" ({name!r})"
        return f"The {self.kind} tags present are {', '.join(labels.values())}."
