import json
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image

from ringnavd.evaluation import ABLATIONS
from ringnavd.heading.angles import VEHICLE_FROM_LEVEL_CAMERA, attitude_matrix
from ringnavd.heading.runtime import open_session
from ringnavd.simulation import textures

torch = pytest.importorskip("torch")

from ringnavd.training.paper import export, losses, networks  # noqa: E402
from ringnavd.training.paper.recipes import RECIPES, Recipe, Stage, learn  # noqa: E402
from ringnavd.training.paper.windows import own_turns_deg, render_windows  # noqa: E402
from ringnavd.training.worlds import load_wallpapers  # noqa: E402

torch.set_num_threads(1)
PAPERS_PARAMETERS = {"pair-gru": 10_890, "learned-s1": 9_642}


@pytest.fixture(scope="module")
def panoramas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("panoramas")
    picture = np.tile(textures.clutter(np.random.default_rng(0)), (2, 4))
    Image.fromarray((128 + 40 * picture).clip(0, 255).astype(np.uint8)).save(folder / "clutter.jpg")
    return folder


@pytest.fixture(scope="module")
def wallpapers(panoramas):
    return load_wallpapers(panoramas, 0)


def test_the_command_offers_every_recipe():
    assert list(RECIPES) == ["paper", *ABLATIONS]


@pytest.mark.parametrize("variant", RECIPES)
def test_each_variant_has_the_papers_number_of_parameters(variant):
    count = sum(weights.numel() for weights in RECIPES[variant].network().parameters())
    assert count == PAPERS_PARAMETERS.get(variant, 10_600)


def test_the_network_does_the_papers_amount_of_work():
    assert round(export.multiply_adds(networks.SkewNetwork(), 320) / 1e6, 2) == 41.48


@pytest.mark.parametrize("variant", ABLATIONS[:4])
def test_onnx_on_rgb_pair_by_pair_agrees_with_pytorch_on_a_grey_window(variant, wallpapers, tmp_path):
    torch.manual_seed(0)
    network, windows = RECIPES[variant].network().eval(), render_windows(wallpapers, (0,), 1, 48).part(0, 1)
    (tmp_path / "model.onnx").write_bytes(export.onnx_bytes(network, 48, {}))
    session, frames = open_session(tmp_path / "model.onnx"), losses.standardised(windows.frames[0, :, None])
    first_state = session.get_modelmeta().custom_metadata_map.get("ringnavd.first_state")
    state, turns_deg = {"state": np.array([first_state.split()], np.float32)} if first_state else {}, []
    for pair in pairwise(frames):
        earlier, later = (frame[None].repeat(3, axis=1) for frame in pair)
        turn_deg, *rest = session.run(None, {"earlier": earlier, "later": later, "fov_deg": windows.fovs_deg} | state)
        state = dict(zip(state, rest, strict=True))
        turns_deg.append(turn_deg[0])
    expected_deg = losses.predict(network, windows).turns_deg[0].detach().numpy()
    assert np.abs(expected_deg).max() > 0.002
    np.testing.assert_allclose(turns_deg, expected_deg, atol=1e-4)


def test_a_turn_is_counted_about_the_cameras_own_vertical():
    def turn_deg(roll_deg, pitch_deg):
        attitudes = [
            attitude_matrix(roll_deg, pitch_deg, yaw_deg) @ VEHICLE_FROM_LEVEL_CAMERA for yaw_deg in (170, 200)
        ]
        return own_turns_deg(np.array(attitudes))[0]

    assert [turn_deg(0, 0), turn_deg(0, 60), turn_deg(180, 0)] == pytest.approx([30, 15, -30])


def test_labels_follow_the_picture_through_every_flip(wallpapers):
    batch = render_windows(wallpapers, (0,), 12, 64).batch(96, np.random.default_rng(0))
    frames = batch.frames[:, :, 8:-8].astype(float)
    slopes = np.gradient(frames[:, 1:] + frames[:, :-1], axis=3)
    rightward = -(np.diff(frames, axis=1) * slopes).sum((2, 3))
    clear = np.abs(batch.turns_deg) > 1
    assert (np.sign(rightward) == np.sign(batch.turns_deg))[clear].mean() > 0.85


def test_summed_turns_are_compared_round_the_circle():
    truth_deg = torch.zeros(1, 8)
    one_turn = 180 - losses.KNEE_DEG / 2
    assert losses.turn_loss(truth_deg + 180, truth_deg).item() == pytest.approx(one_turn)
    steady, alternating = (losses.turn_loss(torch.tensor([pair * 4]), truth_deg) for pair in ([1.0, 1], [1.0, -1]))
    assert steady > 1.4 * alternating


def test_the_order_losses_see_the_part_that_the_half_difference_hides():
    truth_deg = torch.tensor([[3.0, -1]])
    assert losses.order_loss(truth_deg, -truth_deg, truth_deg) == 0
    expected = (losses.ORDERED_WEIGHT + losses.SYMMETRIC_WEIGHT) * (2 - losses.KNEE_DEG / 2)
    assert losses.order_loss(truth_deg + 2, 2 - truth_deg, truth_deg).item() == pytest.approx(expected)


def test_sigma_is_recovered_from_errors_of_a_known_spread():
    rng = np.random.default_rng(0)
    turns_deg = rng.normal(0, 3, 20_000)
    truth_deg = turns_deg + rng.normal(0, 0.2 + 0.1 * np.abs(turns_deg))
    assert export.fitted_sigma(turns_deg, truth_deg) == pytest.approx((0.2, 0.1), rel=0.1)


def test_training_learns_to_turn_on_unseen_worlds_and_keeps_the_colours_equal(wallpapers, tmp_path):
    recipe = Recipe(networks.SkewNetwork, (Stage(32, 0.3, 60, 250, 3, 6e-3),), 10, order_losses=True)
    trained = learn("small", recipe, wallpapers, tmp_path, 0)
    truth_deg = torch.from_numpy(trained.validation.turns_deg)
    assert trained.reports[0][-1].validation_loss < 0.8 * losses.turn_loss(0 * truth_deg, truth_deg)
    red, green, blue = trained.network.encoder.first.weight[:, :3].unbind(1)
    assert torch.allclose(red, green, atol=1e-5) and torch.allclose(red, blue, atol=1e-5)


def test_a_model_from_the_command_can_be_scored(ringnavd, panoramas, recording, tmp_path):
    done = ringnavd("train", panoramas, "--out", tmp_path / "out", "--variant", "pair-gru", "--steps", 2, "--worlds", 2)
    assert done.returncode == 0, done.stderr
    record = json.loads((tmp_path / "out/pair-gru.json").read_text())
    assert [report["step"] for report in record["stages"][0]["reports"]] == [1, 2]
    model = str(tmp_path / "out/pair-gru.onnx")
    scores = json.loads(ringnavd("eval", recording, "--model", model, "--json").stdout)["conditions"]["clean"][model]
    assert scores["overall"]["coverage"] == 1 and scores["overall"]["e_rev_deg"] > 0


@pytest.mark.parametrize("name", ["paper.onnx", "default.onnx", "gap8.npz"])
def test_a_model_that_is_in_the_way_is_kept(ringnavd, panoramas, tmp_path, name):
    (model := tmp_path / name).write_text("mine")
    done = ringnavd("train", panoramas, "--out", tmp_path, "--variant", model.stem, "--worlds", 1, "--steps", 1)
    assert done.returncode == 1 and f"{name} exists" in done.stderr
    assert model.read_text() == "mine"
