"""Time uniform and local refinement, and the location of points, on meshes of a given size.

python benchmarks/refine.py [--cells 1000000] [--points 100000]
"""

import argparse
import time

import numpy as np

from adjointfem.mesh import box_mesh, locate_points, rectangle_mesh, refine


def meshes(cells):
    n = max(1, round((cells / 2) ** (1 / 2)))
    yield rectangle_mesh(n, n, (0, 0), (1, 1))
    n = max(1, round((cells / 6) ** (1 / 3)))
    yield box_mesh(n, n, n, (0, 0, 0), (1, 1, 1))


def rows(mesh, num_points):
    random = np.random.default_rng(0)
    count = mesh.topology.num_cells
    for task, marked in (("uniform", None), ("30% marked", random.random(count) < 0.3)):
        start = time.perf_counter()
        fine = refine(mesh, marked).mesh.topology.num_cells
        yield f"{task}, to {fine:,} cells", time.perf_counter() - start
    points = random.random((num_points, mesh.topology.dimension))
    for task in ("with the search tree's construction", "again"):
        start = time.perf_counter()
        found = np.count_nonzero(locate_points(mesh, points)[0] >= 0)
        yield f"{found:,} points located, {task}", time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=1_000_000)
    parser.add_argument("--points", type=int, default=100_000)
    options = parser.parse_args()
    list(rows(next(meshes(8)), 1))  # Imports and compiles.
    for mesh in meshes(options.cells):
        print(f"{mesh.topology.num_cells:,} {mesh.topology.cell_type} cells")
        for task, seconds in rows(mesh, options.points):
            print(f"  {seconds:6.2f} s  {task}")


if __name__ == "__main__":
    main()
