"""Gmsh's MSH files, versions 2.2 and 4.1.

This is the only module that touches meshio's private section readers. Its whole-file reader fails
when only some entities have a group (`Mesh.SaveAll`), loses an entity's second group unless that
has a name, and keeps one group of those that share a name.
"""

import re
from pathlib import Path
from typing import BinaryIO

import numpy as np
from meshio._common import num_nodes_per_cell
from meshio.gmsh import _gmsh22, _gmsh41, gmsh_to_meshio_type
from meshio.gmsh.common import _meshio_to_gmsh_order

from adjointfem.errors import MeshError
from adjointfem.mesh.limits import require_size
from adjointfem.mesh.readers.gmsh_model import note_unsaved_cells
from adjointfem.mesh.readers.gmsh_records import element_runs, node_records
from adjointfem.mesh.readers.meshio_formats import quietly
from adjointfem.mesh.readers.raw import Block, Labels, RawMesh, cell_type_named, groups_by_value

_SECTION = re.compile(rb"\$(?!End)(\w+)[ \t\r]*(?:\n|\Z)")
_NAME = re.compile(r'^[ \t]*(\d)[ \t]+(-?\d+)[ \t]+"?(.*?)"?\s*$', re.MULTILINE)


def read(path: Path) -> RawMesh:
    content = path.read_bytes()
    sections = _sections(content)
    if "MeshFormat" not in sections:
        raise MeshError("It has no $MeshFormat section, so it is not a Gmsh 2.2 or 4.1 file.")
    header = content[sections["MeshFormat"]]
    version, mode, size = (word.decode() for word in header.split()[:3])
    if version != "4.1" and not version.startswith("2"):
        raise MeshError(f"It is in Gmsh's format {version}. Save it as version 4.1 or 2.2.")
    if "PartitionedEntities" in sections:
        raise MeshError("It is partitioned. Save it from Gmsh without partitions.")
    if "ParametricNodes" in sections:
        raise MeshError("It has parametric nodes. Save it with Mesh.SaveParametric = 0.")
    for name in ("Nodes", "Elements"):
        if name not in sections:
            raise MeshError(f"It has no ${name} section: it is cut off, or was never meshed.")
    is_ascii = mode == "0"
    if not is_ascii and header.partition(b"\n")[2][:4] != b"\1\0\0\0":
        raise MeshError("It is binary and not little-endian. Save it from Gmsh as ASCII.")

    with path.open("rb") as file, quietly():
        if version == "4.1":
            raw, labels = _read_version_4(file, sections, is_ascii, int(size))
        else:
            raw, labels = _read_version_2(content, sections, is_ascii)
        if "Periodic" in sections:
            file.seek(sections["Periodic"].start)
            if version == "4.1":
                links = _gmsh41._read_periodic(file, is_ascii, int(size))
            else:
                links = _gmsh22._read_periodic(file)
            pairs = [link[3].astype(np.int64) + 1 for link in links]
            raw.periodic_pairs = labels.find(np.concatenate(pairs)) if pairs else None
    names = content[sections.get("PhysicalNames", slice(0))].decode(errors="replace")
    raw.names = {(int(dim), name): abs(int(tag)) for dim, tag, name in _NAME.findall(names) if name}
    return raw


def _sections(content: bytes) -> dict[str, slice]:
    """Where the body of each section lies."""
    sections: dict[str, slice] = {}
    position = 0
    while opening := _SECTION.search(content, position):
        name, closing = opening[1].decode(), b"$End" + opening[1]
        end = content.find(closing, opening.end())
        if end < 0:
            raise MeshError(f"It is cut off: its ${name} section has no $End{name}.")
        sections.setdefault(name, slice(opening.end(), end))
        position = end + len(closing)
    if content[position:].strip().startswith(b"$"):
        raise MeshError("It is cut off in the heading of a section.")
    return sections


def _read_version_4(
    file: BinaryIO, sections: dict[str, slice], is_ascii: bool, size: int
) -> tuple[RawMesh, Labels]:
    groups: tuple[dict, ...] = ({}, {}, {}, {})
    if "Entities" in sections:
        file.seek(sections["Entities"].start)
        groups = _gmsh41._read_entities(file, is_ascii, size)[0]
    file.seek(sections["Nodes"].start)
    points, tags, _ = _gmsh41._read_nodes(file, is_ascii, size)
    labels = Labels(tags + 1)
    if tags.min() < 0:
        raise MeshError("Its node tags must be positive.")
    require_size(f"A node tag of {tags.max() + 1:,}", int(tags.max()), 8 * int(tags.max()))

    file.seek(sections["Elements"].start)
    announced = np.fromfile(file, f"u{size}", 2, sep=" " if is_ascii else "")[1]
    file.seek(sections["Elements"].start)
    elements, data, _ = _gmsh41._read_elements(file, tags, None, None, is_ascii, size, {})
    if (found := sum(map(len, elements))) < announced:
        raise MeshError(f"Its $Elements section announces {announced} elements and has {found}.")
    raw = RawMesh(points, [], "gmsh")
    for element, entities in zip(elements, data.get("gmsh:geometrical", []), strict=True):
        block = Block(
            cell_type_named(element.type), _meshio_to_gmsh_order(element.type, element.data)
        )
        # The sign of a physical tag only gives an orientation.
        physical = groups[block.dimension].get(entities[0], [])
        block.groups = {abs(int(tag)): np.arange(len(entities)) for tag in physical if tag}
        raw.blocks.append(block)
    note_unsaved_cells(raw, max((d for d in range(4) if groups[d]), default=0))
    return raw, labels


def _read_version_2(
    content: bytes, sections: dict[str, slice], is_ascii: bool
) -> tuple[RawMesh, Labels]:
    tags, points = node_records(content[sections["Nodes"]], is_ascii=is_ascii)
    labels = Labels(tags)
    widths = {code: num_nodes_per_cell[name] for code, name in gmsh_to_meshio_type.items()}
    blocks = [
        Block(
            cell_type_named(gmsh_to_meshio_type[code]),
            labels.rows(nodes),
            groups_by_value(np.abs(physical), untagged=0),
        )
        for code, physical, nodes in element_runs(
            content[sections["Elements"]], widths, is_ascii=is_ascii
        )
    ]
    raw = RawMesh(points, blocks, "gmsh", pairs_need_groups=True)
    cell_tags = {tag for block in raw.blocks_of(raw.dimension) for tag in block.groups}
    raw.repeats_cells = len(cell_tags) > 1
    return raw, labels
