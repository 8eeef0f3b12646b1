"""Corridors' corners, where the camera faces one wall and a pair of frames has two readings."""

from functools import partial

import numpy as np
import pytest
from heading.flying import Flight, sight_of

from ringnavd.heading.angles import attitude_matrix, vehicle_from_camera, wrap_deg
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.vertical.edges import EdgeFinder
from ringnavd.heading.vertical.lines import Lines
from ringnavd.heading.vertical.wall_fit import WallFit
from ringnavd.simulation.corridors import Corridors
from ringnavd.simulation.simulator import Simulator

CAMERA = Camera.from_fov(320, 240, 70)
CELLS_PX = np.dstack(np.meshgrid(np.arange(10.0, 320, 20), np.arange(10.0, 240, 20))).reshape(-1, 2)


def fit_to(depth_of, rng):
    """Exact matches of a scene, given to the fit with a turn that is wrong. Returns that error and the better fit."""
    level = attitude_matrix(*rng.normal(0, 5, 2)) @ vehicle_from_camera((0, 0, 0))
    bearing_deg, error_deg = rng.uniform(-40, 40), rng.uniform(-0.6, 0.6)
    translation = np.array([-0.015, rng.normal(0, 0.005), rng.normal(0, 0.001)])
    first = CAMERA.rays(CELLS_PX)
    nearness = depth_of(first @ level.T @ attitude_matrix(0, 0, bearing_deg))
    second = first + np.outer(nearness, translation @ level)
    second /= np.linalg.norm(second, axis=1, keepdims=True)
    flows_px = CAMERA.fx * (second[:, :2] / second[:, 2:] - first[:, :2] / first[:, 2:])
    matches = np.c_[CELLS_PX, flows_px, np.tile([50, 0, 50, 1], (len(first), 1))].T
    fit = WallFit()
    fit.set_lens(CAMERA.rays(EdgeFinder(320, 240).pixels).astype(np.float32))
    arrays = (np.ascontiguousarray(one, np.float32) for one in (matches, [first.T, second.T]))
    fit.take(*arrays, level.T @ attitude_matrix(0, 0, -error_deg) @ level, translation @ level, level)
    return error_deg, min(fit.fit(bearing_deg + 90 * rng.integers(-4, 4)))


@pytest.mark.parametrize("seed", range(8))
def test_a_wall_of_known_bearing_gives_the_turn(seed):
    error_deg, (_, _, off_share, more_deg, _) = fit_to(lambda rays: rays[:, 0], np.random.default_rng(seed))
    assert error_deg + more_deg == pytest.approx(0, abs=0.02)
    assert off_share < 0.02


@pytest.mark.parametrize("seed", range(4))
def test_clutter_is_not_taken_for_a_wall(seed):
    rng = np.random.default_rng(seed)
    _, (_, _, off_share, _, _) = fit_to(lambda rays: rng.uniform(0.2, 2, len(rays)), rng)
    assert off_share > 0.42


def test_the_faint_edges_of_a_notice_board_say_where_the_axes_are():
    simulator = Simulator(seed=400, site=Corridors)
    pose = simulator.tour(429.8)
    edges, lines = EdgeFinder(320, 240), Lines()
    edges.set_lens(simulator.camera.rays(edges.pixels).astype(np.float32))
    edges.find(sight_of(simulator, 0, pose).picture, attitude_matrix(*pose[3:]) @ vehicle_from_camera((0, 0, 0)), None)
    lines.find(edges)
    lines.square_axes(0.005**2)
    for expected_deg in (-4, 94):
        offset_deg, _ = lines.axes_near(expected_deg, 4)
        assert abs(np.remainder(expected_deg + offset_deg + 45, 90) - 45) < 2.5


def errors_between(simulator, start_s, end_s):
    """The yaw's error and sigma in each frame."""
    flight = Flight(simulator)
    flight.t = start_s
    sigmas_deg = [estimate.sigma_deg for estimate in flight.tour(end_s - start_s)]
    return np.abs(np.unwrap(flight.errors_deg, period=360) - flight.errors_deg[0]), np.array(sigmas_deg)


@pytest.mark.parametrize(("seed", "corner_s"), [(400, 51), (401, 528), (401, 598), (402, 24), (406, 229)])
def test_a_corner_that_faces_one_wall_costs_under_two_degrees(seed, corner_s):
    errors_deg, _ = errors_between(Simulator(seed=seed, site=Corridors), corner_s - 12, corner_s + 2)
    assert errors_deg.max() < 2


