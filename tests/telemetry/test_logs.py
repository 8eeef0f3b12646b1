import json
import os
import random
import resource
import shutil
import signal
import threading

import pandas as pd
import pytest
from telemetry.made_up import flight, new_feed, reading, write_run

from ringnavd.daemon.feed import Event
from ringnavd.errors import InputError
from ringnavd.telemetry import run_log, runs, tables
from ringnavd.telemetry.monitor import Telemetry
from ringnavd.telemetry.run_log import RunLog
from ringnavd.telemetry.settings import LogSettings
from ringnavd.version import VERSION

ROW = tables.heading_row(reading(1.0), started_s=0.0)


def header_of(folder):
    return json.loads((folder / "run.json").read_text())


def edit_header(folder, **changes):
    (folder / "run.json").write_text(json.dumps(header_of(folder) | changes))


@pytest.fixture
def quick_log(tmp_path, monkeypatch, wait_until):
    """A running log, under a cap of 1 MB, that writes a batch as often as it can."""
    monkeypatch.setattr(run_log, "BATCH_PERIOD_S", 0.01)
    log = RunLog(tmp_path, 1, new_feed(), {}, started_s=0.0)
    log.start()
    wait_until(lambda: log.run)
    yield log
    log.close("stopped")


def test_runs_are_numbered_and_each_says_how_the_last_one_ended(start_daemon, tmp_path):
    def run_until(stop_signal, uptime_s):
        daemon = start_daemon("--data-dir", tmp_path / "data", config="[logs]\ncap_mb = 77")
        seen = daemon.wait_for(lambda status: status["telemetry"]["uptime_s"] > uptime_s and status["telemetry"]["run"])
        daemon.stop(stop_signal)
        return tmp_path / f"data/logs/run-{seen['telemetry']['run']:06d}", seen

    killed, seen_before_kill = run_until(signal.SIGKILL, 6)
    stopped, seen = run_until(signal.SIGTERM, 0)
    assert (killed.name, stopped.name) == ("run-000001", "run-000002")
    assert pd.read_csv(killed / "headings.csv").t.max() > seen_before_kill["estimate"]["t"] - 5

    header = header_of(stopped)
    assert header["previous_run"] == {"run": 1, "ended": "killed or crashed"}
    assert (header["format_version"], header["version"], header["ended"]) == (1, VERSION, "stopped (SIGTERM)")
    assert (header["config"]["logs"]["cap_mb"], header["setup"]["camera"]["width"]) == (77, 320)
    assert header["setup"]["model_sha256"] == seen["setup"]["model_sha256"]

    headings = pd.read_csv(stopped / "headings.csv", index_col="seq")
    assert list(headings.index) == list(range(1, len(headings) + 1))
    assert headings.yaw_deg[seen["estimate"]["seq"]] == pytest.approx(seen["estimate"]["yaw_deg"], abs=1e-4)
    assert seen["telemetry"]["rss_mb"] in list(pd.read_csv(stopped / "stats.csv").rss_mb)
    assert "lens" in list(pd.read_csv(stopped / "events.csv").kind)


def test_a_failure_is_logged_as_the_end_and_passwords_are_not(tmp_path):
    config = {"source": "rtsp://pilot:hunter 2@camera.invalid/a?key=hunter3", "options": {"passphrase": "hunter4"}}
    with pytest.raises(InputError), Telemetry(LogSettings(), new_feed(), tmp_path, config):
        raise InputError("cannot read rtsp://pilot:hunter5@camera.invalid/a")
    header = header_of(tmp_path / "logs/run-000001")
    assert header["ended"] == "failed (InputError: cannot read rtsp://camera.invalid)"
    assert "hunter" not in json.dumps(header)


def test_logs_can_be_turned_off(tmp_path):
    with Telemetry(LogSettings(enabled=False), new_feed(), tmp_path, {}):
        pass
    assert list(tmp_path.iterdir()) == []


def test_a_table_cut_at_any_byte_opens_in_pandas(tmp_path):
    folder = write_run(tmp_path, flight('one, "two"\r\nthree°é'))
    for name in ("events.csv", "links.csv"):
        content = (folder / name).read_bytes()
        first_row = content.index(b"\n") + 1
        for size in range(first_row, min(len(content), first_row + 100)):
            (tmp_path / "cut.csv").write_bytes(content[:size])
            assert len(pd.read_csv(tmp_path / "cut.csv")) >= content[:size].count(b"\n") - 1


