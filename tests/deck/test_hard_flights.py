"""What the core must find out for itself: the vertical, dirt, banding, and a slide along a wall."""

import math
from functools import cache

import numpy as np
import pytest
from deck.films import CAMERA, tour

from ringnavd.deck.host import DeckEstimator
from ringnavd.heading.angles import VEHICLE_FROM_LEVEL_CAMERA, attitude_matrix, wrapped_deg
from ringnavd.simulation import textures
from ringnavd.simulation.scene import Paint, Renderer, SceneBuilder
from ringnavd.simulation.simulator import Pose, Simulator


def fly(frames, yaws_deg, fps, least_tracked=0.9, grace_s=0):
    """The error at each frame. No tracked frame may be wrong by much more than its sigma says."""
    estimator = DeckEstimator(CAMERA)
    found = [estimator.update(frame, index / fps) for index, frame in enumerate(frames)]
    errors_deg = wrapped_deg(np.array([estimate.yaw_deg for estimate in found]) - yaws_deg)
    assert np.mean([estimate.state == "tracking" for estimate in found]) >= least_tracked
    for estimate, error_deg in zip(found, errors_deg, strict=True):
        assert estimate.state != "tracking" or estimate.t < grace_s or abs(error_deg) <= 3 * estimate.sigma_deg + 2
    return errors_deg


@cache
def simulator():
    return Simulator(CAMERA)


def film(attitudes_deg):
    return [simulator().render(Pose(0, 0, 1.3, *attitude)) for attitude in attitudes_deg]


def test_it_learns_that_the_camera_is_pitched():
    yaws_deg = np.arange(60) * 6.0
    frames = film((0, 28, yaw_deg) for yaw_deg in yaws_deg)
    assert abs(fly(frames, yaws_deg, 10)[-1]) < 8
    forgetful = DeckEstimator(CAMERA, remembers=False)
    *_, last = (forgetful.update(frame, index / 10) for index, frame in enumerate(frames))
    assert last.yaw_deg - yaws_deg[-1] < -30  # each turn reads short by the cosine of the pitch


def test_rocking_about_two_axes_is_no_turn():
    phases = np.arange(64) / 16 * math.tau
    frames = film((20 * math.sin(phase), 15 * (1 - math.cos(phase)), 30) for phase in phases)
    assert np.abs(fly(frames, np.zeros(64), 16)).max() < 6


def test_a_pitch_flip_gives_the_right_yaw_or_an_unknown_one():
    pitches_deg = np.r_[np.zeros(5), np.arange(0, 360, 12), np.zeros(5)]
    fly(film((0, pitch_deg, 30) for pitch_deg in pitches_deg), 180 * (abs(pitches_deg - 180) < 90), 30, 0.5)


def dirtied(frames, side_px):
    """Black blots in front of a faint scene."""
    y, x = np.indices(frames[0].shape) / side_px
    blots = np.sin(x + 2 * np.sin(y / 2.5)) * np.sin(y) > 0.45
    return [np.where(blots, 10, 80 + frame // 3).astype(np.uint8) for frame in frames]


def test_it_learns_what_is_fixed_to_the_camera():
    frames, yaws_deg = tour(100, 5)
    errors_deg = []
    for estimator in DeckEstimator(CAMERA), DeckEstimator(CAMERA, remembers=False):
        turns_deg = [
            estimator.update(frame, index / 5).turn_deg for index, frame in enumerate(dirtied(frames[:60], 18))
        ]
        errors_deg.append(np.abs(turns_deg[1:] - np.diff(yaws_deg[:60]))[20:].mean())
    assert errors_deg[0] < min(0.4, errors_deg[1] / 2)


def test_dirt_that_outvotes_the_scene_is_not_believed():
    frames, yaws_deg = tour(100, 5)
    fly(dirtied(frames[:40], 9)[1:], np.subtract(yaws_deg[1:40], yaws_deg[1]), 15, 0, grace_s=0.25)


def test_a_slow_turn_and_a_jolt_after_rest_are_not_doubted():
    attitudes = [(0, 0, 0.15 * index) for index in range(24)] + [(0, 0, 3.6)] * 6 + [(0, 7, 3.6)]
    estimator, times_s = DeckEstimator(CAMERA), np.r_[np.arange(24) / 60, np.arange(1, 8) / 2]
    *_, last = (estimator.update(frame, t) for frame, t in zip(film(attitudes), times_s, strict=True))
    assert (last.state, last.epoch) == ("tracking", 0) and last.sigma_deg < 2


@pytest.mark.parametrize("grey", [25, 120])
def test_a_sensors_own_pattern_on_a_bare_wall_is_not_a_still_scene(grey):
    rng, (y, x) = np.random.default_rng(0), np.indices((244, 324))
    still = grey * (1 - ((x - 162) ** 2 + (y - 122) ** 2) / 1.2e5) + rng.normal(0, 1.5, 324) + rng.normal(0, 1, x.shape)
    fly([(still + rng.normal(0, 1.2, x.shape)).astype(np.uint8) for _ in range(20)], np.arange(20) * 2.0, 15, 0)


def test_the_bands_of_a_flickering_lamp_do_not_matter():
    (frames, yaws_deg), rng, y = tour(100, 5), np.random.default_rng(0), np.arange(244)[:, None]
    banded = [
        (100 + frame / 5) * rng.uniform(0.7, 1.3) * (1 + 0.2 * np.sin(y / 10 + rng.uniform(0, 7))) for frame in frames
    ]
    assert np.abs(fly([frame.clip(0, 255).astype(np.uint8) for frame in banded[:50]], yaws_deg[:50], 5)).max() < 5


@pytest.mark.parametrize(
    ("pattern", "contrast", "most_deg"), [(textures.plaster, 0.25, 2), (textures.fittings, 0.8, 180)]
)
@pytest.mark.parametrize("yaw_deg", [0, 30])
def test_sliding_along_a_near_wall_is_no_turn_or_is_doubted(pattern, contrast, most_deg, yaw_deg):
    """Read as a turn, it is over 60°. A few straight lines cannot tell the two apart, and the sigma must say so."""
    rng = np.random.default_rng(1)
    builder = SceneBuilder(textures.atlas([pattern(rng)]))
    builder.box([-2.2, 0, 0.4], [6, 20, 3], 0, [Paint(0, 2.5, 0.5, contrast)] * 6)
    scene, renderer, facing = (
        builder.build(),
        Renderer(CAMERA),
        attitude_matrix(0, 5, yaw_deg) @ VEHICLE_FROM_LEVEL_CAMERA,
    )
    lights = [renderer.picture(scene, np.array([0, 0.04 * index, 0]), facing) for index in range(30)]
    frames = [(255 * light + rng.normal(0, 1.5, light.shape)).clip(0, 255).astype(np.uint8) for light in lights]
    assert abs(fly(frames, np.zeros(30), 15)[-1]) < most_deg
