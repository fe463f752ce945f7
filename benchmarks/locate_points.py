"""The time to locate and evaluate at scattered points, and for a prior's pointwise variance."""

import argparse
import time

import numpy as np

from adjointfem import *


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def meshes(cells):
    """One of each kind, with about this many cells."""
    return {
        "triangles": lambda: UnitSquareMesh(*[round((cells / 2) ** (1 / 2))] * 2),
        "quadrilaterals": lambda: UnitSquareMesh(
            *[round(cells ** (1 / 2))] * 2, quadrilateral=True
        ),
        "tetrahedra": lambda: UnitCubeMesh(*[round((cells / 6) ** (1 / 3))] * 3),
        "hexahedra": lambda: UnitCubeMesh(*[round(cells ** (1 / 3))] * 3, hexahedral=True),
    }


def observe(mesh, count):
    """Seconds to locate, to evaluate a P2 field, to do so again, and to take its gradient."""
    x = SpatialCoordinate(mesh)
    u = Function(FunctionSpace(mesh, "CG", 2)).interpolate(dot(x, x))
    points = np.random.default_rng(0).random((count, mesh.geometric_dimension))
    cloud, locating = timed(lambda: VertexOnlyMesh(mesh, points))
    values, slopes = (Function(S(cloud, "DG", 0)) for S in (FunctionSpace, VectorFunctionSpace))
    times = [timed(lambda: values.interpolate(u))[1] for _ in range(2)]
    _, gradient = timed(lambda: slopes.interpolate(grad(u)))
    np.testing.assert_allclose(values.dat.data_ro, (points**2).sum(axis=1), atol=1e-12)
    np.testing.assert_allclose(slopes.dat.data_ro, 2 * points, atol=1e-10)
    return locating, *times, gradient


def variance(mesh):
    V = FunctionSpace(mesh, "CG", 1)
    prior = MaternPrior(V, standard_deviation=1.0, correlation_length=0.2)
    field, seconds = timed(prior.variance)
    unit = np.eye(1, V.dim(), V.dim() // 2)
    np.testing.assert_allclose(unit @ field.dat.data_ro, prior.covariance(unit) @ unit[0], 1e-6)
    print(f"variance at {V.dim():,} nodes in {mesh.geometric_dimension}D: {seconds:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=100_000)
    parser.add_argument("--cells", type=int, default=200_000)
    parser.add_argument("--variance", type=int, default=100_000, metavar="NODES", help="0 skips it")
    options = parser.parse_args()
    for make in meshes(50).values():
        observe(make(), 10)  # compiles
    print(f"{options.points:,} points; seconds to   locate  evaluate  again  gradient")
    for name, make in meshes(options.cells).items():
        mesh = make()
        times = "".join(f"{seconds:9.3f}" for seconds in observe(mesh, options.points))
        print(f"{mesh.num_cells():9,} {name:15s}{times}")
    if options.variance:
        variance(UnitSquareMesh(*[round(options.variance ** (1 / 2))] * 2))
        variance(UnitCubeMesh(*[round(options.variance ** (1 / 3))] * 3))


if __name__ == "__main__":
    main()
