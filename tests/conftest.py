import matplotlib
import pytest

from adjointfem import Tape, continue_annotation, pause_annotation, set_working_tape

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def clean_tape():
    """Each test starts with an empty tape and recording off."""
    with set_working_tape(Tape()) as fresh:
        pause_annotation()
        yield fresh
        pause_annotation()


@pytest.fixture
def recording(clean_tape):
    continue_annotation()
    return clean_tape
