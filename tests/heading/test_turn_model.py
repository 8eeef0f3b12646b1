"""What the default model says about one pair, against the simulator's truth."""

import numpy as np
import pytest

from ringnavd.heading.angles import VEHICLE_FROM_LEVEL_CAMERA, attitude_matrix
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
    right_deg, matches = model.turn(*pair).turn_deg, model.matches()
    camera = simulator.camera
    centre = np.array([camera.cx, camera.cy])
    longer = camera.rays(centre + (model.lens_grid_px - centre) / 1.1).astype(np.float32)
    model.set_lens(longer, 1.1 * camera.fx, 0.1)
    assert model.turn(*pair).turn_deg == pytest.approx(right_deg / 1.1, rel=0.05)
    assert np.array_equal(model.matches(), matches)
