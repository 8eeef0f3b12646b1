"""The simulator's sites are what they claim to be."""

from functools import partial

import numpy as np
import pytest

from ringnavd.simulation.corridors import Corridors
from ringnavd.simulation.open_ground import OpenGround
from ringnavd.simulation.rooms import CrookedRoom, Exhibit, Room
from ringnavd.simulation.simulator import Pose, Simulator

AROUND = np.array([[np.cos(angle), np.sin(angle), 0.01] for angle in np.linspace(0.01, 2 * np.pi, 48)])


def distances_m(site, t_s):
    pose = site.tour(t_s)
    return 1 / site.scene(pose).nearness(np.array(pose[:3]), AROUND)


@pytest.mark.parametrize(
    "kind", [Room, CrookedRoom, Exhibit, Corridors, partial(Corridors, crooked_deg=40), OpenGround]
)
def test_a_tour_is_smooth_and_stays_clear_of_the_scenery(kind):
    site = kind(np.random.default_rng(7))
    assert site.tour(0).yaw_deg == 0
    steps = np.abs(np.diff([site.tour(t_s) for t_s in np.arange(0, 120, 0.1)], axis=0)).max(axis=0)
    assert (steps < [0.3, 0.3, 0.05, 2, 2, 8]).all()
    assert min(distances_m(site, t_s).min() for t_s in range(0, 120, 2)) > 0.4


def test_corridors_are_square_and_the_same_in_whatever_order_they_are_asked_for():
    forwards, backwards = (Corridors(np.random.default_rng(8)) for _ in range(2))
    times_s = range(0, 600, 5)
    poses = [forwards.tour(t_s) for t_s in times_s]
    assert poses == [backwards.tour(t_s) for t_s in reversed(times_s)][::-1]
    steps_m = np.abs(np.diff(np.array(poses)[:, :2], axis=0))
    assert np.median(steps_m.min(axis=1)) < 0.5 < 3.5 < np.median(steps_m.max(axis=1))


def test_each_option_of_a_room_changes_only_its_own_part():
    def scene(**options):
        room = Room(np.random.default_rng(9), **options)
        return room.scene(room.tour(0))

    def changed(other):
        parts = "corners", "paints", "textures"
        return [part for part in parts if not np.array_equal(getattr(plain, part), getattr(other, part))]

    plain, moved = scene(), scene(moved_share=0.25)
    assert (changed(scene(relit=0.3)), changed(scene(wallpaper_seed=1))) == (["paints"], ["textures"])
    assert (moved.corners != plain.corners).any(axis=1).sum() == 3 * 6
    assert np.allclose(moved.paints, plain.paints)


def test_a_simulated_passer_by_crosses_the_middle_at_its_time_and_to_the_left():
    pose = Pose(0.2, -0.1, 1.0, 0, 0, 70)
    room = Simulator(seed=400)
    empty = room.render(pose).astype(float)
    room.send_past(pose, 5, 1.5, 0.4, 0.5)
    middles_px = [np.nonzero(abs(room.render(pose, t_s=t) - empty) > 20)[1].mean() for t in (4, 5, 6)]
    step_px = room.camera.fx * 0.5 / 1.5
    np.testing.assert_allclose(middles_px, [160 + step_px, 160, 160 - step_px], atol=12)
