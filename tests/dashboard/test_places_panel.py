"""The page's part in places, in Chromium, against the real daemon."""

from dashboard.browsing import FEW_FRAMES, PHONE, button, excuse, expect, shows

from ringnavd import HeadingEstimator
from ringnavd.places.keeper import PlaceKeeper
from ringnavd.simulation.simulator import Simulator


def test_a_restored_north_is_confirmed_and_places_are_named_chosen_and_deleted(page, start_daemon, tmp_path):
    simulator = Simulator()
    estimator = HeadingEstimator(simulator.camera)
    estimator.set_heading(90)
    with PlaceKeeper(tmp_path / "data", "practice", lambda *_: None, wait=True) as keeper:
        for t, pose, frame in simulator.fly(4, fps=8):
            estimator.update(frame, t, pose.roll_deg, pose.pitch_deg)
            keeper.observe(estimator)
    daemon = start_daemon("--data-dir", tmp_path / "data", *FEW_FRAMES)
    page.set_viewport_size(PHONE)
    page.goto(daemon.url)
    shows(page, restored_note="North was restored from “practice”", places="In use")
    button(page, "The heading is right").click()
    expect(page.locator("#restored")).to_be_hidden()
    assert daemon.status()["estimate"]["north"]["confirmed"]

    long_name = "W" * 50
    for name, press, result in (
        ("<b>x</b>", "New place", {"toast": "'<b>x</b>' cannot name a place"}),
        (long_name, "Rename this one", {"places": long_name}),
        ("Yard", "New place", {"place_summary": 'Remembering north in "Yard"', "places": "Yard"}),
    ):
        page.locator("#place-name").fill(name)
        button(page, press).click()
        shows(page, **result)
    excuse(page, "400")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    button(page, f"Use {long_name}").click()
    shows(page, place_summary=long_name)
    button(page, "Delete Yard").click()
    button(page, "Delete").click()
    expect(page.locator("#places li")).to_have_count(1)
    assert [path.name for path in (tmp_path / "data/places").glob("[!.]*")] == [long_name]
