"""A film beside the log of its flight."""

import csv
import io
import json
import random
import re
from contextlib import suppress

import numpy as np
import pytest

pytest.importorskip("pymavlink")
pytest.importorskip("pyulog")

from harness import COMMAND, column
from replay.flight_logs import WRITERS, flight, samples, write_dataflash, write_tlog
from sources.films import write_video
from terminal import start_on_a_terminal

from ringnavd import Camera, InputError
from ringnavd.heading.angles import attitude_matrix, wrapped_deg
from ringnavd.replay.logs.formats import read_log
from ringnavd.replay.logs.mount_check import mount_fault
from ringnavd.replay.logs.time_offset import TimeOffset, find_offset
from ringnavd.replay.logs.turns import FilmTurns, LogTurns
from ringnavd.simulation.simulator import Pose, Simulator
from ringnavd.sources.attitudes import Attitudes

FLIGHT, OFFSET_S = flight(0), 7.33
TIMES_S = np.arange(80) / 10
TRUTH_DEG = FLIGHT(OFFSET_S + TIMES_S)


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    """The arguments for a film from a camera that is tilted up, as on a racing drone."""
    folder, simulator = tmp_path_factory.mktemp("film"), Simulator(Camera(240, 180, 170, 170, 119.5, 89.5), (0, -20, 0))
    frames = [simulator.render(Pose(0.05 * t, 0, 1.2, *angles)) for t, angles in zip(TIMES_S, TRUTH_DEG, strict=True)]
    (folder / "camera.yaml").write_text(simulator.camera.to_yaml())
    path = write_video(folder / "flight.mp4", frames, [round(1000 * t) for t in TIMES_S])
    return [path, "--camera", folder / "camera.yaml", "--mount", 0, -20, 0]


def rows_of(done):
    assert done.returncode == 0, done.stderr
    return list(csv.DictReader(io.StringIO(done.stdout)))


def attitudes_of(angles_deg, end_s, rate_hz=10):
    times_s = np.arange(0, end_s, 1 / rate_hz)
    return Attitudes(times_s, np.array([attitude_matrix(*angles) for angles in angles_deg(times_s)]))


def turns_of(angles_deg, length_s, offset_s, drift=0.0, noise_deg=0.1):
    times_s = np.arange(0, length_s, 0.2)
    turns_deg = np.diff(angles_deg(offset_s + times_s * (1 + drift))[:, 2])
    return FilmTurns(
        times_s[:-1], times_s[1:], turns_deg + np.random.default_rng(0).normal(0, noise_deg, len(turns_deg))
    )


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_flights_attitude(tmp_path, name):
    log = read_log(WRITERS[name](tmp_path / name, samples(FLIGHT, 25, 0, 4)))
    assert (log.start_s, log.notes) == (40, [])
    for t in (0, 1.234, 3.9):
        tilt, yaw_deg = log.attitudes.at(t)
        assert wrapped_deg(np.array([*tilt, yaw_deg]) - FLIGHT(t)) == pytest.approx(0, abs=0.1)


def test_a_tlog_goes_on_across_a_change_of_battery(tmp_path):
    rows = [*samples(FLIGHT, 10, 0, 5), *samples(FLIGHT, 10, 20, 25)]
    attitudes = read_log(write_tlog(tmp_path / "a.tlog", rows, reboot_s=55)).attitudes
    assert attitudes.at(10) is None
    assert attitudes.at(22).tilt == pytest.approx(FLIGHT(22)[:2], abs=0.2)


