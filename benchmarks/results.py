"""Seconds to plot, to write VTK files and to save and load checkpoints, at two sizes.

Each picture is drawn to the end, as a PNG. The last line shows whether a long series slows down.
"""

import argparse
import io
import tempfile
import time
from pathlib import Path

import matplotlib.pyplot as plt

from adjointfem import *


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def picture(thing):
    plot(thing).figure.savefig(io.BytesIO(), dpi=110)
    plt.close("all")


def measure(n, folder):
    mesh = UnitSquareMesh(n, n)
    x, y = SpatialCoordinate(mesh)
    wave = sin(9 * x) * cos(7 * y)
    p1, p2, dg0 = (
        Function(FunctionSpace(mesh, *element), name="u").interpolate(wave)
        for element in (("CG", 1), ("CG", 2), ("DG", 0))
    )
    flow = Function(VectorFunctionSpace(mesh, "CG", 1)).interpolate(as_vector([wave, x]))
    series, loaded = VTKFile(folder / f"{n}.pvd"), []
    with CheckpointFile(folder / f"{n}.h5", "w") as file:
        actions = {
            "plot: mesh": lambda: picture(mesh),
            "plot: P1": lambda: picture(p1),
            "plot: P2": lambda: picture(p2),
            "plot: DG0": lambda: picture(dg0),
            "plot: vector P1": lambda: picture(flow),
            "VTKFile: P1, first write": lambda: series.write(p1),
            "VTKFile: P1, next write": lambda: series.write(p1),
            "VTKFile: P2": lambda: series.write(p2),
            "save_mesh": lambda: file.save_mesh(mesh),
            "save_function: P2, first": lambda: file.save_function(p2, idx=0),
            "save_function: P2, next": lambda: file.save_function(p2, idx=1),
            "load_mesh": lambda: loaded.append(file.load_mesh()),
            "load_function: P2, first": lambda: file.load_function(loaded[0], "u", idx=0),
            "load_function: P2, next": lambda: file.load_function(loaded[0], "u", idx=1),
        }
        return {name: seconds(action) for name, action in actions.items()}


def long_series(steps, folder):
    u = Function(FunctionSpace(UnitSquareMesh(16, 16), "CG", 1), name="u")
    with CheckpointFile(folder / "series.h5", "w") as file:
        times = [seconds(lambda i=i: file.save_function(u, idx=i)) for i in range(steps)]
    tenth = steps // 10
    first, last = (1e3 * sorted(part)[tenth // 2] for part in (times[:tenth], times[-tenth:]))
    print(f"A small save in a series of {steps}: {first:.1f} ms at first, {last:.1f} ms at the end")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[71, 707], help="squares a side")
    parser.add_argument("--steps", type=int, default=2000)
    arguments = parser.parse_args()
    plt.switch_backend("Agg")
    with tempfile.TemporaryDirectory() as name:
        measure(2, Path(name))  # imports and compilation
        columns = [measure(n, Path(name)) for n in arguments.sizes]
        print(f"{'cells':28}" + "".join(f"{2 * n * n:12,}" for n in arguments.sizes))
        for action in columns[0]:
            print(f"{action:28}" + "".join(f"{column[action]:12.3f}" for column in columns))
        long_series(arguments.steps, Path(name))


if __name__ == "__main__":
    main()
