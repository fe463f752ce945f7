import pytest

from adjointfem.errors import InputError, UnsupportedError
from adjointfem.linalg import SolverOptions


def test_flat_and_nested_keys_agree():
    flat = {"snes_rtol": 1e-6, "snes_max_it": 7, "ksp_rtol": "1e-9", "snes_monitor": None}
    nested = {"snes": {"rtol": 1e-6, "max_it": 7, "monitor": None}, "ksp_": {"rtol": 1e-9}}
    expected = SolverOptions(
        newton_rtol=1e-6, newton_max_iterations=7, linear_rtol=1e-9, newton_monitor=True
    )
    assert {SolverOptions.from_petsc(flat), SolverOptions.from_petsc(nested)} == {expected}


def test_choices_of_solver_are_hints():
    hints = {
        "mat_type": "aij",
        "snes_linesearch_type": "l2",
        "ksp_type": "gmres",
        "pc_type": "fieldsplit",
        "fieldsplit_0": {"ksp_rtol": 0.1, "pc_type": "lu"},
    }
    assert SolverOptions.from_petsc(hints) == SolverOptions.from_petsc(None) == SolverOptions()


def test_preonly_ignores_the_tolerance():
    assert SolverOptions.from_petsc({"ksp_type": "preonly", "ksp_rtol": 0.1}).linear_rtol is None


@pytest.mark.parametrize(
    "parameters", [{"snes_type": "vinewtonrsls"}, {"snes_convergence_test": "skip"}]
)
def test_other_mathematics_is_refused(parameters):
    with pytest.raises(UnsupportedError, match=next(iter(parameters))):
        SolverOptions.from_petsc(parameters)


@pytest.mark.parametrize(
    "parameters",
    [{"snes_rtol": -1}, {"ksp_rtol": "tight"}, {"snes_max_it": 2.5}, {"tolerance": 1e-3}],
)
def test_bad_values_are_named(parameters):
    with pytest.raises(InputError, match=next(iter(parameters))):
        SolverOptions.from_petsc(parameters)
