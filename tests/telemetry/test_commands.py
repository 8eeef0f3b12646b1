"""`ringnavd status` and `ringnavd record`, against a real daemon."""

import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import harness
import pytest

from ringnavd.cli.client import Client
from ringnavd.cli.status import _heading_rows, _link_rows
from ringnavd.common.text import printable
from ringnavd.errors import InputError
from ringnavd.links.link_status import LinkStatus

GUARDED = "token_on_loopback = true"


def start_command(*args, **options):
    return subprocess.Popen([*harness.COMMAND, *map(str, args)], text=True, **{"stdout": subprocess.PIPE} | options)


def test_status_in_words_and_as_json(start_daemon, ringnavd, config_of):
    daemon = start_daemon()
    daemon.wait_for(lambda status: status["telemetry"]["processed_fps"])
    text = ringnavd("status", *config_of(daemon)).stdout
    assert re.search(r"Frames +camera [\d.]+ Hz, processed [\d.]+ Hz, dropped 0.0 Hz", text)
    assert "sim (not a live camera)" in text
    assert re.search(r"Lens +[\d.]+° wide ± .*the simulator\n +Tilt +roll .*, as reported", text)
    assert json.loads(ringnavd("status", "--json", "--url", daemon.url).stdout).keys() == daemon.status().keys()


def test_a_heading_that_is_not_tracked_is_called_unknown(start_daemon, ringnavd, config_of, recording):
    daemon = start_daemon("--source", recording)
    daemon.wait_for_state("no-camera")
    assert re.search(
        r"no-camera: the footage has ended.*\n +Heading +unknown", ringnavd("status", *config_of(daemon)).stdout
    )


def test_the_plus_or_minus_is_two_sigma_as_on_the_dashboard():
    estimate = {"state": "tracking", "problem": None, "age_ms": 5, "heading_deg": 47, "rate_dps": 0, "north": None}
    assert dict(_heading_rows(estimate | {"sigma_deg": 1.5}))["Heading"].startswith("47.0° ± 3.0° (2 sigma),")
    assert dict(_heading_rows(estimate | {"sigma_deg": 180}))["Heading"].startswith("47.0° (accuracy unknown),")
    north = {"sigma_deg": 0.5, "place": None, "confirmed": True}
    assert dict(_heading_rows(estimate | {"sigma_deg": 180, "north": north}))["Heading"].startswith("47.0° ± 1.0°")


def test_watching_outlasts_the_daemon_and_says_that_it_is_gone(start_daemon, config_of):
    daemon = start_daemon()
    with start_command("status", "--watch", "--json", *config_of(daemon)) as watcher:
        try:
            assert "telemetry" in json.loads(watcher.stdout.readline())
            daemon.stop()
            assert any("not running" in json.loads(line).get("error", "") for line in watcher.stdout)
        finally:
            watcher.send_signal(signal.SIGINT)
    assert watcher.returncode == 0


@pytest.mark.parametrize("command", [["status"], ["record", "start"]])
def test_with_no_daemon_it_says_how_to_start_one(ringnavd, idle_config, command):
    done = ringnavd(*command, *idle_config())
    assert (done.returncode, "systemctl start ringnavd" in done.stderr) == (1, True)


def test_the_links_sign_in_and_are_shown_only_to_a_person(start_daemon, ringnavd, config_of, idle_config):
    daemon = start_daemon(config=f"[server]\n{GUARDED}")
    config, token = config_of(daemon, GUARDED), (daemon.data_dir / "token").read_text().strip()
    links = json.loads(ringnavd("status", "--sign-in", "--json", *config).stdout)
    assert links["control"] == f"{daemon.url}/#token={token}"
    assert ringnavd("status", "--url", links["view"]).returncode == 0
    assert "view" in ringnavd("record", "start", "--url", links["view"]).stderr
    assert ringnavd("status", "--url", daemon.url, env={"RINGNAVD_TOKEN": token}).returncode == 0
    assert "needs its token" in ringnavd("status", "--url", daemon.url, *config).stderr  # the local one is not sent

    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        piped = ringnavd("status", *config, env={"http_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}"}).stdout
    assert "--sign-in" in piped
    assert token not in piped + ringnavd("status", "--view-only", *config).stdout

    screen, terminal = os.openpty()
    with start_command("status", *config, stdout=terminal), open(screen, encoding="utf-8") as shown:  # noqa: PTH123
        os.close(terminal)
        assert any(links["control"] in line for line in shown)
        assert any(links["view"] in line for line in shown)


