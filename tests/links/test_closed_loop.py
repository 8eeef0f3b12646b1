"""The real estimator, on rendered frames, steering a vehicle whose gyro drifts. Time is simulated."""

import statistics
from itertools import pairwise

import pytest
from links.firmware_filters import CrazyflieFilter, Px4Filter
from links.flight import Flight
from links.world import turning

from ringnavd import HeadingEstimator
from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG
from ringnavd.simulation.simulator import Simulator


class RenderedEye:
    """Flies the simulator's tour at this pace, but faces where the vehicle really does."""

    def __init__(self, seed, pace=1.0):
        self.pace = pace
        self.simulator = Simulator(seed=seed)
        self.estimator = HeadingEstimator(self.simulator.camera)
        self.light = 1.0
        self.estimates = []

    def tilt(self, t):
        return self.simulator.tour(self.pace * t)[3:5]

    def look(self, t, true_yaw_deg):
        frame = self.simulator.render(self.simulator.tour(self.pace * t)._replace(yaw_deg=true_yaw_deg), self.light)
        self.estimates.append(self.estimator.update(frame, t, *self.tilt(t)))
        return self.estimates[-1], self.estimator.north


def test_ten_minutes_leave_less_error_than_the_gyro_alone():
    eye, bias_dps = RenderedEye(seed=11), 0.05
    flight = Flight(
        lambda t: eye.simulator.tour(t).yaw_deg, eye, checked=set(), tilt=eye.tilt, firmware=CrazyflieFilter()
    )
    flight.gyro_bias_dps, flight.steps_per_frame = bias_dps, 10
    flight.fly(600)

    errors_deg, gyro_alone_deg = list(map(abs, flight.errors_deg)), bias_dps * 600
    silence_s = max(b - a for a, b in pairwise([*(sent.at_s for sent in flight.sent), flight.t]))
    print(
        f"yaw error: median {statistics.median(errors_deg):.2f}°, worst {max(errors_deg):.2f}°, "
        f"last {errors_deg[-1]:.2f}°, gyro alone {gyro_alone_deg:.0f}°; first sent at {flight.sent[0].at_s:.1f} s, "
        f"longest silence {silence_s:.1f} s, {flight.rule.alignments} alignments"
    )
    assert flight.sent[0].at_s < 15
    assert silence_s < 6
    assert max(errors_deg) < gyro_alone_deg / 3


@pytest.mark.parametrize("firmware", [Px4Filter, CrazyflieFilter])
def test_a_relock_never_turns_the_vehicle(firmware):
    """It looks about, turns 120° in the dark to where it has never looked, hovers, and then turns back."""
    eye = RenderedEye(seed=12)
    command = turning((1, 2, -30), (3, 2, 30), (7, 3, 120), (16, 6, -140))
    flight = Flight(command, eye, tilt=eye.tilt, firmware=firmware(), gyro_bias_dps=0.05, steps_per_frame=3)
    flight.fly(6)
    eye.light = 0
    flight.fly(5)
    assert not flight.sent_since(6.3)
    eye.light = 1
    flight.fly(5)
    assert eye.estimates[-1].sigma_deg == UNKNOWN_SIGMA_DEG
    assert (flight.rule.sending, flight.rule.alignments) == (True, 2)
    flight.fly(12)

    relock_deg = max(abs(estimate.correction_deg) for estimate in eye.estimates if estimate.t > 16)
    print(f"a re-lock of {relock_deg:.1f}° left the vehicle's yaw within {max(map(abs, flight.errors_deg)):.2f}°")
    assert relock_deg > 110
    assert (flight.rule.sending, flight.rule.alignments) == (True, 3)
    assert max(map(abs, flight.errors_deg)) < 3
