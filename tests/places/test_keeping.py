"""What is stored, when, and what becomes of it when things go wrong."""

import json
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import wait_until
from PIL import Image
from places.visits import CAMERA, Keeper, film, fly, headings, simulator

from ringnavd import HeadingEstimator
from ringnavd.errors import InputError
from ringnavd.heading.sight import Sight
from ringnavd.heading.tracking.picture import Picture
from ringnavd.places import store
from ringnavd.places.jpegs import decoded
from ringnavd.places.store import PlaceStore
from ringnavd.places.survey import MAX_VIEWS, Survey, Surveyor


def files(data_dir):
    return {path: path.read_bytes() for path in data_dir.rglob("*") if path.is_file()}


def restart(seconds=2.5, **options):
    return film(simulator(), seconds, 0.4, 0.1, rate_dps=18, **options)


def test_a_restored_north_adds_views_only_once_it_is_confirmed(data_dir):
    before, stored = files(data_dir), headings(data_dir)
    with Keeper(data_dir) as keeper:
        assert fly(keeper.observe, restart())[0].north.place == "hall"
    assert files(data_dir) == before
    assert 'restored from the place "hall"' in keeper.said[0]
    with Keeper(data_dir) as keeper:
        estimator, _ = fly(keeper.observe, restart())
        estimator.confirm_north()
        fly(keeper.observe, restart(0.5, yaw_deg=45, from_t=2.5), estimator)
    assert headings(data_dir)[: len(stored)] == stored != headings(data_dir)


def test_a_new_north_starts_afresh_and_keeps_the_old_place_however_often_it_is_set(data_dir):
    stored = headings(data_dir)
    with Keeper(data_dir) as keeper:
        estimator, _ = fly(keeper.observe, restart())
        for second, heading_deg in ((3, 200), (4, 300)):
            estimator.set_heading(heading_deg)
            fly(keeper.observe, restart(0.3, yaw_deg=42, from_t=second - 0.5), estimator)
    assert headings(data_dir, "hall.old") == stored
    assert headings(data_dir) == pytest.approx([300], abs=10)


def test_setting_the_heading_that_was_restored_keeps_the_views(data_dir):
    stored = headings(data_dir)
    with Keeper(data_dir) as keeper:
        estimator, _ = fly(keeper.observe, restart())
        estimator.set_heading(estimator.estimate.heading_deg + 1)
        fly(keeper.observe, restart(0.3, yaw_deg=45, from_t=2.5), estimator)
    assert headings(data_dir)[: len(stored)] == stored


def test_choosing_a_stored_place_leaves_it_alone_and_a_new_one_takes_the_present_north(data_dir):
    stored = headings(data_dir)
    with Keeper(data_dir, "yard") as keeper:
        estimator, _ = fly(keeper.observe, restart(0.5), set_north=True)
        for step, name in enumerate(("hall", "barn"), start=1):
            keeper.choose(name)
            fly(keeper.observe, restart(0.5, yaw_deg=15 * step, from_t=step / 2), estimator)
    assert headings(data_dir) == stored
    assert headings(data_dir, "yard")
    assert headings(data_dir, "barn")
    with Keeper(data_dir, None) as live, Keeper(data_dir, None, live=False) as simulated:
        assert (live.status()["name"], simulated.status()["name"]) == ("barn", "practice")


def test_a_deleted_place_stays_deleted(data_dir):
    with Keeper(data_dir) as keeper:
        estimator, _ = fly(keeper.observe, restart())
        estimator.confirm_north()
        fly(keeper.observe, restart(0.5, yaw_deg=45, from_t=2.5), estimator)
        keeper.delete("hall")
        fly(keeper.observe, restart(0.5, yaw_deg=60, from_t=3), estimator)
    assert files(data_dir) == {}


def test_north_comes_back_after_the_camera_starts_over(tmp_path):
    with Keeper(tmp_path) as keeper:
        fly(keeper.observe, restart(speed_mps=0.3), set_north=True)
        estimator, error_deg = fly(keeper.observe, film(simulator(), 2.5, yaw_deg=20))
    assert estimator.north.place == "hall"
    assert error_deg < 2


@pytest.mark.parametrize(("pitch_deg", "advice"), [(0, "Turning the vehicle helps."), (60, "Set the heading.")])
def test_a_camera_that_faces_the_floor_is_not_told_to_turn(tmp_path, pitch_deg, advice):
    mount = 0, pitch_deg, 0
    frames = list(film(simulator(mount=mount), 0.3))
    for set_north, seen in ((True, frames), (False, frames[:1])):
        with Keeper(tmp_path) as keeper:
            fly(keeper.observe, seen, HeadingEstimator(CAMERA, mount=mount), set_north)
            summary = keeper.status()["summary"]
    assert summary.endswith(advice)
    assert any("faces the floor" in message for message in keeper.said) == (pitch_deg > 0)


def test_a_vehicle_at_rest_stores_one_view(tmp_path):
    with Keeper(tmp_path) as keeper:
        fly(keeper.observe, ((pixels, 4 * t, deg) for pixels, t, deg in film(simulator(), 2)), set_north=True)
    assert len(headings(tmp_path)) == 1


