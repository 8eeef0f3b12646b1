import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.paper import PaperModel
from ringnavd.heading.runtime import open_session
from ringnavd.simulation.simulator import Pose, Simulator

MODEL = Path(str(files("ringnavd.models") / "paper.onnx"))


def test_a_reversed_pair_gives_exactly_the_negated_turn_and_a_repeated_frame_none():
    rng, model = np.random.default_rng(0), PaperModel(Camera.from_fov(320, 240, 70), open_session(MODEL))
    simulator = Simulator()
    frames = [simulator.render(simulator.tour(t)) for t in (0, 0.1, 9)]
    frames += [rng.integers(0, 256, (240, 320, 3), np.uint8), np.zeros((240, 320), np.uint8)]
    prepared = [model.prepare(frame) for frame in frames]
    turns_deg = np.array([[model.turn_deg(first, second) for second in prepared] for first in prepared])
    assert (turns_deg == -turns_deg.T).all() and np.count_nonzero(turns_deg) == 20


@pytest.mark.parametrize("camera", [Camera.from_fov(320, 240, 50), Camera.from_fov(640, 360, 105)])
def test_the_turn_follows_the_field_of_view(camera):
    simulator, model = Simulator(camera), PaperModel(camera, open_session(MODEL))
    turns_deg = [
        model.turn_deg(*(model.prepare(simulator.render(Pose(0, 0, 1.2, 0, 0, yaw + turn))) for turn in (0, 1.5)))
        for yaw in range(0, 360, 45)
    ]
    assert np.mean(turns_deg) == pytest.approx(1.5, rel=0.2)
    assert all(abs(turn_deg - 1.5) < 2 * model.sigma_deg(turn_deg) for turn_deg in turns_deg)


def test_a_grey_frame_is_read_as_three_equal_colours():
    simulator = Simulator()
    model, grey = PaperModel(simulator.camera, open_session(MODEL)), simulator.render(simulator.tour(0))
    np.testing.assert_allclose(model.prepare(grey), model.prepare(np.dstack([grey] * 3)), atol=1e-4)


def test_the_shipped_file_holds_the_papers_parameters_and_matches_its_record():
    onnx = pytest.importorskip("onnx")
    model, record = onnx.load(MODEL), json.loads(MODEL.with_suffix(".json").read_text())
    assert sum(np.prod(weights.dims) for weights in model.graph.initializer) == record["parameters"] == 10_600
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert metadata["ringnavd.sigma_share"] == f"{record['validation']['sigma_share']:.4f}"


def test_it_beats_reporting_no_turn_on_real_flights(ringnavd, flights):
    done = ringnavd("eval", flights, "--model", "paper", "--json", timeout=900)
    scores = json.loads(done.stdout)["conditions"]["clean"]
    assert scores["paper"]["overall"]["d4s_deg"] <= 0.6 * scores["no turn"]["overall"]["d4s_deg"]
