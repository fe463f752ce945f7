import pytest


def test_the_best_shape_keeps_its_area_and_has_pointed_ends(run_demo):
    figures = run_demo("shape_optimisation", around=32)
    assert figures["start"] == pytest.approx(13.85364, rel=1e-6)
    assert figures["drag"] == pytest.approx(12.26718, rel=1e-5)
    assert figures["areas"][1] == pytest.approx(figures["areas"][0], rel=1e-6)
    # The disc's polygon has 169°. On curved sides, chords give less than the limit of 102.5°.
    assert 88 < figures["angle"] < 102.5
