"""Each output is read back by the tool that it is meant for."""

import json
import re
import shutil

import av
import numpy as np
import pytest
from harness import column, read_csv
from PIL import Image

from ringnavd.sources.attitudes import matrix_quaternion, quaternion_matrices

START_S = 1403636579


@pytest.fixture(scope="module")
def flight(recording, tmp_path_factory):
    """Twenty frames on a Unix clock, with a pause, of which the last three are black."""
    folder = shutil.copytree(recording, tmp_path_factory.mktemp("outputs") / "flight")
    rows = [line.split(",", 1) for line in (folder / "frames.csv").read_text().splitlines()[1:24]]
    lines = [f"{START_S + float(t):.6f},{rest}" for t, rest in rows[:8] + rows[11:]]
    (folder / "frames.csv").write_text("\n".join(["t,file,roll_deg,pitch_deg", *lines]))
    for index in (20, 21, 22):
        Image.new("L", (320, 240)).save(folder / f"frames/{index:06}.png")
    return folder


def test_evo_reads_the_trajectory_on_the_sources_clock(command, flight, tmp_path):
    files = pytest.importorskip("evo.tools.file_interface")
    command("replay", flight, "--out", "a.tum", "--out", "a.txt")
    trajectory, rows, frames = (
        files.read_tum_trajectory_file("a.tum"),
        read_csv(tmp_path / "a.txt"),
        read_csv(flight / "frames.csv"),
    )
    assert trajectory.check()[0]
    assert trajectory.timestamps.tolist() == column(frames[:17], "t")
    expected_deg = [column(frames[:17], "roll_deg"), column(frames[:17], "pitch_deg"), column(rows[:17], "yaw_deg")]
    np.testing.assert_allclose(np.degrees(trajectory.get_orientations_euler()).T, expected_deg, atol=1e-5)


def test_mcap_reads_the_recording_and_so_does_replay(command, flight, tmp_path):
    pytest.importorskip("rosbags")
    decoding = pytest.importorskip("mcap_ros2.decoder")
    from mcap.reader import make_reader

    command("replay", flight, "--out", "a.mcap", "--out", "a.csv", "--heading", 90)
    rows, topics = read_csv(tmp_path / "a.csv"), {}
    with (tmp_path / "a.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[decoding.DecoderFactory()])
        assert reader.get_header().profile == "ros2"
        for _, channel, _, message in reader.iter_decoded_messages():
            topics.setdefault(channel.topic.removeprefix("/ringnavd/"), []).append(message)
    assert [message.data for message in topics["state"]] == [row["state"] for row in rows]
    assert [message.data for message in topics["heading_deg"]] == column(rows, "heading_deg")
    for imu, row in zip(topics["imu"][1:], rows[1:], strict=True):
        x, y, z, w = (getattr(imu.orientation, part) for part in "xyzw")
        assert imu.header.stamp.sec + imu.header.stamp.nanosec / 1e9 == pytest.approx(float(row["t"]), abs=1e-6)
        assert np.degrees(np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))) == pytest.approx(
            float(row["yaw_deg"])
        )
        assert np.degrees(imu.orientation_covariance[8] ** 0.5) == pytest.approx(float(row["sigma_deg"]))
        assert (imu.orientation_covariance[0] == -1) == (row["state"] != "tracking")
    assert [len(message.transforms) for message in topics["/tf"]] == [2] * 17 + [1] * 3
    command("replay", "a.mcap", "--imu-topic", "/ringnavd/imu", "--out", "again.csv")
    assert column(read_csv(tmp_path / "again.csv"), "yaw_deg") == pytest.approx(column(rows, "yaw_deg"), abs=0.5)


def test_the_film_keeps_its_times_and_shows_the_heading_the_state_and_the_cells(command, flight, tmp_path):
    command("replay", flight, "--out", "a.MP4", "--out", "a.csv", "--heading", 90)
    assert (tmp_path / "a.csv").read_text() == command("replay", flight, "--heading", 90).stdout
    with av.open("a.MP4") as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(
        np.subtract(column(read_csv(tmp_path / "a.csv"), "t"), START_S), abs=1e-4
    )
    tracked, dark = (frames[index].to_ndarray(format="rgb24").astype(int) for index in (16, 19))
    original = np.asarray(Image.open(flight / "frames/000019.png").resize((640, 480)))
    assert np.median(np.abs(tracked[..., 1] - original)) < 5
    green, dark_green = (picture[..., 1] - picture[..., 0] > 80 for picture in (tracked, dark))
    assert green[140:].sum() > 500 and not dark_green.any()
    assert (dark[:70, :190, 0] - dark[:70, :190, 1] > 60).sum() > 30
    down, across = np.nonzero(green[36:96, 544:604])  # the middle of the compass
    needle_deg = np.degrees(np.arctan2(across.mean() - 30, 30 - down.mean()))
    assert needle_deg == pytest.approx(float(read_csv(tmp_path / "a.csv")[16]["heading_deg"]), abs=10)


def test_the_report_has_the_heading_its_band_the_states_and_the_truth(command, flight, tmp_path):
    folder = shutil.copytree(flight, tmp_path / "<b>flight")
    (folder / "truth.csv").write_text(f"t,yaw_deg\n{START_S},100\n{START_S + 1},130\n")
    command("replay", folder, "--out", "a.html", "--out", "a.csv", "--heading", 90)
    page, rows = (tmp_path / "a.html").read_text(), read_csv(tmp_path / "a.csv")
    data = json.loads(re.search('type="application/json">(.*?)</script>', page)[1])
    (ours, true, band), times_s = data["charts"][0]["columns"], np.subtract(column(rows, "t"), START_S)
    assert data["charts"][0]["options"]["series"][1:] == [{"label": "true"}, {"label": "2 sigma", "around": 0}]
    assert ours == pytest.approx(column(rows, "heading_deg"), abs=0.01)
    assert true == pytest.approx(90 - 30 * times_s, abs=0.01)
    assert band == pytest.approx(2 * np.array(column(rows, "sigma_deg")), abs=0.01)
    assert {"from": pytest.approx(times_s[17]), "to": pytest.approx(times_s[19]), "label": "dark"} in data["bands"]
    assert "replay of &lt;b&gt;flight" in page and "<b>flight" not in page


def test_what_was_written_before_a_failure_can_be_opened(command, flight, tmp_path):
    (shutil.copytree(flight, tmp_path / "broken") / "frames/000005.png").unlink()
    assert command("replay", "broken", "--out", "a.mp4").returncode == 1
    with av.open("a.mp4.partial") as container:
        assert len(list(container.decode(video=0))) == 5


def test_one_output_that_cannot_be_written_stops_all_before_any_work(command, flight, tmp_path):
    (tmp_path / "a.tum").write_text("precious")
    for second, message in (("a.tum", "exists already"), ("./a.mp4", "twice")):
        assert message in command("replay", flight, "--out", "a.mp4", "--out", second).stderr
        assert [path.name for path in tmp_path.iterdir()] == ["a.tum"]
    assert "cannot write /dev/full" in command("replay", flight, "--out", "/dev/full", "--out", "a.csv").stderr


def test_a_quaternion_survives_being_a_matrix():
    quaternions = np.vstack([np.eye(4), np.random.default_rng(0).normal(size=(200, 4))])
    for wxyz in quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True):
        assert abs(matrix_quaternion(quaternion_matrices(wxyz)) @ wxyz) == pytest.approx(1)
