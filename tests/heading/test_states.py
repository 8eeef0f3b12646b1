"""A blind camera says so, and adds no turn."""

import math
from dataclasses import astuple

import numpy as np
import pytest
from heading.flying import Flight, hover, room_frames

from ringnavd import Camera, HeadingEstimator
from ringnavd.simulation.simulator import Simulator

Y, X = np.indices((240, 320))
VIGNETTE = 1 - 0.3 * ((X / 160 - 1) ** 2 + (Y / 120 - 1) ** 2)
PATTERN = np.random.default_rng(0).standard_normal((240, 320))
BLIND = {
    "near-dark": (lambda frame, rng: frame / 2**7.64 + rng.normal(0, 1, frame.shape), {"dark"}),
    "near-dark, no noise": (lambda frame, rng: frame / 2**7.64, {"dark"}),
    "near-dark, video black": (lambda frame, rng: 16 + frame / 2**7.64 + rng.normal(0, 2, frame.shape), {"dark"}),
    "black": (lambda frame, rng: frame * 0, {"dark"}),
    "covered lens": (lambda frame, rng: 14 * VIGNETTE + rng.normal(0, 3, frame.shape), {"dark"}),
    "fixed-pattern noise": (lambda frame, rng: 16 + 4 * PATTERN + rng.normal(0, 2, frame.shape), {"dark"}),
    "noisy columns": (lambda frame, rng: 16 + PATTERN[0] + rng.normal(0, 2, frame.shape), {"dark"}),
    "hot pixels": (lambda frame, rng: 8 + 120 * (PATTERN > 3.1) + rng.normal(0, 2, frame.shape), {"dark"}),
    "blank wall": (lambda frame, rng: 170 * VIGNETTE + rng.normal(0, 1.5, frame.shape), {"lost"}),
    "smooth blank wall": (lambda frame, rng: rng.uniform(168, 172) * VIGNETTE, {"lost", "frozen"}),
    "white": (lambda frame, rng: frame * 0.0 + 255, {"lost", "frozen"}),
    "noise": (lambda frame, rng: rng.uniform(0, 255, frame.shape), {"lost"}),
    "coarse noise": (lambda frame, rng: np.kron(rng.normal(128, 40, (60, 80)), np.ones((4, 4))), {"lost"}),
}


def as_frame(picture):
    return picture.round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("kind", BLIND)
def test_blind_frames_are_flagged_at_once_and_add_no_turn(kind):
    spoil, states = BLIND[kind]
    flight, rng = Flight(), np.random.default_rng(1)
    before = flight.turn(10, 0.5)[-1]
    blind = flight.turn(12, 2, spoil=lambda frame: as_frame(spoil(frame, rng)))
    assert {estimate.state for estimate in blind} <= states
    assert {(one.yaw_deg, one.turn_deg, one.rate_dps) for one in blind} == {(before.yaw_deg, 0, 0)}
    assert before.sigma_deg < blind[0].sigma_deg < blind[20].sigma_deg < blind[-1].sigma_deg <= 180

    after = flight.turn(1, 0.1)[0]
    assert (after.state, after.epoch) == ("tracking", before.epoch)
    assert abs(flight.errors_deg[-1]) < 1
    assert after.sigma_deg < 2


def test_a_freeze_is_flagged_even_under_a_ticking_clock_and_then_bridged():
    flight = Flight()
    flight.turn(10, 0.5)
    held = flight.estimator.picture.copy()

    def stamped(_):
        held[4:14, 4:14] = round(flight.t * 300) % 256
        return held

    assert [estimate.state for estimate in flight.turn(15, 1, spoil=stamped)] == ["tracking"] * 3 + ["frozen"] * 27
    assert flight.turn(1, 0.1)[0].turn_deg == pytest.approx(15.3, abs=1)


def test_unrelated_frames_never_track():
    rng = np.random.default_rng(2)
    rooms = [Simulator(seed=seed) for seed in range(101, 105)]
    estimator = HeadingEstimator(rooms[0].camera)
    estimator.update(room_frames()[2][0], -0.1)
    for index in range(300):
        estimate = estimator.update(rooms[index % 4].render(hover(index, rng.uniform(0, 360))), index / 30)
        assert (estimate.state, estimate.yaw_deg) == ("lost", 0)


def test_a_gap_that_cannot_be_bridged_starts_an_epoch_and_forgets_north():
    flight = Flight()
    flight.turn(10, 0.5)
    flight.estimator.set_heading(90)
    before = flight.turn(1, 0.1)[-1]
    flight.turn(150, 5, light=0)
    first, second, *_, last = flight.turn(20, 1)
    assert (first.state, second.state) == ("lost", "tracking")
    assert (before.north_set, last.north_set) == (True, False)
    assert (last.epoch, last.sigma_deg) == (before.epoch + 1, 180)
    assert last.yaw_deg - before.yaw_deg == pytest.approx(20 - 20 / 30, abs=1)


