"""The record of a Crazyflie's changed parameters, as each release wrote it."""

from pathlib import Path

import pytest

from ringnavd.links.crazyflie.originals import Originals


def test_the_record_that_0_3_0_left_is_found_and_read():
    found = Originals(Path(__file__).parent / "0.3.0", "radio://0/80/2M/E7E7E7E7E7").load()
    assert found == pytest.approx({"locSrv.extPosStdDev": 0.02, "locSrv.extQuatStdDev": 0.008})
