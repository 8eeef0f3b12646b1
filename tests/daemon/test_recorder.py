import re
import shutil
import threading
import tomllib
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from harness import column, read_csv

from ringnavd import Camera, State
from ringnavd.daemon.controls import RefusedError
from ringnavd.daemon.feed import Feed, Reading, Setup
from ringnavd.daemon.publisher import BEFORE_ANY_FRAME
from ringnavd.heading.angles import wrap_deg
from ringnavd.recorder import recent, shelf
from ringnavd.recorder.recent import RecentShots
from ringnavd.recorder.recorder import Recorder
from ringnavd.recorder.settings import RecordingSettings
from ringnavd.recorder.shot import Caption, Shot
from ringnavd.recorder.take import QUEUED_FRAMES
from ringnavd.recorder.writer import RecordingWriter
from ringnavd.sources import open_footage
from ringnavd.sources.settings import SourceSettings

CAMERA = Camera.from_fov(128, 96, 70)
NOISE = np.random.default_rng(0).integers(0, 256, (96, 128), np.uint8)


class Rig:
    """A recorder on a feed whose frames come as fast as the test likes. Frame n is NOISE + n, at n / 32 s."""

    def __init__(self, folder, **settings):
        self.folder, self.count = folder, 0
        self.feed = Feed(Setup("picamera", "picamera", True, "default"))
        self.recorder = Recorder(RecordingSettings(**settings), self.feed, folder)
        self.recorder.__enter__()
        self.play(1)

    def play(self, count, state=State.TRACKING):
        for self.count in range(self.count + 1, self.count + count + 1):  # noqa: B020
            t, picture = self.count / 32, NOISE + np.uint8(self.count % 256)
            estimate = replace(BEFORE_ANY_FRAME, t=t, state=state)
            self.feed.publish(Reading(self.count, estimate, t, t, picture=picture, picture_camera=CAMERA))

    def saved(self, name):
        """The numbers of the frames in a recording, each checked against what was played."""
        frames = list(open_footage(self.folder / name, SourceSettings()).frames())
        assert all(np.array_equal(frame.pixels, NOISE + np.uint8(frame.t * 32 % 256)) for frame in frames)
        return [frame.t * 32 for frame in frames]


@pytest.fixture
def rig(tmp_path):
    rigs = []
    yield lambda **settings: rigs.append(Rig(tmp_path, **settings)) or rigs[-1]
    for made in rigs:
        made.recorder.__exit__()


def test_a_replay_gives_exactly_the_turns_that_flew(start_daemon, ringnavd, tmp_path):
    daemon = start_daemon("--mount", 0, 20, 90, "--fov", 80, "--no-drift-correction")
    daemon.wait_for_state("tracking")
    daemon.request("POST", "/api/heading", json={"heading_deg": 90}).raise_for_status()
    folder = Path(daemon.request("POST", "/api/recording/start").json()["path"])
    seq = daemon.status()["estimate"]["seq"]
    daemon.wait_for(lambda status: status["estimate"]["seq"] > seq + 3)
    daemon.request("POST", "/api/heading", json={"heading_deg": 250}).raise_for_status()
    daemon.wait_for(lambda status: status["recording"]["frames"] >= 30)
    assert daemon.stop() == 0  # which must finish the recording
    assert tomllib.loads((folder / "recording.toml").read_text())["format_version"] == 1
    assert ringnavd("replay", folder, "--no-drift-correction", "--out", tmp_path / "out.csv").returncode == 0
    flown, replayed = read_csv(folder / "estimates.csv"), read_csv(tmp_path / "out.csv")
    assert column(replayed, "t") == column(flown, "t") == column(read_csv(folder / "truth.csv"), "t")
    assert column(replayed, "turn_deg")[1:] == column(flown, "turn_deg")[1:]
    assert len(read_csv(folder / "north.csv")) == 1
    for shown, again in zip(flown, replayed, strict=True):
        assert wrap_deg(float(again["heading_deg"]) - float(shown["heading_deg"])) == pytest.approx(0, abs=1)
        assert again["north_set"] == "True"
    assert all(column(replayed, "turn_deg")[1:])
    assert len(list((folder / "frames").iterdir())) == len(flown)


