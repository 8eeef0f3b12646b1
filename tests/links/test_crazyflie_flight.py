"""A Crazyflie's own filter, flown in simulated time."""

import pytest
from links.firmware_filters import CrazyflieFilter
from links.flight import Flight, worst
from links.world import turning

from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.estimate import State


@pytest.mark.parametrize("stood_s", [0.5, 3, 8, 20])
@pytest.mark.parametrize("dark_at_take_off", [False, True])
def test_its_yaw_does_not_move_after_take_off_however_it_unwound_on_the_ground(stood_s, dark_at_take_off):
    """It is turned by hand, and put down."""
    flight = Flight(turning((2, 2, 120)), firmware=CrazyflieFilter(flying=False), armed=False, steers=False)
    flight.fly(4 + stood_s)
    assert flight.error_deg < -5
    assert (flight.rule.sending, flight.rule.alignments) == (True, 1)  # so a script that waits for that can take off
    flight.eye.state = State.DARK if dark_at_take_off else State.TRACKING
    flight.fly(0.2)
    flight.firmware.flying = flight.armed = True
    at_take_off_deg, took_off = flight.error_deg, len(flight.errors_deg)
    flight.eye.state = State.TRACKING
    flight.fly(20)
    assert worst(wrap_deg(error_deg - at_take_off_deg) for error_deg in flight.errors_deg[took_off:]) < 0.5
    assert (flight.rule.sending, flight.rule.alignments) == (True, 2)


@pytest.mark.parametrize(("bias_dps", "steps_per_frame", "turn_sigma_deg"), [(1.5, 2, 0.02), (-1.5, 3, 0.15)])
def test_holds_a_gyro_bias_of_one_and_a_half_degrees_a_second_for_five_minutes(
    bias_dps, steps_per_frame, turn_sigma_deg
):
    """The second also reaches the drift limit, several times."""
    flight = Flight(turning((60, 8, 180), (200, 12, -120)), firmware=CrazyflieFilter(), steps_per_frame=steps_per_frame)
    flight.eye.turn_sigma_deg = turn_sigma_deg
    flight.fly(2)
    flight.gyro_bias_dps = bias_dps
    flight.fly(300)
    print(f"worst {worst(flight.errors_deg):.1f}°, {flight.rule.alignments} alignments")
    assert worst(flight.errors_deg) < 4
    assert flight.rule.alignments == (1 if turn_sigma_deg < 0.1 else 5)
