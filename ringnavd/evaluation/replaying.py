"""Footage through the estimator, as fast as it goes."""

from collections.abc import Callable, Iterator

from ringnavd.config import Config
from ringnavd.daemon.estimators import new_footage_estimator
from ringnavd.heading.estimate import Estimate
from ringnavd.sources.base import Footage


def replay(footage: Footage, config: Config, warn: Callable[[str], None]) -> Iterator[Estimate]:
    """One estimate a frame. The model is loaded, and checked, before this returns."""
    estimator = new_footage_estimator(config, footage.lens.camera, footage.mount)
    frames = footage.frames(estimator.wants_colour, warn if config.skip_bad_frames else None)
    return (estimator.update(frame.pixels, frame.t, *(frame.tilt or ())) for frame in frames)
