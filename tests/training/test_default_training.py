"""`ringnavd train` on a few worlds, and the shipped model against its checkpoint."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from heading.flying import room_frames
from PIL import Image

from ringnavd import HeadingEstimator, InputError
from ringnavd.simulation.textures import clutter

torch = pytest.importorskip("torch", reason="needs the train extra")

from ringnavd.training.default import take_weights  # noqa: E402
from ringnavd.training.network import TurnNetwork  # noqa: E402
from ringnavd.training.training_loop import read_checkpoint  # noqa: E402


def assert_export_agrees(checkpoint, model):
    network = TurnNetwork()
    network.load_state_dict(read_checkpoint(checkpoint)["weights"])
    assert sum(parameter.numel() for parameter in network.parameters()) <= 10_600
    camera, poses, frames = room_frames()
    estimator = HeadingEstimator(camera, model, drift_correction=False)
    estimator.update(frames[0], 0, *poses[0][3:5])
    turn_deg = estimator.update(frames[2], 0.1, *poses[2][3:5]).turn_deg
    geometry = estimator.model.geometry
    with torch.no_grad():  # as a batch, which is how it was trained
        solutions, _, _ = network(**{name: torch.from_numpy(array)[None] for name, array in geometry.inputs.items()})
    corrected_deg, _, _ = geometry.corrected_motion(solutions[-1][0].numpy(), False)
    assert abs(turn_deg) == pytest.approx(abs(corrected_deg), abs=1e-4)
    assert turn_deg == pytest.approx(poses[2].yaw_deg, abs=0.3)


def test_the_shipped_model_is_its_checkpoint():
    assert_export_agrees(Path(str(files("ringnavd.models") / "default.pt")), "default")


def test_training_learns_exports_and_resumes_to_the_same_model(ringnavd, tmp_path):
    (tmp_path / "panoramas").mkdir()
    picture = np.tile(clutter(np.random.default_rng(0)), (1, 2)) * 40 + 128
    Image.fromarray(picture.clip(0, 255).astype(np.uint8)).save(tmp_path / "panoramas" / "room.PNG")
    out = tmp_path / "out"
    command = ("train", tmp_path / "panoramas", "--out", out, "--worlds", "8", "--steps", "120", "--seed", "3")
    assert ringnavd(*command).returncode == 0
    losses = [report["training_loss"] for report in read_checkpoint(out / "default.pt")["reports"]]
    assert np.mean(losses[-5:]) < 0.9 * np.mean(losses[:2])
    assert_export_agrees(out / "default.pt", out / "default.onnx")

    model = (out / "default.onnx").read_bytes()
    assert str(Path(__file__).parents[2]).encode() not in model
    (out / "default.onnx").unlink()
    assert "carrying on from step 120" in ringnavd(*command).stdout
    assert (out / "default.onnx").read_bytes() == model

    Image.fromarray(255 - picture.clip(0, 255).astype(np.uint8)).save(tmp_path / "panoramas" / "room.PNG")
    assert "is from a run with panoramas" in ringnavd(*command).stderr


def test_a_folder_without_pictures_is_refused(ringnavd, tmp_path):
    done = ringnavd("train", tmp_path, "--out", tmp_path / "out")
    assert done.returncode == 1
    assert "holds no panoramas" in done.stderr


def test_weights_for_fewer_inputs_are_a_start_that_ignores_the_new_ones():
    old, new = TurnNetwork().state_dict(), TurnNetwork()
    old["embed.weight"] = old["embed.weight"][:, :-1]
    take_weights(new, old)
    assert torch.equal(new.embed.weight[:, :-1], old["embed.weight"])
    assert not new.embed.weight[:, -1].any()
    with pytest.raises(InputError, match="needs a checkpoint of the default model"):
        take_weights(new, {"other": torch.zeros(1)})
