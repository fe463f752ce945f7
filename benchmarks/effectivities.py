"""The tables of docs/error-estimation.md: effectivities, and the dofs that reach a tolerance."""

import argparse
import runpy
import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy import special

from adjointfem import *

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from estimation import heat_goals, singular_goals, smooth_goals  # noqa: E402

DISCHARGE = runpy.run_path(str(ROOT / "demos" / "point_discharge.py"))
CYLINDER = runpy.run_path(str(ROOT / "demos" / "cylinder_drag.py"))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names):
    print()
    row(*names)
    print("|---" * len(names) + "|")


def estimated(goal, *arguments):
    with Tape():
        J, exact = goal(*arguments)
        return estimate_error(J), exact - J.value


def smooth():
    header("Model", "Dofs", "Error", "Effectivity")
    for goal, n in smooth_goals.GOALS:
        estimate, error = estimated(goal, n)
        name = goal.__name__.replace("_", " ")
        row(name, f"{estimate.dofs:,}", f"{error:.2e}", f"{estimate.value / error:.3f}")


def heat():
    header("θ", "Mesh", "Steps", "Space", "Time", "Effectivity")
    for theta in (1, 0.5):
        for n, steps in ((16, 8), (32, 8), (32, 16)):
            estimate, error = estimated(heat_goals.decay, n, steps, theta)
            parts = f"{estimate.space:.3e}", f"{estimate.time:.3e}"
            row(theta, f"{n} × {n}", steps, *parts, f"{estimate.value / error:.3f}")


def discharge_series(height):
    """Cosines across the channel, each solved along it and integrated over the disc exactly."""
    diffusivity, width, radius = DISCHARGE["DIFFUSIVITY"], 0.05606388, 0.5
    drift, waves = 1 / (2 * diffusivity), np.pi / 10 * np.arange(400)
    root = np.hypot(drift, waves)
    falling, rising = drift - root, drift + root

    def gaussian(rate):
        return width * np.sqrt(np.pi) * np.exp((rate * width) ** 2 / 4).real

    source = 100 * np.where(waves > 0, 2, 1) / 10 * np.cos(5 * waves) * gaussian(1j * waves)
    inflow = gaussian(rising) * np.exp(20 * falling - 2 * rising)
    along = (gaussian(falling) * np.exp(18 * falling) - inflow) / (2 * diffusivity * root)
    disc = np.pi * radius**2 * special.hyp0f1(2, (falling**2 - waves**2) * radius**2 / 4)
    return np.sum(source * along * np.cos(height * waves) * disc)


def uniform_dofs(model, mesh, exact, tolerance, project, most):
    """Those of the first uniform refinement that meets the tolerance."""
    while True:
        with Tape() as tape:
            error = exact - model(mesh).value
        dofs = max(block.space.shape[0] for block in tape.get_blocks() if block.name == "Solve")
        if abs(error) <= tolerance:
            return f"{dofs:,}"
        if 4 * dofs > most:
            return f"over {dofs:,} (error {abs(error):.1e})"
        mesh = mesh.refine(project=project)


def adaptive(most):
    goals = singular_goals
    hole = partial(goals.hole, degree=4)
    fine = adapt(hole, goals.hole_mesh(), 1e-10, progress=False)
    print(f"\nThe square with a hole at degree 4: {fine.value + fine.error:.10f}")
    cases = [
        ("hole, degree 1", goals.hole, goals.hole_mesh, goals.HOLE, 2.9e-6, None),
        *(
            ("hole, degree 2", partial(goals.hole, degree=2), goals.hole_mesh, goals.HOLE, t, None)
            for t in (2.9e-6, 2.9e-7)
        ),
        ("notched channel", goals.notch, goals.notch_mesh, goals.NOTCH, 3e-6, None),
    ]
    for height in DISCHARGE["EXACT"]:
        exact, model = discharge_series(height), partial(DISCHARGE["intake"], height=height)
        print(f"The point discharge at y = {height} by its series: {exact:.8f}")
        name = f"point discharge, y = {height}"
        cases.append((name, model, DISCHARGE["first_mesh"], exact, 1e-3 * exact, None))
    circle, drag = {"cylinder": CYLINDER["onto_circle"]}, CYLINDER["EXACT"]
    cases.append(("cylinder", CYLINDER["drag"], CYLINDER["first_mesh"], drag, 1e-4 * drag, circle))
    header("Goal", "Tolerance", "Error", "Dofs", "Last three effectivities", "Uniform dofs")
    for name, model, first_mesh, exact, tolerance, project in cases:
        result = adapt(model, first_mesh(), tolerance, project=project, progress=False)
        last = [f"{item.error / (exact - item.value):.2f}" for item in result.history[-3:]]
        uniform = uniform_dofs(model, first_mesh(), exact, tolerance, project, most)
        figures = f"{tolerance:.1e}", f"{exact - result.value:.1e}", f"{result.history[-1].dofs:,}"
        row(name, *figures, ", ".join(last), uniform)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uniform-dofs", type=int, default=200_000, help="the most to try")
    options = parser.parse_args()
    smooth()
    heat()
    adaptive(options.uniform_dofs)
