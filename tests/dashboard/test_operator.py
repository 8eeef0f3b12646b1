"""What an operator does in a hurry, on a phone, in two tabs or on a bad network."""

import json
import os
import re
import shutil
import time
from dataclasses import replace

import pytest
from dashboard.browsing import FEW_FRAMES, PHONE, button, excuse, expect, shows
from harness import wait_until
from websockets.sync.client import connect

from ringnavd.heading.estimate import State
from ringnavd.links.link_status import LinkStatus
from ringnavd.server.token import sign_in_link, view_token


def double_tap(page, name):
    """With time between the taps for the page to change under the finger."""
    button(page, name).hover()
    for _ in range(2):
        page.mouse.down()
        page.mouse.up()
        page.wait_for_timeout(150)


def test_a_set_that_the_network_holds_up_applies_to_the_moment_that_was_seen(page, start_daemon):
    daemon, held = start_daemon(*FEW_FRAMES), []
    page.route("**/api/heading", lambda route: held.append(route))
    page.goto(daemon.url)
    page.fill("#new-heading", "12,5")
    with connect(daemon.url.replace("http", "ws") + "/ws", proxy=None, max_queue=None) as websocket:
        estimates = (m for m in map(json.loads, websocket) if m["type"] == "estimate")
        first_seq = next(estimates)["seq"]
        daemon.wait_for(lambda status: status["estimate"]["seq"] > first_seq + 10)
        daemon.wait_for(lambda status: abs(status["estimate"]["rate_dps"]) > 10)
        button(page, "Set").click()
        expect(page.locator("#heading-pending")).to_be_visible()
        expect(button(page, "Zero")).to_be_disabled()
        [route] = wait_until(lambda: page.title() and held)
        seen = next(one for one in estimates if one["seq"] >= route.request.post_data_json["seen_seq"])
        next(one for one in estimates if abs(one["yaw_deg"] - seen["yaw_deg"]) > 10)
        route.continue_()
    shows(page, toast="set to 12.5°", north="North is set")
    now = daemon.status()["estimate"]
    error_deg = now["heading_deg"] - (12.5 - (now["yaw_deg"] - seen["yaw_deg"]))
    assert (error_deg + 180) % 360 - 180 == pytest.approx(0, abs=2)


def test_a_heading_is_taken_only_as_a_number_and_only_while_tracking(page, rig):
    page.goto(rig.url)
    texts = ["12,5", " 7. ", ".5", "360°", "", "361", "-5", "1 2", "1,2,3", "1e2", "0x10", "north"]
    read = page.evaluate("async (texts) => texts.map((await import('./controls.js')).typedHeading)", texts)
    assert read == [12.5, 7, 0.5, 360] + [None] * 8
    page.fill("#new-heading", "1 2")
    button(page, "Set").click()
    assert "0 to 360" in page.locator("#new-heading").evaluate("(field) => field.validationMessage")

    rig.show(state=State.NO_CAMERA)
    shows(page, heading_note="only while tracking")
    expect(button(page, "Set")).to_be_disabled()
    rig.show(state=State.TRACKING)
    expect(button(page, "Zero")).to_be_enabled()
    rig.publishing = False
    expect(button(page, "Zero")).to_be_disabled()
    assert rig.reading.estimate.heading_deg == 47


def test_the_number_shows_every_estimate_without_waiting_for_a_timer(page, rig):
    page.clock.install()
    page.goto(rig.url)
    shows(page, state="Tracking")
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 2)
    rig.show(heading_deg=123.4)
    shows(page, heading="123.4°", glance="123.4°")


def test_every_tab_follows_a_change_of_link_and_a_sign_out(page, guarded):
    other = page.context.new_page()
    other.goto(guarded.url)
    expect(other.locator("#sign-in")).to_be_visible()
    page.goto(sign_in_link(guarded.url, guarded.token))
    expect(button(other, "Zero")).to_be_enabled()
    page.goto(sign_in_link(guarded.url, view_token(guarded.token)))
    shows(other, heading_note="view-only")
    expect(other.locator("#picture-note")).to_be_empty()

    button(page, "Sign out").click()
    expect(other.locator("#sign-in")).to_be_visible()
    expect(other.locator("#heading")).to_have_text("–")  # noqa: RUF001
    excuse(page, "401|Authentication failed")


