"""The stored reference models, when the shared folder stands beside the checkout."""

import json
import runpy
from pathlib import Path

import pytest

import adjointfem
from adjointfem import *

REFERENCE = Path(__file__).parents[2] / "shared" / "reference"
pytestmark = pytest.mark.skipif(not REFERENCE.is_dir(), reason="needs the shared folder")


def load(name):
    return runpy.run_path(str(REFERENCE / f"{name}.py"))


def test_all_models_agree():
    values = json.loads((REFERENCE / "values.json").read_text())
    assert load("check")["check"](adjointfem, load("models")["MODELS"], values)


def test_stokes_control_reaches_the_published_minimum(recording):
    start, _, run = load("models")["stokes_control"](adjointfem)
    J = run(start)
    assert pytest.approx(46.078212, abs=1e-6) == J
    rf = ReducedFunctional(J, Control(start))
    assert rf(minimize(rf)) <= 19.8968
