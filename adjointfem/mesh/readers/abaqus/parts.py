"""The parts of an Abaqus model, and their assembly into one mesh."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.readers.abaqus.cards import Card
from adjointfem.mesh.readers.abaqus.elements import face_block
from adjointfem.mesh.readers.raw import Block, Labels, RawMesh, groups_by_value

# Sets and surfaces refer to elements as (instance, labels), with None for their own part.
Members = list[tuple[str | None, np.ndarray]]


@dataclass
class Part:
    """Nodes, elements and sets under one numbering. Each row of a table begins with its label.

    `visible` holds the spelling of the sets that become tags. A surface is (name, face, members).
    """

    nodes: list[np.ndarray] = field(default_factory=list)
    elements: list[tuple[str, np.ndarray]] = field(default_factory=list)
    sets: dict[str, Members] = field(default_factory=dict)
    visible: dict[str, str] = field(default_factory=dict)
    surfaces: list[tuple[str, str, Members]] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)

    def place(self, card: Card) -> None:
        """Translate and then rotate the nodes, as an *INSTANCE card says."""
        from scipy.spatial.transform import Rotation

        lines = [np.array(line, dtype=float) for line in card.lines()]
        for points in (table[:, 1:] for table in self.nodes):
            if lines:
                points[:, : len(lines[0])] += lines[0]
            if len(lines) > 1:
                start, axis, angle = lines[1][:3], lines[1][3:6] - lines[1][:3], lines[1][6]
                turn = Rotation.from_rotvec(axis * angle / np.linalg.norm(axis), degrees=True)
                points[:] = start + turn.apply(points - start)

    def add_to(self, raw: RawMesh) -> None:
        nodes = np.concatenate([np.empty((0, 4)), *self.nodes])
        labels = Labels(nodes[:, 0])
        self.blocks = [
            Block(kind, labels.rows(table[:, 1:]) + len(raw.points))
            for kind, table in self.elements
        ]
        raw.blocks += self.blocks
        raw.points = np.concatenate([raw.points, nodes[:, 1:]])

    def find(self, labels: np.ndarray) -> Iterator[tuple[Block, np.ndarray]]:
        """The blocks and rows of some elements. Those of a type that was left out are skipped."""
        if not self.blocks:
            return
        rows = self._element_labels.find(labels)
        rows = rows[rows >= 0]
        starts = np.cumsum([0] + [len(block.nodes) for block in self.blocks])
        for index, own in groups_by_value(np.searchsorted(starts, rows, "right") - 1).items():
            yield self.blocks[index], rows[own] - starts[index]

    @cached_property
    def _element_labels(self) -> Labels:
        return Labels(np.concatenate([table[:, 0] for _, table in self.elements]), "element")


def assembled(parts: dict[str, Part]) -> RawMesh:
    """One mesh, with element sets and surfaces as its groups."""
    raw = RawMesh(np.empty((0, 3)), [])
    meshed = [part for part in parts.values() if part.elements]
    if not meshed:
        raise MeshError("It has no *ELEMENT block of a supported type: is it cut off?")
    if len(meshed) > 1:
        raw.notices.append(f"Its {len(meshed)} parts share no nodes; ties are not read.")
    for part in meshed:
        part.add_to(raw)

    def located(home: Part, members: Members) -> Iterator[tuple[Block, np.ndarray]]:
        for instance, labels in members:
            yield from (home if instance is None else parts[instance]).find(labels)

    faceless = set()
    for part in parts.values():
        for key, name in part.visible.items():
            for block, rows in located(part, part.sets[key]):
                block.groups[name] = np.concatenate([block.groups.get(name, rows[:0]), rows])
        for name, face, members in part.surfaces:
            for block, rows in located(part, members):
                if faces := face_block(block, rows, face, name):
                    raw.blocks.append(faces)
                else:
                    faceless.add(name)
    for name in sorted(faceless):
        raw.notices.append(f"Its surface {name!r} names no faces (S1, ...), and is left out.")
    return raw
