"""Assembly agrees with FFCx's own C kernels, called cell by cell."""

import shutil

import numpy as np
import pytest
import ufl
from fem_support import shuffled_mesh
from ffcx.codegeneration.jit import compile_forms

from adjointfem import *
from adjointfem.kernels.elements import coordinate_element

pytestmark = pytest.mark.skipif(shutil.which("cc") is None, reason="needs a C compiler")


def diffusion(u, du, v, x, n, c):
    return derivative((1 + u**2) * exp(x[0]) * inner(grad(u), grad(v)) * ufl.dx(degree=4), u, du)


def elasticity(u, du, v, x, n, c):
    F = Identity(len(u)) + 0.01 * grad(u)
    energy = (c * tr(F.T * F) - ln(det(F)) + ln(det(F)) ** 2) * ufl.dx(degree=2)
    return derivative(derivative(energy, u, v), u, du)


def functions(u, du, v, x, n, c):
    terms = [sin(u), cos(u), tan(u), sinh(u), cosh(u), tanh(u), asin(u / 2), acos(u / 2), atan(u)]
    terms += [erf(u), atan2(u, c), sqrt(u), abs(u - 0.5), u**2.5, u**-3, u**c, 2**u, u**0.3]
    terms += [bessel_J(1, u), bessel_Y(0, u), max_value(u, x[0]), min_value(u, 0.5), sign(u - 0.5)]
    terms += [conditional(And(u > 0.4, Not(x[0] >= 0.5)), u, c)]
    terms += [conditional(Or(u <= 0.4, eq(c, 1.0)), 1, conditional(ne(u, c), 2, 3))]
    return sum((i + 1) * term for i, term in enumerate(terms)) * v * ufl.dx(degree=3)


def flux(u, du, v, x, n, c):
    return c * dot(u, n) * dot(du, n) * dot(v, x) * ufl.ds(degree=4)


def energy(u, du, v, x, n, c):
    return inner(curl(u), curl(u)) * x[1] * ufl.dx(degree=3)


def jumps(u, du, v, x, n, c):
    return (c * avg(u) * jump(du) * jump(v) + dot(avg(grad(du)), jump(v, n))) * ufl.dS(degree=4)


CASES = [
    (diffusion, "interval", FiniteElement("CG", degree=4)),
    (diffusion, "quadrilateral", FiniteElement("CG", degree=3)),
    (diffusion, "hexahedron", FiniteElement("CG", degree=2)),
    (elasticity, "tetrahedron", VectorElement("CG", degree=1)),
    (elasticity, "triangle", VectorElement("CG", degree=2)),
    (functions, "triangle", FiniteElement("CG", degree=1)),
    (flux, "tetrahedron", FiniteElement("BDM", degree=1)),
    (energy, "tetrahedron", FiniteElement("N1curl", degree=2)),
    (jumps, "triangle", FiniteElement("DG", degree=2)),
    (jumps, "tetrahedron", FiniteElement("DG", degree=1)),
]


def with_c_kernels(build, V, values, constant, folder):
    domain, (field,) = V.domain, V.element
    topology, mesh = domain.topology, ufl.Mesh(coordinate_element(domain.coordinate_field))
    space = ufl.FunctionSpace(mesh, V.ufl_element())
    functions = ufl.Coefficient(space), TrialFunction(space), TestFunction(space)
    form = build(*functions, SpatialCoordinate(mesh), FacetNormal(mesh), ufl.Constant(mesh))
    (compiled,), module, _ = compile_forms(
        [form], cache_dir=folder, cffi_extra_compile_args=["-O0"]
    )
    kind, rank = form.integrals()[0].integral_type(), len(form.arguments())
    if kind == "cell":
        entities = [([cell], [0]) for cell in range(topology.num_cells)]
    else:
        sides = 2 if kind == "interior_facet" else 1
        facets = topology.interior_facets if sides == 2 else topology.exterior_facets
        entities = [(topology.facet_cells[f, :sides], topology.facet_local[f]) for f in facets]
    points = np.pad(domain.data.points, ((0, 0), (0, 3 - domain.dimension)))
    result, ffi = np.zeros((V.dim(),) * rank), module.ffi
    for cells, local in entities:
        nodes = domain.nodes(field).cell_nodes[cells]
        dofs = (nodes[..., None] * field.block_size + np.arange(field.block_size)).ravel()
        tensor = np.zeros((len(dofs),) * rank)
        reals = [tensor, values[dofs], np.array([constant]), points[topology.cells[cells]]]
        compiled.form_integrals[0].tabulate_tensor_float64(
            *(ffi.from_buffer("double[]", array) for array in reals),
            ffi.new("int[]", list(map(int, local))),
            ffi.new("uint8_t[]", [0, 0]),
            ffi.NULL,
        )
        result[np.ix_(*[dofs] * rank)] += tensor
    return result


@pytest.mark.parametrize(("build", "cell", "element"), CASES)
def test_kernels_agree(build, cell, element, tmp_path):
    mesh = shuffled_mesh(cell, 2 if cell.endswith("hedron") else 3, distort=0.1)
    V = FunctionSpace(mesh, element)
    u = RandomGenerator(PCG64(0)).uniform(V, 0.2, 0.9)
    geometry = SpatialCoordinate(mesh), FacetNormal(mesh)
    ours = assemble(build(u, TrialFunction(V), TestFunction(V), *geometry, Constant(1.7)))
    if isinstance(ours, Cofunction):
        ours = ours.dat.data_ro.ravel()
    elif not isinstance(ours, float):
        ours = ours.to_scipy().toarray()
    expected = with_c_kernels(build, V, u.dat.data_ro.ravel(), 1.7, tmp_path)
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-12 * np.abs(expected).max())
