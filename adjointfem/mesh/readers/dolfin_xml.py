"""Legacy DOLFIN's XML files with their markers, which meshio drops."""

import gzip
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from adjointfem.errors import MeshError
from adjointfem.mesh.readers.raw import Block, Labels, RawMesh, groups_by_value
from adjointfem.mesh.reference import CYCLIC_CORNERS, DIMENSIONS, SIMPLICES, local_entities

_SIMPLICES = ("vertex", *SIMPLICES)


def read(path: Path, facet_path: Path | None = None) -> RawMesh:
    """The mesh and its markers: inside it, in `facet_path`, and in dolfin-convert's side files."""
    mesh = next(_parse(path).iter("mesh"), None)
    if mesh is None:
        raise MeshError("It has no <mesh> element, so it is not a DOLFIN mesh.")
    cell_type = mesh.attrib["celltype"]
    if cell_type not in DIMENSIONS:
        raise MeshError(f"It has cells of type {cell_type!r}, which are not supported.")
    vertices = _table(mesh, "vertices/vertex", ["index", *"xyz"[: int(mesh.attrib["dim"])]], float)
    corners = [f"v{corner}" for corner in range(len(CYCLIC_CORNERS[cell_type]))]
    cells = _table(mesh, f"cells/{cell_type}", ["index", *corners], int)
    vertices, cells = (table[np.argsort(table[:, 0])] for table in (vertices, cells))
    nodes = Labels(vertices[:, 0]).rows(cells[:, 1:])
    raw = RawMesh(vertices[:, 1:], [Block(cell_type, nodes[:, CYCLIC_CORNERS[cell_type]])])

    # DOLFIN numbers a simplex's facets with its vertices sorted, exactly as Basix does.
    ordered = np.sort(nodes, axis=1) if cell_type in SIMPLICES else nodes
    labels = Labels(cells[:, 0], "cell")
    for markers in mesh.iterfind("domains/mesh_value_collection"):
        _add_markers(raw, markers, ordered, labels)
    stem, _, extension = path.name.lower().rpartition(".xml")
    beside = [
        path.with_name(f"{path.name[: len(stem)]}_{kind}_region.xml{extension}")
        for kind in ("physical", "facet")
    ]
    for side_file in (beside[0], facet_path or beside[1]):
        if side_file == facet_path or side_file.exists():
            root = _parse(side_file)
            found = [*root.iter("mesh_value_collection")] or [*root.iter("mesh_function")]
            if not found:
                raise MeshError(f"'{side_file}' holds no mesh function.")
            if not _add_markers(raw, found[0], ordered, labels):
                problem = (
                    f"'{side_file}' lists facets by DOLFIN's internal numbers, which the mesh file "
                    "does not define. Save the markers as a MeshValueCollection or as XDMF."
                )
                if side_file == facet_path:
                    raise MeshError(problem)
                raw.notices.append(f"{problem} They are left out.")
    return raw


def _parse(path: Path) -> Element:
    content = path.read_bytes()
    return ElementTree.fromstring(
        gzip.decompress(content) if path.suffix.lower() == ".gz" else content
    )


def _table(parent: Element, xpath: str, keys: list[str], dtype: type) -> np.ndarray:
    items = parent.findall(xpath)
    holder = parent.find(xpath.rpartition("/")[0] or ".")
    if holder is not None and (size := int(holder.get("size", len(items)))) != len(items):
        raise MeshError(f"Its <{holder.tag}> announces {size} entries and has {len(items)}.")
    columns = [[item.attrib[key] for item in items] for key in keys]
    return np.array(columns, dtype=dtype).T


def _add_markers(raw: RawMesh, markers: Element, cells: np.ndarray, labels: Labels) -> bool:
    """Add cell or facet markers as groups. False if they name facets by number alone."""
    block = raw.blocks[0]
    codimension = block.dimension - int(markers.attrib["dim"])
    if codimension not in (0, 1):
        return True
    if markers.tag == "mesh_function":
        if codimension:
            return False
        owners, values = _table(markers, "entity", ["index", "value"], float).T
    else:
        keys = ["cell_index", "local_entity", "value"]
        owners, local, values = _table(markers, "value", keys, float).T
    rows, groups = labels.rows(owners), groups_by_value(values)
    if codimension == 0:
        block.groups = {tag: rows[members] for tag, members in groups.items()}
    elif block.cell_type in SIMPLICES:
        corners = local_entities(block.cell_type, block.dimension - 1)[local.astype(int)]
        raw.blocks.append(
            Block(_SIMPLICES[block.dimension - 1], cells[rows[:, None], corners], groups)
        )
    else:
        raw.notices.append(f"Its facet markers on {block.cell_type} cells are left out.")
    return True
