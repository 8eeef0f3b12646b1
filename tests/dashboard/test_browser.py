"""The dashboard in real Chromium."""

import re
import signal
import tarfile
from dataclasses import asdict, replace

import numpy as np
import pytest
from dashboard.browsing import FEW_FRAMES, PHONE, button, excuse, expect, shows
from harness import DEADLINE_S, wait_until

from ringnavd.deck.console_lines import Announcement
from ringnavd.deck.receiver import Counts
from ringnavd.heading.beliefs import Beliefs, LensBelief, LensOrigin, TiltBelief, TiltOrigin
from ringnavd.heading.estimate import RememberedView, State
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.north import NorthFix
from ringnavd.links.link_status import LinkStatus
from ringnavd.server import limits
from ringnavd.server.token import sign_in_link, view_token

MARKUP = "<img src=x onerror=alert(1)>"
HEADING = re.compile(r"^\d+\.\d°$")


def test_an_operator_watches_sets_the_heading_and_records(page, start_daemon):
    daemon = start_daemon(*FEW_FRAMES)
    page.goto(daemon.url)
    shows(page, state="Tracking", source="Simulated", heading=HEADING, north="North not set", trends="Truth")
    shows(page, beliefs=re.compile(r"in use70.0° ± .*A calibration.*Tilt from"))
    expect(page.locator("#heading")).not_to_have_text(page.inner_text("#heading"))
    expect(page.locator("#picture-note")).to_be_empty()

    page.fill("#new-heading", "123.5")
    expect(button(page, "Set")).to_be_enabled()
    page.keyboard.press("Enter")
    shows(page, north="North is set", ring_labels="N3060E", events="set to 123.5°")
    button(page, "Zero").click()
    shows(page, events="set to 0°")

    button(page, "Record").click()
    shows(page, recording_note=re.compile(r" \d\d+ frames"))
    name = daemon.status()["recording"]["name"]
    expect(button(page, f"Delete {name}")).to_be_disabled()
    button(page, "Stop").click()
    expect(page.locator("#recording-chip")).to_be_hidden()
    button(page, "Save last 10 s").click()
    shows(page, recordings="-recent")

    with page.expect_download() as download:
        page.get_by_role("link", name=f"Download {name}", exact=True).click()
    with tarfile.open(download.value.path()) as archive:
        assert f"{name}/frames.csv" in archive.getnames()

    for answer, kept in [("Keep it", True), ("Delete", False)]:
        button(page, f"Delete {name}").click()
        button(page, answer).click()
        expect(page.locator("#confirm")).to_be_hidden()
        expect(button(page, f"Delete {name}")).to_have_count(int(kept))
        assert (daemon.data_dir / "recordings" / name).exists() == kept


def test_the_page_goes_stale_and_comes_back_when_the_daemon_restarts(page, start_daemon):
    daemon = start_daemon(*FEW_FRAMES)
    page.goto(daemon.url)
    shows(page, state="Tracking")
    daemon.process.send_signal(signal.SIGSTOP)  # like lost Wi-Fi: silence, and nothing is closed
    try:
        shows(page, state="Not live", connection="No data")
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    shows(page, state="Tracking")

    daemon.stop()
    shows(
        page,
        state="Not live",
        connection=re.compile(r"No data for \d+ s"),
        advice="reconnects by itself",
        picture_note="s old",
    )
    expect(page.locator("#ring")).to_have_css("filter", "grayscale(1)")
    expect(page.locator("#charts")).to_have_css("filter", "grayscale(1)")
    expect(button(page, "Zero")).to_be_disabled()

    start_daemon(*FEW_FRAMES, "--port", daemon.port)
    shows(page, state="Tracking", connection="Connected")
    expect(page.locator("#ring")).to_have_css("filter", "none")
    expect(page.locator("#picture-note")).to_be_empty()
    expect(button(page, "Zero")).to_be_enabled()
    excuse(page, "net::ERR_|WebSocket connection")


def test_values_grey_out_within_a_second_of_the_pages_own_time(page, rig):
    page.clock.install()
    page.goto(rig.url)
    shows(page, state="Tracking")
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 2)
    rig.show(heading_deg=10.0)
    while page.inner_text("#state") + page.inner_text("#heading") != "Tracking10.0°":
        assert rig.feed.wait(rig.feed.newest.seq + 2, DEADLINE_S).seq < 2000
        page.clock.run_for(100)
    rig.publishing = False
    rig.feed.report("test", "The last estimate has been sent.")
    shows(page, events="last estimate")
    page.clock.run_for(950)
    assert page.inner_text("#state") == "Not live"
    assert page.inner_text("#rate").endswith(" s old")


