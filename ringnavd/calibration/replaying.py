"""Shows the kept views to a new estimator, which learns its lens from them as it would in flight."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from ringnavd.calibration.collector import View, sweep
from ringnavd.heading.angles import rotation_angle_deg
from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.lens.intrinsics import LensSigmas
from ringnavd.heading.lens.learner import MIN_CONFIDENCE
from ringnavd.heading.sight import Turn

# The views get times of their own, so that neither the pace of the turn nor a pause in it changes the result.
STEP_S = 0.5
BREAK_S = 30.0  # so long that nothing is assumed of the turn between two stretches
VIEWS_BACK = 8  # the last ones are shown again in reverse, as a circle takes a few frames to be believed
ON_ITS_SIDE = 2.0  # a picture that pans this much further down than across


@dataclass(frozen=True)
class Lesson:
    """What one estimator learned."""

    camera: Camera
    sigmas: LensSigmas
    turned_deg: float
    closed_circle: bool
    parallax_share: float  # of a usual pair's motion, which no rotation explains
    swing_share: float  # the part of that which goes with the turn, as for a camera at arm's length


def learn_from(views: Sequence[View], start: Camera, after_view: Callable[[], object]) -> Lesson:
    """`start` has sigmas, which say how far from it to look."""
    across, down = sweep(views)
    estimator = HeadingEstimator(start, mount=(90 if down > ON_ITS_SIDE * across else 0, 0, 0))
    estimator.study_lens()
    t, turned_deg, turns = 0.0, 0.0, []
    for _, stretch in groupby([*views, *views[-2 : -2 - VIEWS_BACK : -1]], lambda view: view.stretch):
        t += BREAK_S
        yaws_deg: list[float] = []
        for view in stretch:
            t += STEP_S
            before = estimator.sight
            estimate, sight = estimator.update(view.grey, t), estimator.sight
            if before and sight and sight is not before:
                turns.append(estimator.model.turn(before, sight))
            if yaws_deg or sight is not before:
                yaws_deg.append(estimate.yaw_deg)
            after_view()
        turned_deg = max(turned_deg, float(np.ptp(yaws_deg or [0.0])))
    camera = estimator.beliefs.lens.camera
    assert camera.sigmas
    shares = [_parallax_and_swing(turn) for turn in turns if turn.confidence > MIN_CONFIDENCE]
    parallax_share, swing_share = np.abs(np.median(shares or [(1.0, 1.0)], axis=0)).tolist()
    return Lesson(camera, camera.sigmas, turned_deg, estimator.closed_circle, parallax_share, swing_share)


def _parallax_and_swing(turn: Turn) -> tuple[float, float]:
    assert turn.rotation is not None and turn.translation is not None
    share = turn.parallax_deg / (turn.parallax_deg + rotation_angle_deg(turn.rotation) + 1e-9)
    pan = turn.rotation[:2, 2]  # where the turn takes the middle of the picture
    return share, share * float(turn.translation[:2] @ pan / (np.linalg.norm(pan) + 1e-9))
