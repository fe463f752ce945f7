"""The XML of an unstructured grid (.vtu) and of a time series (.pvd)."""

import base64
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO
from xml.etree import ElementTree

import numpy as np

from adjointfem.errors import InputError
from adjointfem.io.paths import draft_of
from adjointfem.io.vtk.cells import LAGRANGE_HEXAHEDRON
from adjointfem.mesh.arrays import chunks

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ENTITIES = {ord(character): f"&#{ord(character)};" for character in "&<>\"'\t\n\r"}
_TYPE_NAMES = {"f": "Float", "i": "Int", "u": "UInt"}
_ROLES = {1: "Scalars", 3: "Vectors", 9: "Tensors"}
_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_SERIES_START = f'{_DECLARATION}<VTKFile type="Collection" version="0.1">\n<Collection>\n'.encode()
_SERIES_END = b"</Collection>\n</VTKFile>\n"


@dataclass
class Grid:
    """Points, blocks of cells with their VTK type, and arrays with a row for each entity."""

    points: np.ndarray
    blocks: list[tuple[int, np.ndarray]]
    point_data: dict[str, np.ndarray] = field(default_factory=dict)
    cell_data: dict[str, np.ndarray] = field(default_factory=dict)
    field_data: dict[str, np.ndarray] = field(default_factory=dict)


def quoted(text: str) -> str:
    if not text or _NOT_IN_XML.search(text):
        raise InputError(
            f"A VTK file cannot hold the name {text!r}, which is empty or has a control "
            "character. Choose another."
        )
    return f'"{text.translate(_ENTITIES)}"'


def write_grid(path: Path, grid: Grid) -> None:
    for name in (*grid.point_data, *grid.cell_data, *grid.field_data):
        quoted(name)
    counts = [len(nodes) for _, nodes in grid.blocks]
    codes = np.repeat(np.array([code for code, _ in grid.blocks], dtype=np.uint8), counts)
    cells = {
        "connectivity": np.concatenate([nodes.ravel() for _, nodes in grid.blocks]),
        "offsets": np.repeat([nodes.shape[1] for _, nodes in grid.blocks], counts).cumsum(),
        "types": codes,
    }
    # VTK reorders the hexahedra of older files; other readers refuse the newer version.
    version = "2.2" if grid.blocks[0][0] == LAGRANGE_HEXAHEDRON else "1.0"
    with draft_of(path).open("wb") as file:
        file.write(
            f'{_DECLARATION}<VTKFile type="UnstructuredGrid" version="{version}" '
            'byte_order="LittleEndian" header_type="UInt64">\n<UnstructuredGrid>\n'.encode()
        )
        _write_section(file, "FieldData", grid.field_data)
        sizes = f'NumberOfPoints="{len(grid.points)}" NumberOfCells="{len(codes)}"'
        file.write(f"<Piece {sizes}>\n".encode())
        _write_section(file, "Points", {"Points": grid.points})
        _write_section(file, "Cells", cells)
        _write_section(file, "PointData", grid.point_data, _active(grid.point_data))
        _write_section(file, "CellData", grid.cell_data, _active(grid.cell_data))
        file.write(b"</Piece>\n</UnstructuredGrid>\n</VTKFile>\n")
    draft_of(path).replace(path)


def _active(arrays: dict[str, np.ndarray]) -> str:
    """Marks the first scalar, vector and tensor as those that a viewer shows."""
    first = {_components(array): name for name, array in reversed(arrays.items())}
    return "".join(f" {role}={quoted(first[n])}" for n, role in _ROLES.items() if n in first)


def _components(array: np.ndarray) -> int:
    return array.shape[1] if array.ndim == 2 else 1


def _write_section(file: BinaryIO, tag: str, arrays: dict[str, np.ndarray], more: str = "") -> None:
    if not arrays:
        return
    file.write(f"<{tag}{more}>\n".encode())
    for name, array in arrays.items():
        kind = f"{_TYPE_NAMES[array.dtype.kind]}{8 * array.itemsize}"
        sizes = f' NumberOfComponents="{_components(array)}"' * (_components(array) > 1)
        sizes += f' NumberOfTuples="{len(array)}"' * (tag == "FieldData")
        file.write(f'<DataArray type="{kind}" Name={quoted(name)}{sizes} format="binary">'.encode())
        content = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel().view(np.uint8)
        # Base64 runs on unbroken over pieces whose lengths are multiples of 3.
        file.write(base64.b64encode(len(content).to_bytes(8, "little") + content[:1].tobytes()))
        for part in chunks(len(content) - 1, 3 << 18):
            file.write(base64.b64encode(content[1:][part].data))
        file.write(b"</DataArray>\n")
    file.write(f"</{tag}>\n".encode())


def read_series(path: Path) -> list[dict[str, str]]:
    """The attributes of each data set that a .pvd file lists."""
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError):
        root = None
    if root is None or root.get("type") != "Collection":
        raise InputError(
            f"{path} is not a complete VTK collection, so nothing can be appended to it. Choose "
            "another name, or mode='w' to replace it."
        )
    return [entry.attrib for entry in root.iter("DataSet")]


def write_series(path: Path, entries: list[dict[str, str]]) -> None:
    draft_of(path).write_bytes(_SERIES_START + b"".join(map(_entry, entries)) + _SERIES_END)
    draft_of(path).replace(path)


def extend_series(path: Path, entry: dict[str, str]) -> None:
    """One small write to a file from ``write_series``, which is valid before it and after it."""
    with path.open("r+b") as file:
        file.seek(-len(_SERIES_END), os.SEEK_END)
        file.write(_entry(entry) + _SERIES_END)


def _entry(attributes: dict[str, str]) -> bytes:
    return ElementTree.tostring(ElementTree.Element("DataSet", attributes)) + b"\n"
