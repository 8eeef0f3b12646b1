"""Decides when the looks so far prove that this is the place."""

import math
from collections import deque
from itertools import pairwise, takewhile
from typing import NamedTuple

from ringnavd.common.arrays import Floats
from ringnavd.heading.angles import wrap_deg
from ringnavd.places.look import Look
from ringnavd.places.relief import LEAST_RELIEF

# Whatever in the picture is unexplained may match by chance, so with less than this share more relief is needed.
AMPLE_SHARE, RELIEF_A_SHARE = 0.7, 15.0
SPOT_SHARE = 0.89
ALL_ROUND_DEG, ALL_ROUND_SHARE = 175.0, 0.8
DIRECTIONS, DIRECTION_DEG = 10, 17.5
MOST_COVERED_DEG = 35.0  # by one look
SAME_NORTH_DEG = 5.0
MAX_MATCH_SIGMA_DEG = 2.0
FLOOR_PITCH_DEG = 40.0


class _Direction(NamedTuple):
    yaw_deg: float
    north_deg: float  # the heading at yaw 0, by this look
    share: float  # that agrees, of the seen picture or the stored one, whichever is less


class Verdict:
    """One view of matching walls proves nothing, however well it matches: another room may have the same.

    So furniture must stand where it stood. Where there is none, or no parallax to show it, nothing may differ: either
    from the spot where the views were stored, or in every direction of half a circle. That does not hold for a
    camera that faces the floor, which sees the same patch of it in every direction.
    """

    def __init__(self) -> None:
        self._directions: deque[_Direction] = deque(maxlen=DIRECTIONS)  # the first look in each

    def is_proved(self, look: Look, yaw_deg: float) -> bool:
        now = _Direction(yaw_deg, look.heading_deg + yaw_deg, min(look.seen_share, look.stored_share))
        floor_alone = faces_the_floor(look.level_from_camera)
        if not floor_alone and all(abs(wrap_deg(one.yaw_deg - yaw_deg)) >= DIRECTION_DEG for one in self._directions):
            self._directions.append(now)
        furnished = look.relief >= LEAST_RELIEF + RELIEF_A_SHARE * max(AMPLE_SHARE - now.share, 0)
        same_spot = look.on_the_spot and now.share >= SPOT_SHARE
        agreeing = takewhile(
            lambda one: one.share >= ALL_ROUND_SHARE and abs(wrap_deg(one.north_deg - now.north_deg)) < SAME_NORTH_DEG,
            reversed(self._directions),
        )
        all_round = _covered_deg([one.yaw_deg for one in agreeing]) >= ALL_ROUND_DEG
        unchanged = (same_spot or all_round) and not floor_alone
        return look.match_sigma_deg <= MAX_MATCH_SIGMA_DEG and (furnished or unchanged)


def faces_the_floor(level_from_camera: Floats) -> bool:
    return level_from_camera.item(2, 2) < -math.sin(math.radians(FLOOR_PITCH_DEG))


def _covered_deg(yaws_deg: list[float]) -> float:
    circle_deg = sorted(yaw_deg % 360 for yaw_deg in yaws_deg)
    circle_deg += [yaw_deg + 360 for yaw_deg in circle_deg[:1]]
    return sum(min(second - first, MOST_COVERED_DEG) for first, second in pairwise(circle_deg))
