"""What a daemon of 0.3.0 left for its next start, and the settings of north in its recording."""

import shutil
from pathlib import Path

import pytest
from harness import column, read_csv

from ringnavd import Camera

STORED = Path(__file__).parent / "0.3.0"


def test_the_learned_lens_and_the_count_of_recordings_are_taken_up(start_daemon, tmp_path):
    data = shutil.copytree(STORED / "data", tmp_path / "data", ignore=shutil.ignore_patterns("0001-recent"))
    [learned] = map(Camera.from_yaml, data.glob("lenses/*.learned.yaml"))
    daemon = start_daemon("--config", STORED / "config.toml", "--data-dir", data)
    daemon.wait_for_state("tracking")
    assert daemon.request("POST", "/api/recording/save-recent").json()["name"] == "0002-recent"
    assert daemon.stop() == 0
    assert f"refined in an earlier run: 320x240, {learned.fov_deg:.1f}° wide" in daemon.output()


def test_a_heading_that_was_set_during_the_recording_is_replayed(ringnavd, tmp_path):
    recording = STORED / "data/recordings/0001-recent"
    assert ringnavd("replay", recording, "--out", tmp_path / "out.csv").returncode == 0
    flown, replayed = read_csv(recording / "estimates.csv"), read_csv(tmp_path / "out.csv")
    assert [row["north_set"] for row in replayed] == [row["north_set"] for row in flown] != ["True"] * len(flown)
    assert column(replayed, "heading_deg") == pytest.approx(column(flown, "heading_deg"), abs=1)
