"""Time reading binary Gmsh files and building P2 on them. The time a cell should stay level.

python benchmarks/read_mesh.py [--cells 1000000]
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from adjointfem import FunctionSpace, Mesh
from adjointfem.mesh import box_mesh, read_mesh


def shuffled_cube(cells):
    """Points, tetrahedra and boundary triangles, numbered from 1 in no useful order."""
    n = max(1, round((cells / 6) ** (1 / 3)))
    mesh = box_mesh(n, n, n, (0, 0, 0), (1, 1, 1))
    random = np.random.default_rng(0)
    order = random.permutation(len(mesh.points))
    tags = np.argsort(order) + 1
    boundary = mesh.topology.entities(2)[mesh.topology.exterior_facets]
    return mesh.points[order], tags[random.permutation(mesh.topology.cells)], tags[boundary]


def packed(dtype, *values):
    return b"".join(np.asarray(value, dtype=dtype).tobytes() for value in values)


def sections_2(points, cells, facets):
    """As Gmsh writes them, with a header for every element."""
    nodes = np.zeros(len(points), dtype=[("tag", "<i4"), ("point", "<f8", 3)])
    nodes["tag"], nodes["point"] = np.arange(len(points)) + 1, points
    elements = b"%d\n" % (len(cells) + len(facets))
    for code, rows, first in ((2, facets, 1), (4, cells, len(facets) + 1)):
        heads = np.tile([code, 1, 2, 0, 1, 1], (len(rows), 1))
        heads[:, 3] = first + np.arange(len(rows))
        elements += packed("<i4", np.hstack([heads, rows]))
    return {"Nodes": b"%d\n" % len(points) + nodes.tobytes(), "Elements": elements}


def sections_4(points, cells, facets):
    entity = packed("<i4", 1) + packed("<f8", [0, 0, 0, 1, 1, 1])
    entity += packed("<u8", 1) + packed("<i4", 1) + packed("<u8", 0)
    count, total = len(points), len(cells) + len(facets)
    nodes = packed("<u8", [1, count, 1, count]) + packed("<i4", [3, 1, 0])
    nodes += packed("<u8", count, np.arange(count) + 1) + packed("<f8", points)
    elements = packed("<u8", [2, total, 1, total])
    for head, rows, first in (([2, 1, 2], facets, 1), ([3, 1, 4], cells, len(facets) + 1)):
        elements += packed("<i4", head)
        elements += packed("<u8", len(rows), np.c_[first + np.arange(len(rows)), rows])
    entities = packed("<u8", [0, 0, 1, 1]) + 2 * entity
    return {"Entities": entities, "Nodes": nodes, "Elements": elements}


def write(path, version, arrays):
    sections = {"MeshFormat": f"{version} 1 8\n".encode() + packed("<i4", 1)}
    sections |= (sections_2 if version == "2.2" else sections_4)(*arrays)
    with path.open("wb") as file:
        for name, body in sections.items():
            file.writelines([f"${name}\n".encode(), body, f"\n$End{name}\n".encode()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=1_000_000)
    largest = parser.parse_args().cells
    print("format      cells  seconds  us a cell")
    with TemporaryDirectory() as folder:
        path = Path(folder, "cube.msh")
        for version in ("4.1", "2.2"):
            write(path, version, shuffled_cube(6))
            read_mesh(path)  # Imports and compiles.
            for wanted in (largest // 10, largest):
                write(path, version, shuffled_cube(wanted))
                start = time.perf_counter()
                cells = FunctionSpace(Mesh(path), "CG", 2).mesh().num_cells()
                seconds = time.perf_counter() - start
                print(f"{version:6} {cells:10,} {seconds:8.2f} {1e6 * seconds / cells:10.2f}")


if __name__ == "__main__":
    main()
