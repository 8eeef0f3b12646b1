"""North comes back in the place where it was set, and nowhere else."""

from dataclasses import replace
from functools import partial
from itertools import takewhile

import numpy as np
import pytest
from places.visits import CAMERA, REARRANGED, SEED, circle, film, fly, simulator

from ringnavd import Camera, HeadingEstimator
from ringnavd.heading.angles import attitude_matrix, wrap_deg
from ringnavd.heading.lens.intrinsics import LensSigmas
from ringnavd.places.keeper import PlaceKeeper
from ringnavd.places.known_place import KnownPlace
from ringnavd.places.matching.pose import Sighted, find_pose
from ringnavd.places.pausing import finished
from ringnavd.places.relief import Depths, standing_out
from ringnavd.places.same_camera import what_changed
from ringnavd.places.search import Search
from ringnavd.places.store import PlaceStore
from ringnavd.places.survey import Survey
from ringnavd.simulation.rooms import Room, TwinWalls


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


def test_a_box_stands_out_from_a_wall_but_a_wall_does_not_from_tiles_that_matched_one_along():
    across, rise = np.random.default_rng(0).uniform([-0.6, -0.35], [0.6, 0.3], (200, 2)).T
    tiles, box = np.arange(200) < 30, (np.abs(across) < 0.15) & (rise < 0)
    rays = np.c_[np.ones(200), across, np.where(tiles, 0.35, rise)]
    lengths = np.linalg.norm(rays, axis=1)

    def found(depths_m):
        return standing_out(rays / lengths[:, None], Depths(1 / depths_m / lengths, np.full(200, 0.004), lengths > 0))

    assert len(found(np.where(tiles, 40.0, 4.0))) == 0
    on_the_box = found(np.where(tiles, 40, np.where(box, 2.5, 4.0)))
    assert len(on_the_box) > 10
    assert box[on_the_box].all()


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
    ],
)
def test_a_change_that_the_options_do_not_show_is_seen_in_the_pictures(hall, swapped, words):
    north, _, change = search(hall, film(simulator(**swapped), 5, 0.3, yaw_deg=10, rate_dps=20))
    assert north is None
    assert words in change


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


@pytest.mark.parametrize("seed", range(20))
def test_the_pose_is_found_among_false_matches(seed):
    rng = np.random.default_rng(seed)
    count, turn_deg, travel_m = 300, rng.uniform(-20, 20), rng.uniform(-0.7, 0.7, 3) * [1, 1, 0.3]
    y, z = rng.uniform(-0.6, 0.6, (2, count))
    points_m = np.c_[np.ones(count), y, z] * np.where(y > 0, 3, 5 + z)[:, None]
    descriptors = rng.integers(0, 90, (count, 128), np.uint8)

    def sighted(rays):
        rays = rays / np.linalg.norm(rays, axis=1, keepdims=True) + rng.normal(0, 0.001, rays.shape)
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        return Sighted((-230 * rays[:, 1:] / rays[:, :1]).astype(np.float32), descriptors, rays.astype(np.float32))

    moved_m = points_m - travel_m
    moved_m[:60] = moved_m[rng.permutation(60)]
    seen = sighted(moved_m @ attitude_matrix(*rng.normal(0, 1, 2), turn_deg))
    pose = finished(find_pose(seen, sighted(points_m), 1 / 230, 2))
    assert abs(wrap_deg(pose.turn_deg - turn_deg)) < min(3 * pose.turn_sigma_deg, 1)
    assert pose.travel @ travel_m > 0.98 * np.linalg.norm(travel_m)
    assert (pose.seen_ids < 60).sum() < 6