def test_a_double_tap_acts_once_and_the_focus_stays_with_the_calibration(page, rig):
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url.rpartition("/")[2]))
    rig.recording = rig.recording | {"recent_s": 10, "recent_age_s": 0}
    page.goto(rig.url)
    for name in ("Record", "Save last 10 s", "Calibrate"):
        expect(button(page, name)).to_be_enabled()
        double_tap(page, name)
    expect(button(page, "Cancel")).to_be_focused()
    assert posts == ["session", "start", "save-recent", "start"]


def test_saving_shows_its_progress_and_says_when_the_frames_are_old(page, rig):
    rig.recording = rig.recording | {"recent_s": 10, "recent_age_s": 61}
    page.goto(rig.url)
    shows(page, recent_note="61 s old")
    button(page, "Save last 10 s").click()
    shows(page, toast="Its frames are 61 s old")
    rig.recording = rig.recording | {"saving": "0002-recent", "saving_progress": 0.4}
    shows(page, saving="Saving, 40%")
    expect(button(page, "Save last 10 s")).to_be_disabled()


def test_files_show_their_age_and_length_and_a_question_never_outlives_its_file(page, rig):
    for name, age_s in [("recordings/0010", 7200), ("logs/run-000001", 600)]:
        (folder := rig.data_dir / name).mkdir(parents=True)
        os.utime(folder, (time.time() - age_s,) * 2)
    page.goto(rig.url)
    shows(page, recordings=re.compile("1:15 long.* 2.0 h ago"), logs=re.compile("1:15 long.* 10 min ago"))
    button(page, "Delete 0010").click()
    expect(page.locator("#confirm")).to_be_visible()
    shutil.rmtree(rig.data_dir / "recordings" / "0010")
    rig.feed.report("files", "Deleted 0010 from the recordings.")
    shows(page, toast="deleted by someone else")
    expect(page.locator("#confirm")).to_be_hidden()

    page.clock.set_system_time(time.time() + 86_400)  # as if the daemon's clock had stood still for a day
    page.reload()
    shows(page, logs="over 10 min ago")


def test_nothing_looks_live_once_the_daemon_is_gone(page, rig):
    (rig.data_dir / "recordings" / "0001").mkdir(parents=True)
    rig.recording = rig.recording | {"active": True, "name": "0002", "duration_s": 12}
    page.goto(rig.url)
    shows(page, recording_chip="Rec 0:12")
    button(page, "Delete 0001").click()
    expect(button(page, "Delete")).to_be_enabled()
    rig.close()
    shows(page, recording_chip="Rec?", confirm_problem="Not connected", glance="Not live")
    expect(button(page, "Delete")).to_be_disabled()
    expect(page.locator("#recording-chip")).to_have_attribute("data-tone", "idle")
    expect(page.locator("#recordings")).to_have_css("filter", "grayscale(1)")
    excuse(page, "net::ERR_|WebSocket connection")


def test_a_phone_keeps_the_heading_its_state_and_an_alarm_in_view(page, rig):
    rig.show(state=State.FROZEN, heading_deg=130.0)
    rig.feed.setup = replace(rig.feed.setup, kind="sim", live=False)
    rig.recording = rig.recording | {"active": True, "name": "0001", "duration_s": 754}
    listening = LinkStatus("mavlink", "udp", True, armed=True, vehicle_yaw_deg=-130.0, our_yaw_deg=-129.99)
    rig.links = [listening]
    page.set_viewport_size(PHONE)
    page.goto(rig.url)
    shows(page, links=re.compile("Not sending.*Its heading130.0°.*Difference0.0°"), charts="from our zero 130.0°")
    expect(page.locator("#alarm")).to_be_hidden()

    rig.links = [replace(listening, alarm=True, reason="it is too dark: land")]
    page.locator("#system").scroll_into_view_if_needed()
    shows(page, glance=re.compile(r"130.0°\s+Picture frozen"), alarm="MAVLink: It is too dark: land.")
    for name in ("glance-heading", "glance-state", "alarm", "theme"):
        expect(page.locator(f"#{name}")).to_be_in_viewport(ratio=1)
    assert page.locator("header").bounding_box()["height"] < 60, "one line"
    assert page.locator("#glance-state").evaluate("(state) => state.scrollWidth <= state.clientWidth")
