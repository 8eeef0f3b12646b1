"""The one place where options become an estimator, so that `run` and `replay` cannot differ."""

from pathlib import Path
from typing import TYPE_CHECKING

from ringnavd.config import Config
from ringnavd.errors import InputError
from ringnavd.heading.angles import Mount
from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.heading.lens.camera import Camera

if TYPE_CHECKING:
    from ringnavd.deck.host import DeckEstimator


def new_estimator(config: Config, camera: Camera, mount: Mount) -> HeadingEstimator:
    if _is_for_the_deck(config.model):
        raise InputError("the gap8 model is for `replay` and `eval`. To read a real AI-deck, give --source deck")
    return HeadingEstimator(camera, config.model, mount, config.drift_correction)


def new_footage_estimator(config: Config, camera: Camera, mount: Mount) -> "HeadingEstimator | DeckEstimator":
    """Footage can also be tried on the AI-deck's firmware."""
    if not _is_for_the_deck(config.model):
        return new_estimator(config, camera, mount)
    from ringnavd.deck.host import DeckEstimator

    return DeckEstimator(camera, mount, None if config.model == "gap8" else Path(config.model), config.drift_correction)


def _is_for_the_deck(model: str) -> bool:
    return model == "gap8" or model.lower().endswith(".npz")
