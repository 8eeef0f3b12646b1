"""The fit, on lenses and motions whose truth is known."""

import json
import math

import numpy as np
import pytest
from calibration.turns import by_hand, film, full_turn_deg, lens

from ringnavd import Camera
from ringnavd.calibration.collector import Collector, sweep
from ringnavd.calibration.footage import calibrate
from ringnavd.calibration.guide import Guide
from ringnavd.calibration.result import Result, UndeterminedError
from ringnavd.heading.yaw_filter import GAIN_SIGMA
from ringnavd.simulation.rooms import TwinWalls
from ringnavd.simulation.simulator import Pose
from ringnavd.sources import open_footage
from ringnavd.sources.settings import SourceSettings

ANY_LENS = Camera.from_fov(320, 240, 70)
ON_THE_SPOT = by_hand(arm_m=0)


def assert_honest(result, truth):
    found = result.camera
    assert abs(100 * (found.fx / truth.fx - 1)) < 3 * result.focal_sigma_percent
    assert abs(found.fov_deg - truth.fov_deg) < 3 * result.fov_sigma_deg
    assert max(abs(found.cx - truth.cx), abs(found.cy - truth.cy)) < 3 * result.centre_sigma_px


@pytest.mark.parametrize("camera", [lens(50, (9, -6)), lens(120, (-15, 20), bend=0.0)], ids=["narrow", "fisheye"])
def test_a_circle_on_the_spot_gives_a_sure_lens_through_which_it_reads_360(camera):
    result = calibrate(film(camera, ON_THE_SPOT, fps=5), ANY_LENS)
    assert result.closed_circle
    assert result.fov_sigma_deg < 0.01 * camera.fov_deg
    assert (result.camera.sigmas is None) == (result.fov_sigma_deg <= GAIN_SIGMA * result.camera.fov_deg)
    assert_honest(result, camera)
    assert full_turn_deg(camera, result.camera) == pytest.approx(360, abs=1.5)


def test_a_quarter_turn_gives_a_lens_that_keeps_its_doubt_in_the_file_and_in_json(tmp_path):
    camera = lens(115, (6, -4), bend=0.05)
    result = calibrate(film(camera, by_hand(90, 3, arm_m=0), 3), ANY_LENS)
    assert result.camera.fov_deg == pytest.approx(camera.fov_deg, rel=0.02)
    assert not result.closed_circle
    assert_honest(result, camera)
    (path := tmp_path / "camera.yaml").write_text(result.to_yaml(), "ascii")
    assert Camera.from_yaml(path).sigmas.scale == pytest.approx(result.fov_sigma_deg / result.camera.fov_deg)
    assert Result.from_json(json.loads(json.dumps(result.as_json()))).to_yaml() == result.to_yaml()


def test_a_circle_at_arms_length_is_not_trusted_and_its_sigma_covers_the_swing():
    camera = lens(75, (4, -6), bend=0.25)
    result = calibrate(film(camera, by_hand(arm_m=0.3), fps=5, seed=2), ANY_LENS)
    assert result.closed_circle
    assert result.camera.sigmas
    assert_honest(result, camera)


def test_a_camera_on_its_side_closes_its_circle():
    camera = lens(80)
    result = calibrate(film(camera, lambda t: ON_THE_SPOT(t)._replace(roll_deg=90), fps=4), ANY_LENS)
    assert result.closed_circle
    assert_honest(result, camera)


def test_pixels_keep_the_shape_that_the_footage_declares():
    camera = lens(90, bend=0.1, aspect=1.125)
    found = calibrate(film(camera, by_hand(120, 4, arm_m=0), 4, fps=6), lens(70, aspect=1.125)).camera
    assert (found.fx, found.fy) == pytest.approx((camera.fx, camera.fy), rel=0.02)


def test_walls_that_look_alike_close_no_circle():
    camera = lens(90)
    result = calibrate(film(camera, by_hand(280, arm_m=0), fps=4, site=TwinWalls), ANY_LENS)
    assert not result.closed_circle
    assert_honest(result, camera)


