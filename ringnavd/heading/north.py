"""Where north is, once someone has said which way the vehicle faces."""

from ringnavd.heading.angles import limited_deg
from ringnavd.heading.yaw_filter import YawFilter

NORTH_HOLDS_TO_DEG = 30.0
NEGLIGIBLE_DEG = 1.0


class North:
    """The filter keeps the moment of setting like a view, so that a re-lock can tell earlier errors from later."""

    def __init__(self, yaw: YawFilter, slot: int) -> None:
        self._yaw, self._slot = yaw, slot
        self._heading_at_zero_deg = self._owed_deg = 0.0
        self._yaw_when_set_deg: float | None = None
        self._variance_before = 0.0  # the part of the yaw's variance that the heading does not share

    def set(self, heading_deg: float, yaw_deg: float, owed_deg: float) -> None:
        """`owed_deg` is correction that `yaw_deg` has still to receive."""
        self._yaw.remember(self._slot)
        self._owed_deg = owed_deg
        self._heading_at_zero_deg = heading_deg % 360 + yaw_deg
        self._yaw_when_set_deg, self._variance_before = self._yaw.yaw_deg, self._yaw.variance

    def note_correction(self) -> None:
        """What turns out to have been wrong before the heading was set must move the yaw, and not the heading."""
        if self._yaw_when_set_deg is None:
            return
        self._variance_before = self._yaw.variance - float(self._yaw.variances_from_views()[self._slot])
        wrong_deg = float(self._yaw.view_yaws_deg[self._slot]) - self._yaw_when_set_deg
        if abs(wrong_deg) > NEGLIGIBLE_DEG:
            self._owed_deg += wrong_deg
            self._yaw_when_set_deg += wrong_deg

    def follow(self, limit_deg: float) -> None:
        """Keep pace with the corrections to the yaw, which come in by at most this much a frame."""
        if self._owed_deg:
            paid_deg = limited_deg(self._owed_deg, limit_deg)
            self._owed_deg -= paid_deg
            self._heading_at_zero_deg += paid_deg

    def heading_deg(self, yaw_deg: float) -> float:
        return (self._heading_at_zero_deg - yaw_deg) % 360 % 360  # a tiny negative angle first rounds up to 360

    def holds(self, yaw_variance: float) -> bool:
        return self._yaw_when_set_deg is not None and yaw_variance - self._variance_before < NORTH_HOLDS_TO_DEG**2
