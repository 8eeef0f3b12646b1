"""The fit, on lenses and motions whose truth is known."""

import math

import numpy as np
import pytest
from calibration.turns import by_hand, film, full_turn_deg, lens

from ringnavd import Camera
from ringnavd.calibration import lens_model
from ringnavd.calibration.collector import Collector
from ringnavd.calibration.footage import calibrate
from ringnavd.calibration.guide import Guide
from ringnavd.calibration.projection import Projection
from ringnavd.calibration.result import UndeterminedError
from ringnavd.calibration.sightings import CELLS, SLOTS, Sightings
from ringnavd.heading.angles import rotation_matrices
from ringnavd.simulation.rooms import TwinWalls
from ringnavd.simulation.simulator import Pose
from ringnavd.sources import open_footage
from ringnavd.sources.settings import SourceSettings

ANY_LENS = Camera.from_fov(320, 240, 70)


def assert_honest(result, truth):
    found = result.camera
    assert abs(100 * (found.fx / truth.fx - 1)) < 3 * result.focal_sigma_percent
    assert abs(found.fov_deg - truth.fov_deg) < 3 * result.fov_sigma_deg
    assert max(abs(found.cx - truth.cx), abs(found.cy - truth.cy)) < 3 * result.centre_sigma_px


@pytest.mark.parametrize("camera", [lens(50, (9, -6)), lens(120, (-15, 20))], ids=["50", "120"])
def test_a_full_turn_reads_360_with_the_lens_found(camera):
    result = calibrate(film(camera, by_hand(arm_m=0), fps=6), ANY_LENS)
    assert result.closed_circle
    assert_honest(result, camera)
    assert full_turn_deg(camera, result.camera) == pytest.approx(360, abs=1.5)


def test_an_off_centre_fisheye_with_a_rolling_shutter_swung_at_arms_length():
    camera = lens(110, (23, 39), bend=0.1)
    result = calibrate(film(camera, by_hand(arm_m=0.3, duration_s=6), 6, readout_s=0.03, seed=2), ANY_LENS)
    assert_honest(result, camera)
    assert result.camera.fx == pytest.approx(camera.fx, rel=0.01)
    pixels = np.dstack(np.meshgrid(np.arange(float(camera.width)), np.arange(float(camera.height))))
    cosines = (result.camera.rays(pixels) * camera.rays(pixels)).sum(axis=2)
    assert math.degrees(math.acos(cosines.min())) < 1


@pytest.mark.parametrize("believed_fov_deg", [60, 90])
def test_the_guide_stops_the_turn_only_once_the_start_is_back_in_view(believed_fov_deg):
    collector, pose = Collector(Camera.from_fov(320, 240, believed_fov_deg)), by_hand(500, 15, arm_m=0)
    guide = Guide(collector)
    for picture, t in film(lens(70), pose, 15):
        collector.add(picture, t)
        guide.look(t)
        if guide.finished:
            break
    assert 355 < pose(t).yaw_deg < 400


def test_oblong_pixels_are_noticed():
    camera = lens(90, bend=0.1, aspect=1.125)
    found = calibrate(film(camera, by_hand(arm_m=0), fps=6), ANY_LENS).camera
    assert (found.fx, found.fy) == pytest.approx((camera.fx, camera.fy), rel=0.01)


def test_walls_that_look_alike_close_no_circle():
    camera = lens(90)
    result = calibrate(film(camera, by_hand(280, arm_m=0), fps=5, site=TwinWalls), ANY_LENS)
    assert not result.closed_circle
    assert_honest(result, camera)


def test_a_blackout_and_an_airframe_in_view_do_no_harm():
    camera, frames = lens(90, (5, 5)), []
    for picture, t in film(camera, by_hand(arm_m=0), fps=6):
        picture[190:, :110] = np.random.default_rng(0).integers(0, 255, (10, 22)).repeat(5, 0).repeat(5, 1)
        frames.append((picture * (not 5 < t < 7.5), t))
    result = calibrate(frames, ANY_LENS)
    assert not result.closed_circle
    assert_honest(result, camera)