def test_a_blackout_and_an_airframe_in_view_do_no_harm():
    camera, frames = lens(90, (5, 5)), []
    for picture, t in film(camera, ON_THE_SPOT, fps=4):
        picture[190:, :110] = np.random.default_rng(0).integers(0, 255, (10, 22)).repeat(5, 0).repeat(5, 1)
        frames.append((picture * (not 5 < t < 7.5), t))
    result = calibrate(frames, ANY_LENS)
    assert not result.closed_circle
    assert_honest(result, camera)


@pytest.mark.parametrize(
    ("pose", "reason"),
    [
        (lambda t: Pose(0, 0, 1.3, 0, 0, 0), "hardly turned"),
        (lambda t: Pose(0, 0, 1.3, 60 * t, 0, 0), "rolling it"),
        (lambda t: Pose(0, 1.2 * math.sin(2 * t - 1.5), 1.3, 0, 0, 0), "sliding"),
    ],
    ids=["still", "rolling", "sliding"],
)
def test_motion_that_cannot_show_the_lens_is_refused_with_advice(pose, reason):
    with pytest.raises(UndeterminedError, match=f"{reason}.*Instead, turn the camera"):
        calibrate(film(lens(80), pose, 1.5), ANY_LENS)


@pytest.mark.parametrize("brightest", [3, 256])
def test_darkness_and_noise_are_refused(brightest):
    rng = np.random.default_rng(0)
    frames = ((rng.integers(0, brightest, (240, 320), np.uint8), index / 10) for index in range(20))
    with pytest.raises(UndeterminedError, match="could not be followed"):
        calibrate(frames, ANY_LENS)


def test_the_widest_turn_of_long_footage_is_kept(monkeypatch):
    monkeypatch.setattr("ringnavd.calibration.collector.MAX_VIEWS", 12)
    yaws_deg = [*[0, 10] * 8, *range(20, 120, 10), *[120, 110] * 8]
    collector = Collector(ANY_LENS)
    for picture, t in film(lens(70), lambda t: Pose(0, 0, 1.3, 0, 0, yaws_deg[round(5 * t)]), 8.3, fps=5):
        collector.add(picture, t)
    assert len(collector.views) == 12
    assert sweep(collector.views)[0] == pytest.approx(math.radians(110) * ANY_LENS.fx / 320, rel=0.2)


def guided(frames, believed_fov_deg):
    """The time at which the guide ends the turn, and its last advice."""
    collector = Collector(Camera.from_fov(320, 240, believed_fov_deg))
    guide = Guide(collector)
    for picture, t in frames:
        advice = guide.look(collector.add(picture, t))
        if guide.finished:
            return t, advice
    return pytest.fail("the guide never finished")


@pytest.mark.parametrize("believed_fov_deg", [60, 90])
def test_the_guide_stops_the_turn_only_once_the_start_is_back_in_view(believed_fov_deg):
    pose = by_hand(500, 15, arm_m=0)
    t, _ = guided(film(lens(70), pose, 15, fps=6), believed_fov_deg)
    assert 360 < pose(t).yaw_deg < 450


def test_the_guide_lets_someone_stop_short_of_a_circle():
    t, advice = guided(
        film(lens(70), lambda t: Pose(0, 0, 1.3, 0, 0, min(30 * t, 90) + 0.3 * math.sin(9 * t)), 15, 3), 70
    )
    assert 10 < t < 12
    assert "stay still to finish" in advice


@pytest.mark.parametrize(("name", "within"), [("himax_o12", 0.06), ("himax_r2", 0.02)])
def test_real_cameras(flights, name, within):
    footage = open_footage(flights / name, SourceSettings())
    truth = footage.lens.camera
    shape = Camera.from_fov(truth.width, truth.height, 70)
    result = calibrate(((frame.pixels, frame.t) for frame in footage.frames()), shape)
    assert result.camera.fov_deg == pytest.approx(truth.fov_deg, rel=within)
    assert_honest(result, truth)
