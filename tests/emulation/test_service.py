"""The installer, from source, and the unit that it installs, under Trixie's real systemd."""

import json
import platform
import re

import pytest
from emulation.machine import Machine

from ringnavd.common.vector_builds import X86_BUILDS

DROP_IN = "/etc/systemd/system/ringnavd.service.d/test.conf"
CONFIG = "/etc/ringnavd/config.toml"
PYTHON = "/opt/ringnavd/current/bin/python"


@pytest.fixture(scope="module")
def installed():
    with Machine("trixie") as machine:
        machine.printed = machine.install("--network")
        machine.run(f"cp {CONFIG} /root/as-installed.toml")
        yield machine


@pytest.fixture
def pi(installed):
    """With the service running as it was installed, whatever the last test did."""
    yield installed
    if installed.run(f"cmp {CONFIG} /root/as-installed.toml; ls {DROP_IN} 2> /dev/null", check=False):
        installed.run(f"cp /root/as-installed.toml {CONFIG}; rm -f {DROP_IN}; systemctl daemon-reload")
        installed.run("systemctl restart ringnavd")


def restart_with(pi, drop_in="", source="picamera"):
    pi.write(DROP_IN, f"[Service]\n{drop_in}\n")
    pi.run(
        f"sed -i 's/^source = .*/source = \"{source}\"/' {CONFIG}; systemctl daemon-reload; systemctl restart ringnavd"
    )
    return pi.wait_for()["telemetry"]["run"]


