"""Abaqus input decks: parts, instances, element sets and surfaces.

meshio keeps only a deck's last *NODE block, and knows neither instances nor surfaces.
"""

import copy
import re
from pathlib import Path

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.readers.abaqus.cards import Card, read_cards
from adjointfem.mesh.readers.abaqus.elements import element_block
from adjointfem.mesh.readers.abaqus.parts import Members, Part, assembled
from adjointfem.mesh.readers.raw import RawMesh

_GENERATORS = ("NGEN", "NFILL", "NCOPY", "NMAP", "ELGEN", "ELCOPY")


def read(path: Path) -> RawMesh:
    deck = Deck()
    for card in read_cards(path):
        deck.take(card)
    if deck.open_sections:
        raise MeshError(f"It is cut off: a *{deck.open_sections[-1]} has no matching *END line.")
    raw = assembled({"": deck.top, **(deck.instances or deck.parts)})
    if deck.skipped_types:
        raw.notices.append(f"Its elements of type {', '.join(deck.skipped_types)} are left out.")
    # Nothing marks the end of a deck, but one cut among its elements has nodes to spare.
    if card.keyword == "ELEMENT":
        used = np.unique(np.concatenate([block.nodes.ravel() for block in raw.blocks]))
        if spare := len(raw.points) - len(used):
            sign = f"it ends among its elements, and no element uses {spare} of its nodes."
            if not card.data.endswith("\n"):
                raise MeshError(f"It is cut off: {sign}")
            raw.notices.append(f"It may be cut off: {sign}")
    return raw


class Deck:
    """The cards read so far. Abaqus ignores the case of names, so keys are in upper case."""

    def __init__(self) -> None:
        self.top = self.current = Part()
        self.parts: dict[str, Part] = {}
        self.instances: dict[str, Part] = {}
        self.open_sections: list[str] = []
        self.skipped_types: dict[str, None] = {}

    def take(self, card: Card) -> None:
        if card.keyword in ("PART", "ASSEMBLY", "INSTANCE"):
            self.open_sections.append(card.keyword)
        match card.keyword:
            case "PART":
                self.current = self.parts[card.option("NAME").upper()] = Part()
            case "INSTANCE":
                if (name := card.option("PART")).upper() not in self.parts:
                    raise MeshError(f"An instance refers to the part {name!r}, which it lacks.")
                # An independent instance lists its own nodes, so it is placed when it ends.
                self.current = copy.deepcopy(self.parts[name.upper()])
                self.instance_card = card
            case "END PART" | "END ASSEMBLY" | "END INSTANCE":
                if self.open_sections.pop() == "INSTANCE":
                    name = self.instance_card.option("NAME").upper()
                    self.current.place(self.instance_card)
                    self.instances[name] = self.current
                self.current = self.top
            case "NODE":
                self.current.nodes.append(_node_table(card))
            case "ELEMENT":
                self._take_elements(card)
            case "ELSET":
                self._add_to_set(card, self._set_members(card))
            case "SURFACE" if card.options.get("TYPE", "ELEMENT").upper() == "ELEMENT":
                for word, *face in card.lines():
                    entry = card.option("NAME"), "".join(face[:1]).upper(), self._members(word)
                    self.current.surfaces.append(entry)
            case keyword if keyword in _GENERATORS or (keyword == "SYSTEM" and card.lines()):
                raise MeshError(f"*{keyword} is not supported. Export explicit nodes and elements.")

    def _take_elements(self, card: Card) -> None:
        block = element_block(card)
        if block is None:
            self.skipped_types[card.option("TYPE")] = None
            self._add_to_set(card, [])
        else:
            self.current.elements.append(block)
            self._add_to_set(card, [(None, block[1][:, 0])])

    def _add_to_set(self, card: Card, members: Members) -> None:
        if name := card.options.get("ELSET"):
            self.current.sets.setdefault(name.upper(), []).extend(members)
            if "INTERNAL" not in card.options:
                self.current.visible.setdefault(name.upper(), name)

    def _set_members(self, card: Card) -> Members:
        instance = card.options.get("INSTANCE", "").upper() or None
        if "GENERATE" in card.options:
            ranges = [[*map(int, line), 1] for line in card.lines()]
            return [
                (instance, np.arange(first, last + 1, step)) for first, last, step, *_ in ranges
            ]
        if not re.search(r"[^\d\s,]", card.data):
            return [(instance, card.numbers(int))]
        prefix = f"{instance}." if instance else ""
        return [
            pair for line in card.lines() for word in line for pair in self._members(prefix + word)
        ]

    def _members(self, word: str) -> Members:
        """The elements that a label or a set's name stands for, perhaps after `instance.`."""
        key = word.replace('"', "").upper()
        instance, _, rest = key.partition(".")
        inside = key not in self.current.sets and instance in self.instances
        part, key = (self.instances[instance], rest) if inside else (self.current, key)
        if not key.isdigit() and key not in part.sets:
            raise MeshError(f"It refers to the element set {word!r}, which it does not define.")
        members: Members = [(None, np.array([int(key)]))] if key.isdigit() else part.sets[key]
        return [(instance if inside else owner, labels) for owner, labels in members]


def _node_table(card: Card) -> np.ndarray:
    """Rows of label, x, y and z. A deck may leave out trailing zeros, or append a normal."""
    if card.options.get("SYSTEM", "R").upper() != "R":
        raise MeshError("Nodes in cylindrical or spherical coordinates are not supported.")
    lines = [line.rstrip(", \t") for line in card.data.splitlines() if line.strip(", \t")]
    widths = {line.count(",") + 1 for line in lines}
    numbers = card.numbers(float)
    if len(widths) == 1 and len(numbers) == len(lines) * (width := widths.pop()):
        table = numbers.reshape(-1, width)[:, :4]
        return np.pad(table, ((0, 0), (0, 4 - table.shape[1])))
    rows = [[*line.upper().replace("D", "E").split(","), "", "", ""][:4] for line in lines]
    return np.array([[float(word.strip() or 0) for word in row] for row in rows]).reshape(-1, 4)
