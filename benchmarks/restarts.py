"""How often north comes back after a restart, that it never does elsewhere, and what the search costs."""

import csv
import math
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np

from ringnavd import Camera, HeadingEstimator
from ringnavd.config import load_config
from ringnavd.heading.angles import attitude_matrix, vehicle_from_camera, wrap_deg
from ringnavd.places.jpegs import encoded
from ringnavd.places.keeper import PlaceKeeper
from ringnavd.places.known_place import KnownPlace
from ringnavd.places.search import Search
from ringnavd.places.store import PlaceStore
from ringnavd.places.survey import MAX_VIEWS
from ringnavd.simulation.rooms import Room
from ringnavd.simulation.simulator import DEFAULT_FOV_DEG, Pose, Simulator
from ringnavd.sources import open_footage

FIRST_FLIGHT_S, START_S = 25, 3
CLEAR_M = 1.6  # furniture stands outside this circle
LIGHTS = (0.4, 0.7, 1.0, 1.3)
OTHER_FOVS_DEG = (58, 64, 76, 82)  # in place of 70, with the options unchanged
FAMILIAR_SHARE = 0.05  # of a picture is furniture that has not moved, for it to differ from the hardest look-alike's
OTHER = 100_000  # added to a seed, for another room


class OtherFurniture(Room):
    """The seed's own walls, floor and ceiling, to the millimetre."""

    def _furniture(self, builder, rng, changes, moved_share):
        super()._furniture(builder, changes, changes, 0)


class Unfurnished(Room):
    def _furniture(self, *_):
        pass


def same_room(seed):
    return seed, partial(Room, moved_share=0.25, relit=0.4)


HARDEST = "both, with other furniture"
LOOK_ALIKES = {
    "another room": lambda seed: (seed + OTHER, Room),
    "the same floor plan": lambda seed: (seed, partial(Room, wallpaper_seed=seed + OTHER)),
    "the same wallpaper": lambda seed: (seed + OTHER, partial(Room, wallpaper_seed=seed)),
    HARDEST: lambda seed: (seed, OtherFurniture),
}


def remember(frames, camera, mount=(0, 0, 0)):
    """`frames` are (pixels, t, tilt, true yaw). North is set at the first, and the place goes through the disk."""
    estimator = HeadingEstimator(camera, mount=mount)
    with tempfile.TemporaryDirectory() as folder:
        with PlaceKeeper(Path(folder), "here", lambda *_: None, wait=True) as keeper:
            for index, (pixels, t, tilt, yaw_deg) in enumerate(frames):
                estimator.update(pixels, t, *tilt)
                if index == 0:
                    estimator.set_heading(-yaw_deg)
                keeper.observe(estimator)
        loaded = PlaceStore(Path(folder) / "places").load("here")
    return loaded and KnownPlace(*loaded)


def restart(place, frames, camera, mount=(0, 0, 0), costs_s=None):
    """The seconds until north came back, its error and its sigma; or None."""
    if place is None:
        return None
    estimator = HeadingEstimator(camera, mount=mount)
    search, first_t = Search(place, "here", estimator), None
    for pixels, t, tilt, yaw_deg in frames:
        first_t = t if first_t is None else first_t
        estimator.update(pixels, t, *tilt)
        start_s = time.thread_time()
        search.advance()
        if costs_s is not None:
            costs_s.append(time.thread_time() - start_s)
        if estimator.north:
            return t - first_t, abs(wrap_deg(estimator.estimate.heading_deg + yaw_deg)), estimator.north.sigma_deg
    return None


def filmed(simulator, path, seconds, fps, bare, light=1.0):
    for t in np.arange(0, seconds, 1 / fps).tolist():
        pose = path(t)
        yield simulator.render(pose, light), t, () if bare else (pose.roll_deg, pose.pitch_deg), pose.yaw_deg


