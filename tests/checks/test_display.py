"""A tape as text, as DOT and as a picture."""

import re
from xml.etree import ElementTree

import matplotlib.image
import numpy as np
import pytest

from adjointfem import *


def record(steps):
    with Tape() as tape:
        a = AdjFloat(0.5)
        u = np.cos(a)
        for _ in tape.timestepper(range(steps)):
            rate = np.sin(u) * a  # "quoted" \ <&> $x^$
            u = u + 0.01 * rate
        return tape, ReducedFunctional(u**2, Control(a))


def test_a_thousand_steps_print_as_briefly_as_two():
    text = str(record(1000)[0])
    assert len(text.splitlines()) == len(str(record(2)[0]).splitlines()) == 10
    for part in ("4002 blocks", "1000 steps", "sin x1000, multiply x1000", "u = u + 0.01 * rate"):
        assert part in text


def test_a_loop_without_time_steps_is_folded_too():
    with Tape() as tape:
        a = AdjFloat(1.0)
        for _ in range(500):
            a = a + 1
    assert str(tape).splitlines()[-1].strip() == "add x500"
    assert "empty" in str(Tape())


def test_the_last_sweep_is_summarised_by_kind_of_block():
    tape, rf = record(10)
    rf.derivative()
    rows = [row.split() for row in str(tape).partition("Last sweep")[2].splitlines()[2:]]
    calls = {row[0]: int(row[1]) for row in rows}
    assert calls == {"cos": 1, "sin": 10, "multiply": 20, "add": 10, "power": 1}
    assert sum(int(row[3].rstrip("%")) for row in rows) == pytest.approx(100, abs=3)


def test_dot_has_the_flow_of_values_and_keeps_text_as_text(tmp_path):
    source = record(1000)[0].visualise(tmp_path / "tape.dot").read_text()
    assert re.findall(r"n(\d) -> n(\d)( \[style=dashed)?", source) == [
        ("0", "1", ""),
        ("0", "2", ""),
        ("1", "2", ""),
        ("2", "1", " [style=dashed"),
        ("2", "3", ""),
    ]
    assert r"\"quoted\" \\ <&amp;>" in source
    assert 'label="time loop, 1000 steps"; n1; n2;' in source


def test_pictures(tmp_path):
    long, short = (record(n)[0].visualise(tmp_path / f"{n}.png") for n in (1000, 2))
    picture = matplotlib.image.imread(long)
    assert picture.shape == matplotlib.image.imread(short).shape
    assert picture[..., :3].std() > 0.05
    assert ElementTree.parse(record(2)[0].visualise(tmp_path / "a.svg")).getroot().tag[-3:] == "svg"
    with pytest.raises(InputError, match=r"\.png"):
        Tape().visualise(tmp_path / "tape.txt")
