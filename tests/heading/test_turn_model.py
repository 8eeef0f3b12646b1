"""What the default model says about one pair, against the simulator's truth."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from ringnavd import HeadingEstimator, InputError
from ringnavd.heading.angles import VEHICLE_FROM_LEVEL_CAMERA, attitude_matrix
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.models import load_model, model_path
from ringnavd.heading.sight import Sight
from ringnavd.heading.tracking.inputs import INPUTS_HASH
from ringnavd.heading.tracking.picture import Picture
from ringnavd.simulation import textures
from ringnavd.simulation.scene import Renderer
from ringnavd.simulation.simulator import Pose, Simulator
from ringnavd.training.worlds import Wallpapers, random_world

WALLPAPERS = Wallpapers(textures.atlas([textures.clutter(np.random.default_rng(seed)) for seed in range(2)]), 1)


@pytest.fixture(scope="module")
def simulator():
    return Simulator(seed=100)


@pytest.fixture
def model(simulator):
    return load_model(model_path("default"), simulator.camera, VEHICLE_FROM_LEVEL_CAMERA)[0]


def sight(simulator, pose):
    level_from_camera = attitude_matrix(*pose[3:5]) @ VEHICLE_FROM_LEVEL_CAMERA
    return Sight(0.0, Picture(simulator.render(pose)), level_from_camera, True)


def test_the_rotation_and_translation_are_in_the_callers_order(simulator, model):
    poses = [Pose(0, 0, 1.2, 1, 2, 10), Pose(0.15, 0.1, 1.25, -1, 1, 16)]
    views = [(pose, sight(simulator, pose)) for pose in poses]
    orders = set()
    for (first, before), (second, after) in (views, views[::-1]):
        turn = model.turn(before, after)
        orders.add(model.measured_in_reverse)
        a, b = (attitude_matrix(*pose[3:]) @ VEHICLE_FROM_LEVEL_CAMERA for pose in (first, second))
        translation = b.T @ np.subtract(first[:3], second[:3])
        assert turn.rotation == pytest.approx(b.T @ a, abs=0.005)
        assert turn.translation == pytest.approx(translation / np.linalg.norm(translation), abs=0.15)
    assert orders == {False, True}


def test_a_new_lens_changes_the_turn_and_not_the_matches(simulator, model):
    pair = [sight(simulator, Pose(0, 0, 1.2, 0, 0, yaw_deg)) for yaw_deg in (10, 14)]
    camera = simulator.camera
    rough = load_model(model_path("default"), Camera.from_fov(camera.width, camera.height, 50), np.eye(3))[0]
    assert abs(rough.turn(*pair).turn_deg - 4) > 0.4
    matches = rough.matches()
    rough.set_lens(camera.rays(rough.lens_grid_px).astype(np.float32), camera.fx, 0.007)
    assert rough.turn(*pair).turn_deg == pytest.approx(model.turn(*pair).turn_deg, abs=1e-4)
    assert np.array_equal(rough.matches(), matches)


@pytest.mark.parametrize(("fov_deg", "learning"), [(70, False), (100, False), (160, False), (100, True)])
def test_an_unsure_lens_is_within_its_sigma_and_right_once_learned(fov_deg, learning):
    """A fisheye is known only by its field of view. The flatter flow of its turn then looks like a slide."""
    guess = Camera.from_fov(320, 240, fov_deg)
    focal_px = 320 / np.radians(fov_deg)
    fisheye = replace(guess, fx=focal_px, fy=focal_px, distortion_model="equidistant", coefficients=(0.0,) * 4)
    scene, renderer = random_world(WALLPAPERS, np.random.default_rng(1)), Renderer(fisheye)
    estimator = HeadingEstimator(guess, drift_correction=learning)
    for index in range(9):
        light = renderer.picture(scene, np.zeros(3), attitude_matrix(0, 0, 5 * index) @ VEHICLE_FROM_LEVEL_CAMERA)
        estimate = estimator.update((200 * light).clip(0, 255).astype(np.uint8), index / 10, 0, 0)
    assert estimate.yaw_deg == pytest.approx(40, abs=1 if learning else 2.5 * estimate.sigma_deg)
    assert estimate.sigma_deg < 20


def test_a_quick_reported_tilt_is_followed(simulator, model):
    turn = model.turn(*(sight(simulator, Pose(0, 0, 1.2, 0, pitch_deg, 10)) for pitch_deg in (-16, 16)))
    assert turn.confidence > 0.5
    assert np.degrees(np.arccos((np.trace(turn.rotation) - 1) / 2)) == pytest.approx(32, abs=1)


def test_weights_for_other_inputs_are_refused_with_the_way_out(simulator, tmp_path):
    stale = model_path("default").read_bytes().replace(INPUTS_HASH.encode(), b"0" * len(INPUTS_HASH))
    (tmp_path / "stale.onnx").write_bytes(stale)
    with pytest.raises(InputError, match="train it again with `ringnavd train`"):
        HeadingEstimator(simulator.camera, tmp_path / "stale.onnx")


def test_a_camera_that_turns_skips_the_full_band_and_reads_the_same_turn(simulator, model):
    sights = [sight(simulator, Pose(0, 0, 1.2, 0, 0, 10 + 9 * index)) for index in range(12)]
    turns, skipped = [], []
    for before, after in pairwise(sights):
        turns.append(model.next_turn(before, after))
        skipped.append(model.geometry.fine_share is None)
    assert not skipped[0] and sum(skipped) > 5
    assert [turn.turn_deg for turn in turns] == pytest.approx([9] * 11, abs=0.1)


def test_a_camera_that_slides_as_it_turns_keeps_the_full_band(simulator, model):
    sights = [sight(simulator, Pose(0, 0.03 * index, 1.2, 0, 0, 10 + index)) for index in range(12)]
    for before, after in pairwise(sights):
        model.next_turn(before, after)
        assert model.geometry.fine_share is not None


def test_a_creep_is_tracked_on_the_full_band_even_when_quick(simulator, model):
    turn = model.turn(*(sight(simulator, Pose(0, 0, 1.2, 0, 0, yaw_deg)) for yaw_deg in (10, 10.1)), quick=True)
    assert model.geometry.fine_share > 0
    assert turn.turn_deg == pytest.approx(0.1, abs=0.01)
