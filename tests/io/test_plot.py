"""Pictures are judged by their pixels where they can be."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from fem_support import shuffled_mesh
from matplotlib.colors import to_rgb
from mesh.samples import curved, unit_mesh

from adjointfem import *

POINTS = np.random.default_rng(0).uniform(0.03, 0.97, (300, 2))
GREY = {"cmap": "gray", "vmin": -2, "vmax": 2}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def pixels(artist, points):
    """The colours drawn at some points, and the centres of their pixels."""
    canvas, transform = artist.figure.canvas, artist.axes.transData
    canvas.draw()
    image = np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255
    places = transform.transform(points).astype(int)
    return image[places[:, 1], places[:, 0]], transform.inverted().transform(places + 0.5)


def nodal(space, formula, name=None):
    return Function(space, formula(space.dof_coordinates().T).T.copy(), name=name)


def wave(x):
    return np.sin(2 * np.pi * x[0]) * np.cos(2 * np.pi * x[1])


def assert_shows(artist, exact, points=POINTS):
    colours, centres = pixels(artist, points)
    errors = np.abs(4 * colours[:, 0] - 2 - exact(centres))
    # A pixel on a jump shows either side. One grey level is 0.016.
    assert np.quantile(errors, 0.92) < 0.04


@pytest.mark.parametrize("element", [("CG", 1), ("CG", 4), ("DG", 0), ("DG", 2)])
@pytest.mark.parametrize("kind", ["triangle", "quadrilateral", "periodic"])
def test_colours_are_the_fields_values(kind, element):
    mesh = (
        PeriodicUnitSquareMesh(3, 3) if kind == "periodic" else shuffled_mesh(kind, 3, distort=0.1)
    )
    u = nodal(FunctionSpace(mesh, *element), wave)
    assert_shows(plot(u, **GREY), u.at)


def test_a_curved_mesh_is_filled_to_its_rim():
    mesh = Mesh(
        curved(unit_mesh("triangle", 1), 2, lambda x: x + x[:, :1] * (1 - x[:, :1]) * [0, 1])
    )
    u = nodal(FunctionSpace(mesh, "CG", 2), lambda x: x[1])
    bent = POINTS + POINTS[:, :1] * (1 - POINTS[:, :1]) * [0, 1]
    assert_shows(plot(u, **GREY), lambda x: x[:, 1], bent)
    edges = np.concatenate(plot(mesh).get_segments())
    assert edges[:, 1].max() == pytest.approx(1.25)


def test_expressions_cofunctions_and_lengths_record_nothing(recording):
    with stop_annotating():
        mesh = UnitSquareMesh(3, 3)
        V, x = FunctionSpace(mesh, "CG", 2), SpatialCoordinate(mesh)
        u = nodal(V, lambda x: x[0] * x[1])
        load = assemble(u * TestFunction(V) * dx)
        flux = Function(FunctionSpace(mesh, "RT", 1)).interpolate(x)
    assert_shows(plot(Constant(2) * u.dx(0) - x[0], **GREY), lambda p: 2 * p[:, 1] - p[:, 0])
    assert_shows(plot(load, **GREY), lambda p: p.prod(axis=1))
    assert_shows(tripcolor(flux, **GREY), lambda p: np.hypot(*p.T))
    arrows = plot(flux)
    np.testing.assert_allclose([arrows.U, arrows.V], [arrows.X, arrows.Y], atol=1e-12)
    assert not recording.get_blocks()


@pytest.mark.parametrize("n", [1, 7, 150])
def test_arrows_are_few_and_cover_the_mesh(n):
    v = nodal(VectorFunctionSpace(UnitSquareMesh(n, n), "CG", 2), lambda x: x[::-1] ** 2)
    arrows = quiver(v, color="k")
    assert arrows.N == 400
    np.testing.assert_allclose([arrows.U, arrows.V], [arrows.Y**2, arrows.X**2], atol=1e-12)


def test_contours_follow_a_quadratic():
    u = nodal(FunctionSpace(UnitSquareMesh(2, 2), "CG", 2), lambda x: (x**2).sum(axis=0))
    (line,) = tricontour(u, levels=[0.49]).allsegs[0]
    np.testing.assert_allclose(np.hypot(*line.T), 0.7, atol=1e-3)
    assert list(plot(u, levels=[0, 1, 2]).levels) == [0, 1, 2]
    filled = tricontourf(u, [0, 0.49, 2], colors=["k", "w"])
    assert pixels(filled, np.array([[0.48, 0.48], [0.51, 0.51]]))[0][:, 0].tolist() == [0, 1]


def test_graphs_are_curved_and_break_only_at_jumps():
    mesh = shuffled_mesh("interval", 4)
    x, y = plot(nodal(FunctionSpace(mesh, "CG", 3), lambda x: x[0] ** 3)).get_data()
    assert len(x) > 50 and (np.diff(x) > 0).all()
    np.testing.assert_allclose(y, x**3, atol=1e-14)
    steps = plot(nodal(FunctionSpace(mesh, "DG", 0), lambda x: 1.0 * (x[0] > 0.5)))
    np.testing.assert_array_equal(steps.get_ydata(), [0, 0, 0, np.nan, 1, 1, 1])
    around = nodal(FunctionSpace(PeriodicUnitIntervalMesh(4), "CG", 1), lambda x: abs(x[0] - 0.5))
    np.testing.assert_array_equal(plot(around).get_ydata(), [0.5, 0.25, 0, 0.25, 0.5])
    assert len(plot(Function(VectorFunctionSpace(mesh, "CG", 1, dim=3)))) == 3


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("cell", ["tetrahedron", "hexahedron"])
def test_a_solid_shows_its_outside(cell, periodic):
    from mpl_toolkits.mplot3d import proj3d

    mesh = Mesh(unit_mesh(cell, 4, periodic=periodic))
    u = nodal(FunctionSpace(mesh, "CG", 2), lambda x: 6 * (x[0] - 0.5) ** 2 - x[1] * (1 - x[1]))
    artist = plot(u, **GREY)
    artist.figure.canvas.draw()
    top = np.column_stack([POINTS, np.ones(len(POINTS))])
    seen = np.column_stack(proj3d.proj_transform(*top.T, artist.axes.get_proj())[:2])
    assert np.abs(4 * pixels(artist, seen)[0][:, 0] - 2 - u.at(top)).max() < 0.25
    plot(mesh).figure.canvas.draw()


@pytest.mark.parametrize(
    ("points", "cells"),
    [
        ([[0, 0, 0], [1, 0, 1], [0, 1, 0]], [[0, 1, 2]]),
        ([[0, 0], [1, 1], [2, 0]], [[0, 1], [1, 2]]),
        ([[0, 0, 0], [1, 1, 1], [2, 0, 1]], [[0, 1], [1, 2]]),
    ],
)
def test_surfaces_and_curves(points, cells):
    mesh = Mesh.from_arrays(points, cells)
    artist = plot(nodal(FunctionSpace(mesh, "CG", 1), lambda x: x[1]))
    assert artist.get_clim() == pytest.approx((0, 1), abs=0.03)
    for drawn in (artist, plot(mesh)):
        drawn.figure.canvas.draw()


def test_tags_have_colours_and_a_legend_of_plain_text():
    mesh = UnitSquareMesh(2, 2)
    mesh.mark_facets(r"$\costly$", lambda x: x[0] == 0.5)
    artist = plot(mesh)
    labels = [text.get_text() for text in artist.axes.get_legend().get_texts()]
    assert labels == ["1", "2", "3", "4", r"5: \$\costly\$"]
    sides = np.array([[0, 0.2], [1, 0.2], [0.2, 0], [0.2, 1], [0.5, 0.2]])
    np.testing.assert_allclose(
        pixels(artist, sides)[0], [to_rgb(f"C{i}") for i in range(5)], atol=0.1
    )
    assert len(triplot(mesh, interior_kw={"linewidths": 3}, boundary_kw={"colors": ["k"] * 5})) == 6


def test_the_users_axes_are_used_and_cells_with_nan_stay_blank():
    u = nodal(
        FunctionSpace(UnitSquareMesh(2, 2), "DG", 0), lambda x: np.where(x[0] < 0.5, np.nan, -2)
    )
    _, axes = plt.subplots()
    artist = plot(u, axes, colorbar=False, **GREY)
    assert artist.axes is axes and artist.colorbar is None and len(plt.get_fignums()) == 1
    assert pixels(artist, np.array([[0.2, 0.4], [0.7, 0.4]]))[0][:, 0].tolist() == [1, 0]


def test_point_clouds():
    cloud = VertexOnlyMesh(UnitSquareMesh(2, 2), POINTS)
    u = Function(FunctionSpace(cloud, "DG", 0), POINTS[:, 0])
    np.testing.assert_array_equal(plot(cloud).get_offsets(), POINTS)
    np.testing.assert_allclose(plot(u**2).get_array(), POINTS[:, 0] ** 2)


def test_runs_and_taylor_tests(misfit):
    lines = plot(results := taylor_to_dict(misfit))
    for order, line in enumerate(lines):
        np.testing.assert_array_equal(line.get_ydata(), results[f"R{order}"]["Residual"])
        assert f"expected {order + 1}" in line.get_label()
    _, result = minimize(misfit, full_output=True)
    line = plot(result)
    assert (line.get_ydata()[0], line.get_ydata()[-1]) == (3, result.fun)
    assert line.axes.get_yscale() == "log"
    (dashed,) = line.figure.axes[1].lines
    assert dashed.get_ydata()[1] == result.history[1].gradient_norm
    line.figure.canvas.draw()


def test_an_adaptive_run():
    def model(mesh):
        V = FunctionSpace(mesh, "CG", 1)
        u, v = Function(V), TestFunction(V)
        solve((u.dx(0) * v.dx(0) - v) * dx == 0, u, bcs=DirichletBC(V, 0, "on_boundary"))
        return assemble(u * dx)

    result = adapt(model, UnitIntervalMesh(4), tolerance=1e-3)
    dofs, errors = plot(result).get_data()
    assert (dofs[0], errors[-1]) == (5, abs(result.error))


def test_what_cannot_be_drawn_gets_a_remedy():
    V = FunctionSpace(UnitSquareMesh(1, 1), "CG", 1)
    for complaint, call in {
        r"w.sub\(0\)": lambda: plot(Function(V * V, name="w")),
        "Interpolate it": lambda: plot(Constant(1.0)),
        "not a list": lambda: plot([1, 2]),
        "test or trial": lambda: plot(TestFunction(V) * Function(V)),
        "projection='3d'": lambda: plot(UnitCubeMesh(1, 1, 1), plt.subplots()[1]),
        "one matplotlib Axes": lambda: plot(Function(V), plt.subplots(2)[1]),
        "two components": lambda: quiver(Function(V)),
        "in every cell": lambda: plot(Function(V, np.full(4, np.nan))),
    }.items():
        with pytest.raises(InputError, match=complaint):
            call()
