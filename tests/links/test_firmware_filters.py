"""The fakes' filters against what the real firmware did in software-in-the-loop."""

import pytest
from links.firmware_filters import ArduPilotFilter, CrazyflieFilter


def fed_to_ardupilot(yaw_at, duration_s):
    """Its yaw and learnt bias, ten times a second, while it stands still."""
    ardupilot, yaw_deg = ArduPilotFilter(), 0.0
    ardupilot.fuse(0, 1, 0)
    for step in range(duration_s * 10):
        yaw_deg += ardupilot.coast(yaw_deg, 0.1) + ardupilot.fuse(yaw_at(step / 10) - yaw_deg, 1, step)
        yield yaw_deg, -ardupilot.learnt_bias_dps


def test_ardupilot_learns_a_jump_and_a_creep_as_bias():
    yaws_deg, biases_dps = zip(*fed_to_ardupilot(lambda t: 30, 60), strict=True)
    assert sum(yaw_deg < 30 for yaw_deg in yaws_deg) / 10 == pytest.approx(14, rel=0.25)
    assert max(yaws_deg) - 30 == pytest.approx(5, rel=0.25)
    assert max(biases_dps) == pytest.approx(0.86, rel=0.25)
    assert list(fed_to_ardupilot(lambda t: 2 * t, 40))[-1][1] == pytest.approx(1.84, rel=0.1)


def test_a_crazyflie_on_the_ground_unwinds_at_up_to_eleven_degrees_a_second():
    assert CrazyflieFilter(flying=False).coast(180, 1) == pytest.approx(-11, rel=0.05)
