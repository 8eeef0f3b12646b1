"""Where north is, once someone has said which way the vehicle faces."""

import itertools
import math
from typing import NamedTuple

from ringnavd.heading.angles import limited_deg
from ringnavd.heading.yaw_filter import YawFilter

NORTH_HOLDS_TO_DEG = 30.0
NEGLIGIBLE_DEG = 1.0

_serials = itertools.count(1)


class NorthFix(NamedTuple):
    """One setting of the heading. It travels with each reading, so that no consumer can pair it with another."""

    serial: int  # differs for every setting or restoring in this process
    place: str | None  # where it was restored from, or None if a person set it
    confirmed: bool  # a person set it, or has agreed with it
    sigma_deg: float  # of the heading now


class North:
    """The filter keeps the moment of setting like a view, so that a re-lock can tell earlier errors from later."""

    def __init__(self, yaw: YawFilter, slot: int) -> None:
        self._yaw, self._slot = yaw, slot
        self._heading_at_zero_deg = self.owed_deg = 0.0
        self._yaw_when_set_deg: float | None = None
        self._setting: NorthFix | None = None

    def set(
        self, heading_deg: float, yaw_deg: float, owed_deg: float, sigma_deg: float = 0.0, place: str | None = None
    ) -> None:
        """`owed_deg` is correction that `yaw_deg` has still to receive."""
        self._setting = NorthFix(next(_serials), place, place is None, sigma_deg)
        self._yaw.remember(self._slot)
        self.owed_deg = owed_deg
        self._heading_at_zero_deg = heading_deg % 360 + yaw_deg
        self._yaw_when_set_deg = self._yaw.yaw_deg

    def confirm(self) -> None:
        self._setting = self._setting and self._setting._replace(confirmed=True)

    def note_correction(self) -> None:
        """What turns out to have been wrong before the heading was set must move the yaw, and not the heading."""
        if self._yaw_when_set_deg is None:
            return
        wrong_deg = float(self._yaw.view_yaws_deg[self._slot]) - self._yaw_when_set_deg
        if abs(wrong_deg) > NEGLIGIBLE_DEG:
            self.owed_deg += wrong_deg
            self._yaw_when_set_deg += wrong_deg

    def follow(self, limit_deg: float) -> None:
        """Keep pace with the corrections to the yaw, which come in by at most this much a frame."""
        if self.owed_deg:
            paid_deg = limited_deg(self.owed_deg, limit_deg)
            self.owed_deg -= paid_deg
            self._heading_at_zero_deg += paid_deg

    def heading_deg(self, yaw_deg: float) -> float:
        return (self._heading_at_zero_deg - yaw_deg) % 360 % 360  # a tiny negative angle first rounds up to 360

    def fix(self, yaw_variance: float) -> NorthFix | None:
        """None until the heading is set, and while it has become too uncertain."""
        if (setting := self._setting) is None:
            return None
        # Not the growth of the yaw's variance: turning back lowers that, and adds to the heading's error.
        variance = self._yaw.variance_from(self._slot) + max(yaw_variance - self._yaw.variance, 0.0)
        sigma_deg = math.sqrt(setting.sigma_deg**2 + variance)
        return NorthFix(*setting[:-1], sigma_deg) if sigma_deg < NORTH_HOLDS_TO_DEG else None
