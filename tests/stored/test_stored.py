"""Each folder here holds a config, and what that release's daemon wrote with it. Every later release must open them."""

import json
from pathlib import Path

import pytest
from harness import column, read_csv

from ringnavd.config import load_config

pytestmark = pytest.mark.parametrize(
    "stored", sorted(path.parent for path in Path(__file__).parent.glob("*/config.toml")), ids=lambda path: path.name
)


def assert_holds(now, then):
    for name, value in then.items():
        if isinstance(value, dict):
            assert_holds(now[name], value)
        else:
            assert now[name] == value, name


def test_the_config_means_what_it_did(stored):
    logged = json.loads((stored / "data/logs/run-000001/run.json").read_text())["config"]
    if stored.name < "0.3":  # pictures were packed then, and the default has grown to hold the same ten seconds
        assert logged["recording"].pop("recent_cap_mb") == 20
    assert_holds(load_config(stored / "config.toml", {"data_dir": "data"}).as_json(), logged)


def test_the_log_is_reported_whole(stored, ringnavd):
    run = stored / "data/logs/run-000001"
    done = ringnavd("report", run, "--json")
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["frames_processed"] == len(read_csv(run / "headings.csv"))


def test_the_recording_replays_to_the_turns_that_flew(stored, ringnavd, tmp_path):
    recording = stored / "data/recordings/0001-recent"
    assert ringnavd("replay", recording, "--out", tmp_path / "out.csv").returncode == 0
    flown, replayed = (
        column(read_csv(path), "turn_deg") for path in (recording / "estimates.csv", tmp_path / "out.csv")
    )
    assert replayed[1:] == pytest.approx(flown[1:], abs=0.3)  # a later model may differ a little
