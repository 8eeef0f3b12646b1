import csv
import io
import json
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from ringnavd.evaluation import ABLATIONS
from ringnavd.evaluation.metrics import Scores, mean_errors_deg, overall

TIMES_S = np.arange(101) / 10


def scores_of(done):
    assert done.returncode == 0, done.stderr
    conditions = json.loads(done.stdout)["conditions"]
    return {
        (condition, model): next(iter(results["recordings"].values()))
        for condition, models in conditions.items()
        for model, results in models.items()
    }


def test_a_steady_drift_of_one_degree_a_second():
    truth_deg = 70 + 30 * np.sin(TIMES_S)
    assert mean_errors_deg(TIMES_S, truth_deg - 70 + TIMES_S, truth_deg) == pytest.approx((0.1, 4, 5))


def test_errors_are_taken_round_the_circle():
    yaws_deg = np.where(TIMES_S > 5, 350.0, 0)
    assert mean_errors_deg(TIMES_S, yaws_deg, 0 * TIMES_S) == pytest.approx((0.1, 400 / 61, 500 / 101))


def test_frames_with_no_truth_are_left_out():
    truth_deg = np.where((TIMES_S < 2) | (TIMES_S == 5), math.nan, 0)
    assert mean_errors_deg(TIMES_S, TIMES_S, truth_deg) == pytest.approx((0.1, 4, (81 * 4 - 3) / 80))


def test_each_data_set_counts_once_overall():
    scores = Scores(1, 1, 0, 1, 0, 0, math.nan)
    result = overall({"a_1": scores, "a_2": replace(scores, d4s_deg=3), "b": replace(scores, d4s_deg=8, coverage=0.5)})
    assert (result.d4s_deg, result.heading_mae_deg, result.coverage) == pytest.approx((4, 0.5, 0.75))
    assert math.isnan(result.still_noisy_deg)


def test_the_errors_are_those_of_replay(ringnavd, recording):
    yaws_deg = [float(row["yaw_deg"]) for row in csv.DictReader(io.StringIO(ringnavd("replay", recording).stdout))]
    truth_deg = np.loadtxt(recording / "truth.csv", delimiter=",", skiprows=1)[:, 1]
    scores = scores_of(ringnavd("eval", recording, "--json"))
    for model, miss_deg in (("default", yaws_deg - truth_deg), ("no turn", truth_deg)):
        expected = np.abs(np.diff(miss_deg)).mean(), abs(miss_deg[-1]), np.abs(miss_deg).mean()
        measured = [scores["clean", model][name] for name in ("turn_mae_deg", "d4s_deg", "heading_mae_deg")]
        assert measured == pytest.approx(expected, abs=1e-3)


def test_only_the_antisymmetric_models_come_back_exactly_and_stand_still(ringnavd, recording):
    scores = scores_of(ringnavd("eval", recording, "--json", "--model=paper", *(f"--model={n}" for n in ABLATIONS)))
    for model in ("paper", *ABLATIONS):
        result = scores["clean", model]
        assert result["d4s_deg"] < 0.5 * scores["clean", "no turn"]["d4s_deg"], model
        if model in ("paper", "skew-s1", "ringnav"):
            assert result["e_rev_deg"] < 1e-4 and result["still_deg"] == 0 < result["still_noisy_deg"], model
        else:
            assert result["e_rev_deg"] > 0.01 and result["still_deg"] > 0, model


def test_a_freeze_is_marked_as_low_coverage_and_plotted(ringnavd, recording, tmp_path):
    pytest.importorskip("matplotlib")
    done = ringnavd("eval", recording, "--degrade", "freeze", "--plots", tmp_path / "plots")
    clean, frozen = (line for line in done.stdout.splitlines() if " default " in line)
    assert "100% " in clean and "%*" in frozen and "* Under 80%" in done.stdout
    plots = sorted((tmp_path / "plots").iterdir())
    assert [path.name for path in plots] == ["d4s.png", f"{recording.name}-clean.png", f"{recording.name}-freeze.png"]
    assert all(np.asarray(Image.open(path).convert("L")).std() > 10 for path in plots)
    assert "--force" in ringnavd("eval", recording, "--plots", tmp_path / "plots").stderr


def test_recordings_of_one_name_are_told_apart_and_those_with_no_truth_are_named(ringnavd, recording, tmp_path):
    for name in ("monday", "tuesday", "wednesday"):
        shutil.copytree(recording, tmp_path / "all" / name / "flight")
    (tmp_path / "all/wednesday/flight/truth.csv").unlink()
    done = ringnavd("eval", tmp_path / "all", "--model", "ringnav")
    assert all(name in done.stdout for name in ("monday/flight", "tuesday/flight", "overall"))
    assert "wednesday/flight, which has no truth" in done.stderr


@pytest.mark.parametrize(
    ("truth", "options", "message"),
    [
        (None, [], "needs a truth.csv"),
        ("t,yaw_deg\n500,0\n501,3\n", [], "do their times agree"),
        ("t,yaw_deg\n0,0\n9,3\n", ["--model", "missing.onnx"], "missing.onnx"),
        ("t,yaw_deg\n0,0\n9,3\n", ["--model", "ringnav", "--mount", 0, 90, 0], "mounted level"),
    ],
)
def test_what_cannot_be_scored_says_why(ringnavd, recording, tmp_path, truth, options, message):
    folder = shutil.copytree(recording, tmp_path / "flight", ignore=shutil.ignore_patterns("truth.csv"))
    if truth:
        (folder / "truth.csv").write_text(truth)
    done = ringnavd("eval", folder, *options)
    assert done.returncode == 1 and message in done.stderr and not done.stdout


def test_a_video_is_refused_for_its_lack_of_a_truth_and_not_of_a_lens(ringnavd, tmp_path):
    (tmp_path / "flight.mp4").touch()
    assert "needs a truth.csv" in ringnavd("eval", tmp_path / "flight.mp4").stderr
