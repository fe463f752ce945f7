"""Time one problem of workloads.py or more_workloads.py and print one line of JSON.

python measure.py adjointfem heat [n=64 steps=20]
python measure.py firedrake heat [solver=mumps-cholesky]
"""

import importlib
import json
import sys
from types import SimpleNamespace

from more_workloads import MORE_WORKLOADS
from protocol import PETSC_SOLVERS, measure
from workloads import WORKLOADS

FASTEST_IN_FIREDRAKE = {
    "poisson": "cholmod",
    "heat": "cholmod",
    "heat_revolve": "cholmod",
    "burgers_1d": "petsc-lu",
    "burgers_2d": "ilu",
    "brinkman": "mumps-cholesky",
    "darcy_3d": "icc",
    "hyperelastic_3d": "icc",
    "stokes_steps": "mumps-cholesky",
    "navier_stokes": "umfpack",
    "wave": "cholesky-once",
    "dg_advection": "cholesky-once",
    "high_order": "cholmod",
    "interior_penalty": "cholmod",
    "unstructured": "cholmod",
    "mixed_darcy": "mumps-cholesky",
    "elasticity_3d": "cholmod",
}


def load(library):
    modules = ["firedrake", "firedrake.adjoint", "checkpoint_schedules"]
    names = {}
    for module in modules if library == "firedrake" else [library]:
        names.update(vars(importlib.import_module(module)))
    return SimpleNamespace(**names)


def main():
    library, name, *pairs = sys.argv[1:]
    del sys.argv[1:]  # PETSc reads the command line
    settings = dict(pair.split("=") for pair in pairs)
    solver = PETSC_SOLVERS[settings.pop("solver", FASTEST_IN_FIREDRAKE[name])]
    options = {"solver_parameters": solver} if library == "firedrake" else {}
    sizes = {key: int(value) for key, value in settings.items()}
    fe = load(library)

    def from_array(like, values):
        f = fe.Function(like.function_space())
        f.dat.data[:] = values.reshape(f.dat.data_ro.shape)
        return f

    def build():
        return (WORKLOADS | MORE_WORKLOADS)[name](fe, options, **sizes)

    print(json.dumps(measure(build, fe, lambda f: f.dat.data_ro.ravel(), from_array)))


if __name__ == "__main__":
    main()
