"""Keeps rendered pairs in files, a hundred worlds each, so that an interrupted run need not render them again."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from ringnavd.heading.tracking.inputs import INPUTS_HASH, PACKED_SIZE
from ringnavd.training.clips import world_clips
from ringnavd.training.pairs import Pairs, labelled_pairs
from ringnavd.training.worlds import Wallpapers

WORLDS_A_FILE = 100


def rendered_pairs(wallpapers: Wallpapers, folder: Path, seed: int, worlds: int) -> Pairs:
    folder.mkdir(exist_ok=True)
    paths = []
    with tqdm(desc="rendering", total=worlds, unit="world", disable=None) as progress:
        for first in range(0, worlds, WORLDS_A_FILE):
            indices = range(first, min(first + WORLDS_A_FILE, worlds))
            paths.append(folder / f"{INPUTS_HASH}-{wallpapers.checksum}-{seed}-{indices.start}-{indices.stop}.npz")
            if not paths[-1].exists():
                made = [
                    labelled_pairs(world_clips(wallpapers, seed, n), np.random.default_rng([seed, n, 1]))
                    for n in indices
                ]
                unfinished = paths[-1].with_suffix(".part.npz")
                np.savez(unfinished, **_joined(made)._asdict())
                unfinished.replace(paths[-1])
            progress.update(len(indices))
    labels = [np.load(path)["labels"] for path in paths]
    inputs = np.empty((sum(map(len, labels)), PACKED_SIZE), np.float16)
    for path, part in zip(paths, np.split(inputs, np.cumsum(list(map(len, labels)))[:-1]), strict=True):
        part[:] = np.load(path)["inputs"]  # a file at a time, so that the data is in memory only once
    return Pairs(inputs, np.concatenate(labels))


def _joined(parts: list[Pairs]) -> Pairs:
    inputs, labels = zip(*(part for part in parts if len(part.labels)), strict=True)
    return Pairs(np.concatenate(inputs), np.concatenate(labels))