def test_a_long_flight_keeps_every_direction_and_its_first_and_last_views():
    rng, surveyor, taken = np.random.default_rng(0), Surveyor(), []
    for step in range(400):
        heading_deg = step * 12.0 if step < 30 else rng.uniform(0, 40)
        picture = Picture(rng.integers(0, 255, (160, 160), np.uint8))
        taken.append(surveyor.offer(Sight(2.0 * step, picture, np.eye(3), True), heading_deg, 1.0, None))
    assert len(surveyor.views) == MAX_VIEWS
    assert {taken[0], *taken[5:29], taken[-1]} <= set(surveyor.views)


@pytest.mark.parametrize("cut_at", range(7))
def test_a_power_cut_while_saving_leaves_the_old_place_or_the_new(data_dir, monkeypatch, cut_at):
    shelf = PlaceStore(data_dir / "places")
    old, jpegs = shelf.load("hall")
    surveyor, new_pictures = Surveyor(old.views[5:]), {}
    for index, grey in enumerate(decoded(jpeg, 320, 240) for jpeg in jpegs[:2]):
        sight = Sight(9.0 * index, Picture(255 - grey), np.eye(3), True)
        new_pictures[surveyor.offer(sight, 7.0, 1.0, None).checksum] = sight.picture.grey
    syncs = iter(range(99))

    def fsync(_):
        if next(syncs) == cut_at:
            raise SystemExit

    monkeypatch.setattr(os, "fsync", fsync)
    try:
        shelf.save("hall", Survey(CAMERA, (0, 0, 0), tuple(surveyor.views)), new_pictures)
    except SystemExit:
        assert cut_at < 6
    expected = surveyor.views if cut_at >= 5 else old.views
    assert [view.checksum for view in shelf.load("hall").survey.views] == [view.checksum for view in expected]


def test_a_damaged_index_is_refused_with_its_cause_and_a_lost_picture_costs_one_view(data_dir):
    shelf, index = PlaceStore(data_dir / "places"), data_dir / "places/hall/place.json"
    count, stored = len(headings(data_dir)), json.loads(index.read_text())
    next(index.parent.glob("*.jpg")).write_bytes(b"\xff\xd8")
    assert len(shelf.load("hall").jpegs) == count - 1
    rng, text = random.Random(0), json.dumps(stored | {"views": stored["views"][:1]})
    for _ in range(200):
        at = rng.randrange(len(text))
        index.write_text(
            text[:at] + rng.choice(["", "-", "9e999", '"', "null", "99999"]) + text[at + rng.randrange(4) :]
        )
        try:
            survey, _ = shelf.load("hall")
        except InputError:
            continue
        assert np.isfinite([survey.views[0].heading_deg, survey.camera.fov_deg]).all()


def test_a_place_from_a_later_release_is_not_used_and_not_lost(data_dir):
    index = data_dir / "places/hall/place.json"
    index.write_text('{"version": 2}')
    with Keeper(data_dir) as keeper:
        estimator, _ = fly(keeper.observe, restart(0.3))
        assert "format version 2" in keeper.status()["summary"]
        fly(keeper.observe, restart(0.3, from_t=0.4), estimator, set_north=True)
    assert (data_dir / "places/hall.old/place.json").read_text() == '{"version": 2}'


def test_the_cap_refuses_more_and_deletes_nothing(data_dir, monkeypatch):
    before = files(data_dir)
    monkeypatch.setattr(store, "CAP_MB", sum(map(len, before.values())) / 1e6)
    with pytest.raises(InputError, match="reached their cap"), Keeper(data_dir, "yard") as keeper:
        fly(keeper.observe, restart(0.3), set_north=True)
    assert files(data_dir) == before


def test_a_disk_that_cannot_be_written_is_reported_and_the_heading_goes_on(tmp_path):
    (tmp_path / "places").write_text("not a folder")
    with Keeper(tmp_path, wait=False) as keeper:
        estimator, _ = fly(keeper.observe, restart(0.3), set_north=True)
        wait_until(lambda: keeper.observe(estimator) or keeper.status()["problem"])
    assert "cannot be saved: Not a directory" in keeper.said[-1]
    assert estimator.north


@pytest.mark.parametrize("name", ["", ".", "..", "../x", "a/b", ".hidden", "a\n", "a ", "x" * 51, "\x1b[2J"])
def test_a_name_that_is_not_plain_is_refused(data_dir, name):
    before = files(data_dir)
    with Keeper(data_dir) as keeper:
        for request in (keeper.choose, keeper.delete, lambda name: keeper.rename("hall", name)):
            with pytest.raises(InputError):
                request(name)
    assert files(data_dir) == before


def test_other_users_cannot_read_the_pictures(remembered):
    assert (remembered / "places").stat().st_mode & 0o007 == 0


def test_a_place_from_release_0_3_restores_north(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "stored/0.3.0/data/places", tmp_path / "places")
    view = json.loads((tmp_path / "places/hall/place.json").read_text())["views"][1]
    picture, rng = np.asarray(Image.open(tmp_path / "places/hall" / view["picture"])), np.random.default_rng(0)
    frames = [((0.7 * picture + 4 * rng.random(picture.shape)).astype(np.uint8), t / 8, 20) for t in range(10)]
    with Keeper(tmp_path) as keeper:
        estimator, error_deg = fly(keeper.observe, frames, HeadingEstimator(CAMERA))
    assert estimator.north.place == "hall"
    assert error_deg < 1