def test_recordings_are_numbered_and_hold_the_frames_between_start_and_stop(rig):
    rig = rig()
    with pytest.raises(RefusedError, match="no recording is running"):
        rig.recorder.stop()
    for name, numbers in (("0001", range(2, 42)), ("0002", range(42, 82))):
        assert rig.recorder.start()["active"]
        with pytest.raises(RefusedError, match="already running"):
            rig.recorder.start()
        rig.play(40)
        assert rig.recorder.stop().items() >= {"active": False, "name": name, "frames": 40, "dropped": 0}.items()
        assert rig.saved(name) == list(numbers)


def test_a_stalled_disk_drops_frames_and_counts_them(rig, monkeypatch):
    rig, disk_is_back, add = rig(), threading.Event(), RecordingWriter.add
    monkeypatch.setattr(RecordingWriter, "add", lambda *args: disk_is_back.wait(60) and add(*args))
    rig.recorder.start()
    rig.play(300)
    disk_is_back.set()
    status = rig.recorder.stop()
    assert status["frames"] in (QUEUED_FRAMES, QUEUED_FRAMES + 1)
    assert status["frames"] + status["dropped"] == 300
    assert len(rig.saved("0001")) == status["frames"]


def test_the_last_seconds_are_named_for_as_long_as_they_are_being_saved(rig, monkeypatch):
    rig, names, add = rig(), [], RecordingWriter.add
    monkeypatch.setattr(
        RecordingWriter, "add", lambda *args: names.append(rig.recorder.status()["saving"]) or add(*args)
    )
    assert rig.recorder.save_recent()["saving"] is None
    assert names == ["0001-recent"]


def test_at_the_cap_recording_stops_says_so_and_deletes_nothing(rig, wait_until, tmp_path):
    (tmp_path / "0007").mkdir()
    (tmp_path / "0007" / "old").write_bytes(bytes(500_000))
    rig = rig(cap_mb=1)
    rig.recorder.start()
    rig.play(80)
    status = wait_until(lambda: not (status := rig.recorder.status())["active"] and status)
    assert "cap of 1 MB" in status["problem"]
    assert "cap of 1 MB" in rig.feed.events()[-1].message
    assert len(rig.saved("0008")) == status["frames"] > 30
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) < 1.01e6
    assert (tmp_path / "0007" / "old").exists()
    with pytest.raises(RefusedError, match="cap"):
        rig.recorder.start()
    shutil.rmtree(tmp_path / "0007")
    wait_until(lambda: rig.recorder.status()["problem"] is None)


def test_a_name_is_never_given_twice(rig, tmp_path):
    (tmp_path / "0010-loss").mkdir()  # from a release that kept no count
    first = rig()
    (tmp_path / "0010-loss").rmdir()
    for name in ("0011-recent", "0012-recent"):
        assert first.recorder.save_recent()["name"] == name
        shutil.rmtree(tmp_path / name)
    assert rig().recorder.save_recent()["name"] == "0013-recent"
    (tmp_path / shelf.INDEX_FILE).write_text('{"last_number": "many"')
    assert rig().recorder.save_recent()["name"] == "0014-recent"


def test_stored_frames_are_counted_once_and_never_hold_up_a_start(rig, tmp_path, monkeypatch, wait_until):
    (tmp_path / "0001/frames").mkdir(parents=True)
    (tmp_path / "0001/frames/0.png").write_bytes(bytes(900_000))
    counted, slow_card, size_bytes = [], threading.Event(), shelf._size_bytes
    monkeypatch.setattr(
        shelf, "_size_bytes", lambda path: slow_card.wait(60) and (counted.append(path) or size_bytes(path))
    )
    first = rig()
    assert first.recorder.start()["active"]
    first.play(1)
    first.recorder.stop()
    assert not counted
    slow_card.set()
    wait_until(lambda: "0001" in (tmp_path / shelf.INDEX_FILE).read_text())
    counted.clear()
    with pytest.raises(RefusedError, match="cap"):
        rig(cap_mb=1).recorder.start()
    assert not counted