@pytest.mark.parametrize(
    ("pose", "reason"),
    [
        (lambda t: Pose(0, 0, 1.3, 0, 0, 0), "hardly turned"),
        (lambda t: Pose(0, 0, 1.3, 60 * t, 0, 0), "rolling it|no one lens"),
        (lambda t: Pose(0, 1.2 * math.sin(5 * t), 1.3, 0, 0, 0), "sliding|travelled"),
        (lambda t: Pose(0, 0, 1.3, 0, 0, 15 * math.sin(4 * t)), "never swung through 45°"),
    ],
    ids=["still", "rolling", "sliding", "shaking"],
)
def test_motion_that_cannot_show_the_lens_is_refused_with_advice(pose, reason):
    with pytest.raises(UndeterminedError, match=f"({reason}).*Instead, turn the camera"):
        calibrate(film(lens(80), pose, 3, fps=15), ANY_LENS)


def test_a_refusal_says_how_much_of_long_footage_was_tried(monkeypatch):
    monkeypatch.setattr("ringnavd.calibration.collector.MAX_VIEWS", 3)
    with pytest.raises(UndeterminedError, match="only the frames up to 2 s were tried"):
        calibrate(film(lens(80), by_hand(arm_m=0), fps=6), ANY_LENS)


@pytest.mark.parametrize("brightest", [3, 256])
def test_darkness_and_noise_are_refused(brightest):
    rng = np.random.default_rng(0)
    frames = ((rng.integers(0, brightest, (240, 320), np.uint8), index / 10) for index in range(60))
    with pytest.raises(UndeterminedError, match="could not be followed"):
        calibrate(frames, ANY_LENS)


def test_the_slopes_are_those_of_the_misses():
    collector, rng = Collector(ANY_LENS), np.random.default_rng(1)
    for picture, t in film(ANY_LENS, by_hand(), 1):
        collector.add(picture, t)
    sightings, nearness = Sightings(collector), rng.uniform(0.5, 2, (1, CELLS))
    some_lens = np.array([5.3, 170, 110, -0.2, 0.03, 0.02, 0.02])
    poses = np.tile(np.eye(4), (1, SLOTS, 1, 1))
    poses[..., :3, :3] = rotation_matrices(rng.normal(0, 0.05, (1, SLOTS, 3)))

    def project(change):
        nudge = np.eye(4)
        nudge[:3, :3], nudge[:3, 3] = rotation_matrices(change[:3]), change[3:6]
        projection = Projection(sightings, slice(1, 2), some_lens + change[6:], nudge @ poses)
        return projection.misses(nearness)[0], projection.slopes()

    for slope, change in zip(project(np.zeros(13))[1], 1e-5 * np.eye(13), strict=True):
        assert np.abs(slope).max() > 0.1
        measured = (project(change)[0] - project(-change)[0]) / 2e-5
        assert measured == pytest.approx(slope, abs=1e-4 * np.abs(slope).max())


def test_the_ros_lens_is_the_lens_that_was_fitted():
    rng = np.random.default_rng(2)
    for _ in range(30):
        bend = rng.uniform(-0.33, 0.02)
        fitted = np.array([math.log(rng.uniform(140, 500)), *rng.uniform(100, 180, 2), bend, bend / 15, 0.05, 0])
        pixels = rng.uniform(0, (320, 240), (200, 2))
        camera = lens_model.as_camera(fitted, 320, 240)
        assert camera.pixels(lens_model.rays(fitted, *pixels.T).T) == pytest.approx(pixels, abs=0.3)


@pytest.mark.parametrize(("name", "within"), [("tum_fr1_rpy", 0.03), ("himax_r0", 0.015)])
def test_real_cameras(flights, name, within):
    footage = open_footage(flights / name, SourceSettings())
    truth = footage.lens.camera
    shape = Camera.from_fov(truth.width, truth.height, 70)
    result = calibrate(((frame.pixels, frame.t) for frame in footage.frames()), shape)
    assert result.camera.fx == pytest.approx(truth.fx, rel=within)
    assert_honest(result, truth)
