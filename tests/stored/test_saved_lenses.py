"""Calibrations that the daemon saved, of an 80° lens that it had been told was 70° wide."""

from pathlib import Path

import pytest

from ringnavd import Camera
from ringnavd.calibration.saved import SavedLenses
from ringnavd.sources.lens import Lens


@pytest.mark.parametrize(("version", "trusted"), [("0.2.0", True), ("0.3.0", False)])
def test_a_saved_lens_stands_in_for_the_guess_that_it_corrected(version, trusted):
    saved = SavedLenses(Path(__file__).parent / version / "calibrated", "/dev/video0")
    camera = saved.instead_of(Lens(Camera.from_fov(320, 240, 70), "field of view"), pytest.fail).camera
    assert camera == Camera.from_yaml(saved.path)
    assert camera.fov_deg == pytest.approx(80, abs=1)
    assert (camera.sigmas is None) == trusted
