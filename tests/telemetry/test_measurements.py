import errno
import socket
import time
from unittest import mock

import pytest
from prometheus_client.parser import text_string_to_metric_families
from telemetry.made_up import new_feed, reading

from ringnavd.heading.estimate import State
from ringnavd.telemetry import monitor
from ringnavd.telemetry.frames import FrameMeter
from ringnavd.telemetry.host_health import HostMeter
from ringnavd.telemetry.notify import Notifier
from ringnavd.telemetry.prometheus import metrics_text
from ringnavd.telemetry.sample import Sample
from ringnavd.telemetry.settings import LogSettings

FLAGS = ("throttled", "throttled_since_boot", "under_voltage", "under_voltage_since_boot")


def series(text):
    families = text_string_to_metric_families(text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_rates_are_kept_apart_and_latency_has_its_percentiles():
    meter = FrameMeter(0.0)
    for index in range(200):
        meter.count(reading(index / 100, latency_ms=40 if index < 3 else 2, dropped=index % 2))
    assert meter.measure(2.0) == {
        **{"camera_fps": 150, "processed_fps": 100, "dropped_fps": 50, "frames_processed": 200, "frames_dropped": 100},
        **{"latency_median_ms": 2, "latency_p99_ms": 40},
    }


def test_with_no_camera_the_rate_is_zero_and_latency_is_unknown():
    meter = FrameMeter(0.0)
    meter.count(reading(0.5))
    meter.measure(1.0)
    meter.count(reading(19.5, State.NO_CAMERA))
    measured = meter.measure(20.0)
    assert (measured["camera_fps"], measured["latency_p99_ms"], measured["frames_processed"]) == (0, None, 1)


@pytest.mark.parametrize(
    ("board", "vcgencmd", "flags"),
    [
        ("Raspberry Pi 4 Model B", "echo throttled=0x0", (False, False, False, False)),
        ("Raspberry Pi 4 Model B", "echo throttled=0x50005", (True, True, True, True)),
        ("Raspberry Pi 4 Model B", "echo throttled=0x10000", (False, False, False, True)),
        ("Raspberry Pi Zero 2 W", "echo throttled=0x20000", (False, True, None, None)),
        ("Raspberry Pi Zero 2 W", "echo VCHI initialization failed", (None, None, None, None)),
        ("Raspberry Pi Zero 2 W", "exec /bin/sleep 600", (None, None, None, None)),
    ],
)
def test_a_pi_reports_its_heat_and_what_it_can_of_its_supply(tmp_path, monkeypatch, board, vcgencmd, flags):
    files = {
        "proc/device-tree/model": f"{board} Rev 1.0\0",
        "sys/class/thermal/thermal_zone0/temp": "61234\n",
        "vcgencmd": f"#!/bin/sh\n{vcgencmd}\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    sample = Sample(uptime_s=1, **HostMeter(tmp_path, root=tmp_path).measure())
    assert (sample.temperature_c, *(getattr(sample, flag) for flag in FLAGS)) == (61.2, *flags)


def test_what_cannot_be_measured_is_null_and_has_no_metric(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    sample = Sample(uptime_s=1, **HostMeter(tmp_path / "not/made/yet", root=tmp_path).measure())
    assert (sample.temperature_c, sample.throttled, sample.peak_rss_mb) == (None, None, None)
    link = {"name": "mavlink", "connected": True, "sending": False, "armed": None, "connections": 3}
    metrics = series(metrics_text(sample, None, [link]).decode())
    assert metrics["ringnavd_free_disk_bytes",] == pytest.approx(sample.free_disk_mb * 1e6)
    assert (metrics["ringnavd_link_connected", "mavlink"], metrics["ringnavd_link_sending", "mavlink"]) == (1, 0)
    assert metrics["ringnavd_link_connections_total", "mavlink"] == 3
    assert not [name for name, *_ in metrics if "temperature" in name or "armed" in name]


def test_the_daemon_shows_its_telemetry_in_the_api_and_in_metrics(start_daemon):
    daemon = start_daemon()
    telemetry = daemon.wait_for(lambda status: status["telemetry"]["processed_fps"])["telemetry"]
    assert 0 < telemetry["latency_median_ms"] <= telemetry["latency_p99_ms"]
    assert 20 < telemetry["rss_mb"] <= telemetry["peak_rss_mb"]
    metrics = series(daemon.request("GET", "/metrics").text)
    assert metrics["ringnavd_frames_processed_total",] >= telemetry["frames_processed"] > 0
    assert sum(value for (name, *_), value in metrics.items() if name == "ringnavd_state") == 1


def test_a_moment_without_file_descriptors_does_not_freeze_the_telemetry(tmp_path, monkeypatch, wait_until):
    monkeypatch.setattr(monitor, "SAMPLE_PERIOD_S", 0.02)
    with monitor.Telemetry(LogSettings(enabled=False), new_feed(), tmp_path, {}) as telemetry:
        wait_until(lambda: telemetry.newest.rss_mb)
        with mock.patch("psutil.virtual_memory", side_effect=OSError(errno.EMFILE, "Too many open files")):
            wait_until(lambda: telemetry.newest.rss_mb is None)
        wait_until(lambda: telemetry.newest.rss_mb)


@pytest.mark.parametrize("prefix", ["", "@"])
def test_systemd_hears_of_each_change_and_gets_pings_only_from_passes(tmp_path, monkeypatch, prefix):
    monkeypatch.chdir(tmp_path)
    name = f"notify-{time.monotonic_ns()}"
    monkeypatch.setenv("NOTIFY_SOCKET", prefix + name)
    monkeypatch.setenv("WATCHDOG_USEC", str(3600 * 10**6))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" * len(prefix) + name)
        systemd.settimeout(30)
        notifier = Notifier()
        notifier.ready()
        for status in ("tracking", "tracking", "no camera\nREADY=1"):
            notifier.loop_passed(status)
        notifier.stopping()
        heard = [systemd.recv(100).decode() for _ in range(5)]
        assert heard == ["READY=1", "STATUS=tracking", "WATCHDOG=1", "STATUS=no camera READY=1", "STOPPING=1"]
        for index in range(2000):  # far more than the socket holds, and nobody reads
            notifier.loop_passed(str(index))