def test_a_backlog_of_old_messages_does_not_look_live(page, rig):
    page.goto(rig.url)
    ages_s = page.evaluate("""async () => {
        const clock = new (await import("./clock.js")).DaemonClock();
        return [clock.stamp(500, 0.25)(), clock.stamp(500 - 3, 0.25)()];
    }""")
    assert ages_s == pytest.approx([0.25, 3.25], abs=0.5)


def test_each_state_has_words_and_the_ring_follows(page, rig):
    page.goto(rig.url)
    shows(page, heading="47.0°", doubt="± 3.0°", rate="12°/s left", state="Tracking", memory="no lock yet")
    expect(page.locator("#source")).to_be_hidden()
    rig.show(heading_deg=359.97, rate_dps=-30.0)
    shows(page, heading=re.compile(r"^0\.0°"), rate="30°/s right")
    assert re.search(r"rotate\(0\.0[23]\d*deg\)", page.get_attribute("#ring-card", "style")), "the short way round"

    rig.reading = replace(rig.reading, views=(RememberedView(10.0, 0.0), RememberedView(200.0, None)))
    shows(page, memory="2 views remembered · locked on one now")
    assert [page.locator(f"#ring .view{kind}").count() for kind in ("", ".locked")] == [2, 1]
    rig.show(t=20.0)
    shows(page, memory="last lock 20 s ago")

    for state, words in [
        ("frozen", "Picture frozen"),
        ("dark", "Too dark"),
        ("lost", "Lost"),
        ("no-camera", "No camera"),
    ]:
        rig.show(state=State(state))
        shows(page, state=words, advice="Do not steer", rate="Held")
    rig.reading = replace(rig.reading, problem="the ribbon is loose")
    shows(page, advice="The ribbon is loose. Do not steer")
    rig.reading = replace(rig.reading, problem=None)
    rig.show(state=State.TRACKING, sigma_deg=180.0)
    shows(page, state="heading unknown", heading="?")
    button(page, "Zero").click()
    shows(page, heading="0.0°", doubt="± 1.0°")
    expect(page.locator("#state")).to_have_text("Tracking")
    rig.reading = replace(rig.reading, north=NorthFix(2, "yard", False, 12.0))
    shows(page, state="heading uncertain", doubt="± 24°", north="North restored")

    rig.feed.setup = replace(rig.feed.setup, kind="video", live=False)
    shows(page, source="Replay")
    rig.feed.setup = replace(rig.feed.setup, kind="deck", live=True)
    shows(page, picture_note="AI-deck")
    expect(button(page, "Record")).to_be_hidden()

    expect(page.locator("#deck-card")).to_be_hidden()
    rig.deck = {"firmware": None, "lines": asdict(Counts(headings=40, missing=3, garbled=2))}
    shows(page, deck=re.compile("Not announced yet.*40 used, 3 missing.*2 garbled"))
    rig.deck["firmware"] = Announcement("0123abcd", 7, False, 17.2, 9.5, 0, 0, None)._asdict()
    shows(page, deck=re.compile("0123abcd.*never forwards.*17.2 Hz.*9.5 ms"))


def test_the_picture_is_fetched_only_while_it_is_shown(page, rig):
    with page.expect_websocket(lambda socket: socket.url.endswith("picture")) as opened:
        page.goto(rig.url)
    expect(page.locator("#picture-note")).to_be_empty()
    coloured = """() => {
        const canvas = document.getElementById("picture");
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return data.some((red, i) => i % 4 === 0 && data[i + 2] - red > 100);
    }"""
    wait_until(lambda: page.evaluate(coloured))
    tinted_corners = """() => {
        const canvas = document.getElementById("picture");
        const pixel = (x, y) => canvas.getContext("2d").getImageData(x * canvas.width, y * canvas.height, 1, 1).data;
        const corners = [pixel(0.1, 0.1), pixel(0.9, 0.1), pixel(0.1, 0.9), pixel(0.9, 0.9)];
        return corners.map(([red, green]) => red > green + 30);
    }"""
    rig.reading = replace(rig.reading, fixed=np.array([[0, 0, 1], [0, 0, 0]], np.float32))
    wait_until(lambda: page.evaluate(tinted_corners) == [False, True, False, False])
    page.get_by_label("Overlay", exact=True).uncheck()
    assert not page.evaluate(coloured)
    page.get_by_label("Picture", exact=True).uncheck()
    shows(page, picture_note="is off")
    wait_until(lambda: page.title() and opened.value.is_closed())

    with page.expect_websocket() as reopened:
        page.get_by_label("Picture", exact=True).check()
    expect(page.locator("#picture-note")).to_be_empty()
    page.locator("#system").scroll_into_view_if_needed()
    wait_until(lambda: page.title() and reopened.value.is_closed())
    excuse(page, "willReadFrequently")  # this test's own reads


