"""Places through the real program: `run`, `status`, `places`, `replay` and the HTTP API."""

import json
import signal

from ringnavd.daemon.data_folder import owning
from ringnavd.heading.angles import wrap_deg

FEW_FRAMES = ("--fps", 10)


def north_deg(estimate):
    """The heading at the simulator's yaw 0."""
    return estimate["heading_deg"] + estimate["true_yaw_deg"]


def test_north_survives_a_power_cut_and_is_confirmed(start_daemon, ringnavd, wait_until, tmp_path):
    where = ("--data-dir", tmp_path / "data", *FEW_FRAMES)
    first = start_daemon(*where)
    first.wait_for_state("tracking")
    assert first.request("POST", "/api/heading/confirm", json={}).status_code == 409
    set_to = first.request("POST", "/api/heading", json={"heading_deg": 123}).json()["estimate"]
    wait_until(lambda: sum(place["views"] for place in first.request("GET", "/api/places").json()["stored"]) >= 4)
    first.stop(signal.SIGKILL)

    second = start_daemon(*where)
    estimate = second.wait_for(lambda status: status["estimate"]["north_set"])["estimate"]
    assert abs(wrap_deg(north_deg(estimate) - north_deg(set_to))) < 3 * estimate["north"]["sigma_deg"] < 20
    url = ("--url", second.url)
    assert 'restored from "practice"' in ringnavd("status", *url).stdout
    stale = second.request("POST", "/api/heading/confirm", json={"serial": estimate["north"]["serial"] + 1})
    assert (stale.status_code, second.status()["estimate"]["north"]["confirmed"]) == (409, False)
    assert "and confirmed" in ringnavd("places", "confirm", *url).stdout

    assert "* Shed 2 " in ringnavd("places", "rename", "practice", "Shed 2", *url).stdout
    assert "no place called" in ringnavd("places", "delete", "../logs", "--yes", *url).stderr
    assert ringnavd("places", "delete", "Shed 2", *url, input="n\n").returncode == 1
    assert json.loads(ringnavd("places", "delete", "Shed 2", "--yes", "--json", *url).stdout)["stored"] == []
    second.stop()
    assert not list(second.data_dir.rglob("*.jpg"))
    assert "North was restored from the place" in (second.data_dir / "logs/run-000002/events.csv").read_text()


def test_replay_restores_north_only_from_a_place_that_it_is_given(ringnavd, recording, tmp_path):
    def last_row(*options):
        done = ringnavd("replay", recording, "--data-dir", tmp_path, *options)
        assert done.returncode == 0, done.stderr
        header, *_, last = done.stdout.splitlines()
        return dict(zip(header.split(","), last.split(","), strict=True))

    first = last_row("--heading", 70, "--place", "default")
    with owning(tmp_path):  # as a daemon does
        second = last_row("--place", "default")
    assert second["north_set"] == first["north_set"] != last_row()["north_set"]
    assert abs(wrap_deg(float(second["heading_deg"]) - float(first["heading_deg"]))) < 1


def test_replay_says_why_north_did_not_come_from_the_place(ringnavd, recording, data_dir):
    def said(name):
        return ringnavd("replay", recording, "--data-dir", data_dir, "--place", name).stderr

    assert 'nothing is remembered of the place "hal"' in said("hal")
    assert 'the place "hall" was not recognised' in said("hall")


def test_replay_writes_no_place_in_a_data_folder_that_a_daemon_has(ringnavd, recording, data_dir):
    stored = sorted(data_dir.rglob("*"))
    with owning(data_dir):
        for options in (("hall", "--heading", 70), ("yard",)):
            done = ringnavd("replay", recording, "--data-dir", data_dir, "--place", *options)
            assert "another ringnavd is using the data folder" in done.stderr
    assert sorted(data_dir.rglob("*")) == stored
