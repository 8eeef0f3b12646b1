"""What the default model says about one pair, against the simulator's truth."""

import numpy as np
import pytest

from ringnavd.heading.angles import VEHICLE_FROM_LEVEL_CAMERA, attitude_matrix
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.models import load_model, model_path
from ringnavd.heading.sight import Sight
from ringnavd.heading.tracking.picture import Picture
from ringnavd.simulation.simulator import Pose, Simulator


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
