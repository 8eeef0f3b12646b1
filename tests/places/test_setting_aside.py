"""Setting the heading loses no survey, mixes no norths, and brings back none that was corrected."""

import shutil
import threading
from functools import cache

import pytest
from harness import wait_until
from places.visits import CAMERA, Keeper, film, fly, headings, simulator

from ringnavd import HeadingEstimator
from ringnavd.places import comparison
from ringnavd.places.set_aside import kept, set_aside
from ringnavd.places.store import MARK, PlaceStore


@cache
def turning():
    return list(film(simulator(), 2, 0.4, 0.1, rate_dps=40))


def restored(keeper):
    """The estimator once north is back, and the frames that are left."""
    estimator, frames = HeadingEstimator(CAMERA), iter(turning())
    while not estimator.north:
        fly(keeper.observe, [next(frames)], estimator)
    return estimator, list(frames)


def turn_north(keeper, estimator, by_deg):
    estimator.set_heading(estimator.estimate.heading_deg + by_deg)
    keeper.observe(estimator)


def misset(frames, by_deg):
    return [(pixels, t, heading_deg + by_deg) for pixels, t, heading_deg in frames]


def sizes(data_dir):
    return {place.name: place.views for place in PlaceStore(data_dir / "places").listing()}


def put_aside(store, *view_counts):
    """A survey of "hall" of each size in turn. Returns the names of those that are kept, the worthiest first."""
    for views in view_counts:
        (store.folder / "hall").mkdir()
        for file_name in ("place.json", *(f"{view}.jpg" for view in range(views))):
            (store.folder / "hall" / file_name).touch()
        list(set_aside(store, "hall"))
    return [place.name for place in kept(store, "hall")]


def test_the_latest_useful_survey_comes_first_and_tiny_ones_push_out_only_each_other(tmp_path):
    store = PlaceStore(tmp_path)
    assert put_aside(store, 24, 24, 24, 17) == ["hall.old4", "hall.old3", "hall.old2"]
    assert put_aside(store, 3, 2, 1) == ["hall.old4", "hall.old3", "hall.old2", "hall.old7"]


def test_a_survey_outlasts_any_number_of_starts_at_which_the_heading_is_set(data_dir):
    stored = headings(data_dir)
    for frame in turning()[:5]:
        with Keeper(data_dir) as keeper:
            estimator, _ = fly(keeper.observe, [frame], set_north=True)
            fly(keeper.observe, [(turning()[6][0], 1.0, 0)], estimator)
        assert "starts afresh" in keeper.said[0]
    assert headings(data_dir, "hall.old") == stored
    assert sizes(data_dir) == {"hall": 1, "hall.old": len(stored), "hall.old4": 1, "hall.old5": 1}
    assert 'Deleted "hall.old3", with 1 view' in keeper.said[1]


def test_the_oldest_full_survey_makes_room_and_long_names_keep_their_own(remembered, tmp_path):
    store, names = PlaceStore(tmp_path), ["x" * 49 + "a"] * 4 + ["x" * 49 + "b"]
    for name in names:
        shutil.copytree(remembered / "places/hall", tmp_path / name)
        list(set_aside(store, name))
    assert sorted(place.name.split(".")[1] for place in store.listing()) == ["old", "old2", "old3", "old4"]


def test_a_survey_of_this_run_is_kept_when_north_is_lost_and_set_again(tmp_path):
    with Keeper(tmp_path) as keeper:
        fly(keeper.observe, turning()[:8], set_north=True)
        views = keeper.status()["views"]
        fly(keeper.observe, turning()[14:], set_north=True)
    assert sizes(tmp_path) == {"hall": 1, "hall.old": views}
    assert views > 1
    assert 'kept as "hall.old"' in keeper.said[0]


def test_a_survey_that_agrees_with_the_heading_comes_back_even_after_a_mistyped_one(data_dir):
    stored = headings(data_dir)
    with Keeper(data_dir, wait=False) as keeper:
        estimator, _ = fly(keeper.observe, misset(turning()[:2], 90), set_north=True)
        fly(keeper.observe, turning()[2:], estimator, set_north=True)
        wait_until(lambda: keeper.observe(estimator) or '"hall.old" agrees' in " ".join(keeper.said))
    assert headings(data_dir)[: len(stored)] == stored != headings(data_dir)
    assert len(PlaceStore(data_dir / "places").load("hall").jpegs) == len(headings(data_dir))
    assert "hall.old" not in sizes(data_dir)


@pytest.mark.parametrize(("seed", "by_deg"), [(3, 4), (3, 180), (50, 0)], ids=["nudged", "reversed", "elsewhere"])
def test_a_survey_stays_aside_if_its_north_differs_or_its_place_is_not_seen(data_dir, seed, by_deg):
    stored = headings(data_dir)
    frames = turning() if seed == 3 else film(simulator(seed), 2, rate_dps=40)
    with Keeper(data_dir) as keeper:
        fly(keeper.observe, misset(frames, by_deg), set_north=True)
    assert headings(data_dir, "hall.old") == stored
    assert 4 <= len(headings(data_dir)) < 10


def test_small_corrections_add_up(data_dir):
    stored = headings(data_dir)
    with Keeper(data_dir) as keeper:
        estimator, _ = restored(keeper)
        for _ in range(6):
            turn_north(keeper, estimator, 1.5)
    assert headings(data_dir, "hall.old")[: len(stored)] == stored
    assert headings(data_dir) == pytest.approx([estimator.estimate.heading_deg], abs=2)


