"""What is learned of a guessed lens is shown, recorded, and used at the next start."""

import time
from dataclasses import replace

import pytest
from harness import column, read_csv
from PIL import Image

from ringnavd import Camera
from ringnavd.config import load_config
from ringnavd.daemon import learned_lens
from ringnavd.daemon.camera_loop import CameraLoop
from ringnavd.recorder.recorder import Recorder
from ringnavd.simulation.simulator import Simulator

FRAMES, TRUE_FOV_DEG, GUESS_DEG = 200, 80, 92
TRUE_LENS = replace(Camera.from_fov(320, 240, TRUE_FOV_DEG), sigmas=None)


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder, simulator = tmp_path_factory.mktemp("footage"), Simulator(TRUE_LENS)
    for index in range(FRAMES):
        Image.fromarray(simulator.render(simulator.tour(3 + index / 15))).save(folder / f"{index:03}.pgm")
    return folder


@pytest.fixture
def start(footage, tmp_path, monkeypatch):
    """Returns a loop that plays the footage as fast as it is stepped."""
    monkeypatch.setattr(time, "sleep", lambda _: None)
    monkeypatch.setattr("ringnavd.daemon.camera_loop.LONGEST_PASS_S", 1e6)

    def new_loop(**options):
        defaults = {"source": str(footage), "fps": 15, "data_dir": tmp_path, "fov_deg": GUESS_DEG}
        return CameraLoop(load_config(overrides=defaults | options))

    return new_loop


def play(loop, frames):
    for _ in range(frames):
        loop.step()
    return loop.feed.newest.beliefs.lens


def test_the_next_start_begins_from_what_was_learned_even_after_a_power_cut(start, tmp_path, monkeypatch, wait_until):
    monkeypatch.setattr(learned_lens, "CHECK_EVERY_S", 0.02)
    with start() as first:
        guessed, learned = play(first, 1), play(first, 90)
        wait_until(lambda: any(Camera.from_yaml(path).fov_deg < 85 for path in tmp_path.glob("lenses/*.learned.yaml")))
        with start() as second:  # while the first has not stopped
            recalled = play(second, 1)
    assert (guessed.origin, learned.origin) == ("guess", "learned")
    assert recalled.fov_deg == pytest.approx(TRUE_FOV_DEG, abs=2 * recalled.fov_sigma_deg)
    assert learned.fov_sigma_deg <= recalled.fov_sigma_deg < guessed.fov_sigma_deg / 2
    assert second.feed.setup.camera == first.feed.setup.camera  # after which a vehicle's gyro check is named
    assert "earlier run" in second.feed.setup.lens_origin
    for options in ({"fov_deg": 70}, {"drift_correction": False}):
        with start(**options) as other:
            assert play(other, 1).fov_deg == pytest.approx(options.get("fov_deg", GUESS_DEG), abs=0.1)


def test_a_saved_calibration_comes_first_and_is_never_written_over(start, tmp_path):
    with start() as loop:
        play(loop, 30)
    [learned] = tmp_path.glob("lenses/*")
    calibration = learned.with_name(learned.name.replace(".learned", ""))
    calibration.write_text(replace(Camera.from_fov(320, 240, 55), sigmas=None).to_yaml())
    stored = {path: path.read_bytes() for path in (learned, calibration)}
    with start() as loop:
        assert (play(loop, 1).origin, play(loop, FRAMES - 1).origin) == ("calibration", "misfit")
    assert {path: path.read_bytes() for path in tmp_path.glob("lenses/*")} == stored
    assert sum("does not fit the pictures" in event.message for event in loop.feed.events()) == 1


def test_a_damaged_memory_or_a_bad_disk_is_a_warning(start, tmp_path):
    with start() as loop:
        play(loop, 30)
    [learned] = tmp_path.glob("lenses/*")
    learned.unlink()
    learned.mkdir()
    with start() as loop:
        assert play(loop, 1).fov_deg == pytest.approx(GUESS_DEG, abs=0.1)
        play(loop, 30)
    unread, unwritten = (event.message for event in loop.feed.events() if event.level == "warning")
    assert ("learned again" in unread, "Cannot keep" in unwritten) == (True, True)


def test_a_recording_from_mid_flight_replays_with_the_lens_that_had_been_learned(start, ringnavd, tmp_path):
    loop, folder = start(), tmp_path / "recordings"
    with loop, Recorder(load_config().recording, loop.feed, folder) as recorder:
        learned = play(loop, 60)
        recorder.start()
        play(loop, 30)
        recorder.stop()
    assert Camera.from_yaml(folder / "0001/camera.yaml").fov_deg == pytest.approx(learned.fov_deg, abs=0.5)
    assert ringnavd("replay", folder / "0001", "--out", tmp_path / "out.csv").returncode == 0
    flown, replayed = (
        sum(column(read_csv(path), "turn_deg")[1:]) for path in (folder / "0001/estimates.csv", tmp_path / "out.csv")
    )
    assert abs(flown) > 30
    assert replayed == pytest.approx(flown, rel=0.02)
