"""The attitude filter against numpy, and lines and axes against the simulator's truth."""

import math

import numpy as np
import pytest

from ringnavd.heading.angles import (
    attitude_angles_deg,
    attitude_matrix,
    rotation_matrices,
    up_of,
    vehicle_from_camera,
    wrap_deg,
)
from ringnavd.heading.sight import Sight, Turn
from ringnavd.heading.tracking.picture import Picture
from ringnavd.heading.vertical.attitude import Attitude
from ringnavd.heading.vertical.axes import Axes, Hold
from ringnavd.heading.vertical.lines import Lines
from ringnavd.heading.vertical.vertical import Vertical
from ringnavd.heading.yaw_filter import YawFilter
from ringnavd.simulation.corridors import Corridors
from ringnavd.simulation.simulator import Simulator

LEVEL_CAMERA = vehicle_from_camera((0, 0, 0))


def tumble(attitude, mount, true, rng):
    """Carries both through the same random rotations. Returns the new truth, and the sum of the attitude's turns."""
    turned_deg = 0.0
    for _ in range(30):
        after = true @ rotation_matrices(rng.normal((0, 0, 0.06), 0.04))
        turned_deg += attitude.advance((after @ mount).T @ true @ mount, 0.0, 0.0, 0.1)
        true = after
    return true, turned_deg


@pytest.mark.parametrize("seed", range(5))
def test_turns_add_up_to_the_change_of_yaw_on_any_mount(seed):
    rng = np.random.default_rng(seed)
    mount, tilt = vehicle_from_camera(rng.uniform(-180, 180, 3)), rng.uniform(-30, 30, 2)
    attitude = Attitude(mount)
    attitude.restart(up_of(*tilt), 0.01)
    true, turned_deg = tumble(attitude, mount, attitude_matrix(*tilt), rng)
    assert turned_deg == pytest.approx(attitude_angles_deg(true)[2], abs=1e-3)
    assert attitude.up() == pytest.approx(true[2], abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_finding_the_vertical_late_mends_all_the_turns_so_far(seed):
    rng, attitude = np.random.default_rng(seed), Attitude(LEVEL_CAMERA)
    attitude.restart(up_of(0, 0), 0.5)
    true, turned_deg = tumble(attitude, LEVEL_CAMERA, attitude_matrix(20, 30), rng)
    true_deg = attitude_angles_deg(true)[2]
    assert 1 < abs(turned_deg - true_deg) < 3 * math.sqrt(attitude.yaw_variance())
    x, y, z = attitude.world_from_camera() @ LEVEL_CAMERA.T @ true[2]
    attitude.adopt_lean(*np.multiply((x, y), math.acos(z) / math.hypot(x, y)), 1e-6, 0, 1e-6)
    assert turned_deg + attitude.moved_deg - attitude.first_moved_deg == pytest.approx(true_deg, abs=0.05)


def looked_at(simulator, pose, reported=None):
    vertical = Vertical(LEVEL_CAMERA, 320, 240)
    vertical.edges.set_lens(simulator.camera.rays(vertical.edges.pixels).astype(np.float32))
    vertical.begin(Sight(0, Picture(simulator.render(pose)), LEVEL_CAMERA, False), reported, None)
    return vertical


@pytest.mark.parametrize("tilt", [(0, 0), (15, 10), (-8, 25), (5, -15)])
def test_one_picture_of_a_corridor_gives_the_vertical(tilt):
    simulator = Simulator(seed=3, site=Corridors)
    belief = looked_at(simulator, simulator.tour(0)._replace(roll_deg=tilt[0], pitch_deg=tilt[1])).belief()
    assert math.dist(tilt, (belief.roll_deg, belief.pitch_deg)) < 3 * belief.sigma_deg < 15


def follow_axes(crooked_deg):
    """A yaw that creeps by 0.2° a look, in a corridor that turns by `crooked_deg` half way. Returns the last error."""
    simulator, yaw, true_deg = Simulator(seed=3, site=Corridors), YawFilter(2), 0.0
    axes = Axes(yaw, slots=(0, 1))
    for index in range(40):
        turn_deg = 12 * math.sin(index / 2) - true_deg
        true_deg += turn_deg
        yaw.advance(turn_deg + 0.2, 0.3, 2.0)
        axes.follow(Turn(turn_deg + 0.2, 0.3, 1.0, parallax_deg=15))  # as from two seconds of flight
        pose = simulator.tour(0)._replace(yaw_deg=true_deg - crooked_deg * (index >= 20))
        vertical = looked_at(simulator, pose, up_of(pose.roll_deg, pose.pitch_deg))
        axes.observe(vertical.lines, vertical.lines_yaw_deg, 2.0 * index, math.radians(0.3), 0.007)
    assert axes.hold is Hold.HELD
    return wrap_deg(yaw.yaw_deg - true_deg)


def test_square_axes_stop_a_creep_of_eight_degrees():
    assert abs(follow_axes(0)) < 1.5


def test_a_wing_with_other_axes_does_not_pull_the_yaw_round():
    assert abs(follow_axes(15)) < 3


def test_axes_are_given_up_after_a_gap_even_while_the_vertical_is_too_unsure_to_look():
    yaw = YawFilter(2)
    axes = Axes(yaw, slots=(0, 1))
    axes.hold = Hold.HELD
    assert axes.are_near(0.0)
    yaw.doubt(60)
    axes.observe(Lines(), 0.0, 0.0, math.radians(5), 0.007)
    assert not axes.are_near(0.0)
