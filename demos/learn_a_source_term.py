"""Learn an unknown source term s(u) from noisy temperatures, with a small network inside the PDE.

Minimise  Σₖ ∫ (uₖ − dₖ)² dx  over the network's weights, where  −κ Δuₖ = s(uₖ) + qₖ  for several
heating rates qₖ, and the boundary is held at zero. The network is  s(u) = Σᵢ cᵢ tanh(aᵢ u + bᵢ).
"""

import matplotlib.pyplot as plt
import numpy as np

from adjointfem import *

KAPPA, HEATING, NOISE, NEURONS = 0.2, (1.5, 4.0, 7.0), 0.002, 6


def true_source(u, sin=sin):
    return 0.6 * sin(4 * u) - u**2


def network(weights, u, tanh=tanh):
    """One definition serves a field in a form, and an array of numbers with tanh=np.tanh."""
    return sum(c * tanh(a * u + b) for a, b, c in weights)


def temperature(V, source, heating):
    u, v = Function(V), TestFunction(V)
    F = KAPPA * inner(grad(u), grad(v)) * dx - (source(u) + heating) * v * dx(degree=2)
    solve(F == 0, u, DirichletBC(V, 0, "on_boundary"))
    return u


def main(n=16):
    V = FunctionSpace(UnitSquareMesh(n, n), "CG", 1)
    random = RandomGenerator(PCG64(0))
    data = [temperature(V, true_source, q) for q in HEATING]
    for measured in data:
        measured += random.normal(V, 0.0, NOISE)

    # The neurons start spread over the range of the data, and switched off.
    hottest = data[-1].dat.data_ro.max()
    centres = np.linspace(0, hottest, NEURONS)
    weights = AdjArray([[2.0, -2.0 * centre, 0.0] for centre in centres])
    with Tape():
        J = 0.0
        for q, measured in zip(HEATING, data, strict=True):
            u = temperature(V, lambda u: network(weights, u), q)
            J += assemble((u - measured) ** 2 * dx)
        misfit = ReducedFunctional(J, Control(weights))

    history = [J.value]
    misfit.eval_cb_post = lambda value, m: history.append(value.value)
    learnt, result = minimize(misfit, options={"disp": False}, full_output=True)

    u = np.linspace(0, hottest, 200)
    exact, found = true_source(u, np.sin), network(learnt.value, u, np.tanh)
    error = np.linalg.norm(found - exact) / np.linalg.norm(exact)
    print(
        f"The misfit fell from {history[0]:.3g} to {min(history):.3g} in {result.nit} iterations."
    )
    print(f"The learnt source term differs from the true one by {error:.1%}.")

    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
    plot(data[-1], left, cmap="inferno")
    left.set_title(f"Measured temperature, q = {HEATING[-1]:g}")
    middle.plot(u, exact, "k", label="true")
    middle.plot(u, found, "--", color="tab:orange", label="learnt")
    middle.set(title="Source term", xlabel="u", ylabel="s(u)")
    middle.legend()
    right.semilogy(np.minimum.accumulate(history))
    right.set(title="Misfit", xlabel="evaluations")
    figure.savefig("learn_a_source_term.png", dpi=110)
    return {"error": float(error), "first": history[0], "misfit": min(history)}


if __name__ == "__main__":
    main()
