"""Trains the AI-deck's network, on what the firmware's own C measures in the default model's synthetic clips."""

import itertools
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from ringnavd.common.arrays import Floats
from ringnavd.deck import layout
from ringnavd.deck.firmware_tables import Record, inputs_hash, lens_table, px_angle_rad, save_weights
from ringnavd.deck.host import Core
from ringnavd.errors import InputError
from ringnavd.heading.angles import rotation_matrices
from ringnavd.training.clips import Clip, world_clips
from ringnavd.training.gap8_network import DeckNetwork
from ringnavd.training.gap8_walls import wall_clips
from ringnavd.training.pair_training import answer_loss, fit_to_pairs
from ringnavd.training.pairs import rotation_size_deg, spin_rad
from ringnavd.training.training_loop import Schedule, Settings, refuse_to_replace
from ringnavd.training.worlds import Wallpapers, load_wallpapers

WORLDS, STEPS = 2400, 12000
VALIDATION_SHARE = 0.02
WALL_EVERY = 7  # worlds
UNMASKED_EVERY = 4  # clips, since in flight dirt is not masked until the camera has turned
MASK_TURN_DEG = 2.0


class _View(NamedTuple):
    checksum: int
    picture: NDArray[np.int64]
    world_from_camera: Floats
    blank: bool


def train(panoramas: Path, out: Path, seed: int, steps: int | None, worlds: int | None) -> None:
    steps, worlds = steps or STEPS, worlds or WORLDS
    weights, checkpoint = out / "gap8.npz", out / "gap8.pt"
    refuse_to_replace([weights], carrying_on=checkpoint.exists())
    wallpapers = load_wallpapers(panoramas, seed)
    evidence, labels = _rendered_pairs(wallpapers, seed, worlds)
    torch.manual_seed(seed)
    network = DeckNetwork()

    def loss_of(picks: Tensor) -> Tensor:
        rotations, verdict = network.forward(**as_inputs(evidence[picks.numpy()]))
        return answer_loss(rotations, verdict, labels[picks])

    schedule = Schedule(steps, learning_rate=5e-3, seed=seed, weight_decay=0.01, max_gradient_norm=0.5)
    recipe: Settings = {"pairs": len(labels), "panoramas": wallpapers.checksum, "inputs": inputs_hash()}
    fit_to_pairs(network, loss_of, len(labels), VALIDATION_SHARE, schedule, checkpoint, recipe)
    save_weights(weights, network.as_weights())
    tqdm.write(f"wrote {weights}: use it with --model, or with `deck build --weights`")


def as_inputs(evidence: Record) -> dict[str, Tensor]:
    return {name: torch.from_numpy(evidence[name] * np.float32(1 / 256)) for name in layout.EVIDENCE.names or ()}


def _rendered_pairs(wallpapers: Wallpapers, seed: int, worlds: int) -> tuple[Record, Tensor]:
    indices = tqdm(range(worlds), desc="rendering", unit="world", disable=None)
    clips = ((world_clips if index % WALL_EVERY else wall_clips)(wallpapers, seed, index) for index in indices)
    pairs = itertools.chain.from_iterable(map(_labelled_pairs, clips))
    evidence, labels = zip(*pairs, strict=True)
    joined = np.frombuffer(b"".join(map(bytes, evidence)), layout.EVIDENCE)
    return joined, torch.from_numpy(np.array(labels, np.float32))


def _labelled_pairs(clips: Iterable[Clip]) -> Iterator[tuple[Record, list[float]]]:
    """Every pair within each clip of one world, and one between each clip and the next, which seldom overlap."""
    lens, stranger = None, None
    for index, clip in enumerate(clips):
        try:
            lens = lens_table(clip.camera) if lens is None else lens
        except InputError:  # a lens that `deck build` would refuse
            return
        core = Core(lens, np.zeros((), layout.WEIGHTS))  # each clip has its own dirt
        views = _views(core, clip)
        if index % UNMASKED_EVERY and _learn_fixed_edges(core, views):
            views = _views(core, clip)
        for pair in [*itertools.combinations(views, 2), *([(views[0], stranger)] if stranger else [])]:
            a, b = sorted(pair, key=lambda view: view.checksum)
            if measured := core.measure(a.picture, b.picture):
                truth = b.world_from_camera.T @ a.world_from_camera
                label = _label(measured[1], px_angle_rad(lens), truth, b.world_from_camera[2])
                yield measured[0], [*label, not (a.blank or b.blank)]
        stranger = views[-1]


def _views(core: Core, clip: Clip) -> list[_View]:
    poses = zip(clip.frames, clip.world_from_camera, strict=True)
    return [_View(*core.draw(frame), attitude, clip.blank) for frame, attitude in poses]


def _learn_fixed_edges(core: Core, views: list[_View]) -> bool:
    """A clip is too short to teach the firmware its mask, so each pair that turned counts twice."""
    turned = [
        (a.picture, b.picture)
        for a, b in itertools.permutations(views, 2)
        if a.blank or a.world_from_camera[:, 2] @ b.world_from_camera[:, 2] < math.cos(math.radians(MASK_TURN_DEG))
    ]
    masked = False
    for a, b in turned:
        masked = core.learn_fixed_edges(a, b)
    return masked


def _label(start: list[int], px_rad: float, truth: Floats, up: Floats) -> list[float]:
    """As in `pairs.Pairs`. The firmware's rotation is half its shift, the rest, then the other half."""
    shift, about_x, about_z, about_y, scale = start
    back = rotation_matrices(np.array([0, -shift * px_rad / 2, 0]))
    found_rad = np.array([about_x, about_y, about_z]) * px_rad / 1024
    correction_deg = np.degrees(spin_rad(back @ truth @ back) - found_rad)
    return [*correction_deg, *up, math.degrees(scale * px_rad / 1024), rotation_size_deg(truth)]
