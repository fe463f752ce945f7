"""Where does a measurement of a periodic Burgers flow get its information from?

The adjoint of  J = ∫ w u(T) dx,  with w a narrow window, runs backwards from the window along
the characteristics of  u_t + u u_x = ν u_xx.  A window on the shock draws on a whole fan of them.
"""

import matplotlib.pyplot as plt
import numpy as np

from adjointfem import *

NU, END = 0.003, 0.5


def main(cells=200, steps=200):
    mesh = PeriodicIntervalMesh(cells, 1.0)
    V = FunctionSpace(mesh, "CG", 2)
    (x,), v = SpatialCoordinate(mesh), TestFunction(V)
    u = Function(V).interpolate(0.4 + sin(2 * pi * x))
    window = Function(V).interpolate(exp(-(((x - 0.7) / 0.03) ** 2)))
    F = (u * u.dx(0) * v + NU * u.dx(0) * v.dx(0)) * dx

    with Tape():
        start = Control(u)
        states = [u.dat.data_ro for _ in ThetaMethod(F, u, END / steps).steps(steps)]
        J = assemble(window * u * dx)
        # Each step's equation is divided by dt, so its adjoint carries that factor.
        adjoints = [field.dat.data_ro / (END / steps) for field in adjoint_solutions(J)]
        measurement = ReducedFunctional(J, start)

    sensitivity = norm(measurement.derivative(apply_riesz=True))
    rate = taylor_test(measurement)
    print(f"J = {J:.6f}, the norm of its gradient is {sensitivity:.6f}, Taylor rate {rate:.2f}")

    positions = V.dof_coordinates()[:, 0] % 1.0
    order, times = np.argsort(positions), np.linspace(END / steps, END, steps)
    figure, panels = plt.subplots(1, 2, figsize=(11, 4), sharey=True, layout="constrained")
    pictures = [("Velocity u", states, "RdBu_r"), ("Adjoint", adjoints, "magma")]
    for axes, (title, rows, colours) in zip(panels, pictures, strict=True):
        image = axes.pcolormesh(positions[order], times, np.array(rows)[:, order], cmap=colours)
        figure.colorbar(image, ax=axes)
        axes.set(title=title, xlabel="x")
    panels[0].set_ylabel("t")
    figure.savefig("burgers_adjoint.png", dpi=110)
    return {"J": J.value, "sensitivity": sensitivity, "rate": rate}


if __name__ == "__main__":
    main()