def test_links_lock_the_controls_and_foreign_text_stays_text(page, rig):
    rig.links = [LinkStatus("mavlink", MARKUP, True, True, armed=True, vehicle_yaw_deg=179.0, our_yaw_deg=-179.0)]
    rig.locked = "the vehicle is armed"
    rig.feed.report("camera", MARKUP, "error")
    (rig.data_dir / "logs" / MARKUP).mkdir(parents=True)
    page.set_viewport_size(PHONE)
    page.goto(rig.url)
    shows(
        page, links=re.compile("MAVLink: Sending yaw.*Armed.*Difference\u22122.0°"), heading_note="the vehicle is armed"
    )
    expect(button(page, "Zero")).to_be_disabled()
    shows(page, links=MARKUP, events=MARKUP, logs=MARKUP)
    assert page.locator("main img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_lens_in_use_is_shown_and_a_calibration_is_guided_and_applied(page, rig):
    page.goto(rig.url)
    shows(page, lens="66.0° wide", calibration_advice="full circle")
    given = rig.feed.setup.camera
    lens = LensBelief(LensOrigin.MISFIT, lambda: Camera.from_fov(320, 240, 80), given, given)
    rig.beliefs = Beliefs(lens, TiltBelief(TiltOrigin.REPORTED, -0.01, 12.0, 0.5, (3.0, 0.0), 0.08))
    shows(page, beliefs=re.compile("80.0° ± .*did not fit.*0.0°, .12.0° ± 1.0°.*reports.*3.0°, 0.0°.*80 ms"))
    shows(page, warnings="The lens does not fit the pictures")
    rig.beliefs = None
    expect(page.locator("#warnings")).to_be_hidden()

    button(page, "Calibrate").click()
    shows(page, calibration_advice="Keep turning", calibration_step="40%")
    button(page, "Cancel").click()
    shows(page, calibration_advice="full circle")
    rig.calibration.become("failed", "the camera did not turn")
    shows(page, calibration_advice="No lens was found. The camera did not turn.")

    rig.locked = "the vehicle is armed"
    rig.calibration.become("done")
    shows(page, calibration_result=re.compile(r"71.3° ± 0.4°.*\+5.3°"), calibration_advice="armed")
    expect(button(page, "Use this lens")).to_be_disabled()
    rig.locked = None
    button(page, "Use this lens").click()
    shows(page, calibration_advice="The lens is in use.")


def test_signing_in_and_out(page, guarded):
    page.goto(sign_in_link(guarded.url, "wrong"))
    shows(
        page,
        sign_in=re.compile("ringnavd status --sign-in.*--data-dir", re.DOTALL),
        sign_in_problem="not for this ringnavd",
    )
    expect(page.locator("#dashboard")).to_be_hidden()
    page.fill("#token", f" {sign_in_link(guarded.url, view_token(guarded.token))} ")
    page.keyboard.press("Enter")
    shows(page, heading="47.0°", heading_note="view-only")
    for name in ["Set", "Zero", "Record", "Calibrate"]:
        expect(button(page, name)).to_be_disabled()

    page.goto(sign_in_link(guarded.url, guarded.token))
    expect(button(page, "Zero")).to_be_enabled()
    assert "token" not in page.url
    page.reload()
    button(page, "Zero").click()
    shows(page, heading=re.compile(r"^0\.0°"))
    button(page, "Sign out").click()
    expect(page.locator("#sign-in")).to_be_visible()


def test_a_page_that_finds_no_room_says_so(page, rig, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WEBSOCKETS", 0)
    page.clock.install()
    page.goto(rig.url)
    wait_until(lambda: page.clock.run_for(500) or "Close other dashboards" in page.inner_text("#toast"))
    monkeypatch.undo()
    shows(page, state="Tracking")
    excuse(page, "503")


def test_the_theme_follows_the_system_until_it_is_chosen(page, rig):
    page.emulate_media(color_scheme="dark")
    page.goto(rig.url)
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "light")


def test_a_fresh_page_charts_the_past_with_no_streak_across_north(page, rig):
    wait_until(lambda: [row for row in rig.http.get("/api/history").json()["rows"] if row[2] == 47])
    rig.show(heading_deg=200.0)
    wait_until(lambda: rig.http.get("/api/history").json()["rows"][-1][2] == 200)
    page.goto(rig.url)
    shows(page, charts="200.0°")
    page.get_by_label("5 min").check()
    page.get_by_label("Heading over time").focus()
    for _ in range(60):
        page.keyboard.press("ArrowLeft")
    shows(page, charts="47.0°")

    runs = page.evaluate("""async () =>
        (await import("./chart.js")).runsOf([0, 1, 2, 3, 4, 9], [350, 370, 330, null, 5, 6], { wrap: 360, gapS: 2 })""")
    assert runs == [
        [[0, 350], [0.5, 360]],
        [[0.5, 0], [1, 10], [1.25, 0]],
        [[1.25, 360], [2, 330]],
        [[4, 5]],
        [[9, 6]],
    ]