def test_views_after_a_small_correction_share_the_north_of_the_rest(data_dir):
    """Or the place would creep, by a little in each run."""
    with Keeper(data_dir) as keeper:
        estimator, _ = restored(keeper)
        heading_deg = estimator.estimate.heading_deg
        turn_north(keeper, estimator, 1.8)
    assert headings(data_dir)[-1] == pytest.approx(heading_deg % 360, abs=0.01)


@pytest.mark.parametrize(("by_deg", "phase"), [(0, "remembering"), (1, "remembering"), (30, "idle")])
def test_a_place_that_is_chosen_again_goes_on_unless_north_has_changed(data_dir, by_deg, phase):
    stored = headings(data_dir)
    with Keeper(data_dir) as keeper:
        estimator, frames = restored(keeper)
        keeper.choose("yard")
        if by_deg:
            turn_north(keeper, estimator, by_deg)
        keeper.choose("hall")
        estimator.confirm_north()
        fly(keeper.observe, frames[:1], estimator)
        assert keeper.status()["phase"] == phase
        turn_north(keeper, estimator, -by_deg)
        assert keeper.status()["phase"] == "remembering"
    assert headings(data_dir)[: len(stored)] == stored
    assert "hall.old" not in sizes(data_dir)


def rename_and_back(store):
    store.rename("hall.old", "yard")
    store.rename("yard", "hall.old")


def use(store):
    with Keeper(store.folder.parent, "hall.old"):
        pass


CLAIMS = {
    "renamed": rename_and_back,
    "moved by hand": lambda store: (store.folder / "hall.old").rename(store.folder / "hall.old2026"),
    "chosen": lambda store: store.choose("hall.old", "default"),
    "saved into": lambda store: store.save("hall.old", store.load("hall.old").survey, {}),
    "used": use,
    "from before marks": lambda store: (store.folder / "hall.old" / MARK).unlink(),
}


@pytest.mark.parametrize("claim", CLAIMS)
def test_a_place_that_is_the_users_is_neither_compared_nor_pruned(data_dir, claim):
    store, stored = PlaceStore(data_dir / "places"), headings(data_dir)
    list(set_aside(store, "hall"))
    CLAIMS[claim](store)
    (name,) = sizes(data_dir)
    assert kept(store, "hall") == []
    assert len(put_aside(store, 24, 24, 24, 24)) == 3
    assert headings(data_dir, name) == stored


def test_a_name_that_a_link_or_a_file_has_is_passed_over(tmp_path):
    (tmp_path / "hall.old").symlink_to(tmp_path / "gone")
    (tmp_path / "hall.old2").touch()
    assert put_aside(PlaceStore(tmp_path), 1) == ["hall.old3"]


def test_a_survey_that_cannot_be_set_aside_is_not_saved_over_or_restored_from(data_dir, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    stored = headings(data_dir)
    monkeypatch.setattr(PlaceStore, "rename", refuse)
    with Keeper(data_dir) as keeper:
        fly(keeper.observe, misset(turning()[:2], 30), set_north=True)
        fly(keeper.observe, turning()[:1])  # the camera starts over, so the place is saved and read again
        assert headings(data_dir) == stored
        assert keeper.status()["phase"] == "unusable"
        monkeypatch.undo()
    assert sizes(data_dir) == {"hall": 1, "hall.old": len(stored)}


def until_it_agrees(keeper, monkeypatch):
    """Flies until "hall.old" is found to agree, which the frame loop learns at the next frame."""
    agreed, estimator = threading.Event(), None

    def find_agreeing(store, *_):
        agreed.set()
        return comparison.Agreeing("hall.old", store.load("hall.old"), 0.0)

    monkeypatch.setattr(comparison, "find_agreeing", find_agreeing)
    for frame in turning():
        estimator, _ = fly(keeper.observe, [frame], estimator, set_north=not estimator)
        keeper.listing()  # waits for the disk
        if agreed.is_set():
            return estimator
    raise AssertionError("nothing was compared")


@pytest.mark.parametrize("is_full", [False, True], ids=["while it is compared", "after it found no room"])
def test_a_survey_that_is_deleted_does_not_rejoin(data_dir, monkeypatch, is_full):
    pictures = {path.name for path in data_dir.rglob("*.jpg")}
    with Keeper(data_dir, wait=False) as keeper:
        estimator = until_it_agrees(keeper, monkeypatch)
        if is_full:
            monkeypatch.setattr(
                "ringnavd.places.store.CAP_MB", sum(one["size_bytes"] for one in keeper.listing()) / 1e6
            )
            keeper.observe(estimator)
        keeper.delete("hall.old")
        wait_until(lambda: keeper.observe(estimator) or keeper.status()["views"] == 4)
    assert not pictures & {path.name for path in data_dir.rglob("*.jpg")}
    assert sizes(data_dir) == {"hall": len(headings(data_dir))} == {"hall": 4}


def test_stopping_as_a_survey_rejoins_loses_none_of_it(data_dir, monkeypatch):
    stored = headings(data_dir)
    with Keeper(data_dir, wait=False) as keeper:
        monkeypatch.setattr(
            "ringnavd.places.gathering.Gathering.save_if_due", lambda *_: None
        )  # so that stopping saves
        keeper.observe(until_it_agrees(keeper, monkeypatch))
    assert headings(data_dir)[: len(stored)] == stored
    assert sizes(data_dir) == {"hall": len(headings(data_dir))}
