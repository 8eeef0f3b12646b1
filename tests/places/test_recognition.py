"""North comes back in the place where it was set, and nowhere else."""

from dataclasses import replace
from functools import partial
from itertools import takewhile

import numpy as np
import pytest
from places.visits import CAMERA, REARRANGED, SEED, Keeper, circle, film, fly, simulator

from ringnavd import Camera, HeadingEstimator
from ringnavd.heading.angles import attitude_matrix, vehicle_from_camera, wrap_deg
from ringnavd.heading.lens.intrinsics import LensSigmas
from ringnavd.places.keeper import PlaceKeeper
from ringnavd.places.known_place import KnownPlace
from ringnavd.places.matching.bundle_adjustment import Bundle, Doubts
from ringnavd.places.matching.descriptors import close_pairs
from ringnavd.places.matching.pose import Sighted, find_pose
from ringnavd.places.pausing import finished
from ringnavd.places.same_camera import what_changed
from ringnavd.places.search import Search
from ringnavd.places.standing import Points, standing
from ringnavd.places.store import PlaceStore
from ringnavd.places.survey import Survey
from ringnavd.simulation.rooms import Room, TwinWalls


class Unfurnished(Room):
    def _furniture(self, *_):
        pass


class Nudged(Room):
    """The same furniture with the same patterns, but none of it quite where it stood."""

    def _furniture(self, builder, rng, changes, moved_share):
        def nudged(centre_m, *rest, box=builder.box):
            box(centre_m + changes.choice([-1, 1], 3) * [0.25, 0.25, 0.08], *rest)

        builder.box = nudged
        super()._furniture(builder, rng, changes, moved_share)


def known(data_dir):
    return KnownPlace(*PlaceStore(data_dir / "places").load("hall"))


@pytest.fixture(scope="module")
def hall(remembered):
    return known(remembered)


def remember(data_dir, frames):
    with PlaceKeeper(data_dir, "hall", lambda *_: None, wait=True) as keeper:
        fly(keeper.observe, frames, set_north=True)
    return known(data_dir)


def search(place, frames, tilt=(0, 0)):
    looking = Search(place, "hall", HeadingEstimator(CAMERA))
    undecided = takewhile(lambda _: not (looking.estimator.north or looking.change), frames)
    estimator, error_deg = fly(lambda _: looking.advance(), undecided, looking.estimator, tilt=tilt)
    return estimator.north, error_deg, looking.change


@pytest.mark.parametrize("index", range(6))
def test_north_comes_back_from_a_metre_away_in_other_light_with_furniture_moved(hall, index):
    """Before the vehicle has turned a circle. How soon is a matter for benchmarks/restarts.py."""
    light, tilt = (0.4, 0.7, 1.3)[index % 3], (0, 0) if index % 2 else ()
    frames = film(simulator(site=REARRANGED), 9, np.cos(index), np.sin(index), 60 * index, 40, light=light)
    north, error_deg, _ = search(hall, frames, tilt)
    assert (north.place, north.confirmed) == ("hall", False)
    assert error_deg < 3 * north.sigma_deg < 12


@pytest.mark.parametrize(("x_m", "yaw_deg", "light"), [(0, 8, 0.6), (0, 15, 0.4), (0.06, 5, 0.4)])
def test_a_vehicle_that_never_moved_knows_its_own_spot(tmp_path, x_m, yaw_deg, light):
    place = remember(tmp_path, film(simulator(), 0.3))
    north, error_deg, _ = search(place, film(simulator(), 1.5, x_m, 0, yaw_deg, light=light))
    assert north
    assert error_deg < 0.5


@pytest.mark.parametrize(
    "room",
    [
        partial(simulator, site=partial(Room, wallpaper_seed=50)),
        partial(simulator, 50, partial(Room, wallpaper_seed=SEED)),
        partial(simulator, site=partial(Room, moved_share=1)),
    ],
    ids=["floor plan", "wallpaper", "both, but not the furniture"],
)
def test_a_room_that_only_looks_alike_gets_no_north(hall, room):
    north, _, change = search(hall, film(room(), 4, 0.3, 0.2, rate_dps=80))
    assert (north, change) == (None, None)


def test_furniture_that_nearly_fits_seldom_gives_north(hall):
    """Not never: a shift along the line between the views looks like another depth."""
    starts = [film(simulator(site=Nudged), 2, 0.6, 0.3, yaw_deg, 20) for yaw_deg in range(0, 360, 45)]
    assert sum(search(hall, frames)[0] is not None for frames in starts) <= 1


