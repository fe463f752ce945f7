import pytest


def test_the_estimate_fits_the_data_and_its_error_bars_hold(run_demo):
    figures = run_demo("subsurface_inversion")
    assert figures["objective"] == pytest.approx(34.0742, rel=1e-5)
    assert figures["informed"] == 24
    # At the peak, the mean square residual is about 1 − informed / wells times the noise's.
    assert figures["residual"] == pytest.approx((1 - 24 / 60) ** 0.5, abs=0.15)
    assert figures["covered"] > 0.9
    assert figures["spread among wells"] < figures["spread far away"] / 2
