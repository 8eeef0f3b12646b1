import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path("/var/cache/ringnavd-ci/trixie-camera")
ENTER = """
mount -t proc proc "$1/proc" && mount -t sysfs -o ro sysfs "$1/sys" && mount --rbind /dev "$1/dev" &&
mount --bind -o ro "$2" "$1/mnt" &&
exec chroot "$1" env -i PYTHONPATH=/mnt:/opt/picamera2 /usr/bin/python3 /mnt/$3
"""


def inside_the_root(script):
    """The command that runs a script of this checkout, with its arguments."""
    return ["unshare", "--mount", "--net", "sh", "-c", ENTER, "sh", ROOT, Path(__file__).parents[2], script]


@pytest.mark.skipif(
    os.geteuid() != 0 or not ROOT.with_suffix(".ready").exists(),
    reason="needs root, and the Debian root that .ci/needs/sources.sh builds",
)
def test_the_real_picamera2_captures_and_recovers():
    command = inside_the_root("tests/sources/virtual_camera.py")
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    seen = json.loads(done.stdout)
    assert "ribbon" in seen["absent"]
    assert "virtual camera" in seen["unknown_sensor"]
    assert "another program" in seen["busy"]
    assert "stopped delivering" in seen["hung"]
    assert seen["shape"] == [240, 320]
    assert seen["levels"] >= 6  # the test pattern's bars
    assert 0 <= seen["age_s"] < 10
    assert seen["times"] == sorted(set(seen["times"]))
    assert seen["times"][-1] > seen["times"][-2] + 1
    assert seen["open_files"][1] <= seen["open_files"][0] + 2  # a frame in hand has its own
