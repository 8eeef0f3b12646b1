"""The dashboard's panel in real Chromium, with the real daemon behind it."""

import re

from calibration.turns import SAVED_LENSES
from dashboard.browsing import button, shows
from dashboard.conftest import browser, page, start_rig  # noqa: F401 (fixtures)


def test_an_operator_is_guided_round_and_uses_the_lens(page, start_daemon, turn_video):  # noqa: F811
    daemon = start_daemon("--source", turn_video, "--loop", "--fov", 80)
    page.goto(daemon.url)
    shows(page, state="Tracking", lens="field of view")
    button(page, "Calibrate").click()
    shows(page, calibration_advice="turning", calibration_step=re.compile(r"Turning|Solving"))
    button(page, "Use this lens").wait_for(timeout=300_000)  # solving takes long on a busy machine
    shows(page, calibration_result=re.compile(r"(99|100)\.\d° ± \d\.\d°"), calibration_advice="A lens was found")
    shows(page, lens="field of view")
    button(page, "Use this lens").click()
    shows(page, lens=re.compile(r"(99|100)\.\d° wide.*the calibration"), calibration_advice="saved for later runs")
    assert len(list(daemon.data_dir.glob(SAVED_LENSES))) == 1
