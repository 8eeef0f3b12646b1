"""Decides which neighbouring frames can be tracked at half size alone, which saves an eighth of a step.

The full-size band shows the small parallax that tells a slide from a turn. It is not needed while the camera mostly
turns, and it adds little to the soft pictures of a cheap lens, except in a clear slide.
"""

from ringnavd.heading.angles import rotation_angle_deg
from ringnavd.heading.sight import Turn

TURNING_TIMES = 4.0  # the parallax
# In a slide, half size alone can be 0.1° wrong in pair after pair, at an unchanged sigma.
SLIDING_DEG, SLIDING_TIMES = 0.08, 10.0  # a brief pair with more parallax must turn this many times as far
BRIEF_S = 0.09  # slower footage turns so far a frame that no keyframe measures it again
SOFT_SHARE = 0.56  # of what is known of a cell's flow, from the full-size band. Sharp pictures give 0.6 to 0.8
LOOK_AGAIN_PAIRS = 16  # at how soft they are
MIN_SIGMA_DEG = 0.06  # in a surer pair, the half-size band's own bias would show
FOLLOWING = 0.3


class Shortcut:
    def __init__(self) -> None:
        self.is_open = False
        self._fine_share, self._skipped = 1.0, 0

    def follow(self, turn: Turn, elapsed_s: float, fine_share: float | None) -> None:
        """Takes each pair of neighbours. `fine_share` is None if it took the shortcut."""
        if fine_share is None:
            self._skipped += 1
        else:
            self._fine_share, self._skipped = self._fine_share + FOLLOWING * (fine_share - self._fine_share), 0
        soft = self._fine_share < SOFT_SHARE and self._skipped < LOOK_AGAIN_PAIRS
        brief = elapsed_s < BRIEF_S
        if brief and turn.parallax_deg > SLIDING_DEG:
            can_skip = _turns(turn, SLIDING_TIMES)
        else:
            can_skip = soft or (brief and _turns(turn, TURNING_TIMES))
        self.is_open = turn.sigma_deg > MIN_SIGMA_DEG and can_skip


def _turns(turn: Turn, times_the_parallax: float) -> bool:
    return turn.rotation is not None and rotation_angle_deg(turn.rotation) > times_the_parallax * turn.parallax_deg
