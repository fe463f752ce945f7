"""VTU, legacy VTK and Medit files through meshio, and its cell data as tags."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory

import meshio
import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.readers.raw import Block, RawMesh, cell_type_named, groups_by_value
from adjointfem.mesh.reference import CYCLIC_CORNERS

# Patterns for the names of cell arrays. The earlier a name's pattern, the likelier it holds tags.
_TAG_NAMES = (
    "physical",
    "medit:ref",
    "name_to_read",
    "cellentityids",
    "tag|mark",
    "^mat|material|attrib",
    "domain|region|bound|facet|label",
)
_NOT_TAGS = re.compile("geometrical|ghost|original|global|partition|rank|proc|degrees|^skfem:")
_UNTAGGED = {"gmsh:physical": 0, "CellEntityIds": -1}
_MOST_UNNAMED_TAGS = 1000

_MEDIT_WIDTHS = {
    "Edges": 3, "Triangles": 4, "Quadrilaterals": 5, "Tetrahedra": 5,
    "Prisms": 7, "Pyramids": 6, "Hexahedra": 9, "Hexaedra": 9,
}  # fmt: skip


def read_vtu(path: Path) -> RawMesh:
    content = path.read_bytes()
    markup = content.partition(b"<AppendedData")[0]
    if b"<VTKFile" in markup and b"</VTKFile>" not in content[-4096:]:
        raise MeshError("It is cut off: it does not end with </VTKFile>.")
    if markup.count(b"<Piece") > 1:
        raise MeshError("It has several pieces. Merge them (ParaView's Clean to Grid) and save.")
    # meshio refuses version 2, whose one change that matters here is in Lagrange hexahedra.
    relabelled, recent = re.subn(
        rb"""(<VTKFile[^>]*\sversion=["'])2\.\d""", rb"\g<1>1.0", content, count=1
    )
    mesh = _read_copy(meshio.vtu.read, relabelled) if recent else read_with(meshio.vtu.read, path)
    if not re.search(rb"""<VTKFile[^>]*\sversion=["']2\.[1-9]""", markup):
        _swap_last_hexahedron_edges(mesh)
    return from_meshio(mesh)


def read_vtk(path: Path) -> RawMesh:
    content = path.read_bytes()
    mesh = read_with(meshio.vtk.read, path)
    announced = re.search(rb"\nCELL_TYPES\s+(\d+)", content)
    found = sum(map(len, mesh.cells))
    if announced and int(announced[1]) != found:
        raise MeshError(f"It is cut off: it announces {int(announced[1])} cells and has {found}.")
    return from_meshio(mesh)


def read_medit_binary(path: Path) -> RawMesh:
    return from_meshio(_read_copy(meshio.medit.read, path.read_bytes(), ".meshb"))


def read_medit(path: Path) -> RawMesh:
    """meshio stops at keywords and layouts that it does not know, so it gets a tidy copy."""
    text = re.sub("#.*", "", path.read_text(encoding="utf-8-sig", errors="replace"))
    parts = re.split(r"\n[ \t]*([A-Za-z]{3}\w*)", "\n" + text)
    sections = list(zip(parts[1::2], parts[2::2], strict=True))
    if not sections or sections[0][0] != "MeshVersionFormatted":
        raise MeshError("It does not begin with MeshVersionFormatted, so it is not a Medit file.")
    tidy = ["MeshVersionFormatted 2"]
    for keyword, body in sections:
        if re.fullmatch(r"(Edges|Triangles|Quadrilaterals|Tetrahedra|Hexahedra)[PQ]\d", keyword):
            raise MeshError(
                f"Medit's curved cells ({keyword}) are not supported. Use Gmsh's format."
            )
        if keyword in ("Dimension", "Vertices", *_MEDIT_WIDTHS):
            tidy += [keyword, *body.split(maxsplit=1)]
    last, body = sections[-1]
    ended = any(keyword.lower() == "end" for keyword, _ in sections)
    if not ended:
        words = body.split()
        whole = last in _MEDIT_WIDTHS and words and int(words[0]) * _MEDIT_WIDTHS[last] < len(words)
        if not (whole and text.endswith("\n")):
            raise MeshError(f"It is cut off in its {last} section.")
    tidy_text = "\n".join(part.strip() for part in [*tidy, "End"]) + "\n"
    raw = from_meshio(_read_copy(meshio.medit.read, tidy_text.encode()))
    if not ended:
        raw.notices.append(f"It has no End keyword, so it may be cut off after its {last}.")
    return raw


@contextmanager
def quietly() -> Iterator[None]:
    """Silence meshio, which only prints when it skips cells or runs off the end of a file."""
    with redirect_stderr(io.StringIO()) as printed:
        yield
    text = " ".join(printed.getvalue().split())
    if skipped := re.search(r"cannot handle \((.*?)\)", text):
        raise MeshError(f"It has cells that are not supported (VTK's {skipped[1]}).")
    if "End-of-file" in text or "not closed" in text:
        raise MeshError("It is cut off or damaged: a section is shorter than it announces.")


def read_with(reader: Callable, source: object) -> meshio.Mesh:
    with quietly():
        return reader(source)


def from_meshio(mesh: meshio.Mesh) -> RawMesh:
    """The blocks, with the cell array that looks most like tags as their groups."""
    raw = RawMesh(mesh.points, [_block(cells) for cells in mesh.cells])
    name = _tag_array(mesh.cell_data, raw.notices)
    if name is not None:
        for block, values in zip(raw.blocks, mesh.cell_data[name], strict=True):
            block.groups = groups_by_value(values.ravel(), untagged=_UNTAGGED.get(name))
    for group, entry in mesh.field_data.items():
        if np.shape(entry) == (2,) and np.asarray(entry).dtype.kind in "iu":
            raw.names[int(entry[1]), group] = int(entry[0])
    return raw


def _read_copy(reader: Callable, content: bytes, suffix: str = "") -> meshio.Mesh:
    with TemporaryDirectory() as folder:
        copy = Path(folder, f"copy{suffix}")
        copy.write_bytes(content)
        return read_with(reader, copy)


def _block(cells: meshio.CellBlock) -> Block:
    if cells.type.startswith("polyhedron"):
        raise MeshError("It has polyhedra. Mesh with tetrahedra or with hexahedra alone.")
    nodes = cells.data.astype(np.int64).reshape(len(cells), -1 if len(cells) else 0)
    if cells.type == "pixel":
        return Block("quadrilateral", nodes[:, CYCLIC_CORNERS["quadrilateral"]])
    if cells.type == "polygon":
        return Block({3: "triangle", 4: "quadrilateral"}.get(nodes.shape[1], "polygon"), nodes)
    return Block(cell_type_named(cells.type), nodes)


def _swap_last_hexahedron_edges(mesh: meshio.Mesh) -> None:
    """Before version 2.1 of the format, a Lagrange hexahedron listed its edge 11 before edge 10."""
    for cells in mesh.cells:
        if cells.type == "VTK_LAGRANGE_HEXAHEDRON":
            per_edge = round(cells.data.shape[1] ** (1 / 3)) - 2
            edges = slice(8 + 10 * per_edge, 8 + 12 * per_edge)
            cells.data[:, edges] = np.roll(cells.data[:, edges], per_edge, axis=1)


def _tag_array(cell_data: dict[str, list[np.ndarray]], notices: list[str]) -> str | None:
    ranks = {}
    for name, blocks in cell_data.items():
        if _NOT_TAGS.search(name.lower()) or not blocks or any(b.size != len(b) for b in blocks):
            continue
        values = np.concatenate([block.ravel() for block in blocks])
        hints = [rank for rank, hint in enumerate(_TAG_NAMES) if re.search(hint, name.lower())]
        if hints and np.isfinite(values).all() and (values == np.round(values)).all():
            ranks[name] = hints[0]
        elif values.dtype.kind in "iu" and len(np.unique(values)) <= _MOST_UNNAMED_TAGS:
            ranks[name] = len(_TAG_NAMES)
    best = [name for name, rank in ranks.items() if rank == min(ranks.values())]
    if len(best) > 1:
        notices.append(f"Any of its cell arrays {best} could hold the tags; {best[0]!r} is used.")
    return best[0] if best else None