def start_near(tour, rng, rate_dps):
    """Up to a metre from some point of the first flight, facing any way."""
    there, away_m, bearing = (
        tour(rng.uniform(0, FIRST_FLIGHT_S)),
        math.sqrt(rng.random()),
        rng.uniform(0, 2 * math.pi),
    )
    spot_m = np.array([there.x_m + away_m * math.cos(bearing), there.y_m + away_m * math.sin(bearing)])
    spot_m *= min(1, CLEAR_M / np.linalg.norm(spot_m))
    z_m, tilt_deg, yaw_deg = there.z_m + rng.uniform(-0.3, 0.3), rng.normal(0, 3, 2), rng.uniform(0, 360)
    rate_dps *= rng.choice([-1, 1])
    return lambda t: Pose(*spot_m, z_m, *tilt_deg, yaw_deg + rate_dps * t)


def shows_familiar_furniture(seed, path):
    """At some moment of a restart, by the rooms' true shapes. The search has no say in it."""
    sites = same_room(seed)[1], Room, Unfurnished
    scenes = [site(np.random.default_rng(seed)).scene(path(0)) for site in sites]
    rays = Camera.from_fov(320, 240, DEFAULT_FOV_DEG).rays(np.mgrid[4:320:8, 4:240:8].reshape(2, -1).T.astype(float))
    for pose in map(path, np.arange(0, START_S, 0.1)):
        directions = rays @ (attitude_matrix(*pose[3:]) @ vehicle_from_camera((0, 0, 0))).T
        now, before, empty = (scene.nearness(np.array(pose[:3]), directions) for scene in scenes)
        if np.mean(np.isclose(now, before) & ~np.isclose(now, empty)) >= FAMILIAR_SHARE:
            return True
    return False


def room_and_place(seed, bare):
    """With `bare`, the estimator is given no tilt, and a field of view that is 6% off."""
    simulator = Simulator(seed=seed)
    camera = Camera.from_fov(320, 240, simulator.camera.fov_deg * (1.06 if seed % 2 else 0.94))
    if not bare:
        camera = simulator.camera
    return simulator.tour, camera, remember(filmed(simulator, simulator.tour, FIRST_FLIGHT_S, 10, bare), camera)


@click.group(help=__doc__)
def main():
    pass


@main.command()
@click.option(
    "--rooms", default=25, help="Each has 4 turning restarts, 4 still ones, 4 with another lens, and look-alikes."
)
@click.option("--elsewhere", default=4, help="Starts in each look-alike, but ten times as many in the hardest.")
@click.option("--first-seed", default=9000)
@click.option("--fps", default=10.0)
@click.option("--bare", is_flag=True, help="No tilt, and a field of view that is 6% off.")
def rooms(rooms, elsewhere, first_seed, fps, bare):
    """Restarts of 3 s, in other light and with a quarter of the furniture moved; and starts in other rooms."""
    results, wrong = defaultdict(list), defaultdict(list)
    for seed in range(first_seed, first_seed + rooms):
        tour, camera, place = room_and_place(seed, bare)
        rng = np.random.default_rng(seed)

        def starts(kind, count, tour=tour, camera=camera, place=place, rng=rng, seed=seed, lens=None):
            seed, site = kind(seed)
            simulator = Simulator(lens, seed=seed, site=site)
            for index in range(count):
                path = start_near(tour, rng, 0 if index % 2 else rng.uniform(20, 60))
                yield path, restart(place, filmed(simulator, path, START_S, fps, bare, rng.choice(LIGHTS)), camera)

        for index, (path, result) in enumerate(starts(same_room, 8)):
            name = "standing still" if index % 2 else "turning at 20 to 60°/s"
            results[name].append(result)
            if shows_familiar_furniture(seed, path):
                results[f"{name}, with familiar furniture in view"].append(result)
        for fov_deg in rng.choice(OTHER_FOVS_DEG, 2, replace=False):
            lens = Camera.from_fov(320, 240, fov_deg)
            results["another lens"] += [result for _, result in starts(same_room, 2, lens=lens)]
        for name, kind in LOOK_ALIKES.items():
            wrong[name] += [bool(result) for _, result in starts(kind, elsewhere * (10 if name == HARDEST else 1))]
    for name, tried in sorted(results.items(), reverse=True):
        if not any(tried):
            print(f"{name}: north came back in none of {len(tried)}")
            continue
        seconds, errors_deg, sigmas_deg = np.array(list(filter(None, tried))).T
        print(
            f"{name}: north came back in {len(seconds)} of {len(tried)}, after {np.median(seconds):.1f} s; "
            f"error {np.median(errors_deg):.2f}° at the median and {errors_deg.max():.2f}° at worst; "
            f"sigma {np.median(sigmas_deg):.2f}°, and {(errors_deg > 3 * sigmas_deg).sum()} beyond three sigma"
        )
    for name, restored in wrong.items():
        print(f"{name}: north was restored in {sum(restored)} of {len(restored)}")


