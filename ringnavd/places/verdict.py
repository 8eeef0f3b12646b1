"""Decides when the looks so far prove that this is the place."""

import math
from collections import deque
from typing import NamedTuple

from ringnavd.heading.angles import wrap_deg
from ringnavd.places.look import Look

# A look's score is the share of the picture that agrees, plus credit for furniture that stands where it stood.
# In simulation, rooms with the very same walls and other furniture score 0.6 on average.
RELIEF_CREDIT, STRAY_RELIEF, MOST_RELIEF = 0.11, 2.0, 49.0
SPOT_CREDIT = 0.1  # for a picture that agrees both ways, from the very spot where it was stored
NEEDED_MEANS = (0.97, 0.92, 0.88, 0.85)  # of the scores in one, two, three and more directions
LEAST_SHARE = 0.55
LEAST_STORED_SHARE, WHOLE_STORED_SHARE = 0.3, 0.8
DOUBT_A_DIRECTION, MOST_DOUBT = 0.02, 0.15  # asked of one look on top, for each direction in which only walls agreed
WALLS_ONLY = 0.8
DIRECTION_DEG = 35.0
SAME_NORTH_DEG = 5.0
MAX_MATCH_SIGMA_DEG = 2.5


class _Direction(NamedTuple):
    yaw_deg: float
    north_deg: float  # the heading at yaw 0, by this look
    score: float


def score(look: Look) -> float:
    agreed = look.agreement
    if agreed.seen_share < LEAST_SHARE or agreed.stored_share < LEAST_STORED_SHARE:
        return min(agreed.seen_share, agreed.stored_share)
    credit = RELIEF_CREDIT * math.sqrt(min(max(look.relief - STRAY_RELIEF, 0), MOST_RELIEF))
    return agreed.seen_share + credit + SPOT_CREDIT * (look.on_the_spot and agreed.stored_share > WHOLE_STORED_SHARE)


class Verdict:
    """Keeps the first look in each direction, for as long as the yaw is continuous."""

    def __init__(self) -> None:
        self._directions: deque[_Direction] = deque(maxlen=8)

    def is_proved(self, look: Look, yaw_deg: float) -> bool:
        now = _Direction(yaw_deg, look.heading_deg + yaw_deg, score(look))
        others = [one for one in self._directions if abs(wrap_deg(one.yaw_deg - yaw_deg)) >= DIRECTION_DEG]
        if len(others) == len(self._directions):
            self._directions.append(now)
        if look.match_sigma_deg > MAX_MATCH_SIGMA_DEG:
            return False
        doubt = min(DOUBT_A_DIRECTION * sum(one.score < WALLS_ONLY for one in others), MOST_DOUBT)
        if now.score >= NEEDED_MEANS[0] + doubt:
            return True
        # A look that puts north elsewhere speaks against this one.
        scores = [one.score * (abs(wrap_deg(one.north_deg - now.north_deg)) < SAME_NORTH_DEG) for one in [*others, now]]
        needed = NEEDED_MEANS[min(len(scores), len(NEEDED_MEANS)) - 1]
        return now.score >= WALLS_ONLY and sum(scores) / len(scores) >= needed
