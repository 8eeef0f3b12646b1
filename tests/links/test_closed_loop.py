"""The real estimator, on rendered frames, steering a vehicle whose gyro drifts. Time is simulated."""

import math
import statistics
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from links.firmware_filters import ArduPilotFilter, CrazyflieFilter, Px4Filter
from links.flight import Flight, worst
from links.rendered_eye import RenderedEye
from links.world import LIVE, turning

from ringnavd import Camera
from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG
from ringnavd.simulation.simulator import Simulator

BACK_AND_FORTH = turning(*((1 + 3 * index, 2.5, 130 * (-1) ** index) for index in range(8)))


def flight_with(eye, command, **options):
    return Flight(command, eye, setup=eye.setup, tilt=eye.tilt, **{"steps_per_frame": 5} | options)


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
    assert flight.sent[0].at_s < 8
    assert silence_s < 1.5
    assert statistics.median(errors_deg) < 1
    assert max(errors_deg) < 2


@pytest.mark.parametrize("firmware", [Px4Filter, CrazyflieFilter])
def test_a_relock_never_turns_the_vehicle(firmware):
    """It looks about, turns 120° in the dark to where it has never looked, hovers, and then turns back."""
    eye = RenderedEye(seed=12, pace=0.2)  # from a metre away, a view may match too weakly to re-lock
    command = turning((1, 2, -60), (3, 2, 60), (7, 3, 120), (16, 6, -160))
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
    assert max(map(abs, flight.errors_deg)) < 2


def test_the_drift_that_the_link_reports_is_the_estimators():
    eye = RenderedEye(seed=13, drift_correction=False)
    flight = flight_with(eye, turning((2, 10, 200))).fly(1.5)
    aligned = next(estimate for estimate in eye.estimates if estimate.t == flight.sent[0].yaw.captured_s)
    flight.fly(12.58)
    grown_deg = math.sqrt(eye.estimates[-1].sigma_deg ** 2 - aligned.sigma_deg**2)
    assert flight.rule.alignments == 1
    assert grown_deg > 1
    assert flight.rule.alignment.drift_sigma_deg == pytest.approx(grown_deg, rel=0.02)


@pytest.mark.parametrize(
    ("fov_deg", "mount", "advice"),
    [(56, (0, 0, 0), "calibrate"), (86, (0, 0, 0), "calibrate"), (70, (180, 0, 0), "upside down")],
)
def test_the_gyro_checks_advice_names_the_real_fault(fov_deg, mount, advice):
    """The estimator is told of an upright camera with a 70° lens, and may learn nothing."""
    simulator = Simulator(Camera.from_fov(320, 240, fov_deg), mount, seed=14)
    eye = RenderedEye(simulator=simulator, camera=replace(LIVE.camera, sigmas=None), drift_correction=False)
    flight = flight_with(eye, BACK_AND_FORTH, checked=set()).fly(7)
    assert not flight.sent
    assert advice in flight.rule.reason
    assert not any(claim in flight.rule.reason for claim in ("wider", "narrower"))


@pytest.mark.parametrize("fov_deg", [62, 79])
def test_a_lens_that_is_learned_in_flight_passes_the_gyro_check_and_keeps_it(fov_deg):
    eye, checked = RenderedEye(seed=15, camera=Camera.from_fov(320, 240, fov_deg)), set()
    flight = flight_with(eye, BACK_AND_FORTH, checked=checked, firmware=ArduPilotFilter()).fly(26)
    assert flight.sent[0].at_s < 15
    assert (flight.rule.sending, len(checked)) == (True, 1)
    for sent in flight.sent:  # it may start while the lens is still a few percent off, but must say so
        assert abs(wrap_deg(sent.yaw.yaw_deg - eye.true_yaws_deg[sent.yaw.captured_s])) < min(3 * sent.yaw.sigma_deg, 5)


@pytest.mark.parametrize("drift_correction", [True, False])
def test_a_pass_that_a_learned_lens_earned_does_not_vouch_for_the_bare_guess(drift_correction):
    """A script starts from the same guess each time, and this one is 17% off. It hovers, and then turns 40°."""
    eye = RenderedEye(seed=15, pace=0, camera=Camera.from_fov(320, 240, 58), drift_correction=drift_correction)
    checked = set()
    Flight(turning((2, 2, 100)), checked=checked, setup=replace(eye.setup, drift_correction=True)).fly(5)
    flight = flight_with(eye, turning((2, 2, 40)), checked=checked).fly(2)
    assert checked and not flight.sent
    assert flight.fly(3).rule.sending == drift_correction
    assert worst(flight.errors_deg) < 2


@pytest.mark.parametrize("noise_grey", [0, 1.5])
def test_repeated_frames_in_a_fast_turn_neither_stop_it_nor_send_an_old_yaw(noise_grey):
    eye, rng, shown = RenderedEye(seed=17), np.random.default_rng(0), []

    def spoil(t, frame):
        repeats = len(shown) % 7 in (2, 4, 5)
        shown.append(
            (shown[-1] + rng.normal(0.5, noise_grey, frame.shape)).clip(0, 255).astype(np.uint8) if repeats else frame
        )
        return shown[-1]

    eye.spoil = spoil
    flight = flight_with(eye, turning((2, 3, 250)), steps_per_frame=2).fly(6)
    assert (flight.rule.sending, flight.rule.alignments) == (True, 1)
    assert max(b.at_s - a.at_s for a, b in pairwise(flight.sent)) < 0.2
    assert worst(sent.innovation_deg for sent in flight.sent) < 1.5


def test_a_daemon_that_gets_no_tilt_still_steers_a_tilted_vehicle():
    """As when a script follows its websocket. Taken about the vehicle's own up, each turn would read 6% short."""
    eye = RenderedEye(seed=16)
    eye.told_tilt, eye.tilt = False, lambda t: (2 * math.sin(t), 20)
    flight = flight_with(eye, turning((1, 4, 180), (6, 10, 400)), checked=set(), firmware=CrazyflieFilter()).fly(18)
    assert flight.sent[0].at_s < 10
    assert flight.rule.sending
    assert worst(flight.errors_deg) < 2