def test_the_data_folder_is_enough_to_find_a_daemon_on_any_port(start_daemon, ringnavd, tmp_path):
    daemon = start_daemon(config=f"[server]\n{GUARDED}")
    daemon.wait_for(lambda status: status["telemetry"]["run"] and status["estimate"]["state"] == "tracking")
    folder = "--data-dir", daemon.data_dir
    assert "tracking" in ringnavd("status", *folder).stdout
    assert ringnavd("record", "save", *folder).stdout.startswith("saved ")
    assert "still running" in ringnavd("report", *folder).stdout
    (archive := tmp_path / "run.tar").write_bytes(daemon.request("GET", "/api/files/logs/run-000001").content)
    assert json.loads(ringnavd("report", archive, "--json").stdout)["ended"] == "still running when it was downloaded"
    assert f"answers at {daemon.url}" in ringnavd("doctor", *folder).stdout


def test_a_data_folder_with_no_daemon_never_reaches_another_daemon(start_daemon, ringnavd, config_of, tmp_path):
    other = start_daemon()
    other.wait_for_state("tracking")
    (tmp_path / "empty").mkdir()
    for name in ("empty", "mistyped"):
        done = ringnavd("record", "start", *config_of(other), "--data-dir", tmp_path / name)
        assert (done.returncode, "not running on the data folder" in done.stderr) == (1, True)
    assert not other.status()["recording"]["active"]


def test_the_qr_code_is_the_link_to_the_hosts_local_name(ringnavd, idle_config, tmp_path):
    import segno

    (tmp_path / "data").mkdir()
    (tmp_path / "data/token").write_text("t" * 32)
    printed = ringnavd("status", "--sign-in", *idle_config(server='host = "::"')).stdout
    link = re.search(rf"http://{socket.gethostname().partition('.')[0]}\.local:\d+/#token=t{{32}}", printed)[0]
    lines = [line for line in printed.splitlines() if line.startswith("█")]
    dark = [[int(cell not in light) for cell in line] for line in lines for light in ("█▀", "█▄")]
    assert dark == [list(row) for row in segno.make_qr(link).matrix_iter()][: len(dark)]
    assert len(dark) > 30


@pytest.mark.parametrize("url", ["ftp://a", "http://", "http://a:port", "http://[", "http://a/#token=no", "u:p@a"])
def test_a_bad_address_is_refused_before_anything_is_sent(url):
    with pytest.raises(InputError):
        Client.at(url)


def test_a_connected_link_shows_what_a_bench_check_needs():
    yaws = {"vehicle_yaw_deg": 130.0, "our_yaw_deg": 0.01}
    link = LinkStatus("mavlink", "", True, sending=True, reason="sending", armed=False, gyro_checked=True, **yaws)
    assert [text for _, text in _link_rows(link.as_json())] == [
        "sending",
        "disarmed, its heading 230.0°, ours 0.0°, gyro check passed",
    ]


def test_a_terminal_obeys_nothing_that_a_device_says():
    assert printable("a\x1b[2J\x9b\r\nb°") == "a [2J   b°"


def test_record_starts_stops_and_saves(start_daemon, ringnavd, config_of):
    daemon = start_daemon()
    daemon.wait_for_state("tracking")

    def record(*args):
        return json.loads(ringnavd("record", *args, "--json", *config_of(daemon)).stdout)

    assert record("start")["active"]
    assert "already running" in ringnavd("record", "start", *config_of(daemon)).stderr
    daemon.wait_for(lambda status: status["recording"]["frames"])
    for recording in (record("stop"), record("save"), record("--seconds", "0.6")):
        assert not recording["active"]
        assert len(harness.read_csv(Path(recording["path"], "frames.csv"))) == recording["frames"] > 0


def test_ctrl_c_ends_a_recording(start_daemon, config_of):
    daemon = start_daemon()
    daemon.wait_for_state("tracking")
    with start_command("record", *config_of(daemon), stderr=subprocess.PIPE) as recorder:
        assert "Ctrl-C" in recorder.stderr.readline()
        daemon.wait_for(lambda status: status["recording"]["frames"])  # an empty recording is an error
        recorder.send_signal(signal.SIGINT)
        assert recorder.stdout.read().startswith("saved ")
    assert (recorder.returncode, daemon.status()["recording"]["active"]) == (0, False)


def test_an_empty_recording_is_not_called_saved(start_daemon, ringnavd, config_of):
    daemon = start_daemon("--fps", 0.1)
    daemon.wait_for(lambda status: status["estimate"])
    done = ringnavd("record", "--seconds", 0.01, *config_of(daemon))
    assert (done.returncode, done.stdout) == (1, "nothing was saved: no frame arrived\n")


def test_record_says_when_the_cap_stopped_it(start_daemon, ringnavd, config_of):
    daemon = start_daemon(config="[recording]\ncap_mb = 1")
    daemon.wait_for_state("tracking")
    done = ringnavd("record", *config_of(daemon))
    assert (done.returncode, "stopped by itself" in done.stdout) == (1, True)
