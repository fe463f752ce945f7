"""Abaqus's element types and face numbers."""

import re

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.readers.abaqus.cards import Card
from adjointfem.mesh.readers.raw import Block

# Each family's names, with the number of nodes as the group, and the shape for each such number.
_FAMILIES = {
    r"(?:[A-Z]*C3D|COH3D|SC|CSS)(\d+)": {
        4: "tetrahedron", 10: "tetrahedron", 8: "hexahedron", 20: "hexahedron",
        5: "pyramid", 6: "wedge", 15: "wedge",
    },
    r"(?:CPS|CPEG?|CG?AX|[A-Z]+C2D|[A-Z]+CAX|COH2D|COHAX|M3D|R3D|SFM3D|STRI|DS|S)(\d)": {
        3: "triangle", 6: "triangle", 4: "quadrilateral", 8: "quadrilateral", 9: "quadrilateral",
    },
    r"(?:T[23]D|[A-Z]+C1D|R2D)(\d)": {2: "interval", 3: "interval"},
}  # fmt: skip
_BEAM = re.compile(r"(?:B|PIPE)[23](\d)")
_FACES = {
    "triangle": ("interval", "01 12 20"),
    "quadrilateral": ("interval", "01 12 23 30"),
    "tetrahedron": ("triangle", "012 031 132 230"),
    "hexahedron": ("quadrilateral", "0123 4765 0451 1562 2673 3740"),
}


def element_block(card: Card) -> tuple[str, np.ndarray] | None:
    """The shape, and rows of a label and node labels in VTK's order. None for springs and such."""
    name = card.option("TYPE").upper()
    shape = _shape(name)
    if shape is None:
        return None
    cell_type, width = shape
    numbers = card.numbers(int)
    if len(numbers) % (width + 1):
        raise MeshError(f"Its {name} elements do not all have {width} nodes: is it cut off?")
    table = numbers.reshape(-1, width + 1)
    return cell_type, table[:, [0, 1, 3, 2]] if shape == ("interval", 3) else table


def face_block(block: Block, rows: np.ndarray, face: str, name: str) -> Block | None:
    """The face `face` (S1, or E1 on a shell) of some elements, as the group `name`."""
    number = re.fullmatch(r"[SE]([1-6])", face)
    if not number or block.cell_type not in _FACES:
        return None
    face_type, spellings = _FACES[block.cell_type]
    if int(number[1]) > len(spellings.split()):
        raise MeshError(f"Its surface {name!r} names the face {face} of a {block.cell_type}.")
    corners = list(map(int, spellings.split()[int(number[1]) - 1]))
    return Block(face_type, block.nodes[rows][:, corners], {name: np.arange(len(rows))})


def _shape(name: str) -> tuple[str, int] | None:
    if beam := _BEAM.match(name):
        return "interval", 3 if beam[1] == "2" else 2
    for pattern, shapes in _FAMILIES.items():
        if found := re.match(pattern, name):
            if int(found[1]) not in shapes:
                raise MeshError(f"It has elements of type {name}, which are not supported.")
            return shapes[int(found[1])], int(found[1])
    return None
