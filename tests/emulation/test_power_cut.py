"""A copy of a mounted ext4 image holds only what has been flushed to it, like a card when the battery is pulled."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pandas as pd
import pytest


@contextmanager
def mounted(image):
    folder = image.with_suffix("")
    folder.mkdir()
    subprocess.run(["mount", "-o", "loop", image, folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.skipif(
    os.geteuid() or not os.access("/dev/loop-control", os.W_OK), reason="this needs root and loop devices"
)
def test_pulling_the_battery_loses_at_most_five_seconds(start_daemon, ringnavd, tmp_path):
    subprocess.run(["mkfs.ext4", "-q", tmp_path / "card.img", "16M"], check=True)
    with mounted(tmp_path / "card.img") as card:
        daemon = start_daemon("--data-dir", card)
        cut_s = daemon.wait_for(lambda status: status["telemetry"]["uptime_s"] > 7.5)["telemetry"]["uptime_s"]
        daemon.process.send_signal(signal.SIGSTOP)
        shutil.copy(tmp_path / "card.img", tmp_path / "pulled.img")
        daemon.stop(signal.SIGKILL)
    with mounted(tmp_path / "pulled.img") as card:
        run = card / "logs/run-000001"
        assert pd.read_csv(run / "headings.csv").uptime_s.max() > cut_s - 5
        assert pd.read_csv(run / "stats.csv").uptime_s.max() > cut_s - 5
        assert json.loads(ringnavd("report", run, "--json").stdout)["ended"].startswith("no end is recorded")
