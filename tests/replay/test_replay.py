import csv
import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import column, read_csv
from PIL import Image
from sources.films import pictures, write_images, write_video

from ringnavd import Camera, HeadingEstimator

FIELDS = "t yaw_deg heading_deg rate_dps turn_deg turn_sigma_deg correction_deg sigma_deg state epoch north_set"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.csv"


@pytest.fixture
def broken(recording, tmp_path):
    folder = shutil.copytree(recording, tmp_path / "broken")
    (folder / "frames" / "000010.png").write_bytes(b"not a picture")
    return folder


def test_a_recording_gives_what_the_python_api_gives_and_follows_the_truth(ringnavd, recording, out):
    assert ringnavd("replay", recording, "--out", out).returncode == 0
    rows, estimator = read_csv(out), HeadingEstimator(Camera.from_yaml(recording / "camera.yaml"))
    assert list(rows[0]) == FIELDS.split()
    for row, entry in zip(rows, read_csv(recording / "frames.csv"), strict=True):
        frame = np.asarray(Image.open(recording / entry["file"]))
        estimate = estimator.update(frame, *(float(entry[name]) for name in ("t", "roll_deg", "pitch_deg")))
        assert row == {name: str(getattr(estimate, name)) for name in row}
    truth_deg = column(read_csv(recording / "truth.csv"), "yaw_deg")
    assert abs(truth_deg[-1]) > 20
    assert column(rows, "yaw_deg") == pytest.approx(truth_deg, abs=2)


def test_a_lossless_video_gives_exactly_the_heading_of_its_pictures(command, recording, tmp_path):
    frames, lens = pictures(recording, 60), ["--camera", recording / "camera.yaml"]
    folder, video = write_images(tmp_path / "images", frames), write_video(tmp_path / "a.mkv", frames, None, "ffv1", {})
    rows = command("replay", video, *lens).stdout
    assert rows == command("replay", folder, *lens, "--fps", 25).stdout
    assert abs(float(rows.splitlines()[-1].split(",")[1])) > 20
    assert "assuming 30 frames a second" in command("replay", folder, *lens).stderr


def test_an_upside_down_mount_is_read_from_the_recording_or_the_command_line(command, recording, tmp_path):
    def final_yaw_deg(*options):
        return float(command("replay", folder, *options).stdout.splitlines()[-1].split(",")[1])

    folder = shutil.copytree(recording, tmp_path / "turned")
    for path in (folder / "frames").iterdir():
        Image.open(path).rotate(180).save(path, compress_level=0)
    truth_deg = column(read_csv(recording / "truth.csv"), "yaw_deg")[-1]
    assert final_yaw_deg("--mount", 180, 0, 0) == pytest.approx(truth_deg, abs=2)
    (folder / "recording.toml").write_text("mount = [180, 0, 0]")
    assert final_yaw_deg() == pytest.approx(truth_deg, abs=2)


def test_an_existing_output_is_replaced_only_with_force_and_only_by_a_whole_one(command, recording, broken, out):
    out.write_text("precious")
    refused = command("replay", recording, "--out", out)
    assert (refused.returncode, "--force" in refused.stderr) == (1, True)
    assert command("replay", broken, "--out", out, "--force").returncode == 1
    assert out.read_text() == "precious"
    assert command("replay", recording, "--out", out, "--force").returncode == 0
    assert len(read_csv(out)) == 60


@pytest.mark.parametrize("name", ["truth.csv", "frames/000003.png"])
def test_the_input_is_never_replaced(command, broken, name):
    before = (broken / name).read_bytes()
    assert "part of the input" in command("replay", broken, "--out", broken / name, "--force").stderr
    assert (broken / name).read_bytes() == before


