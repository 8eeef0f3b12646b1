"""Trains the default model, and exports it."""

import hashlib
import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from ringnavd.errors import InputError
from ringnavd.heading.tracking.inputs import INPUT_SHAPES, INPUTS_HASH, unpack
from ringnavd.heading.tracking.turn_model import INPUTS_KEY, KIND, KIND_KEY
from ringnavd.training.network import TurnNetwork
from ringnavd.training.pair_files import rendered_pairs
from ringnavd.training.pair_training import answer_loss, fit_to_pairs
from ringnavd.training.training_loop import Schedule, Settings, read_checkpoint, refuse_to_replace
from ringnavd.training.worlds import load_wallpapers

WORLDS, STEPS = 7000, 100_000  # from random weights
VALIDATION_SHARE = 0.015
FIRST_RATE, LATER_RATE = 4e-3, 2.5e-3  # from random weights, and from trained ones


def train(
    panoramas: Path, out: Path, seed: int, steps: int | None, worlds: int | None, start_from: Path | None = None
) -> None:
    steps, worlds = steps or STEPS, worlds or WORLDS
    model, checkpoint = out / "default.onnx", out / "default.pt"
    refuse_to_replace([model], carrying_on=checkpoint.exists())
    start = read_checkpoint(start_from)["weights"] if start_from else None
    wallpapers = load_wallpapers(panoramas, seed)
    inputs, labels = map(torch.from_numpy, rendered_pairs(wallpapers, out / "pairs", seed, worlds))
    torch.manual_seed(seed)
    network = TurnNetwork()
    if start:
        take_weights(network, start)

    def loss_of(picks: Tensor) -> Tensor:
        solutions, verdict, _ = network.forward(**unpack(inputs[picks].float()))
        return answer_loss(solutions, verdict[..., 0], labels[picks])

    schedule = Schedule(
        steps, learning_rate=LATER_RATE if start else FIRST_RATE, seed=seed, weight_decay=0.01, max_gradient_norm=0.5
    )
    recipe: Settings = {"worlds": worlds, "panoramas": wallpapers.checksum, "inputs": INPUTS_HASH}
    if start_from:
        recipe = {**recipe, "start": hashlib.sha256(start_from.read_bytes()).hexdigest()}
    fit_to_pairs(network, loss_of, len(labels), VALIDATION_SHARE, schedule, checkpoint, recipe)
    export(network, model)
    tqdm.write(f"wrote {model}: use it with --model")


def take_weights(network: TurnNetwork, weights: dict[str, Tensor]) -> None:
    """They may be for other inputs. A layer that has grown gets zeros at its end, and one that has shrunk is cut."""
    if weights.keys() != network.state_dict().keys():
        raise InputError("--start-from needs a checkpoint of the default model, such as models/default.pt")
    for name, own in network.state_dict().items():
        shared = tuple(slice(min(sizes)) for sizes in zip(own.shape, weights[name].shape, strict=True))
        own.zero_()[shared] = weights[name][shared]


def export(network: TurnNetwork, path: Path) -> None:
    class Final(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            solutions, verdict, trust = self.network(*inputs)
            return solutions[-1], verdict, trust

    examples = tuple(torch.zeros(shape) for shape in INPUT_SHAPES.values())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists optional packages that we do not need
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            Final().eval(),
            examples,
            input_names=list(INPUT_SHAPES),
            output_names=["solution", "verdict", "trust"],
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.value_info):
        del part.metadata_props[:]  # they hold paths on the training machine
    model.metadata_props.add(key=KIND_KEY, value=KIND)
    model.metadata_props.add(key=INPUTS_KEY, value=INPUTS_HASH)
    path.write_bytes(model.SerializeToString())