@pytest.mark.parametrize(("stored_sigma_deg", "is_restored"), [(2.0, True), (3.5, False)])
def test_north_stays_unset_if_it_could_well_be_five_degrees_off(remembered, stored_sigma_deg, is_restored):
    survey, jpegs = PlaceStore(remembered / "places").load("hall")
    views = tuple(replace(view, sigma_deg=stored_sigma_deg) for view in survey.views)
    north, _, _ = search(KnownPlace(replace(survey, views=views), jpegs), film(simulator(), 2, 0.4, yaw_deg=30))
    assert bool(north) == is_restored


def test_views_that_share_a_number_keep_their_own_pictures(remembered):
    survey, jpegs = PlaceStore(remembered / "places").load("hall")
    views = tuple(replace(view, number=view.number // 2 + 1) for view in survey.views)
    north, error_deg, _ = search(KnownPlace(replace(survey, views=views), jpegs), film(simulator(), 2, 0.4, yaw_deg=30))
    assert north
    assert error_deg < 1


def standing_at(points_m, sure=True, more_cameras_m=()):
    """Seen from the origin, and from half a metre to its left."""
    distances_m, noise = np.linalg.norm(points_m, axis=1), np.full(len(points_m), 0.002)
    inverse_depths = 1 / distances_m + np.random.default_rng(0).normal(0, noise)
    points = Points(points_m / distances_m[:, None], inverse_depths, noise, noise, (noise > 0) & sure)
    return finished(standing(points, np.array([[0, 0, 0], [0, 0.5, 0], *more_cameras_m])))


def bare_room(rng):
    """Points on a wall 4 m ahead, a wall to the left, the floor and the ceiling."""
    rays = np.c_[np.ones(500), rng.uniform([-0.7, -0.5], [0.7, 0.5], (500, 2))]
    return rays / (rays @ [[1 / 4, 0, 0, 0], [0, 1 / 2, 0, 0], [0, 0, -1 / 1.2, 1 / 1.6]]).max(axis=1)[:, None]


@pytest.mark.parametrize("seed", range(8))
def test_a_box_stands_in_a_room_and_its_walls_floor_and_ceiling_do_not(seed):
    rng = np.random.default_rng(seed)
    box_m = rng.uniform([2.5, -0.3, -1], [2.5, 0.3, -0.2], (40, 3)) + np.array([0, rng.uniform(-1, 1), 0])
    points_m = np.r_[box_m, bare_room(rng)]
    found = standing_at(points_m)
    assert found[:40].sum() > 30
    assert np.abs(points_m[found] - box_m.mean(axis=0)).max() < 0.8  # the floor at its foot goes with it


@pytest.mark.parametrize("seed", range(8))
def test_a_bare_room_has_no_furniture_though_it_leans_or_its_pattern_matched_one_repeat_along(seed):
    room_m = bare_room(np.random.default_rng(seed))
    wall_m = room_m[np.isclose(room_m[:, 0], 4)]
    assert not standing_at(wall_m @ attitude_matrix(0, 15, 0)).any()
    repeats = room_m[:, 2] > 0.9
    assert standing_at(room_m * np.where(repeats, 2, 1)[:, None], sure=~repeats).sum() < 3


@pytest.mark.parametrize("seed", range(4))
def test_one_view_that_seems_to_be_outside_the_room_does_not_make_furniture_of_a_wall(seed):
    assert not standing_at(bare_room(np.random.default_rng(seed)), more_cameras_m=[(2, 6, 0)]).any()


@pytest.mark.parametrize("seed", range(4))
def test_false_matches_above_the_floor_do_not_make_furniture_of_it(seed):
    rng = np.random.default_rng(seed)
    floor_m = rng.uniform([2.9, -0.1, -1.2], [3.0, 0.1, -1.2], (10, 3))
    false_m = rng.uniform([2.9, -0.1, -1.0], [3.0, 0.1, -0.6], (12, 3))
    assert not standing_at(np.r_[floor_m, false_m, bare_room(rng)])[:10].any()


def test_a_few_false_matches_beneath_the_floor_do_not_make_a_table_of_it():
    rng = np.random.default_rng(0)
    false_m = rng.uniform([3.5, -0.2, -1.7], [3.6, 0.2, -1.6], (6, 3))
    assert standing_at(np.r_[false_m, bare_room(rng)]).sum() < 3


@pytest.mark.parametrize("yaw_deg", range(0, 360, 90))
def test_one_view_of_the_very_same_walls_gets_no_north_however_well_they_match(hall, yaw_deg):
    assert search(hall, film(simulator(site=Unfurnished), 1.5, 0.8, 0.3, yaw_deg))[0] is None


def test_an_empty_room_is_known_once_half_a_circle_of_it_agrees(tmp_path):
    place = remember(tmp_path, circle(simulator(site=Unfurnished)))
    north, error_deg, _ = search(place, film(simulator(site=Unfurnished), 8, 0.6, rate_dps=45))
    assert north
    assert error_deg < 2


def test_a_room_whose_walls_are_all_the_same_gets_no_north(tmp_path):
    room = simulator(site=TwinWalls)
    assert search(remember(tmp_path, circle(room)), film(room, 2, yaw_deg=100, rate_dps=20))[0] is None


def test_what_is_fixed_to_the_camera_neither_gives_north_nor_hides_it(tmp_path):
    guard = simulator(60).render(simulator(60).tour(0))[-70:]

    def guarded(frames):
        return ((np.vstack([pixels[:-70], guard]), *rest) for pixels, *rest in frames)

    place = remember(tmp_path, guarded(circle(simulator())))
    assert all((features.pixels[:, 1] > 180).sum() < 10 for features in place.features)
    assert search(place, guarded(film(simulator(), 1.5, light=0.02)))[0] is None
    north, error_deg, _ = search(place, guarded(film(simulator(), 2, 0.4, yaw_deg=30, rate_dps=30)))
    assert north
    assert error_deg < 3 * north.sigma_deg


def test_it_keeps_looking_until_something_known_is_in_view(tmp_path):
    place = remember(tmp_path, film(simulator(), 1, rate_dps=40, speed_mps=0.4))
    looking = Search(place, "hall", HeadingEstimator(CAMERA))
    away = [(pixels, 3 * t, heading_deg) for pixels, t, heading_deg in film(simulator(), 4, yaw_deg=180)]
    assert fly(lambda _: looking.advance(), away, looking.estimator)[0].north is None
    back = film(simulator(), 5, yaw_deg=180, rate_dps=-40, from_t=12)
    estimator, error_deg = fly(lambda one: one.north or looking.advance(), back, looking.estimator)
    assert estimator.north
    assert error_deg < 2


@pytest.mark.parametrize(
    ("swapped", "words"),
    [
        ({"mount": (0, 12, 0)}, "tilted by 12°"),
        ({"camera": Camera.from_fov(320, 240, 58)}, "narrower"),
        ({"camera": Camera.from_fov(320, 240, 82)}, "wider"),
        ({"camera": Camera.from_fov(320, 240, 77)}, "wider"),
    ],
)
def test_a_change_that_the_options_do_not_show_is_seen_in_the_pictures(hall, swapped, words):
    north, _, change = search(hall, film(simulator(**swapped), 8, 0.3, yaw_deg=10, rate_dps=20))
    assert north is None
    assert words in change


def test_a_camera_that_has_stopped_following_the_reported_tilt_restores_north_only_if_it_never_did(tmp_path):
    def visit(name, frames, rocking_deg, set_north=False):
        """The vehicle rocks, and the camera does not."""
        estimator = HeadingEstimator(CAMERA)
        with Keeper(tmp_path, name) as keeper:
            for pixels, t, heading_deg in frames:
                estimator.update(pixels, t, rocking_deg * np.sin(4 * t), 0)
                if set_north and t == 0:
                    estimator.set_heading(heading_deg)
                if t > 0.5:
                    keeper.observe(estimator)
        return estimator.north, [message for message in keeper.said if "may have moved" in message]

    visit("fixed", circle(simulator()), 0, set_north=True)
    visit("gimbal", circle(simulator()), 12, set_north=True)
    frames = list(film(simulator(), 5, 0.3, yaw_deg=60, rate_dps=20))
    north, warnings = visit("fixed", frames, 12)
    assert (north, len(warnings)) == (None, 1)
    north, warnings = visit("gimbal", frames, 12)
    assert (north.place, warnings) == ("gimbal", [])


def test_other_options_are_another_camera_but_a_refined_lens_is_not():
    def change(then, now, mount=(0, 0, 0)):
        return what_changed(Survey(then, (0, 0, 0), ()), now, mount)

    guess = Camera.from_fov(320, 240, 75)
    learned = replace(CAMERA, sigmas=LensSigmas(0.01, 0.1, 0.01))
    assert [change(learned, guess), change(guess, CAMERA), change(CAMERA, learned, (360, 0, 0))] == [None] * 3
    assert "0,0,90" in change(CAMERA, CAMERA, (0, 0, 90))
    assert "320x180" in change(CAMERA, Camera.from_fov(320, 180, 70))
    assert "now 100°" in change(learned, Camera.from_fov(320, 240, 100))
    assert "now 80°" in change(guess, Camera.from_fov(320, 240, 80))


@pytest.mark.parametrize("count", [0, 1, 128, 300])
def test_screening_keeps_the_close_pairs_and_adds_none(hall, count):
    seen, stored = hall.features[0].descriptors, hall.features[1].descriptors[:count]
    distances = np.abs(seen[:, None].astype(int) - stored).sum(axis=2)
    first, second, found = close_pairs(seen, stored, 800).T
    assert (found == distances[first, second]).all()
    assert (found < 800).all()
    assert len(found) >= 0.99 * (distances < 800).sum()


def scenery(rng, count=300):
    """Points on two surfaces, and a function that sights such points."""
    y, z = rng.uniform(-0.6, 0.6, (2, count))
    descriptors, level = rng.integers(0, 90, (count, 64), np.uint8), vehicle_from_camera((0, 0, 0))

    def sighted(points_m, zoom=1.0):
        rays = points_m * [1, zoom, zoom]
        rays = rays / np.linalg.norm(rays, axis=1, keepdims=True) + rng.normal(0, 0.001, rays.shape)
        rays = (rays / np.linalg.norm(rays, axis=1, keepdims=True)).astype(np.float32)
        return Sighted(-230 * rays[:, 1:] / rays[:, :1], descriptors, np.ones(count, np.float32), rays, level)

    return np.c_[np.ones(count), y, z] * np.where(y > 0, 3, 5 + z)[:, None], sighted


@pytest.mark.parametrize("seed", range(20))
def test_the_pose_is_found_among_false_matches(seed):
    rng = np.random.default_rng(seed)
    turn_deg, travel_m = rng.uniform(-20, 20), rng.uniform(-0.7, 0.7, 3) * [1, 1, 0.3]
    points_m, sighted = scenery(rng)
    moved_m = points_m - travel_m
    moved_m[:60] = moved_m[rng.permutation(60)]
    seen = sighted(moved_m @ attitude_matrix(*rng.normal(0, 1, 2), turn_deg))
    pose = finished(find_pose(seen, sighted(points_m), 1 / 230, 2))
    assert abs(wrap_deg(pose.turn_deg - turn_deg)) < min(3 * pose.turn_sigma_deg, 1)
    assert pose.travel @ travel_m > 0.98 * np.linalg.norm(travel_m)
    assert (pose.seen_ids < 60).sum() < 6


@pytest.mark.parametrize("seed", range(10))
def test_the_bundle_finds_the_depths_the_turns_and_a_change_of_focal_length(seed):
    rng = np.random.default_rng(seed)
    (points_m, sighted), zoom, turns_deg = scenery(rng), rng.uniform(0.85, 1.15), rng.uniform(-15, 15, 4)
    seen = sighted(points_m, zoom)
    stored = [(points_m - rng.uniform(-0.7, 0.7, 3) * [1, 1, 0.3]) @ attitude_matrix(0, 0, -turn) for turn in turns_deg]
    poses = [finished(find_pose(seen, sighted(one), 1 / 230, 2)) for one in stored]
    bundle = Bundle(seen, poses, 1 / 230, Doubts(0.035, 0.01, 0.03))
    finished(bundle.fit())
    assert abs(bundle.zoom[0] - np.log(zoom)) < min(3 * bundle.zoom[1], 0.02)
    assert np.degrees(np.arcsin(bundle.rotations[:, 1, 0])) == pytest.approx(turns_deg, abs=0.5)
    units = bundle.inverse_depths * np.linalg.norm(points_m[bundle.seen_ids], axis=1)
    assert units.std() < 0.03 * units.mean()
