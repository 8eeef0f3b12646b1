import json
import os
import socket
import zipfile

import pytest
from telemetry.made_up import flight, write_run

from ringnavd.doctor import computer
from ringnavd.doctor.heading import ask_daemon
from ringnavd.doctor.links import check_links
from ringnavd.doctor.systemd_unit import Account
from ringnavd.links.settings import LinkSettings
from ringnavd.server.token import view_token

ME = Account.of_daemon({})
CHECKS = {"camera", "lens", "model", "speed", "permissions", "disk", "uart", "links"}


@pytest.fixture
def doctor(ringnavd):
    """Returns the findings by the name of their check."""

    def run(*args):
        done = ringnavd("doctor", "--json", *args)
        checks = json.loads(done.stdout)["checks"]
        assert done.returncode == any(check["verdict"] == "failed" for check in checks)
        assert all(check["fix"] for check in checks if check["verdict"] in ("failed", "warning"))
        return {check["check"]: check for check in checks}

    return run


def pi_with(root, files):
    for name, content in ({"proc/device-tree/model": "Raspberry Pi Zero 2 W Rev 1.0\0"} | files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return root


def test_with_no_daemon_it_tries_the_source_itself(doctor, idle_config):
    found = doctor(*idle_config('source = "sim"'))
    assert found.keys() >= CHECKS
    assert [found[check]["verdict"] for check in ("camera", "lens", "model", "permissions")] == ["ok"] * 4
    assert "the whole daemon takes" in found["speed"]["detail"]


@pytest.mark.parametrize(
    ("config", "check", "words"),
    [
        ("colour = 1", "config", "colour"),
        ('source = "gone.mp4"', "camera", "gone.mp4"),
        ('source = "sim"\ncamera = "gone.yaml"', "lens", "gone.yaml"),
        ('model = "idle.toml"', "model", "idle.toml"),
        ('[links]\nmavlink = "COM3"', "links", "COM3"),
        ('[links]\nmavlink = "/dev/gone"', "uart", "/dev/gone does not exist"),
    ],
)
def test_each_fault_is_named(doctor, idle_config, config, check, words):
    finding = doctor(*idle_config(config))[check]
    assert (finding["verdict"], words in finding["detail"]) == ("failed", True)


def test_a_running_daemons_camera_is_left_alone_even_when_it_cannot_be_asked(start_daemon, doctor, config_of, tmp_path):
    daemon = start_daemon(config="[server]\ntoken_on_loopback = true")
    daemon.wait_for(lambda status: status["telemetry"]["run"])
    with socket.create_server(("127.0.0.1", 0)) as camera, socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))

        def examine(data_dir, port):
            (tmp_path / "c.toml").write_text(
                f'source = "tcp://127.0.0.1:{camera.getsockname()[1]}"\nfov_deg = 60\ndata_dir = "{data_dir}"\n'
                f"[server]\nport = {port}"
            )
            return doctor("--config", tmp_path / "c.toml")

        assert examine(daemon.data_dir, daemon.port)["camera"]["detail"].startswith("sim gives frames")
        assert "token" in examine(tmp_path / "without-the-token", daemon.port)["service"]["detail"]
        (daemon.data_dir / "listening.toml").unlink()  # as if the disk had been full when it started
        assert "has the data folder" in examine(daemon.data_dir, unused.getsockname()[1])["service"]["detail"]
        camera.setblocking(False)
        with pytest.raises(BlockingIOError):
            camera.accept()


