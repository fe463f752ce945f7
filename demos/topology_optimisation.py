"""The stiffest beam that half the material can make: the MBB beam, with a density filter.

Half of a simply supported beam is modelled, with a load at the top of its line of symmetry. Each
cell has a density between 0 and 1. Stiffness grows as its cube (SIMP), so grey cells are poor
value, and a filter of fixed radius rules out checkerboards. The data are those of Andreassen et
al. (2011), whose design has a compliance of 233.7.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial import KDTree

from adjointfem import *

LENGTH, HEIGHT = 60, 20
POISSON_RATIO = 0.3
VOID_STIFFNESS = 1e-9
VOLUME_FRACTION = 0.5
FILTER_RADIUS = 2.4


def filter_matrix(space):
    """Each row averages the cells within the radius, with weights that fall linearly to zero."""
    tree = KDTree(space.dof_coordinates())
    weights = tree.sparse_distance_matrix(tree, FILTER_RADIUS, output_type="coo_matrix")
    weights.data = FILTER_RADIUS - weights.data
    return weights.multiply(1 / weights.sum(axis=1)).tocsr()


def compliance(density):
    """The work of a unit load on a plate of this density, in plane stress."""
    V = VectorFunctionSpace(density.function_space().mesh(), "Q", 1)
    u, v = TrialFunction(V), TestFunction(V)
    young = VOID_STIFFNESS + density**3 * (1 - VOID_STIFFNESS)
    strain, nu = sym(grad(u)), POISSON_RATIO
    stress = young / (1 - nu**2) * ((1 - nu) * strain + nu * tr(strain) * Identity(2))
    bcs = [
        DirichletBC(V.sub(0), 0, 1),
        DirichletBC(V.sub(1), 0, lambda x: np.isclose(x[0], LENGTH) & np.isclose(x[1], 0)),
    ]
    load = PointSource(V, [(0, HEIGHT)], [(0, -1)])
    displacement = Function(V)
    stiffness = inner(stress, sym(grad(v))) * dx
    solve(stiffness == load, displacement, bcs=bcs)
    return assemble(action(load, displacement))


def main():
    mesh = RectangleMesh(LENGTH, HEIGHT, LENGTH, HEIGHT, quadrilateral=True)
    cells = FunctionSpace(mesh, "DG", 0)
    design = Function(cells).assign(VOLUME_FRACTION)
    control = Control(design)
    with Tape() as tape:
        density = Function(cells).assign(filter_matrix(cells) @ design.as_array())
        J = compliance(density)
        fraction = assemble(density * dx) / (LENGTH * HEIGHT)
    rf = ReducedFunctional(J, control, tape=tape)
    volume = ReducedFunctional(fraction, control, tape=tape)

    best, result = minimize(
        rf,
        bounds=(0, 1),
        constraints=Constraint(volume, upper=VOLUME_FRACTION),
        tol=1e-3,
        full_output=True,
    )
    figures = {
        "first_compliance": result.history[0].value,
        "compliance": result.fun,
        "volume_fraction": volume(best).value,
        "iterations": result.nit,
        "converged": result.success,
    }
    print(f"Compliance: from {figures['first_compliance']:.4f} to {result.fun:.4f}")
    print(f"Volume fraction: {figures['volume_fraction']:.7f}, after {result.nit} iterations")

    figure, (top, bottom) = plt.subplots(2, figsize=(8, 6), layout="constrained")
    plot(rf.value_of(Control(density)), top, cmap="gray_r", vmin=0, vmax=1)
    top.set_title(f"Filtered density of the half beam: compliance {result.fun:.1f}")
    bottom.plot([row.value for row in result.history], label="this design")
    bottom.axhline(233.7, color="gray", linestyle="--", label="Andreassen et al. (2011)")
    bottom.set(xlabel="iteration", ylabel="compliance", ylim=(0, 1050))
    bottom.legend()
    figure.savefig("topology_optimisation.png", dpi=110)
    return figures


if __name__ == "__main__":
    main()