def test_the_offset_is_found_and_the_log_gives_tilt_and_a_yaw_beside_ours(command, film, tmp_path):
    def with_a_compass_that_drifts(t):
        return FLIGHT(t) + np.multiply.outer(np.clip(t - 11, 0, 4), [0, 0, 2.5])

    log = write_dataflash(tmp_path / "a.bin", samples(with_a_compass_that_drifts, 10, 0, 30))
    rows = rows_of(done := command("replay", *film, "--log", log, "--out", "-", "--out", "a.tum"))
    offset_s, doubt_s = map(float, re.search(r"begins (\S+) s into a.bin.* ± (\S+) s", done.stderr).groups())
    assert abs(offset_s - OFFSET_S) < min(0.02, 2 * doubt_s)
    logged_deg = with_a_compass_that_drifts(OFFSET_S + TIMES_S)[:, 2]
    assert column(rows, "yaw_deg") == pytest.approx(TRUTH_DEG[:, 2] - TRUTH_DEG[0, 2], abs=2)
    assert column(rows, "log_yaw_deg") == pytest.approx(logged_deg - logged_deg[0], abs=1.5)
    assert column(rows, "log_heading_deg") == pytest.approx(-logged_deg % 360, abs=1.5)
    assert float(re.search(r"furthest from ours at \S+ s, by (\S+)°", done.stderr)[1]) == pytest.approx(10, abs=2)
    _, _, _, _, x, y, z, w = np.loadtxt("a.tum").T
    assert np.degrees(np.arcsin(2 * (w * y - z * x))) == pytest.approx(TRUTH_DEG[:, 1], abs=0.5)


def test_a_film_that_banks_without_turning_is_placed_by_its_roll(command, tmp_path):
    banking, simulator = flight(1, (10, 0, 0)), Simulator(Camera(240, 180, 170, 170, 119.5, 89.5))
    frames = [simulator.render(Pose(0, 0, 1.2, *angles)) for angles in banking(3 + TIMES_S)]
    path = write_video(tmp_path / "a.mp4", frames, [round(1000 * t) for t in TIMES_S])
    done = command(
        "replay", path, "--fov", 70, "--log", write_dataflash(tmp_path / "a.bin", samples(banking, 10, 0, 20))
    )
    assert float(re.search(r"begins (\S+) s", done.stderr)[1]) == pytest.approx(3, abs=0.02)


def test_another_flights_log_is_refused_unless_the_offset_is_given(command, film, tmp_path):
    log = write_dataflash(tmp_path / "a.bin", samples(flight(5), 10, 0, 30))
    done = command("replay", *film, "--log", log, "--out", "out.csv")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert re.search("do not match.*--log-offset", done.stderr) and not (tmp_path / "out.csv").exists()
    rows = rows_of(done := command("replay", *film, "--log", log, "--log-offset", -2))
    assert [bool(row["log_yaw_deg"]) for row in rows] == [False] * 20 + [True] * 60
    assert "covers the film only from 2.0 s" in done.stderr


def test_eval_scores_a_film_against_its_log_and_a_wrong_mount_is_noticed(command, film, tmp_path):
    done = command("eval", *film[:3], "--log", write_tlog(tmp_path / "a.tlog", samples(FLIGHT, 10, 0, 20)), "--json")
    assert int(re.search(r"not using the log's roll and pitch: .* --mount 0 (\S+)", done.stderr)[1]) in range(-24, -16)
    scores = {model: of["recordings"]["flight"] for model, of in json.loads(done.stdout)["conditions"]["clean"].items()}
    assert scores["no turn"]["turn_mae_deg"] == pytest.approx(np.abs(np.diff(TRUTH_DEG[:, 2])).mean(), rel=0.02)
    assert scores["default"]["turn_mae_deg"] < 0.2 * scores["no turn"]["turn_mae_deg"]


def test_a_gimbal_is_noticed():
    still = turns_of(flight(0, (0, 0, 0)), 20, 0)
    assert "gimbal" in mount_fault(still, attitudes_of(FLIGHT, 30), TimeOffset(3), (0, 0, 0))


def test_only_the_right_flight_matches_and_within_its_sigma():
    for seed in range(12):
        rng, angles_deg = np.random.default_rng(seed), flight(seed)
        log, offset_s = LogTurns(attitudes_of(angles_deg, 60)), rng.uniform(-10, 45)
        match = find_offset(turns_of(angles_deg, 30, offset_s), log, 1 / 30)
        assert abs(match.offset_s - offset_s) < min(1 / 60, 3 * match.sigma_s)
        for length_s in (3, 6, 30):
            with pytest.raises(InputError):
                find_offset(turns_of(flight(100 + seed), length_s, 0), log, 1 / 30)