def http_code(pi, path, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    request = f"c = http.client.HTTPConnection('localhost', 8360); c.request('GET', {path!r}, headers={headers!r})"
    return int(pi.run(f'python3 -c "import http.client; {request}; print(c.getresponse().status)"'))


def test_it_starts_at_boot_as_its_own_user(pi):
    assert (pi.unit("ActiveState"), pi.unit("UnitFileState")) == ("active", "enabled")
    assert pi.run(f"ps -o user= -p {pi.unit('MainPID')}").strip() == "ringnavd"


def test_the_unit_and_the_udev_rule_are_sound(pi):
    assert pi.run("systemd-analyze verify ringnavd.service") == ""
    assert "Fail:    0" in pi.run("udevadm verify /etc/udev/rules.d/99-ringnavd.rules")


def test_the_printed_link_opens_it_and_nothing_else_does(pi):
    token, view_token = re.findall(r"http://drone\.local:8360/#token=(\S+)", pi.printed)
    assert [http_code(pi, "/api/status", offered) for offered in (token, view_token, None)] == [200, 200, 401]
    assert token not in pi.run("journalctl; cat /var/lib/ringnavd/logs/*/*")
    assert "sudo" in pi.run("setpriv --reuid nobody --regid nogroup --clear-groups ringnavd status", check=False)


def test_only_root_and_the_service_can_read_the_config(pi):
    assert pi.run(f"stat -c '%U %G %a' {CONFIG} /etc/ringnavd").splitlines() == [
        "root ringnavd 640",
        "root ringnavd 750",
    ]


def test_the_links_libraries_are_there_on_the_systems_numpy(pi):
    numpy_file = pi.run(
        f"{PYTHON} -c 'import cflib.crazyflie, pymavlink.mavutil, serial, numpy; print(numpy.__file__)'"
    )
    assert numpy_file.startswith("/usr/lib/python3/dist-packages/")


def test_the_wheel_holds_every_vector_build_whatever_this_processor_can_run(pi):
    folders = pi.run("find /opt/ringnavd/current/ -path '*/simulation/*/raster.*.so' -printf '%h\\n'").split()
    builds = set(X86_BUILDS) if platform.machine() == "x86_64" else set()
    assert {folder.rpartition("/")[2] for folder in folders} == builds


def test_it_is_ready_only_once_it_listens(pi):
    pi.run("systemctl restart ringnavd; exec 3<> /dev/tcp/127.0.0.1/8360")


def test_it_tracks_and_records_inside_its_sandbox(pi):
    restart_with(pi, source="sim")
    pi.wait_for(lambda status: status["estimate"]["state"] == "tracking")
    recording = json.loads(pi.run("ringnavd record --seconds 1 --json 2> /dev/null"))
    assert recording["frames"] > 0
    assert pi.run(f"stat -c %U {recording['path']}/frames.csv").strip() == "ringnavd"
    checks = json.loads(pi.run("ringnavd doctor --json"))["checks"]
    assert {"service", "camera", "model", "permissions"} <= {c["check"] for c in checks if c["verdict"] == "ok"}


def test_the_sandbox_leaves_the_devices_open_and_the_system_shut(pi):
    devices = {"video0": "video", "ttyAMA0": "dialout", "crazyradio": "plugdev"}
    for name, group in devices.items():
        pi.run(f"mknod -m 660 /dev/{name} c 1 5; chgrp {group} /dev/{name}")
    pi.run("install -d -o ringnavd /srv/owned")
    probe = f"""
import os, socket
for name in {list(devices)}:
    open("/dev/" + name, "r+b", buffering=0).read(1)
socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, 15)  # how libcamera hears of devices
assert not os.access("/srv/owned", os.W_OK)
"""
    pi.write("/usr/local/lib/probe.py", probe)
    restart_with(pi, "ExecStartPre=/usr/bin/python3 /usr/local/lib/probe.py")


def test_a_stop_is_clean(pi):
    run = pi.wait_for()["telemetry"]["run"]
    pi.run("systemctl stop ringnavd")
    try:
        assert (pi.unit("Result"), pi.unit("ExecMainStatus")) == ("success", "0")
        assert pi.endings()[run] == "stopped (SIGTERM)"
    finally:
        pi.run("systemctl start ringnavd")


def test_it_comes_back_after_kill_9_and_says_so(pi):
    run = pi.wait_for()["telemetry"]["run"]
    pi.run(f"kill -9 {pi.unit('MainPID')}")
    pi.wait_for(lambda status: status["telemetry"]["run"] == run + 1)
    assert pi.endings()[run] == "killed by signal KILL"


def test_a_missing_camera_feeds_the_watchdog_and_a_hung_frame_loop_does_not(pi):
    # A signal's handler runs on the frame loop's thread, so this one stops the loop and leaves the rest running.
    hang = "import signal, time; signal.signal(signal.SIGUSR1, lambda *_: time.sleep(3600))"
    pi.write("/usr/local/lib/hang/sitecustomize.py", hang)
    run = restart_with(pi, "Environment=PYTHONPATH=/usr/local/lib/hang\nWatchdogSec=5")
    status = pi.wait_for(lambda status: status["telemetry"]["uptime_s"] > 8)
    assert (status["estimate"]["state"], status["telemetry"]["run"]) == ("no-camera", run)
    assert "picamera2" in pi.unit("StatusText")

    pi.run(f"kill -USR1 {pi.unit('MainPID')}")
    pi.wait_for(lambda status: status["telemetry"]["run"] == run + 1)
    assert "watchdog" in pi.endings()[run]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        ("cat /dev/zero > /var/lib/ringnavd/filler || true", "No space"),
        ("mount -o remount,ro /var/lib/ringnavd", "Read-only"),
    ],
)
def test_it_starts_and_tracks_on_a_full_or_read_only_disk(pi, spoil, cause):
    pi.run("systemctl stop ringnavd; cp -a /var/lib/ringnavd/token /tmp")
    pi.run("mount -t tmpfs -o size=1m,mode=750,uid=$(id -u ringnavd),gid=$(id -g ringnavd) card /var/lib/ringnavd")
    try:
        pi.run(
            f"cp -a /tmp/token /var/lib/ringnavd; {spoil}; sed -i s/picamera/sim/ {CONFIG}; systemctl start ringnavd"
        )
        status = pi.wait_for(
            lambda s: s["telemetry"]["log_error"] and s["estimate"]["state"] == "tracking", logged=False
        )
        assert cause in status["telemetry"]["log_error"]
        assert re.search(r"failed +disk", pi.run("ringnavd doctor", check=False))
        pi.run("if ringnavd record save; then exit 1; fi")
        assert pi.run("ls /var/lib/ringnavd/logs 2> /dev/null", check=False) == ""
    finally:
        pi.run("systemctl stop ringnavd; umount /var/lib/ringnavd")


def test_doctor_judges_permissions_for_the_services_user(pi):
    pi.run("chown root /var/lib/ringnavd/logs")
    try:
        assert "user ringnavd cannot write to /var/lib/ringnavd/logs" in pi.run("ringnavd doctor", check=False)
    finally:
        pi.run("chown ringnavd /var/lib/ringnavd/logs")
