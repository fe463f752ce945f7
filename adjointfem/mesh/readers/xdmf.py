"""XDMF files, whose grids meshio reads one at a time."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from meshio.xdmf.main import XdmfReader

from adjointfem.errors import MeshError
from adjointfem.mesh.arrays import format_point
from adjointfem.mesh.readers.meshio_formats import from_meshio, read_with
from adjointfem.mesh.readers.raw import RawMesh


def read(path: Path, facet_path: Path | None = None) -> RawMesh:
    """The first grid of the highest dimension, with the tags of the others and of `facet_path`."""
    grids = _grids(path)
    raw = max(grids, key=lambda grid: grid.dimension)
    for grid in grids:
        if grid is not raw:
            raw.repeats_cells |= grid.dimension == raw.dimension
            _add_groups(raw, grid, (raw.dimension - 1, raw.dimension), "A further grid")
    if facet_path is not None:
        count = len(raw.blocks)
        for grid in _grids(facet_path, default_points=raw.points):
            _add_groups(raw, grid, (raw.dimension - 1,), f"The facet file '{facet_path}'")
        if len(raw.blocks) == count:
            raise MeshError(
                f"The facet file '{facet_path}' has no elements of dimension "
                f"{raw.dimension - 1} with an integer attribute."
            )
    return raw


def _grids(path: Path, default_points: np.ndarray | None = None) -> list[RawMesh]:
    """Every grid with its own topology. One without geometry uses the points before it."""
    root = ElementTree.parse(path).getroot()
    for series in root.iterfind(".//Grid[@CollectionType='Temporal']"):
        for later in series.findall("Grid")[1:]:
            series.remove(later)
    grids = []
    for element in root.iterfind(".//Grid[Topology]"):
        if element.find("Topology/DataItem") is None:
            continue
        mesh = read_with(XdmfReader(path).read_xdmf3, _document_of(element))
        if mesh.points.ndim == 2:
            default_points = mesh.points
        elif default_points is None:
            raise MeshError(f"The first grid of '{path.name}' has no list of points.")
        mesh.points = default_points
        grids.append(from_meshio(mesh))
    if not grids:
        raise MeshError(f"'{path.name}' has no unstructured grid.")
    return grids


def _document_of(grid: Element) -> Element:
    """A document with just the parts of `grid` that matter, spelled as meshio expects."""
    document = Element("Xdmf")
    copy = SubElement(SubElement(document, "Domain"), "Grid")
    topology = grid.findall("Topology")[0]
    kind = topology.attrib.pop("Type", None) or topology.attrib["TopologyType"]
    topology.set("TopologyType", kind.capitalize())
    copy.append(topology)
    for geometry in grid.iterfind("Geometry[DataItem]"):
        geometry.attrib = {"Type": geometry.get("Type") or geometry.get("GeometryType", "XYZ")}
        copy.append(geometry)
    copy.extend(grid.findall("Attribute[@Center='Cell']"))
    copy.extend(note for note in grid.findall("Information") if "<map" in (note.text or ""))
    for item in copy.iter("DataItem"):
        item.attrib.setdefault("Format", "XML")
    return document


def _add_groups(raw: RawMesh, other: RawMesh, dimensions: tuple[int, ...], what: str) -> None:
    for block in other.blocks:
        if block.dimension in dimensions and (block.groups or block.dimension == raw.dimension):
            if not np.array_equal(other.points, raw.points):
                block.nodes = _same_points(raw.points, other.points[block.nodes], what)
            raw.blocks.append(block)
    raw.names |= other.names
    raw.notices += other.notices


def _same_points(points: np.ndarray, wanted: np.ndarray, what: str) -> np.ndarray:
    """Find points by position, for a grid that numbers them differently or stores fewer digits."""
    from scipy.spatial import KDTree

    gdim = min(points.shape[1], wanted.shape[-1])
    distances, rows = KDTree(points[:, :gdim]).query(wanted[..., :gdim])
    if (stray := distances > 1e-6 * np.abs(points).max()).any():
        raise MeshError(
            f"{what} belongs to another mesh: this one has no point at "
            f"{format_point(wanted[stray][0])}."
        )
    return rows