def test_the_axes_of_a_crooked_wing_are_not_taken_for_ours():
    """This one is 12° off square, and its first wall is taken for a square one until its lines show."""
    errors_deg, sigmas_deg = errors_between(Simulator(seed=404, site=partial(Corridors, crooked_deg=30)), 54, 67)
    assert errors_deg.max() < 8
    assert (errors_deg < 3 * sigmas_deg + 1).all()


@pytest.mark.parametrize(("seed", "corner_s"), [(408, 15), (410, 24)])
def test_a_slightly_crooked_wing_that_shows_among_sure_pairs_does_not_pull_the_yaw(seed, corner_s):
    """They are 6° and 7.5° off square, which the filter's sigma alone would put down to drift."""
    simulator = Simulator(seed=seed, site=partial(Corridors, crooked_deg=30))
    errors_deg, _ = errors_between(simulator, corner_s - 14, corner_s + 5)
    assert errors_deg.max() < 3.5


def test_a_sudden_unseen_turn_before_a_plain_wall_does_not_lock_onto_the_next_axis():
    flight = Flight(Simulator(seed=408, site=Corridors))
    flight.t = 448.0
    flight.tour(59.3)
    for frame in range(75):
        pose = flight.simulator.tour(flight.t)
        estimate = flight.see(pose._replace(yaw_deg=pose.yaw_deg - 80), light=0.0 if frame < 12 else 1.0)
    assert estimate.state == "tracking"
    assert abs(wrap_deg(flight.errors_deg[-1] - flight.errors_deg[0])) < 3 * estimate.sigma_deg


@pytest.mark.parametrize(("seed", "start_s"), [(409, 130), (415, 86.7)])
def test_a_first_turn_in_a_corner_does_not_overrule_a_good_calibration(seed, start_s):
    flight = Flight(Simulator(seed=seed, site=Corridors))
    flight.t = start_s
    flight.tour(6)
    assert flight.estimator.beliefs.lens.origin == "calibration"


def across_a_gap(seed, start_s, last_seen_s, seen_again_s, end_s):
    """The error that the gap left, and the sigma."""
    flight = Flight(Simulator(seed=seed, site=Corridors), fps=15)
    flight.t = start_s
    flight.tour(last_seen_s - start_s)
    before_deg, flight.t = flight.errors_deg[-1], seen_again_s
    sigma_deg = flight.tour(end_s - seen_again_s)[-1].sigma_deg
    return abs(wrap_deg(flight.errors_deg[-1] - before_deg)), sigma_deg


@pytest.mark.parametrize(("before_s", "after_s"), [(3, 30), (12, 42), (6, 87)])
def test_a_corridor_is_not_taken_for_another_whose_floor_and_ceiling_it_shares(before_s, after_s):
    error_deg, sigma_deg = across_a_gap(403, before_s, before_s + 2, after_s, after_s + 3)
    assert 80 < error_deg < sigma_deg


@pytest.mark.parametrize(("seed", "dark_from_s", "dark_s"), [(404, 4, 1.57), (420, 44, 1.73)])
def test_a_rough_match_across_a_blackout_does_not_mislead(seed, dark_from_s, dark_s):
    flight = Flight(Simulator(seed=seed, site=Corridors))
    for seconds, spoil in (dark_from_s, None), (dark_s, np.zeros_like), (5, None):
        for _ in range(round(seconds * flight.fps)):
            flight.see(flight.simulator.tour(flight.t), 0.75 + 0.45 * np.sin(flight.t / 17), spoil)
    errors_deg = np.abs(np.unwrap(flight.errors_deg, period=360) - flight.errors_deg[0])
    assert (errors_deg < [3 * estimate.sigma_deg + 3 for estimate in flight.estimates]).all()


def test_proved_axes_take_back_the_error_of_a_gap_and_leave_its_sigma():
    error_deg, sigma_deg = across_a_gap(407, 5, 51, 52.5, 57)
    assert (error_deg < 1, sigma_deg > 30) == (True, True)


def test_axes_vouch_for_the_views_since_they_were_found_once_they_are_proved():
    flight = Flight(Simulator(seed=401, site=Corridors), fps=15)
    flight.t, ring = 28, flight.estimator._reckoning.knowledge.ring
    flight.tour(10)
    assert ring.axes_since_t > flight.t
    flight.tour(17)
    assert ring.axes_since_t < 30
