import json
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import psutil
import pytest
from harness import column, read_csv
from websockets.sync.client import connect

from ringnavd import Camera, InputError
from ringnavd.config import load_config
from ringnavd.daemon.camera_loop import CameraLoop
from ringnavd.daemon.controls import RefusedError
from ringnavd.daemon.data_folder import owning
from ringnavd.daemon.service import Daemon
from ringnavd.links.configured import Links


def streamed_estimates(daemon):
    with connect(f"ws://127.0.0.1:{daemon.port}/ws", proxy=None) as websocket:
        while True:
            if (message := json.loads(websocket.recv(60)))["type"] == "estimate":
                yield message


def readings(loop, count):
    kept = []
    stop_listening = loop.feed.on_reading.add(kept.append)
    while len(kept) < count:
        loop.step()
    stop_listening()
    return kept


def test_the_simulator_is_followed_through_a_full_turn(tmp_path):
    worst_deg, turned_deg = 0.0, 0.0
    with (
        CameraLoop(load_config(overrides={"source": "sim", "data_dir": tmp_path})) as loop,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(time, "sleep", lambda _: None)
        patch.setattr("ringnavd.daemon.camera_loop.LONGEST_PASS_S", 1e6)
        for reading in readings(loop, 630):
            worst_deg = max(worst_deg, abs(reading.estimate.yaw_deg - reading.true_yaw_deg))
            turned_deg = max(turned_deg, abs(reading.true_yaw_deg))
    assert turned_deg >= 360
    assert worst_deg < 5


def test_a_real_flight_streams_every_frame_no_faster_than_it_was_taken(start_daemon, flights):
    flight, started_s = flights / "tum_fr1_rpy", time.monotonic()
    times = column(read_csv(flight / "frames.csv"), "t")
    for estimate in streamed_estimates(start_daemon("--source", flight)):
        assert estimate["t"] == times[estimate["seq"] - 1] <= time.monotonic() - started_s
        if estimate["t"] > 3:
            break
    assert estimate["state"] == "tracking"
    assert estimate["yaw_deg"] == pytest.approx(estimate["true_yaw_deg"], abs=5)


def test_status_health_and_setting_the_heading(start_daemon):
    daemon = start_daemon()
    daemon.wait_for_state("tracking")
    status = daemon.wait_for(lambda _: daemon.request("GET", "/healthz").status_code == 200)
    assert status.keys() >= {"estimate", "telemetry", "links"}
    assert (status["setup"]["kind"], status["setup"]["live"], status["estimate"]["north_set"]) == ("sim", False, False)
    assert daemon.request("POST", "/api/heading", json={"heading_deg": 90}).status_code == 200
    assert daemon.wait_for(lambda status: status["estimate"]["north_set"])
    libraries = " ".join(region.path for region in psutil.Process(daemon.process.pid).memory_maps())
    assert "onnxruntime" in libraries
    assert [name for name in ("torch", "cv2", "scipy/", "av.libs") if name in libraries] == []


def test_each_signal_stops_it_cleanly_and_each_start_has_its_own_epoch(start_daemon):
    epochs = set()
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        daemon = start_daemon()
        epochs.add(daemon.wait_for_state("tracking")["epoch"])
        assert daemon.stop(stop_signal) == 0
        assert f"Stopped by {stop_signal.name}" in daemon.output()
    assert len(epochs) == 2


def test_footage_that_ends_is_no_camera_and_still_feeds_the_watchdog(start_daemon, recording, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(60)
        messages = iter(lambda: systemd.recv(1024).decode(), None)
        env = {"NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "4000000"}
        daemon = start_daemon("--source", recording, env=env)
        assert next(messages) == "READY=1"
        assert any("the footage has ended" in message for message in messages)
        assert [next(messages), next(messages)] == ["WATCHDOG=1"] * 2
        estimate = daemon.status()["estimate"]
        assert estimate["state"] == "no-camera"
        assert estimate["yaw_deg"] == pytest.approx(column(read_csv(recording / "truth.csv"), "yaw_deg")[-1], abs=2)
        assert daemon.stop() == 0
        assert "STOPPING=1" in messages
    assert not (daemon.data_dir / "recordings").exists()


def test_each_lap_of_looped_footage_is_a_new_epoch(recording, tmp_path):
    with CameraLoop(load_config(overrides={"source": str(recording), "loop": True, "data_dir": tmp_path})) as loop:
        estimates = [reading.estimate for reading in readings(loop, 63)]
    assert [after.t - before.t for before, after in pairwise(estimates)] == pytest.approx([1 / 30] * 62, abs=1e-5)
    assert estimates[60].epoch == estimates[59].epoch + 1
    assert [estimate.yaw_deg for estimate in estimates[60:]] == [estimate.yaw_deg for estimate in estimates[:3]]


def test_a_new_lens_keeps_the_heading_and_north(tmp_path):
    with (
        CameraLoop(load_config(overrides={"source": "sim", "data_dir": tmp_path})) as loop,
        ThreadPoolExecutor() as operator,
    ):
        readings(loop, 5)
        setting = operator.submit(loop.set_heading, 90)
        while not setting.done():
            loop.step()
        before = readings(loop, 20)[-1]
        with pytest.raises(InputError, match="another shape"):
            loop.set_lens(Camera.from_fov(640, 360, 50), "a calibration")
        fov_deg = before.picture_camera.fov_deg + 2
        loop.set_lens(Camera.from_fov(640, 480, fov_deg), "a calibration")
        after = readings(loop, 3)[-1]
    assert (after.estimate.state, after.north.serial) == ("tracking", before.north.serial)
    turned_deg = after.true_yaw_deg - before.true_yaw_deg
    assert after.estimate.heading_deg == pytest.approx(before.estimate.heading_deg - turned_deg, abs=2)
    assert after.picture_camera.fov_deg == pytest.approx(fov_deg, abs=0.5)
    assert loop.feed.setup.lens_origin == "a calibration"


def test_a_daemon_inside_a_script_leaves_its_thread_switch_interval_alone(tmp_path):
    daemon = Daemon(load_config(overrides={"source": "sim", "data_dir": tmp_path, "server.port": 0}))
    before_s, during_s = sys.getswitchinterval(), []
    daemon.run(lambda: during_s.append(sys.getswitchinterval()) or "the test")
    assert during_s == [before_s] == [sys.getswitchinterval()]


def test_an_armed_vehicle_locks_the_heading_and_the_lens(tmp_path, monkeypatch):
    monkeypatch.setattr(Links, "locked", lambda self: "the vehicle is armed")
    daemon = Daemon(load_config(overrides={"source": "sim", "data_dir": tmp_path}))
    with pytest.raises(RefusedError, match="armed"):
        daemon.set_heading(90)
    with pytest.raises(RefusedError, match="armed"):
        daemon.set_lens(Camera.from_fov(320, 240, 50), "a calibration")
    assert daemon.status()["locked"] == "the vehicle is armed"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "no source is given"),
        (["--source", "absent.mp4"], "no file or folder absent.mp4: --source takes sim, picamera"),
        (["--source", "picamera", "--model", "config.toml"], "config.toml"),
        (["--source", "sim", "--config", "config.toml"], "colour is not an option"),
    ],
)
def test_a_bad_start_gets_one_message(ringnavd, tmp_path, options, message):
    (tmp_path / "config.toml").write_text("colour = true")
    done = ringnavd("run", "--port", 0, *options, cwd=tmp_path, timeout=60)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert message in done.stderr


def test_a_second_daemon_leaves_the_first_ones_data_folder_alone(start_daemon, ringnavd):
    first = start_daemon()
    first.wait_for(lambda status: status["telemetry"]["run"])
    done = ringnavd("run", "--source", "sim", "--port", 0, "--data-dir", first.data_dir, timeout=60)
    assert done.returncode == 1
    assert f"another ringnavd is using the data folder {first.data_dir}" in done.stderr
    assert [path.name for path in (first.data_dir / "logs").iterdir()] == ["run-000001"]
    assert ringnavd("status", "--data-dir", first.data_dir).returncode == 0
    first.stop(signal.SIGKILL)
    with owning(first.data_dir):  # a daemon that was killed leaves no lock behind
        pass


def test_a_port_in_use_stops_the_start_before_anything_is_written(ringnavd, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = ringnavd("run", "--source", "sim", "--port", taken.getsockname()[1], timeout=60)
    assert (done.returncode, "in use" in done.stderr) == (1, True)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
