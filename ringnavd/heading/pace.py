"""How fast the vehicle has been turning, and how far it may have turned while the pictures showed nothing."""

import math

from ringnavd.heading.angles import LEVEL, Direction, limited_deg, rotation_angle_deg
from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG
from ringnavd.heading.limits import BLIND_ACCELERATION_DPS2, BLIND_RATE_DPS, REPEAT_S, REPEAT_SHARE, STILL_DEG
from ringnavd.heading.sight import Turn
from ringnavd.heading.views.landmarks import SUDDEN_RATE_DPS

STALL_TILT_RAD, STALL_TIMES = math.radians(1.0), 4.0  # the reported tilt moves this far, and this much further
REPORT_SMOOTHING_S, STALL_WITHIN_S = 0.15, 1.5


class Pace:
    """A picture that stands still may be a stalled video, so only one that moves shows what the vehicle is doing."""

    def __init__(self) -> None:
        self.rate_dps = 0.0
        self.moved_t = 0.0  # when the picture last moved
        self.stalled = False
        self._moving_rate_dps = self._speed_dps = 0.0  # then, about the vertical and about any axis
        self._unrated_deg = 0.0
        self._watch: tuple[float, Direction] | None = None
        self._smooth_report, self._watched_deg = LEVEL, 0.0

    def begin(self, t: float) -> None:
        self.moved_t, self.stalled, self._unrated_deg, self._watch = t, False, 0.0, None

    def is_still(self, motion_deg: float, elapsed_s: float) -> bool:
        return motion_deg < STILL_DEG or (
            motion_deg < REPEAT_SHARE * self._speed_dps * elapsed_s and elapsed_s < REPEAT_S
        )

    def may_have_stalled(self, t: float) -> bool:
        """The picture stopped dead in a turn, as a vehicle seldom does, and had not moved again by this time."""
        return t - self.moved_t > REPEAT_S and abs(self._moving_rate_dps) > BLIND_RATE_DPS

    def watch(self, motion_deg: float, t: float, elapsed_s: float, reported: Direction) -> None:
        """For a still pair, with a reported tilt that is known to follow the camera. Sets `stalled` if that moves."""
        share = min(elapsed_s / REPORT_SMOOTHING_S, 1.0) if self._watch else 1.0
        x, y, z = (old + share * (new - old) for old, new in zip(self._smooth_report, reported, strict=True))
        self._smooth_report = x, y, z
        self._watched_deg += motion_deg
        if self._watch is None or t - self._watch[0] > STALL_WITHIN_S:
            self._watch, self._watched_deg = (t, self._smooth_report), 0.0
        moved_rad = math.dist(self._watch[1], self._smooth_report)
        self.stalled |= moved_rad > max(STALL_TILT_RAD, STALL_TIMES * math.radians(self._watched_deg))

    def follow(self, turn_deg: float, motion_deg: float, t: float, elapsed_s: float) -> None:
        """Takes every tracked pair. A frame that is shown twice keeps the rate, and the next one shares its turn."""
        since_s = t - self.moved_t
        if self.is_still(motion_deg, elapsed_s):
            self._unrated_deg += turn_deg
            if since_s > REPEAT_S:
                self.rate_dps, self._speed_dps, self._unrated_deg = turn_deg / elapsed_s, 0.0, 0.0
            return
        if since_s - elapsed_s <= REPEAT_S or motion_deg > SUDDEN_RATE_DPS * elapsed_s:
            elapsed_s = max(since_s, elapsed_s)
        self.rate_dps = self._moving_rate_dps = (self._unrated_deg + turn_deg) / elapsed_s
        self._speed_dps = motion_deg / elapsed_s
        self.begin(t)

    def likely_rate_dps(self, rate_after_dps: float) -> float:
        """In a gap. A turn that only one side shows has most likely begun or ended close to that side."""
        limit_dps = 2 * min(abs(self.rate_dps), abs(rate_after_dps))
        return limited_deg((self.rate_dps + rate_after_dps) / 2, limit_dps)

    def unseen_deg(self, blind_s: float) -> float:
        """One standard deviation of the turn in this time since the picture last moved."""
        blind_s = min(max(blind_s, 0.0), 60.0)
        rate_dps = abs(self._moving_rate_dps) + BLIND_RATE_DPS + BLIND_ACCELERATION_DPS2 * blind_s / 2
        return min(rate_dps * blind_s, 2 * UNKNOWN_SIGMA_DEG)

    def unseen_tilt_deg(self, blind_s: float) -> float:
        """One standard deviation of the change of tilt in this time."""
        return (self._tilt_rate_dps + BLIND_RATE_DPS) * blind_s

    def tumbling_deg(self, blind_s: float) -> float:
        """How far the tilt would move in this time if a flip has begun. Slower tilting soon turns back."""
        return self._tilt_rate_dps * blind_s if self._tilt_rate_dps > SUDDEN_RATE_DPS else 0.0

    @property
    def _tilt_rate_dps(self) -> float:
        return math.sqrt(max(self._speed_dps**2 - self._moving_rate_dps**2, 0.0))


def motion_deg_of(turn: Turn) -> float:
    """How far the picture moved, for whatever reason."""
    return abs(turn.turn_deg) if turn.rotation is None else max(rotation_angle_deg(turn.rotation), turn.parallax_deg)
