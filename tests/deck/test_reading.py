"""The core's own lines, through a fake Crazyflie and the real cflib, to the terminal, the dashboard and the vehicle."""

import csv
import json
import subprocess
import sys
import threading
from pathlib import Path

import harness
import httpx
import pytest
from deck.fake_deck import FakeDeck
from deck.films import BUILD, console, new_core, tour
from harness import wait_until
from websockets.sync.client import connect

from ringnavd.daemon.feed import Setup
from ringnavd.links.checked import CheckedFolder, optics_name
from ringnavd.links.pilot import open_crazyflie
from ringnavd.pilot import DeckDaemon

pytest.importorskip("cflib")
FRAMES = 150


def hovering(calibrated=True):
    """A minute of it, to suit the fake's airframe, which stands still."""
    core, first, lines = new_core(), tour(1)[0][0], []
    for index in range(600):
        core.update(first ^ index % 2, 100_000 * index)
        lines.append((index / 10, f"CPX: GAP8: {core.line(BUILD, calibrated)}"))
    return lines


@pytest.fixture(scope="module")
def hover():
    return hovering()


def test_read_prints_the_cores_yaw(ringnavd):
    with FakeDeck(lines := console(FRAMES)) as fake:
        done = ringnavd("deck", "read", fake.uri, "--csv", "--count", 20)
    rows, yaws_deg = list(csv.DictReader(done.stdout.splitlines())), {round(t, 3): yaw for t, _, yaw in lines}
    assert len(rows) == 20 and BUILD in done.stderr and "garbled 0" in done.stderr
    assert harness.column(rows, "yaw_deg") == pytest.approx([yaws_deg[float(row["t"])] for row in rows], abs=0.01)


@pytest.mark.parametrize(
    ("has_deck", "words"), [(False, "has no AI-deck"), (True, "has `ringnavd deck flash` been run")]
)
def test_read_says_why_there_is_nothing(ringnavd, has_deck, words):
    with FakeDeck([], has_deck) as fake:
        done = ringnavd("deck", "read", fake.uri, "--patience", 1)
    assert done.returncode == 1 and words in done.stderr


def test_the_cores_lines_reach_the_websocket_over_one_connection(start_daemon):
    with FakeDeck([]) as fake:
        daemon = start_daemon("--source", "deck", "--crazyflie", fake.uri)
        daemon.wait_for(lambda status: status["links"][0]["connected"])
        with connect(daemon.url.replace("http", "ws") + "/ws", proxy=None) as websocket:
            fake.play(lines := console(FRAMES))
            estimates = []
            while len(estimates) < 20:
                message = json.loads(websocket.recv(harness.DEADLINE_S))
                estimates += [message] if message["type"] == "estimate" and message["state"] == "tracking" else []
        yaws_deg = {round(t, 3): yaw for t, _, yaw in lines}
        assert [e["yaw_deg"] for e in estimates] == pytest.approx([yaws_deg[e["t"]] for e in estimates], abs=0.01)

        assert daemon.request("POST", "/api/heading", json={"heading_deg": 90}).is_success
        daemon.wait_for(lambda status: status["estimate"]["north_set"])
        fake.play(console(FRAMES, boot=9)[:60])
        status = daemon.wait_for(
            lambda s: s["estimate"]["epoch"] != estimates[0]["epoch"] and s["deck"]["lines"]["reboots"]
        )
        assert not status["estimate"]["north_set"] and status["deck"]["firmware"]["build"] == BUILD
        assert "no fresh headings" in daemon.wait_for_state("no-camera")["problem"]
        assert daemon.request("GET", "/healthz").status_code == 503
        daemon.stop()
        assert fake.connections == 1 and list(daemon.data_dir.glob("logs/*"))


@pytest.mark.parametrize("calibrated", [True, False])
def test_a_script_forwards_only_a_calibrated_deck(tmp_path, hover, calibrated):
    CheckedFolder(tmp_path).add(optics_name(Setup("deck", "deck", True, "gap8", BUILD)))
    with FakeDeck(hover if calibrated else hovering(False)) as fake, open_crazyflie(fake.uri) as cf:
        threads = set(threading.enumerate())
        with DeckDaemon(cf, forward=True, port=0, data_dir=tmp_path) as deck:

            def reason():
                return httpx.get(deck.url + "/api/status", trust_env=False, timeout=60).json()["links"][0]["reason"]

            if calibrated:
                wait_until(lambda: len(fake.poses) > 3, what=reason)
            else:
                wait_until(lambda: reason().endswith("not calibrated: build its firmware with --camera"), what=reason)
                assert not fake.poses and not fake.writes
        assert cf.link and not cf.console.receivedChar.callbacks and fake.connections == 1
        wait_until(lambda: set(threading.enumerate()) <= threads, what=threading.enumerate)


def test_the_example_runs(tmp_path, hover):
    example = Path(__file__).parents[2] / "examples/deck_script.py"
    with FakeDeck(hover) as fake:
        command = [sys.executable, example, fake.uri, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=harness.environment(tmp_path)) as script:
            (deadline := threading.Timer(harness.DEADLINE_S, script.kill)).start()
            first, second = script.stdout.readline(), script.stdout.readline()
            deadline.cancel()
            script.kill()
    assert first.startswith("Dashboard: http") and "tracking" in second


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--source", "deck"], "give --crazyflie"),
        (["--source", "deck", "--crazyflie", "FAKE", "--fov", "80"], "in its firmware"),
        (["--source", "sim", "--model", "gap8"], "is for `replay`"),
    ],
)
def test_run_explains_what_does_not_go_together(ringnavd, args, words):
    with FakeDeck([]) as fake:
        done = ringnavd("run", "--port", 0, *(fake.uri if arg == "FAKE" else arg for arg in args))
    assert done.returncode == 1 and words in done.stderr
