"""What scripts written for Firedrake or FEniCS do: it works, or the error says what to write."""

import numpy as np
import pytest

import adjointfem as af
from adjointfem import (
    AdjFloat,
    Constant,
    Control,
    Function,
    FunctionSpace,
    ReducedFunctional,
    Tape,
    assemble,
    conditional,
    ds,
    dx,
)

mesh = af.UnitSquareMesh(2, 2)
V = FunctionSpace(mesh, "CG", 1)
x, y = af.SpatialCoordinate(mesh)
u, v = af.TrialFunction(V), af.TestFunction(V)


def total(form):
    return assemble(form).dat.data_ro.sum()


def test_taped_numbers_in_conditions_follow_the_control(recording):
    a, f = AdjFloat(2.0), Function(V).assign(3)
    both = af.And(af.Or(a > 1, False), af.Not(2 * f <= a))
    J = assemble(conditional(f > a, f, 0) * dx + conditional(both, 10 * f, 0) * dx)
    rf = ReducedFunctional(J, Control(a))
    assert [float(rf(m)) for m in (2.0, 4.0, 7.0, 0.5)] == pytest.approx([33, 30, 0, 3])


def test_cofunctions_scale_from_the_right(recording):
    a, b = AdjFloat(2.0), assemble(v * dx)
    assert [total(b * 2.0), total(b / 2), total(b * Constant(3))] == pytest.approx([2, 0.5, 3])
    one = Function(V).assign(1)
    rf = ReducedFunctional(assemble(assemble(b * a + b / a) * one), Control(a))
    assert float(rf(4.0)) == pytest.approx(4.25)
    assert float(rf.derivative()) == pytest.approx(1 - 1 / 16)


def test_a_taped_number_equals_a_constant_by_value():
    a = AdjFloat(2.0)
    assert a == Constant(2.0) and Constant(2.0) == a
    assert a != Constant(3.0) and Constant(3.0) != a
    assert not (Constant(2.0) != a)  # noqa: SIM202


@pytest.mark.parametrize("convert", [lambda c: np.full(2, AdjFloat(c)), lambda c: float(2 * c)])
def test_a_conversion_names_the_users_line(recording, convert):
    c = Constant(2.0)
    convert(c)
    with pytest.warns(af.AdjointFEMWarning, match=r"at \S*test_idioms.py:\d+"):
        ReducedFunctional(assemble(c * dx(mesh)), Control(c))


def test_an_unnamed_tape_is_explained():
    with Tape():
        a = AdjFloat(2.0)
        J = a * a
    with pytest.raises(af.TapeError, match=r"'with Tape\(\) as tape:', not 'with Tape\(\):'"):
        ReducedFunctional(J, Control(a))


@pytest.mark.filterwarnings("error")
def test_normal_derivative():
    assert assemble(af.Dn(x * x) * ds + af.Dn(Constant(1)) * ds) == pytest.approx(2)


def test_symbolic_derivatives_with_respect_to_a_constant():
    c = Constant(2.0)
    first = af.derivative(c**3 * x * dx, c)
    slope = af.diff(c**3 * x, c) * dx
    second = af.derivative(af.derivative(c**3 * x * dx, c, Constant(1)), c, AdjFloat(1))
    c.assign(3)
    assert [total(first), assemble(slope), assemble(second)] == pytest.approx([13.5, 13.5, 9])


def test_hidden_dependencies_are_refused():
    f, w = Function(V), Function(V * V)
    square = af.interpolate(f**2, V)
    for call in (
        lambda: af.replace(square * dx, {f: 2 * f}),
        lambda: af.diff(square, f),
        lambda: af.derivative(af.split(w)[1] * dx, w.sub(1)),
    ):
        with pytest.raises(af.UnsupportedError):
            call()


def test_solving_for_a_field_sees_it_inside_the_whole_function():
    w = Function(V * V)
    w.sub(1).assign(3)
    first, second = af.split(w)
    af.solve((w.sub(0) + 2 * first - second) * v * dx == 0, w.sub(0))
    assert w.sub(0).dat.data_ro == pytest.approx(1)


def test_lumped_and_diagonal_masses():
    assert total(af.action(u * v * dx, Constant(1))) == pytest.approx(1)
    assert assemble(u * v * dx, diagonal=True).dat.data_ro.sum() == pytest.approx(0.5)


def test_a_cofunction_interpolates_loads_at_points():
    points = FunctionSpace(af.VertexOnlyMesh(mesh, [[0.3, 0.4], [0.8, 0.1]]), "DG", 0)
    load = af.Cofunction(V.dual()).interpolate(assemble(2 * af.TestFunction(points) * dx))
    assert assemble(load(Function(V).interpolate(x))) == pytest.approx(2.2)


def test_an_element_describes_itself():
    element = FunctionSpace(mesh, "DG", 2).ufl_element()
    assert (element.family(), element.degree()) == ("Discontinuous Lagrange", 2)
    vectors = af.VectorFunctionSpace(mesh, element)
    assert vectors.dim() == 96 and vectors.ufl_element().degree() == 2


def test_a_real_function_prints_as_a_number():
    assert f"{Function(FunctionSpace(mesh, 'R', 0), val=2.0):.2f}" == "2.00"


@pytest.mark.parametrize(
    ("idiom", "replacement"),
    [
        (lambda: Function(V * V).split(), "subfunctions"),
        (lambda: Function(V).vector(), "dat.data"),
        (lambda: assemble(u * v * dx).petscmat, "to_scipy"),
        (lambda: AdjFloat(1).block_variable, "tape_value"),
        (lambda: 2 * assemble(u * v * dx), "Combine their forms"),
        (lambda: af.project(x), "needs a FunctionSpace"),
        (lambda: af.UnitSquareMesh(2, 2, "up"), "crossed"),
        (lambda: mesh.hmin(), "CellDiameter"),
        (lambda: assemble(v * dx) / assemble(v * dx), "as_array"),
        (lambda: af.DirichletBC(V, 0, lambda x, on_boundary: on_boundary), "takes only x"),
        (lambda: af.DirichletBC(V, 0, 1).apply(assemble(u * v * dx), assemble(v * dx)), "bcs="),
        (lambda: ReducedFunctional.from_model(abs, 1.0).derivative(options={}), "riesz_map"),
    ],
)
def test_errors_name_the_replacement(idiom, replacement):
    with pytest.raises(af.AdjointFEMError, match=replacement):
        idiom()


def test_a_load_that_depends_on_the_unknown_is_refused():
    f, w = Function(V), Function(V * FunctionSpace(mesh, "R", 0))
    with pytest.raises(af.UnsupportedError, match="depends on the unknown"):
        af.solve((f - 1) * v * dx + af.PointSource(V, [0.3, 0.4], f) == 0, f)
    test = af.TestFunction(w.space)
    with pytest.raises(af.UnsupportedError, match="depends on the unknown"):
        af.solve(af.inner(w, test) * dx + w.sub(1) * assemble(test[0] * ds) == 0, w)


def test_a_matrix_from_before_the_recording_depends_on_a_field_as_on_a_function():
    w, z = Function(V * V).assign(2), Function(V)
    A = assemble((w.sub(0) + w[1]) * u * v * dx)
    with Tape() as tape:
        af.solve(A, z, assemble(v * dx))
        rf = ReducedFunctional(assemble(z * dx), Control(w), tape=tape)
    assert float(rf(Function(w.space).assign(5))) == pytest.approx(0.1)
