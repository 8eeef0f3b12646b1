"""No gap is bridged, and no view locked on to, by a pattern that looks the same from another direction."""

from functools import partial

import numpy as np
import pytest
from heading.flying import Flight, hover
from numpy.lib.stride_tricks import sliding_window_view

from ringnavd.heading.views.landmarks import could_reach_a_twin
from ringnavd.heading.views.rivals import Rivals
from ringnavd.simulation import textures
from ringnavd.simulation.scene import Paint, SceneBuilder
from ringnavd.simulation.simulator import Simulator

Y, X = np.indices((textures.SIDE, textures.SIDE)) - (textures.SIDE - 1) / 2


def tiles(rng):
    shades = rng.normal(0, 0.04, (16, 16))[(Y // 32).astype(int), (X // 32).astype(int)]
    return np.where((abs(X) % 32 < 1) | (abs(Y) % 32 < 1), -1, shades)


def landing_pad(rng):
    letter = ((abs(abs(X) - 30) < 5) & (abs(Y) < 45)) | ((abs(X) < 30) & (abs(Y) < 5))
    return letter | (abs(np.hypot(X, Y) - 80) < 4)


class Floor:
    def __init__(self, rng, pattern):
        builder = SceneBuilder(textures.atlas([pattern(rng).astype(np.float32)]))
        builder.panel([-40, -40, 0], [80, 0, 0], [0, 80, 0], Paint(0, 5, 0.5, 0.5, (0.5, 0.5)))
        self._scene = builder.build()

    def scene(self, pose):
        return self._scene


def over(pattern, pitch_deg, **options):
    mount = (0, pitch_deg, 0)
    return Flight(Simulator(seed=131, mount=mount, site=partial(Floor, pattern=pattern)), 15, mount=mount, **options)


def skip(flight, by_deg, seconds):
    flight.t += seconds
    flight.see(hover(flight.t, flight.yaw_deg + by_deg))


@pytest.mark.parametrize("drift_correction", [True, False])
@pytest.mark.parametrize(
    ("pattern", "pitch_deg", "unseen_deg"),
    [(tiles, 90, 90), (tiles, 50, 95), (landing_pad, 90, 180), (landing_pad, 65, 175)],
)
def test_a_gap_over_a_symmetric_floor_is_neither_bridged_nor_locked(pattern, pitch_deg, unseen_deg, drift_correction):
    flight = over(pattern, pitch_deg, drift_correction=drift_correction)
    before = flight.turn(10, 1)[-1]
    skip(flight, unseen_deg, 2)
    after = flight.turn(-5, 2)
    assert after[-1].state == "tracking"
    assert {estimate.epoch for estimate in after[1:]} == {before.epoch + 1}
    assert min(estimate.sigma_deg for estimate in after) > 50


@pytest.mark.parametrize("drift_correction", [True, False])
@pytest.mark.parametrize("pitch_deg", [50, 90])
def test_a_gap_over_a_floor_with_landmarks_is_bridged(pitch_deg, drift_correction):
    flight = over(textures.clutter, pitch_deg, drift_correction=drift_correction)
    flight.turn(10, 1)
    skip(flight, 12, 2)
    assert (flight.estimates[-1].state, flight.estimates[-1].epoch) == ("tracking", 0)
    assert abs(flight.errors_deg[-1]) < 1


def test_a_gap_too_short_to_reach_a_twin_is_bridged_over_tiles():
    flight = over(tiles, 90)
    flight.turn(10, 1)
    skip(flight, 3, 0.2)
    assert (flight.estimates[-1].state, flight.estimates[-1].epoch) == ("tracking", 0)
    assert abs(flight.errors_deg[-1]) < 1


def test_a_turn_far_from_the_last_rate_brings_a_twin_within_reach():
    assert not could_reach_a_twin(turn_deg=40, last_rate_dps=200, gap_s=0.2)
    assert could_reach_a_twin(turn_deg=-10, last_rate_dps=200, gap_s=0.2)


@pytest.mark.parametrize("seed", range(6))
def test_the_best_rival_is_the_one_that_numpy_finds(seed):
    rng = np.random.default_rng(seed)
    band = rng.normal(0, 300, (70, 90)).astype(np.int16)
    x, y = rng.integers(6, (84, 64))
    patches = sliding_window_view(band.astype(float), (13, 13))
    patches = patches / np.linalg.norm(patches, axis=(2, 3), keepdims=True)
    own = patches[y - 6, x - 6]
    rows, columns = np.indices(patches.shape[:2])
    away = np.maximum(abs(rows - (y - 6)), abs(columns - (x - 6)))
    upright, turned = (np.tensordot(patches, patch, 2) for patch in (own, own[::-1, ::-1]))
    best = max(upright[(away > 2) & (away <= 31)].max(), turned[away <= 31].max())
    rivals = Rivals(band)
    assert (rivals.any_as_like(x, y, best - 1e-3, 31), rivals.any_as_like(x, y, best + 1e-3, 31)) == (True, False)


def test_likeness_follows_the_warp_and_stops_at_the_edge():
    band = np.random.default_rng(0).normal(0, 300, (60, 60)).astype(np.int16)
    rivals, quarter_round = Rivals(band), np.ascontiguousarray(np.rot90(band))
    assert rivals.likeness(20, 30, quarter_round, 30, 39, np.array([[0.0, 1], [-1, 0]])) == pytest.approx(1, abs=1e-3)
    assert abs(rivals.likeness(20, 30, quarter_round, 30, 39, np.eye(2))) < 0.3
    assert rivals.likeness(20, 30, band, 57, 30, np.eye(2)) == rivals.likeness(2, 30, band, 20, 30, np.eye(2)) == 0