def test_a_corrupt_frame_is_named_and_the_rows_before_it_are_kept(command, broken, out):
    done = command("replay", broken, "--out", out)
    assert done.returncode == 1
    assert "000010.png" in done.stderr
    assert "out.csv.partial" in done.stderr
    assert len(read_csv(out.with_suffix(".csv.partial"))) == 10
    assert not out.exists()
    assert command("replay", broken, "--out", out, "--skip-bad-frames").returncode == 0
    assert len(read_csv(out)) == 59


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "absent/out.csv"], "cannot write absent/out.csv: No such file"),
        (["--out", "."], "it is a folder"),
        (["--out", "/dev/full"], "No space left"),
        (["--out", "out.csv", "--fov", "400"], "fov_deg is 400"),
        (["--out", "out.csv", "--camera", "absent.yaml"], "absent.yaml: No such file"),
        (["--out", "out.csv", "--heading", "nan"], "number of degrees"),
        (["--out", "out.csv", "--topic", "/cam"], "for a ROS bag"),
        (["--out", "out.csv", "--model", "notes.txt"], "notes.txt"),
    ],
)
def test_a_bad_option_gets_one_message_and_leaves_no_file(command, recording, tmp_path, options, message):
    (tmp_path / "notes.txt").write_text("not a model")
    done = command("replay", recording, *options)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert message in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def rows_of(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


@pytest.fixture
def short(recording, tmp_path):
    folder = shutil.copytree(recording, tmp_path / "short")
    (folder / "frames.csv").write_text("\n".join((folder / "frames.csv").read_text().splitlines()[:13]))
    return folder


def test_a_heading_is_set_at_the_first_frame_and_yaw_still_starts_at_0(command, short):
    plain, rows = (rows_of(command("replay", short, *options)) for options in ([], ["--heading", -90]))
    assert column(rows, "yaw_deg") == column(plain, "yaw_deg")
    assert column(rows, "heading_deg") == pytest.approx([270 - yaw_deg for yaw_deg in column(rows, "yaw_deg")])
    assert {row["north_set"] for row in rows} == {"True"}


@pytest.mark.parametrize("north_set", ["True", "False"])
def test_a_replay_shows_the_recordings_own_heading_and_north(command, short, north_set):
    (short / "estimates.csv").write_text(f"t,yaw_deg,heading_deg,north_set\n0.0,71.0,90.0,{north_set}\n")
    (short / "north.csv").write_text("t,heading_deg\n0.2,200\n")
    rows = rows_of(command("replay", short))
    yaws_deg = np.array(column(rows, "yaw_deg"))
    assert yaws_deg[0] == 0
    assert column(rows, "heading_deg") == pytest.approx([*(90 - yaws_deg[:6]), *(200 + yaws_deg[6] - yaws_deg[6:])])
    assert [row["north_set"] for row in rows] == [north_set] * 6 + ["True"] * 6
    assert column(rows_of(command("replay", short, "--heading", 40)), "heading_deg") == pytest.approx(40 - yaws_deg)


def test_a_damaged_table_of_estimates_costs_only_the_heading(command, short):
    (short / "estimates.csv").write_text("t,heading_deg\n0.0,north\n")
    done = command("replay", short)
    assert "not using the recording's own heading" in done.stderr and len(rows_of(done)) == 12


def test_an_old_recording_replays_from_the_heading_that_it_showed(command):
    folder = Path(__file__).parents[1] / "stored/0.1.0/data/recordings/0001-recent"
    shown = read_csv(folder / "estimates.csv")
    assert column(rows_of(command("replay", folder)), "heading_deg") == pytest.approx(
        column(shown, "heading_deg"), abs=2
    )


def test_a_stored_place_gives_north_and_only_when_it_is_named(command, recording, tmp_path):
    (tmp_path / "config.toml").write_text('place = "hall"\ndata_dir = "data"')
    command("replay", recording, "--heading", 200, "--config", "config.toml")
    assert not (tmp_path / "data").exists()
    first = rows_of(command("replay", recording, "--heading", 100, "--place", "hall", "--data-dir", "data"))[-1]
    (shutil.copytree(recording, tmp_path / "later") / "north.csv").write_text("t,heading_deg\n0,5\n")
    again = rows_of(command("replay", "later", "--place", "hall", "--data-dir", "data"))[-1]
    assert (again["north_set"], float(again["heading_deg"])) == (
        "True",
        pytest.approx(float(first["heading_deg"]), abs=2),
    )


def test_the_band_round_a_restored_heading_holds_the_doubt_of_the_restoring(command, recording, tmp_path):
    place = "--place", "hall", "--data-dir", "data"
    command("replay", recording, "--heading", 100, *place)
    done = command("replay", recording, *place, "--out", "a.html", "--out", "a.csv")
    restored_sigma_deg = float(re.search(r"with a sigma of ([\d.]+)°", done.stderr)[1])
    data = json.loads(re.search('type="application/json">(.*?)</script>', (tmp_path / "a.html").read_text())[1])
    first = [row["north_set"] for row in read_csv(tmp_path / "a.csv")].index("True")
    assert data["charts"][0]["columns"][-1][first] == pytest.approx(2 * restored_sigma_deg, abs=0.15)


@pytest.mark.parametrize(("grey", "cause"), [(0, "too dark"), (120, "")])
def test_footage_that_never_tracks_ends_with_no_yaw(command, tmp_path, grey, cause):
    write_images(tmp_path / "blank", [np.full((240, 320), grey, np.uint8)] * 5)
    ending = command("replay", "blank", "--fov", 70).stderr.splitlines()[-1]
    assert "The yaw is unknown" in ending and cause in ending and "°" not in ending


def test_the_summary_says_which_lens_and_tilt_were_used_and_how_sure_they_are(command, recording):
    lens, tilt, _ = command("replay", recording).stderr.splitlines()
    assert lens == "Lens: 320x240, 70.0° wide, from camera.yaml, taken as exact." and tilt.startswith(
        "Tilt: as recorded"
    )
    lens, tilt, _ = command("replay", recording, "--fov", 76, "--no-tilt").stderr.splitlines()
    fov_deg, doubt_deg = map(float, re.search(r"(\S+)° wide ± (\S+)° .*field of view", lens).groups())
    assert abs(fov_deg - 70) < doubt_deg and re.match("Tilt: from the pictures.* ± ", tilt)


def test_the_estimators_warning_is_given_once(command, recording, tmp_path):
    table = shutil.copytree(recording, tmp_path / "gimbal") / "frames.csv"
    rows = [f"{row['t']},{row['file']},{25 * np.sin(9 * float(row['t']))},0" for row in read_csv(table)]
    table.write_text("\n".join(["t,file,roll_deg,pitch_deg", *rows]))
    assert command("replay", "gimbal").stderr.count("The reported tilt disagrees with the pictures") == 1