def test_the_next_run_names_a_power_cut_and_drops_the_half_written_row(tmp_path):
    first = write_run(tmp_path, flight())
    whole = (first / "headings.csv").read_bytes()
    (first / "headings.csv").write_bytes(whole + b"20.1,7,2" + bytes(5000))
    edit_header(first, ended=None, boot_id="an earlier boot", clock="2099-01-01T00:00:00")
    second = write_run(tmp_path, [])
    assert "power was cut" in header_of(second)["previous_run"]["ended"] == header_of(first)["ended"]
    assert (first / "headings.csv").read_bytes() == whole


def test_any_text_stays_one_cell_and_never_a_formula(tmp_path):
    chance = random.Random(1)
    messages = ["".join(chance.choices("=+-@ \t\r\n\0,;\"'\\a°\u2028\udc80", k=8)) + "." for _ in range(300)]
    rows = [("events", tables.event_row(Event(1, 1.0, "info", "link", text), 0.0)) for text in messages]
    events = pd.read_csv(write_run(tmp_path, rows) / "events.csv")
    assert list(events.kind) == ["link"] * len(messages)
    assert not events.message.str.match(r"\s*[=+@-]").any()


def test_the_oldest_runs_go_by_number_and_nothing_else_is_touched(tmp_path):
    logs = tmp_path / "logs"
    keepsakes = [logs / "run-000001-crash/notes.txt", tmp_path / "recordings/0001/frames.csv"]
    for path in keepsakes:
        path.parent.mkdir(parents=True)
        path.write_bytes(bytes(2_000_000))
    for age in range(20):
        folder = write_run(logs, [("headings", ROW)] * 700, cap_mb=1)
        os.utime(folder, (1e9 - age, 1e9 - age))  # a clock that runs backwards
        assert sum(run.size_bytes for run in runs.list_runs(logs)) <= 1e6
    numbers = [run.number for run in runs.list_runs(logs)]
    assert 5 < len(numbers) < 20
    assert numbers == list(range(21 - len(numbers), 21))
    assert all(path.exists() for path in keepsakes)


def test_a_long_run_goes_on_under_the_next_number_and_loses_nothing(tmp_path, quick_log, wait_until):
    def rows_written():
        return sum(path.read_text().count(ROW) for path in tmp_path.glob("*/headings.csv"))

    for batch in range(1, 11):
        for _ in range(300):
            quick_log.add("headings", ROW)
        wait_until(lambda expected=300 * batch: rows_written() == expected)
    *finished, newest = runs.list_runs(tmp_path)
    assert len(finished) >= 2
    assert all(run.size_bytes <= 100_000 and "goes on" in run.ended for run in finished)
    with pytest.raises(InputError, match="still being written"):
        runs.delete_run(newest)


def test_a_run_that_is_removed_under_the_daemon_is_followed_by_another(quick_log, wait_until):
    shutil.rmtree(quick_log.run.folder)
    wait_until(lambda: quick_log.add("headings", ROW) or quick_log.run.number == 2)


def test_a_stalled_disk_holds_nobody_up_and_is_reported(quick_log, monkeypatch, wait_until):
    stalled, freed = threading.Event(), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: stalled.set() or freed.wait(60))
    quick_log.add("headings", ROW)
    wait_until(stalled.is_set)
    for _ in range(run_log.MAX_WAITING_ROWS + 1):
        quick_log.add("headings", ROW)
    assert quick_log.error == "the disk is too slow"
    freed.set()
    wait_until(lambda: quick_log.error is None)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limiting another process's files needs Linux")
def test_a_disk_that_fills_in_mid_row_stops_only_the_log_and_only_for_a_while(start_daemon):
    daemon = start_daemon()
    daemon.wait_for(lambda status: status["telemetry"]["run"])
    headings = daemon.data_dir / "logs/run-000001/headings.csv"
    room = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (headings.stat().st_size + 3001, room[1]))
    failing = daemon.wait_for(lambda status: status["telemetry"]["log_error"])
    daemon.wait_for(lambda status: status["estimate"]["seq"] > failing["estimate"]["seq"])

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, room)
    daemon.wait_for(lambda status: not status["telemetry"]["log_error"])
    daemon.stop()
    assert pd.read_csv(headings).latency_ms.notna().all()
    assert pd.read_csv(headings.with_name("events.csv")).message.str.contains("Logging again").any()


def test_a_data_folder_that_cannot_be_made_does_not_stop_the_heading(start_daemon, tmp_path):
    (tmp_path / "file").touch()
    daemon = start_daemon("--data-dir", tmp_path / "file/data")
    daemon.wait_for(lambda status: status["telemetry"]["log_error"] and status["estimate"]["state"] == "tracking")
