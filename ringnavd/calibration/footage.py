"""Calibrates from a series of frames."""

from collections.abc import Callable, Iterable

from ringnavd.calibration.collector import Collector
from ringnavd.calibration.result import Result
from ringnavd.calibration.solver import find_lens
from ringnavd.common.arrays import Pixels
from ringnavd.heading.lens.camera import Camera

USUAL_FOV_DEG = 80.0  # near enough to any lens for its frames to be followed


def calibrate(
    frames: Iterable[tuple[Pixels, float]], shape: Camera, progress: Callable[[float], object] = lambda share: None
) -> Result:
    """The lens of these frames, each with its time. `shape` is any lens that has their size and their pixels' shape.

    It reads only as far as it needs. Raises UndeterminedError, which says what to do instead.
    """
    collector = Collector(shape)
    for frame, t in frames:
        collector.add(frame, t)
        if collector.has_plenty:
            break
    return find_lens(collector, progress).for_frames(collector.estimator.picture_camera, shape)