def keeper_cost_ms(simulator, set_north):
    """A frame's share, with the disk thread's."""
    estimator, others_s = HeadingEstimator(simulator.camera), 0.0
    if set_north:
        estimator.set_heading(0)
    start_s, frames = time.process_time(), filmed(simulator, simulator.tour, 30, 30, bare=False)
    with tempfile.TemporaryDirectory() as folder, PlaceKeeper(Path(folder), None, lambda *_: None) as keeper:
        for _ in range(900):
            before_s = time.thread_time()
            pixels, t, tilt, _ = next(frames)
            estimator.update(pixels, t, *tilt)
            others_s += time.thread_time() - before_s
            keeper.observe(estimator)
    return (time.process_time() - start_s - others_s) / 900 * 1000


@main.command()
@click.option("--seed", default=7000)
def cost(seed):
    """Processor time that searching adds to a frame, over 30 s at 30 Hz in rooms that are never recognised."""
    _, camera, place = room_and_place(seed, bare=False)
    simulator = Simulator(seed=seed)
    pictures = [encoded(simulator.render(simulator.tour(t))) for t in range(MAX_VIEWS)]
    full = KnownPlace(replace(place.survey, views=(place.survey.views * MAX_VIEWS)[:MAX_VIEWS]), pictures)
    held_mb = sum(column.nbytes for features in full.features for column in features) / 1e6
    print(f"the corners of {len(full.features)} views take {held_mb:.1f} MB")
    for set_north in (False, True):
        print(f"{'remembering' if set_north else 'no place'}: {keeper_cost_ms(simulator, set_north):.3f} ms")
    for name, kind in LOOK_ALIKES.items():
        other_seed, site = kind(seed)
        simulator, costs_s = Simulator(seed=other_seed, site=site), []
        restart(place, filmed(simulator, simulator.tour, 30, 30, bare=False), camera, costs_s=costs_s)
        costs_ms = 1000 * np.array(costs_s)
        print(
            f"{name}: {costs_ms[:300].mean():.2f} ms in the first 10 s, then {costs_ms[300:].mean():.2f} ms; "
            f"99th percentile {np.percentile(costs_ms, 99):.1f} ms"
        )


@main.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--no-tilt", is_flag=True)
def flights(folder, no_tilt):
    """Splits each recording in FOLDER in two: north is set in the first half, and sought in the second."""
    for path in sorted(truth.parent for truth in folder.glob("*/truth.csv")):
        footage = open_footage(path, load_config())
        with (path / "truth.csv").open() as file:
            yaws_deg = [float(row["yaw_deg"]) for row in csv.DictReader(file)]
        frames = [
            (frame.pixels, frame.t, () if no_tilt else frame.tilt or (), yaw_deg)
            for frame, yaw_deg in zip(footage.frames(False, None), yaws_deg, strict=True)
        ]
        half, setup = len(frames) // 2, (footage.lens.camera, footage.mount)
        result = restart(remember(frames[:half], *setup), frames[half:], *setup)
        words = "back after {:.1f} s, {:.1f}° off, with a sigma of {:.1f}°".format(*result) if result else "unset"
        print(f"{path.name}: {words}")


if __name__ == "__main__":
    main()