def test_the_bundle_holds_the_logs_and_no_secret(doctor, idle_config, tmp_path):
    token = "s3cret-" * 5
    folder = write_run(tmp_path / "data/logs", flight(f"someone pasted {token} and {view_token(token)}"))
    (tmp_path / "data/token").write_text(token)
    (tmp_path / "private").write_text("hunter1")
    (folder / "links.csv").unlink()
    (folder / "links.csv").symlink_to(tmp_path / "private")
    config = 'source = "ftp://pilot:hunter2@127.0.0.1/?key=hunter3"\n[ffmpeg]\nanything = "hunter4"'
    doctor("--bundle", tmp_path / "help.zip", *idle_config(config))
    with zipfile.ZipFile(tmp_path / "help.zip") as bundle:
        everything = b"".join(map(bundle.read, bundle.namelist())).decode()
    assert "someone pasted (token) and (token)" in everything
    assert "onnxruntime" in everything
    assert "hunter" not in everything
    assert token not in everything


@pytest.mark.parametrize(
    ("target", "consoles", "verdict", "fix"),
    [
        (None, "tty1", "failed", "enable_uart=1"),
        ("ttyAMA0", "ttyAMA0 tty1", "failed", "raspi-config"),
        ("ttyS0", "tty1", "warning", "dtoverlay=disable-bt"),
        ("ttyAMA0", "tty1", "ok", ""),
    ],
)
def test_a_pis_uart(tmp_path, target, consoles, verdict, fix):
    root = pi_with(tmp_path, {"sys/class/tty/console/active": consoles, "dev/ttyS0": "", "dev/ttyAMA0": ""})
    if target:
        (root / "dev/serial0").symlink_to(target)
    [uart] = [f for f in check_links(LinkSettings(mavlink="/dev/serial0"), [], ME, root) if f.check == "uart"]
    assert (uart.verdict, fix in uart.fix) == (verdict, True)


def test_a_crazyradio_that_is_missing_or_closed_to_the_daemon(tmp_path):
    def details(product):
        usb = {"idVendor": "1915", "idProduct": product, "busnum": "1", "devnum": "4"}
        root = pi_with(
            tmp_path, {f"sys/bus/usb/devices/1-1/{k}": v for k, v in usb.items()} | {"dev/bus/usb/001/004": ""}
        )
        stranger = Account("ringnavd", os.getuid() + 1, frozenset())
        return [finding.detail for finding in check_links(LinkSettings(crazyflie="radio://0/80"), [], stranger, root)]

    assert "no Crazyradio is plugged in" in details("0001")
    assert "user ringnavd cannot open the Crazyradio" in details("7777")


def test_a_running_link_that_hears_nothing_fails_with_its_reason():
    status = {"name": "mavlink", "address": "udpin:127.0.0.1:14550", "connected": False, "reason": "no heartbeat"}
    finding = next(check_links(LinkSettings(), [status], ME))
    assert (finding.verdict, finding.detail) == ("failed", "mavlink is not connected: no heartbeat")


def test_a_full_disk_a_hot_processor_and_dropped_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(computer, "free_disk_mb", lambda _: 3.0)
    assert computer.check_disk(tmp_path, None).verdict == "failed"
    heat, power = computer.check_heat_and_power({"temperature_c": 83.0, "throttled": True, "under_voltage": None})
    assert (heat.verdict, power.verdict) == ("failed", "skipped")
    status = {
        "estimate": {"state": "dark", "age_ms": 20},
        "setup": {"source": "picamera", "camera": None, "model_sha256": None},
        "telemetry": {"camera_fps": 30, "processed_fps": 20, "dropped_fps": 10, "latency_p99_ms": 60},
        "deck": None,
    }

    def warnings():
        return [finding.check for finding in ask_daemon(status) if finding.verdict == "warning"]

    assert warnings() == ["camera", "speed"]
    status["telemetry"] = {"camera_fps": 15, "processed_fps": 15, "dropped_fps": 0, "latency_p99_ms": 9}
    for cpu_percent, verdict in ((30, "20.0 ms a frame, and holds"), (60, "40.0 ms a frame, and does not hold")):
        status["telemetry"]["cpu_percent"] = cpu_percent
        assert verdict in list(ask_daemon(status))[-1].detail
    status["deck"] = {"firmware": {"calibrated": False}}
    assert warnings() == ["camera", "lens", "speed"]
