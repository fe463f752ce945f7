"""Find an aquifer's conductivity from noisy water levels in wells, with error bars.

The head u solves −∇·(exp(m) ∇u) = 0, with unit inflow on the left, u = 0 on the right and no flow
through the other sides. The log-conductivity m has a Matérn prior, from which the truth is drawn.
The estimate is the peak of the posterior, and the Laplace approximation gives its uncertainty.
"""

import matplotlib.pyplot as plt
import numpy as np

from adjointfem import *

NOISE = 0.005


def head(m):
    V = FunctionSpace(m.function_space().mesh(), "CG", 2)
    u, w, v = Function(V, name="head"), TrialFunction(V), TestFunction(V)
    solve(exp(m) * inner(grad(w), grad(v)) * dx(degree=4) == v * ds(1), u, DirichletBC(V, 0, 2))
    return u


def main(cells=32, wells=60):
    mesh = UnitSquareMesh(cells, cells)
    Q = FunctionSpace(mesh, "CG", 1)
    prior = MaternPrior(Q, standard_deviation=1.0, correlation_length=0.8, seed=3)

    # Wells stand only in the lower part, so the upper part stays uncertain.
    random = np.random.default_rng(0)
    sites = VertexOnlyMesh(mesh, random.uniform([0.05, 0.05], [0.95, 0.6], (wells, 2)))
    P = FunctionSpace(sites, "DG", 0)
    truth = prior.sample()
    levels = Function(P).interpolate(head(truth))
    levels.dat.data[:] += NOISE * random.standard_normal(wells)

    m = Function(Q, name="log-conductivity")
    with Tape():
        misfit = assemble(((interpolate(head(m), P) - levels) / NOISE) ** 2 / 2 * dx)
        # Steps in the prior's inner product are smooth, and few.
        total = ReducedFunctional(misfit + prior.cost(m), Control(m, riesz_map=prior))
        misfit_rf = ReducedFunctional(misfit, Control(m))

    estimate, result = minimize(total, method="Newton-CG", full_output=True)
    posterior = LaplaceApproximation(misfit_rf, prior, rank=wells, at=estimate, gauss_newton=True)
    spread = Function(Q).interpolate(sqrt(posterior.variance()))

    errors = np.abs(estimate.dat.data_ro - truth.dat.data_ro)
    figures = {
        "objective": result.fun,
        "iterations": result.nit,
        "residual": np.sqrt(2 * float(misfit_rf(estimate)) / wells),
        "informed": int(np.sum(posterior.eigenvalues > 1)),
        "covered": np.mean(errors < 2 * spread.dat.data_ro),
        "spread among wells": spread.at(0.5, 0.3),
        "spread far away": spread.at(0.5, 0.95),
    }
    print(
        f"After {result.nit} Newton steps the residuals are {figures['residual']:.2f} of the noise"
    )
    print(f"The {wells} wells inform {figures['informed']} directions more than the prior does")
    print(f"The truth is within two standard deviations at {figures['covered']:.0%} of the nodes")
    draw(truth, estimate, spread, posterior, levels)
    return figures


def draw(truth, estimate, spread, posterior, levels):
    figure, panels = plt.subplots(2, 3, figsize=(13, 7.5), layout="constrained")
    fields = {"True log-conductivity": truth, "Estimate": estimate}
    fields["A posterior sample"] = posterior.sample()
    limit = np.abs(truth.dat.data_ro).max()
    for axes, (title, field) in zip(panels[0], fields.items(), strict=True):
        plot(field, axes, vmin=-limit, vmax=limit, cmap="RdBu_r")
        axes.set_title(title)
    wells, uncertainty, spectrum = panels[1]
    plot(levels, wells)
    wells.set(title="Measured water levels", xlim=(0, 1), ylim=(0, 1))
    plot(spread, uncertainty)
    plot(levels.function_space().mesh(), uncertainty, color="white", s=6)
    uncertainty.set_title("Posterior standard deviation (prior: 1)")
    spectrum.semilogy(1 + np.arange(len(posterior.eigenvalues)), posterior.eigenvalues, ".")
    spectrum.axhline(1, color="grey", label="data and prior weigh the same")
    spectrum.set(title="Eigenvalues of the misfit's Hessian", xlabel="number")
    spectrum.legend()
    figure.savefig("subsurface_inversion.png", dpi=110)
    print("The picture is in subsurface_inversion.png")


if __name__ == "__main__":
    main()