def test_saving_old_frames_says_how_old_they_are(rig, monkeypatch):
    rig, now_s = rig(), recent.time.monotonic()
    monkeypatch.setattr(recent, "time", SimpleNamespace(monotonic=lambda: now_s + 60))
    assert rig.recorder.save_recent()["recent_age_s"] >= 60
    assert re.search(r"last frame was 6\d s old", rig.feed.events()[-1].message)


def test_a_control_character_in_a_name_reaches_neither_a_file_nor_the_console(start_daemon, recording, tmp_path):
    (source := tmp_path / "a\x1b[2J\x7f\nb").symlink_to(recording)
    (lens := tmp_path / "c\x1b[2J.yaml").symlink_to(recording / "camera.yaml")
    daemon = start_daemon("--source", source, "--camera", lens)
    daemon.wait_for_state("tracking")
    folder = Path(daemon.request("POST", "/api/recording/save-recent").json()["path"])
    assert tomllib.loads((folder / "recording.toml").read_text())["source"].endswith("a [2J  b")
    daemon.stop()
    assert "c [2J.yaml" in daemon.output()
    assert "\x1b" not in daemon.output()


def test_a_disk_that_is_full_or_cannot_be_written_is_a_refusal(rig, tmp_path):
    with pytest.raises(RefusedError, match="MB free"):
        rig(keep_free_mb=1e7).recorder.start()
    (tmp_path / "file").touch()
    with pytest.raises(RefusedError, match="cannot write"):
        Rig(tmp_path / "file" / "recordings").recorder.save_recent()


def test_a_new_lens_ends_the_recording_and_empties_the_buffer(rig, wait_until):
    rig = rig()
    rig.recorder.start()
    rig.play(5)
    rig.feed.setup = replace(rig.feed.setup, lens_origin="another")
    rig.play(3)
    wait_until(lambda: not rig.recorder.status()["active"])
    assert rig.saved("0001") == [2, 3, 4, 5, 6]
    assert rig.saved(rig.recorder.save_recent()["name"]) == [7, 8, 9]


@pytest.mark.parametrize(("settings", "kept"), [({}, 320), ({"recent_cap_mb": 1}, 1e6 // NOISE.size)])
def test_the_last_ten_seconds_are_kept_within_their_cap(rig, settings, kept):
    rig = rig(**settings)
    rig.play(399)
    assert rig.saved(rig.recorder.save_recent()["name"]) == list(np.arange(401 - kept, 401))


@pytest.mark.parametrize("seed", range(5))
def test_the_ring_never_writes_over_what_is_being_saved_and_loses_no_slot(seed):
    chance, numbers = np.random.default_rng(seed), iter(range(256))
    setup = Setup("sim", "sim", False, "default")
    ring = RecentShots(setup, (1,), span_s=8, cap_bytes=chance.integers(8, 12))

    def add(count):
        for number in islice(numbers, count):
            ring.add(Shot(np.uint8([number]), Caption(CAMERA, replace(BEFORE_ANY_FRAME, t=number), None, None)), setup)

    for _ in range(4):
        add(12)
        assert ring.held_s() == 7
        with ring.lent() as loan:
            assert loan.length == 8
            for shot in islice(loan.shots, chance.integers(1, 10)):  # a full disk ends a save early
                add(chance.integers(6))
                assert shot.picture[0] == shot.caption.estimate.t


def test_a_lasting_loss_saves_itself_but_not_over_and_over(rig, tmp_path):
    rig = rig(recent_s=2)
    for state, count in [(State.LOST, 5), (State.TRACKING, 40), (State.DARK, 16)] * 3:
        rig.play(count, state)
        if rig.count == 62:
            rig.recorder._loss_saver.join()
    rig.recorder.__exit__()
    assert [path.name for path in tmp_path.glob("0*")] == ["0001-loss"]
    assert rig.saved("0001-loss") == list(range(1, 63))