def test_darkness_at_the_start_costs_nothing():
    flight = Flight()
    flight.turn(0, 6, light=0)
    estimates = flight.turn(5, 0.5)
    assert [estimate.state for estimate in estimates[:2]] == ["starting", "tracking"]
    assert (estimates[-1].epoch, estimates[-1].sigma_deg < 1) == (0, True)


def test_a_still_camera_tracks_and_does_not_drift():
    flight = Flight(drift_correction=False)
    scene, rng = flight.simulator.render(hover(0, 40)).astype(np.float32), np.random.default_rng(3)
    noise = rng.normal(0, 2.5, 40 * scene.size).astype(np.float32)
    for index, start in enumerate(rng.integers(39 * scene.size, size=1800)):
        frame = as_frame(scene + noise[start : start + scene.size].reshape(scene.shape))
        estimate = flight.estimator.update(frame, index / 30)
        assert estimate.state == ("tracking" if index else "starting")
    assert abs(estimate.yaw_deg) < 0.5


@pytest.mark.parametrize("width_px", [50, 110])
def test_a_passer_by_does_not_turn_a_still_camera(width_px):
    flight = Flight(drift_correction=False)
    person = Simulator(seed=105).render(hover(0, 0))[30:, :width_px]
    for left in range(0, 320 - width_px, 5):

        def walk(frame, left=left):
            frame[30:, left : left + width_px] = person
            return frame

        flight.see(hover(0, 0), spoil=walk)
    assert flight.tracking_share == 1
    assert flight.worst_deg < 0.5


def test_heading_is_clockwise_and_setting_it_leaves_yaw_alone():
    flight = Flight()
    before = flight.turn(30, 1)[-1]
    assert (before.heading_deg, before.rate_dps) == (pytest.approx(330, abs=0.5), pytest.approx(30, abs=3))
    flight.estimator.set_heading(-350)
    assert (flight.estimator.estimate.heading_deg, flight.estimator.estimate.yaw_deg) == (
        pytest.approx(10),
        before.yaw_deg,
    )
    after = flight.turn(30, 1)[-1]
    assert (after.heading_deg, after.yaw_deg) == (pytest.approx(340, abs=0.5), pytest.approx(60, abs=0.7))


def test_every_value_is_finite_and_yaw_is_the_sum_whatever_the_frames():
    camera, _, frames = room_frames()
    rng, estimator, t, total_deg = np.random.default_rng(4), HeadingEstimator(camera), 1.7e9, 0.0
    patterns = [(X // size + Y // size) % 2 * 255 for size in (1, 2, 4, 9)] + [X % 8 * 32, (X == 7) * (Y == 9) * 255]
    for _ in range(150):
        picture = [*frames[:4], *patterns][rng.integers(10)]
        for _ in range(3):
            t += rng.choice([1e-6, 0.03, 0.5, 1e5])
            picture = np.roll(picture, rng.integers(-5, 6, 2), (0, 1))
            estimate = estimator.update(as_frame(picture), t, *rng.choice([0, 3, 90, -1e6], 2))
            total_deg += estimate.turn_deg + estimate.correction_deg
            assert all(math.isfinite(value) for value in astuple(estimate) if isinstance(value, float))
            assert 0 <= estimate.heading_deg < 360
            assert 0 <= estimate.sigma_deg <= 180
            assert estimate.yaw_deg == pytest.approx(total_deg, abs=0.01)


def test_setting_the_heading_on_the_first_frame_loses_no_turn():
    camera, _, frames = room_frames()
    plain, oriented = HeadingEstimator(camera), HeadingEstimator(camera)
    for estimator in (plain, oriented):
        estimator.update(frames[0], 0)
    oriented.set_heading(90)
    expected, estimate = plain.update(frames[1], 0.1), oriented.update(frames[1], 0.1)
    assert (estimate.state, estimate.yaw_deg, estimate.north_set) == (
        "tracking",
        pytest.approx(expected.yaw_deg, abs=0.02),
        True,
    )
    assert estimate.heading_deg == pytest.approx(90 - estimate.yaw_deg)


@pytest.mark.parametrize("tilt", [True, False])
def test_turning_back_after_the_heading_is_set_adds_to_its_sigma(tilt):
    flight = Flight(fps=15, drift_correction=False)
    flight.estimator.set_lens(Camera.from_fov(320, 240, 74))
    flight.turn(270, 3, tilt=tilt)
    flight.estimator.set_heading(90)
    heading_deg = flight.turn(-135, 2, tilt=tilt)[-1].heading_deg
    assert 1 < abs(heading_deg - 225) < 2 * flight.estimator.north.sigma_deg
