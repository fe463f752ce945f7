"""What a file says, before it is checked."""

import re
from dataclasses import dataclass, field

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.reference import DIMENSIONS

_DIMENSIONS = DIMENSIONS | {"vertex": 0, "polygon": 2, "wedge": 3, "pyramid": 3, "polyhedron": 3}
_ALIASES = {
    "point": "vertex",
    "line": "interval",
    "curve": "interval",
    "quad": "quadrilateral",
    "tetra": "tetrahedron",
    "prism": "wedge",
}


@dataclass
class Block:
    """Elements of one kind: rows of 0-based points, and the rows in each numbered or named group.

    The corners come first in each row, in cyclic order.
    """

    cell_type: str
    nodes: np.ndarray
    groups: dict[int | str, np.ndarray] = field(default_factory=dict)

    @property
    def dimension(self) -> int:
        return _DIMENSIONS[self.cell_type]


@dataclass
class RawMesh:
    """Points and elements of any dimension, with higher-order nodes as `convention` orders them.

    `names` maps a dimension and a name to a group's number. `repeats_cells` says that the format
    lists a cell again for each further group, and `pairs_need_groups` that it omits the
    periodic pairs of sides without a group. `notices` are passed on to the user.
    """

    points: np.ndarray
    blocks: list[Block]
    convention: str = "vtk"
    names: dict[tuple[int, str], int] = field(default_factory=dict)
    periodic_pairs: np.ndarray | None = None
    repeats_cells: bool = False
    pairs_need_groups: bool = False
    notices: list[str] = field(default_factory=list)

    @property
    def dimension(self) -> int:
        return max((block.dimension for block in self.blocks if len(block.nodes)), default=0)

    def blocks_of(self, dimension: int) -> list[Block]:
        return [block for block in self.blocks if block.dimension == dimension and len(block.nodes)]


def cell_type_named(name: str) -> str:
    """Our name for what meshio ("tetra10") or Gmsh ("Tetrahedron 10") calls an element."""
    stem = re.split(r"[\d ]", name.lower().removeprefix("vtk_lagrange_"))[0]
    stem = _ALIASES.get(stem, stem)
    if stem not in _DIMENSIONS:
        raise MeshError(f"It has cells of type {name!r}, which are not supported.")
    return stem


def groups_by_value(values: np.ndarray, *, untagged: int | None = None) -> dict:
    """The rows that hold each value, without `untagged` and the huge values that mean "unset"."""
    order = np.argsort(values, kind="stable")
    tags, starts = np.unique(values[order], return_index=True)
    groups = zip(map(int, tags), np.split(order, starts[1:]), strict=False)
    return {tag: rows for tag, rows in groups if tag != untagged and abs(tag) < 2**31 - 1}


class Labels:
    """Finds rows by the labels that a file gives them, which may be sparse and unordered."""

    def __init__(self, labels: np.ndarray, kind: str = "node") -> None:
        self._kind = kind
        self._order = np.argsort(labels, kind="stable")
        self._sorted = labels[self._order].astype(np.int64)
        if not len(labels):
            raise MeshError(f"It lists no {kind}s.")
        if (repeated := self._sorted[1:][np.diff(self._sorted) == 0]).size:
            raise MeshError(f"It defines {kind} {repeated[0]} twice.")

    def find(self, labels: np.ndarray) -> np.ndarray:
        """The row of each label, or -1."""
        labels = labels.astype(np.int64, copy=False)
        if self._sorted[-1] - self._sorted[0] == len(self._sorted) - 1:
            places = labels - self._sorted[0]
        else:
            places = np.searchsorted(self._sorted, labels)
        found = self._sorted.take(places, mode="clip") == labels
        return np.where(found, self._order.take(places, mode="clip"), -1)

    def rows(self, labels: np.ndarray) -> np.ndarray:
        """The row of each label, all of which must exist."""
        rows = self.find(labels)
        if (rows < 0).any():
            raise MeshError(f"It refers to {self._kind} {labels[rows < 0][0]}, which it lacks.")
        return rows
