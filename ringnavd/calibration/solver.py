"""From the views that were collected to a lens and its uncertainty, or to a refusal."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ringnavd.calibration.collector import Collector, View, sweep
from ringnavd.calibration.replaying import VIEWS_BACK, Lesson, learn_from
from ringnavd.calibration.result import Result, UndeterminedError
from ringnavd.heading.lens.camera import GUESS_SIGMAS, Camera
from ringnavd.heading.lens.intrinsics import LensSigmas
from ringnavd.heading.lens.shape import BEND, PARAMETERS, SCALE, STEP, LensShapes
from ringnavd.heading.yaw_filter import GAIN_SIGMA

FIRST_GUESSES_DEG = (35.0, 55.0, 80.0, 115.0, 150.0)  # from one that is far off, the fit reads the turn as sliding
TRIAL_VIEWS = 60
MAX_ROUNDS = 5
SETTLED_SIGMAS = 0.5
MIN_VIEWS = 5
MIN_TURN_DEG = 15.0
# A part of every slide is read as a turn, always the same way, so neither more pairs nor a circle takes it out.
SLIDING_SIGMAS = LensSigmas(scale=0.035, bend=0.05, centre=0.025)
MUCH_PARALLAX, MUCH_SWING = 0.1, 0.012  # from these shares on, all of that is allowed for
MOSTLY_PARALLAX = 0.35  # and beyond this, more in proportion


def find_lens(collector: Collector, progress: Callable[[float], object] = lambda share: None) -> Result:
    """The lens of the collector's pictures. Raises UndeterminedError, which says what to do instead."""
    views, steps = collector.views, itertools.count(1)
    if len(views) < MIN_VIEWS or not sweep(views).any():
        if collector.unfollowed_frames > collector.frames / 2:
            raise UndeterminedError("the picture could not be followed: it is dark, blank or blurred, or it jumps")
        raise UndeterminedError("the camera hardly turned")
    most_steps = len(FIRST_GUESSES_DEG) * (TRIAL_VIEWS + VIEWS_BACK) + MAX_ROUNDS * (len(views) + VIEWS_BACK)

    def after_view() -> None:
        progress(next(steps) / most_steps)

    lesson = _best_start(views, collector.estimator.picture_camera, after_view)
    shapes = LensShapes(lesson.camera)
    for round_index in range(MAX_ROUNDS):
        # Each round keeps only the last one's lens, with a guess's doubt, so no pair is counted twice.
        start, lesson = lesson, learn_from(views, replace(lesson.camera, sigmas=GUESS_SIGMAS), after_view)
        moved = abs(shapes.nearest(lesson.camera)[SCALE] - shapes.nearest(start.camera)[SCALE])
        if round_index and moved < SETTLED_SIGMAS * lesson.sigmas.scale:
            break
    if lesson.turned_deg < MIN_TURN_DEG:
        raise UndeterminedError(
            f"the camera never swung through {MIN_TURN_DEG:g}° in one go, and sliding or rolling it is not enough"
        )
    camera, sigmas = lesson.camera, _honest_sigmas(lesson, float(moved))
    if sigmas.scale > GUESS_SIGMAS.scale:
        raise UndeterminedError("the footage shows the lens no better than a guess: it has too little turn or detail")
    trusted = lesson.closed_circle and sigmas.scale <= GAIN_SIGMA  # all that the estimator allows a calibration
    return Result(
        replace(camera, sigmas=None if trusted else sigmas),
        camera.fov_deg * sigmas.scale,
        100 * _focal_sigma(camera, sigmas),
        camera.width * sigmas.centre,
        lesson.turned_deg,
        lesson.closed_circle,
        len(views),
    )


def _best_start(views: list[View], shape: Camera, after_view: Callable[[], object]) -> Lesson:
    """The surest of the lenses that explain most of the motion by turning, where the camera turned most."""
    parts = (views[first : first + TRIAL_VIEWS] for first in range(max(len(views) - TRIAL_VIEWS, 0) + 1))
    trial = max(parts, key=lambda part: sweep(part).max())
    guesses = (Camera.from_fov(shape.width, shape.height, fov_deg) for fov_deg in FIRST_GUESSES_DEG)
    starts = (replace(guess, fy=guess.fx * shape.fy / shape.fx) for guess in guesses)
    lessons = (learn_from(trial, start, after_view) for start in starts)
    return min(lessons, key=lambda lesson: lesson.parallax_share * _own_scale_sigma(lesson) ** 2)


def _own_scale_sigma(lesson: Lesson) -> float:
    """What the views alone say. The prior was arbitrary, or came from the same views, so its part is taken out."""
    return 1 / math.sqrt(max(lesson.sigmas.scale**-2 - GUESS_SIGMAS.scale**-2, 1.0))


def _honest_sigmas(lesson: Lesson, last_move: float) -> LensSigmas:
    own = lesson.sigmas._replace(scale=math.hypot(_own_scale_sigma(lesson), last_move))
    sliding = min(max(lesson.parallax_share / MUCH_PARALLAX, lesson.swing_share / MUCH_SWING), 1.0)
    sliding = max(sliding, lesson.parallax_share / MOSTLY_PARALLAX)
    return LensSigmas(*np.hypot(own, sliding * np.array(SLIDING_SIGMAS)).tolist())


def _focal_sigma(camera: Camera, sigmas: LensSigmas) -> float:
    """As a share. The wider the lens, the more its focal length differs for one field of view."""
    shapes = LensShapes(camera)
    shape = shapes.nearest(camera)
    nudged_px = [shapes.focal_px(shape + nudge) for nudge in STEP * np.eye(PARAMETERS)[[SCALE, BEND]]]
    by_scale, by_bend = np.log(np.array(nudged_px) / shapes.focal_px(shape)) / STEP
    return math.hypot(by_scale * sigmas.scale, by_bend * sigmas.bend)
