"""The yaw that is published: the summed turns on the circle, with the filter's corrections fed in gently."""

import math

from ringnavd.heading.angles import limited_deg, wrap_deg
from ringnavd.heading.circle import Circle
from ringnavd.heading.north import North
from ringnavd.heading.views.view_ring import RELOCK_DEG
from ringnavd.heading.yaw_filter import YawFilter

MAX_PULL_DPS = 6.0
LONGEST_PULL_S = 0.25
PULL_SIGMAS = 2.0  # an unsure pair can be misread faster than that, so as much may be taken back in its frame


class Yaw:
    """An epoch ends here, and nowhere else: at a gap that is given up, or a correction too large to feed in."""

    def __init__(self, view_count: int) -> None:
        self.filter = YawFilter(view_count + 3)
        self.north, self.axes_slots = North(self.filter, slot=view_count), (view_count + 1, view_count + 2)
        self.yaw_deg, self.epoch = 0.0, 0
        self._north_slot = view_count
        self._circle = Circle()
        self._owed_deg = 0.0  # correction that is still to be fed in
        self._breaking = False

    @property
    def variance(self) -> float:
        return self.filter.variance + self._owed_deg**2

    def end_epoch(self) -> None:
        self.epoch += 1
        self._breaking = True

    def set_north(self, heading_deg: float, sigma_deg: float, place: str | None) -> None:
        self.north.set(heading_deg, self.yaw_deg, self._owed_deg, sigma_deg, place)
        self.filter.share_origin[self._north_slot] = False

    def publish(self, turn_deg: float, gained_deg: float, pair_sigma_deg: float, elapsed_s: float) -> float:
        """Add a turn that the filter has had, with what its gain adds. Returns the whole correction."""
        gentle_deg = max(MAX_PULL_DPS * min(elapsed_s, LONGEST_PULL_S), PULL_SIGMAS * pair_sigma_deg)
        limit_deg = math.inf if self._breaking else gentle_deg
        self._owed_deg += self.filter.take_correction_deg()
        if self.filter.take_revised():
            self.north.note_correction()
        if max(abs(self._owed_deg), abs(self.north.owed_deg)) > RELOCK_DEG and not self._breaking:
            self.epoch, limit_deg = self.epoch + 1, math.inf
        self._breaking = False
        self.north.follow(limit_deg)
        paid_deg = limited_deg(self._owed_deg, limit_deg)
        self._owed_deg -= paid_deg
        # The circle is the state. The running yaw only counts its whole turns.
        step_deg = turn_deg + gained_deg + paid_deg
        self._circle.turn(step_deg)
        self.yaw_deg += wrap_deg(self._circle.angle_deg - self.yaw_deg - step_deg) + step_deg
        return gained_deg + paid_deg
