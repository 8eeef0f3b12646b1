"""Patches find furniture that corners miss, at its true depth, and nothing where other furniture stands."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from places.visits import CAMERA, simulator

from ringnavd.heading.angles import attitude_matrix, vehicle_from_camera
from ringnavd.places.matching.bundle_adjustment import Bundle, Doubts
from ringnavd.places.matching.closer_look import look_closer
from ringnavd.places.matching.keypoints import SEEN_CELLS_PX, STORED_CELLS_PX, find_features
from ringnavd.places.matching.pose import find_pose, sighted
from ringnavd.places.pausing import finished
from ringnavd.simulation.rooms import Room
from ringnavd.simulation.simulator import Pose

LEVEL = vehicle_from_camera((0, 0, 0))
FISHEYE = replace(CAMERA, fx=180.0, fy=180.0, distortion_model="equidistant", coefficients=(0.0,) * 4)


class Visit:
    """A picture of `site` fitted by its corners to four of the usual room, from most of a metre away."""

    def __init__(self, yaw_deg, site=Room, camera=CAMERA):
        self.camera, self._pose = camera, Pose(0.5, -0.5, 1.1, 0, 0, yaw_deg)
        self._scene = site(np.random.default_rng(3)).scene(self._pose)
        room = simulator(3, camera=camera)
        self.greys = [simulator(3, site, camera).render(self._pose, 0.7)]
        self.greys += [room.render(Pose(-0.1 * k, 0.1 * k, 1.25, 0, 0, yaw_deg + 6 * k - 9)) for k in range(4)]
        self.seen, *stored = (
            sighted(finished(find_features(grey, LEVEL, STORED_CELLS_PX if index else SEEN_CELLS_PX)), camera, LEVEL)
            for index, grey in enumerate(self.greys)
        )
        poses = [finished(find_pose(self.seen, one, 1 / camera.fx, 2)) for one in stored]
        self.bundle = Bundle(self.seen, poses, 1 / camera.fx, Doubts(0.035, 0.01, 0.03))
        finished(self.bundle.fit())

    def look_closer(self):
        usable = np.ones(len(self.seen.rays), bool)
        return finished(look_closer(self.bundle, self.seen, self.greys, self.camera, usable))

    def points(self):
        """The true distance of each point that fits, one to a spot, and the share by which the fitted one is off."""
        fits = self.bundle.confirmations(2) > 0
        ids = self.bundle.seen_ids[fits]
        rays = self.seen.rays[ids].astype(float) @ attitude_matrix(*self._pose[3:]).T
        nearness = self._scene.nearness(np.array(self._pose[:3]), rays)
        units = self.bundle.inverse_depths[fits] / nearness
        _, firsts = np.unique(self.seen.pixels[ids] // 7, axis=0, return_index=True)
        return 1 / nearness[firsts], np.abs(units / np.median(units) - 1)[firsts]


@pytest.mark.parametrize("camera", [CAMERA, FISHEYE], ids=["pinhole", "fisheye"])
def test_patches_find_more_of_what_is_near_than_corners_and_place_it_better(camera):
    before, after = [], []
    for yaw_deg in (0, 120, 240):
        visit = Visit(yaw_deg, camera=camera)
        before.append(visit.points())
        assert visit.look_closer()
        after.append(visit.points())
    (corners_m, corner_errors), (patches_m, patch_errors) = np.hstack(before), np.hstack(after)
    assert ((patches_m < 3) & (patch_errors < 0.05)).sum() > 1.3 * ((corners_m < 3) & (corner_errors < 0.05)).sum()
    assert np.median(patch_errors) < 0.6 * np.median(corner_errors)


@pytest.mark.parametrize("yaw_deg", [0, 120, 240])
def test_few_patches_match_by_chance_where_other_furniture_stands(yaw_deg):
    visit = Visit(yaw_deg, partial(Room, moved_share=1))
    assert visit.look_closer()
    assert (visit.points()[1] > 0.15).sum() < 10


def test_pictures_with_nothing_in_them_leave_the_bundle_as_it_was():
    visit = Visit(0)
    ids, visit.greys[1:] = visit.bundle.seen_ids, np.full_like(visit.greys[1:], 90)
    assert not visit.look_closer()
    assert visit.bundle.seen_ids is ids


def test_a_patch_on_an_even_slope_of_grey_is_never_placed():
    visit = Visit(0)
    ids, slope = visit.bundle.seen_ids, np.indices((240, 320)).sum(axis=0) % 200
    visit.greys[:] = [slope.astype(np.uint8)] * len(visit.greys)
    assert not visit.look_closer()
    assert visit.bundle.seen_ids is ids
