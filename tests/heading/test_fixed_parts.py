"""What is fixed to the camera counts as if it were not there."""

import numpy as np
import pytest
from heading.flying import Flight, hover
from PIL import Image, ImageFilter

from ringnavd import Camera, HeadingEstimator
from ringnavd.heading.tracking.filters import without_snow
from ringnavd.simulation.corridors import Corridors
from ringnavd.simulation.rooms import Exhibit
from ringnavd.simulation.simulator import Simulator
from ringnavd.training import obstructions

SIZE = (320, 240)
TAPE = np.arange(SIZE[0]) < 128


def covering(opacity, grey):
    return lambda frame: (frame * (1 - opacity) + grey * opacity).astype(np.uint8)


def noisy(frame, rng):
    return (frame + rng.normal(0, 1, frame.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(("grey", "warning_s"), [(4, 0.1), (150, 0.7)])
def test_black_or_fog_behind_text_is_not_a_hover(grey, warning_s):
    rng, flight = np.random.default_rng(1), Flight(fps=20)
    display = obstructions.Display(SIZE, rng)
    flight.turn(10 * warning_s, warning_s, spoil=display.over)
    blind = flight.turn(30, 0.6, spoil=lambda frame: display.over(noisy(np.full_like(frame, grey), rng)))
    assert {estimate.state for estimate in blind} <= {"lost", "dark"}


def test_dirt_is_found_where_it_is_and_forgotten_once_it_has_gone():
    opacity, flight = obstructions.blots(SIZE, np.random.default_rng(2)), Flight(fps=15)
    flight.turn(40, 1, spoil=covering(opacity, 10))
    squares = opacity.reshape(30, 8, 40, 8)
    on_an_edge = np.ptp(squares, axis=(1, 3)) > 0.5 * opacity.max()
    grid = flight.estimator.fixed_grid
    assert grid[on_an_edge].mean() > 0.4
    assert grid[squares.max(axis=(1, 3)) == 0].mean() < 0.05
    assert flight.worst_deg < 1
    flight.turn(400, 14)
    assert flight.estimator.fixed_grid is None or flight.estimator.fixed_grid.mean() < 0.3 * grid.mean()


def test_the_sharp_border_of_tape_over_the_lens_is_not_taken_for_a_far_wall():
    flight = Flight(Simulator(seed=504, site=Corridors))
    flight.t = 14
    flight.tour(1)
    flight.tour(7, spoil=covering(TAPE, 90))
    assert np.ptp(flight.errors_deg) < 3
    assert flight.estimator.fixed_grid[:, 15:17].any(axis=1).mean() > 0.5


def test_tape_that_is_there_from_the_start_is_hidden_within_half_a_second():
    flight = Flight(Simulator(seed=401, site=Corridors))
    flight.t = 14
    flight.tour(0.45, spoil=covering(TAPE, 90))
    assert flight.estimator.fixed_grid[:, 15:17].any(axis=1).mean() > 0.5


def test_the_thin_edges_of_a_circled_object_are_not_hidden_before_it_can_be_seen_to_turn():
    flight = Flight(Simulator(seed=400, site=Exhibit))
    flight.tour(0.45)
    assert flight.estimator.fixed_grid is None or flight.estimator.fixed_grid.mean() < 0.01


def test_a_hover_behind_text_still_tracks_and_hides_nothing_of_the_scene():
    flight, display = Flight(fps=15), obstructions.Display(SIZE, np.random.default_rng(3))
    flight.turn(20, 0.6, spoil=display.over)
    still = [flight.see(hover(0.6, 20), spoil=display.over) for _ in range(20)]
    assert {estimate.state for estimate in still} == {"tracking"}
    assert 0.01 < flight.estimator.fixed_grid.mean() < 0.15
    assert flight.worst_deg < 0.5


def test_nothing_is_learned_without_drift_correction():
    flight = Flight(fps=15, drift_correction=False)
    flight.turn(20, 0.6, spoil=obstructions.Display(SIZE, np.random.default_rng(3)).over)
    assert flight.estimator.fixed_grid is None


def test_projected_dots_do_not_hide_a_turn():
    lit = Image.fromarray((np.random.default_rng(4).random(SIZE[::-1]) < 0.012).astype(np.uint8) * 255)
    opacity = (np.asarray(lit.filter(ImageFilter.GaussianBlur(0.9))) / 50).clip(0, 1)
    flight = Flight(fps=15)
    flight.turn(20, 0.6, light=0.4, spoil=covering(opacity, 255))
    assert flight.tracking_share == 1
    assert flight.worst_deg < 1


@pytest.mark.parametrize(("shadow_depth", "states"), [(0.7, {"tracking"}), (0, {"lost"})])
def test_a_blur_that_does_not_change_is_rest_but_vignetting_alone_is_not(shadow_depth, states):
    rng, (y, x) = np.random.default_rng(5), np.mgrid[-1:1:240j, -1:1:320j]
    blur = 110 * (1 - 0.15 * (x * x + y * y)) * (1 - shadow_depth * np.exp(-(((x - 0.3) / 0.4) ** 2)))
    estimator = HeadingEstimator(Camera.from_fov(*SIZE, 68), mount=(0, 90, 0))
    estimates = [estimator.update(noisy(blur, rng), index / 60) for index in range(15)]
    assert {estimate.state for estimate in estimates[1:]} == states
    assert (estimates[-1].epoch, estimates[-1].yaw_deg) == (0, pytest.approx(0, abs=0.01))


@pytest.mark.parametrize("rows", [slice(0, 3), slice(100, 108), slice(237, 240)])
def test_rows_of_snow_are_bridged_and_nothing_else_is_touched(rows):
    ramp = np.add.outer(np.arange(240) // 3, np.arange(320) // 2).astype(np.uint8)
    assert without_snow(ramp) is ramp
    snowy = ramp.copy()
    snowy[rows] = np.random.default_rng(0).integers(0, 256, snowy[rows].shape)
    assert np.abs(without_snow(snowy).astype(int) - ramp).max() <= 1