def test_clocks_that_drift_apart_and_a_reset_of_the_logs_yaw_are_allowed_for():
    log = LogTurns(attitudes_of(lambda t: FLIGHT(t) + np.multiply.outer(t > 300, [0, 0, 90]), 900))
    match = find_offset(turns_of(FLIGHT, 800, 50, drift=2e-4), log, 1 / 30)
    assert [match.log_time_s(t) for t in (0, 800)] == pytest.approx([50, 850.16], abs=0.01)
    assert match.unexplained < 0.01


@pytest.mark.parametrize(
    ("yaw_deg", "sign", "message"),
    [
        (lambda t: 0 * t, 1, "film hardly turns"),
        (lambda t: 30 * t, 1, "too steadily"),
        (lambda t: 20 * np.sin(2 * t) + 8 * np.sin(6 * t), 1, r"both \S+ s and"),
        (lambda t: FLIGHT(t)[:, 2], -1, "opposite way"),
    ],
)
def test_motion_that_cannot_place_the_film_says_why(yaw_deg, sign, message):
    def angles_deg(t):
        return np.multiply.outer(yaw_deg(t), [0, 0, 1])

    film = turns_of(lambda t: sign * angles_deg(t), 30, 5, noise_deg=0.02)
    with pytest.raises(InputError, match=message):
        find_offset(film, LogTurns(attitudes_of(angles_deg, 60)), 1 / 30)


@pytest.mark.parametrize("name", WRITERS)
def test_a_log_that_is_cut_short_gets_one_message(tmp_path, name):
    content = (path := WRITERS[name](tmp_path / name, samples(FLIGHT, 25, 0, 4))).read_bytes()
    path.write_bytes(content[: len(content) // 2 + 9])
    log = read_log(path)
    assert ["cut short" in note for note in log.notes] == [True] and 1.5 < log.attitudes.times_s[-1] < 2.1
    path.write_bytes(content[:70])
    with pytest.raises(InputError, match="cut short"):
        read_log(path)


@pytest.mark.parametrize("name", WRITERS)
def test_a_mangled_log_is_read_or_refused_and_prints_nothing(tmp_path, capfd, name):
    rng, clean, lengths_s = (
        random.Random(name),
        WRITERS[name](tmp_path / name, samples(FLIGHT, 10, 0, 3)).read_bytes(),
        [],
    )
    for _ in range(60):
        at = rng.randrange(len(clean))
        (tmp_path / name).write_bytes(clean[:at] + rng.randbytes(rng.randint(0, 9)) + clean[at + rng.randint(0, 9) :])
        with suppress(InputError):
            lengths_s.append(read_log(tmp_path / name).attitudes.times_s[-1])
    assert len(lengths_s) > 30 and max(lengths_s) < 10
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--log", "notes.bin"], "not a flight log that ringnavd reads"),
        (["--log", "absent.ulg"], "No such file"),
        (["--log", "."], "not a file"),
        (["--log-offset", 3], "needs --log"),
        (["--log", "notes.bin", "--log-offset", "nan"], "number of seconds"),
        (["--log", "notes.bin", "--out", "notes.bin", "--force"], "part of the input"),
    ],
)
def test_a_bad_log_option_gets_one_message(command, film, tmp_path, options, message):
    (tmp_path / "notes.bin").write_text("H Product:Blackbox flight data recorder")
    done = command("replay", *film, *options)
    assert (done.returncode, done.stderr.count("\n"), message in done.stderr) == (1, 1, True)


def test_a_terminal_shows_progress_through_the_log_and_both_passes(film, tmp_path):
    log = write_tlog(tmp_path / "a.tlog", samples(FLIGHT, 10, 0, 20))
    arguments = map(str, ["replay", *film, "--log", log, "--out", tmp_path / "a.csv"])
    process, shown = start_on_a_terminal([*COMMAND, *arguments])
    assert re.search(r"Log: +0%.*Matching: +0%.*0/80.*the film begins.*0/80", "".join(shown), re.DOTALL)
    assert process.wait() == 0
