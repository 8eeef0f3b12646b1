"""Calibrates from a series of frames."""

from collections.abc import Callable, Iterable

from ringnavd.calibration.collector import Collector
from ringnavd.calibration.result import Result, UndeterminedError
from ringnavd.calibration.solver import find_lens
from ringnavd.common.arrays import Pixels
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.tracking.picture import Reducer

MAX_ATTEMPTS = 3


def calibrate(
    frames: Iterable[tuple[Pixels, float]], shape: Camera, progress: Callable[[float], object] = lambda share: None
) -> Result:
    """The lens of these frames, each with its time. `shape` is any lens that has their size and their pixels' shape.

    It reads only as far as it needs. Raises UndeterminedError, which says what to do instead.
    """
    reduce, remaining, reasons = Reducer(shape), iter(frames), []
    for _ in range(MAX_ATTEMPTS):
        collector = Collector(reduce.camera)
        for frame, t in remaining:
            collector.add(reduce(frame), t)
            if collector.full:
                break
        try:
            return find_lens(collector, progress).for_frames(reduce.camera, shape)
        except UndeterminedError as refusal:
            reasons.append(refusal.args[0])  # the exception itself would keep the whole fit in memory
        if not collector.full:
            raise UndeterminedError(reasons[0])
    tried = f"only the frames up to {t:.0f} s were tried: if the turn comes later, cut the footage down to it"
    raise UndeterminedError(f"{reasons[0]} ({tried})")
