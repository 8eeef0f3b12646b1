"""Holds the yaw to a building's axes, modulo a right angle, which needs no view to return to."""

import math
from enum import Enum, auto

from ringnavd.heading.vertical.lines import Lines
from ringnavd.heading.yaw_filter import YawFilter

MIN_LEAD = 6.0  # in the log of the likelihood, over any other bearing
MAX_LEAN_RAD = math.radians(2.5)
FLOOR_DEG = 0.5  # no building is squarer
LENS_LEVER_DEG = 20.0  # how far off the optical axis a lens error moves a bearing
LEAN_LEVER = 2.0  # and how a lean does, through lines that are not far above or below the horizon
GATE_SIGMAS = 3.0
SCATTER_LOOKS, SCATTER_TIMES = 8, 3.0  # most of the error changes too slowly to show from one look to the next
MAX_DRIFT_DEG = 12.0  # with a less certain yaw, the axes of another wing could pass for ours
# Foreshortened ground makes lines that stay ahead of the camera, so axes must be seen to stand still as it turns.
PROOF_LOOKS, PROOF_TURN_DEG = 3, 8.0
MISSES_TO_FORGET = 3


class Hold(Enum):
    NONE = auto()
    TRIAL = auto()  # a bearing has been seen, and is not used yet
    HELD = auto()


class Axes:
    """The filter keeps them like a view: the yaw at which they were first seen, at a known bearing."""

    def __init__(self, yaw: YawFilter, slot: int) -> None:
        self._yaw, self._slot = yaw, slot
        self.hold = Hold.NONE
        self._bearing_deg = self._innovation_deg = self._scatter = 0.0
        self._looks = self._misses = 0

    def observe(self, lines: Lines, yaw_deg: float, novelty: float, lean_rad: float, lens_sigma: float) -> None:
        """`yaw_deg` is the vehicle's in the axes of the lines, whose vertical is wrong by about `lean_rad`."""
        if lean_rad > MAX_LEAN_RAD:
            return
        bearing_deg, sigma_deg, lead = lines.square_axes(lean_rad**2)
        if lead < MIN_LEAD:
            return
        bearing_deg -= yaw_deg
        sigma_deg = math.hypot(sigma_deg, FLOOR_DEG, LENS_LEVER_DEG * lens_sigma, LEAN_LEVER * math.degrees(lean_rad))
        turned_deg = self._yaw.yaw_deg - float(self._yaw.view_yaws_deg[self._slot])
        variance = self._yaw.variance_from(self._slot)
        innovation_deg = math.remainder(self._bearing_deg - bearing_deg - turned_deg, 90)
        # Looks that follow one another share the yaw's error, so their difference shows how good a look is here.
        step_deg, self._innovation_deg = innovation_deg - self._innovation_deg, innovation_deg
        repeated = abs(step_deg) < GATE_SIGMAS * sigma_deg
        if self.hold is Hold.NONE or variance > MAX_DRIFT_DEG**2:
            self._try(bearing_deg, sigma_deg)
        elif abs(innovation_deg) > GATE_SIGMAS * math.sqrt(variance + sigma_deg**2):
            self._misses += 1
            if self.hold is Hold.TRIAL or self._misses == MISSES_TO_FORGET:
                self._try(bearing_deg, sigma_deg)
        elif repeated:
            self._looks, self._misses = self._looks + 1, 0
            self._scatter += (step_deg**2 / 2 - self._scatter) / min(self._looks, SCATTER_LOOKS)
            if self._looks >= PROOF_LOOKS and abs(turned_deg) > PROOF_TURN_DEG:
                self.hold = Hold.HELD
            if self.hold is Hold.HELD:  # a scene that was seen before repeats its error
                sigma_deg = math.sqrt((sigma_deg**2 + SCATTER_TIMES**2 * self._scatter) / novelty)
                self._innovation_deg -= self._yaw.correct(self._slot, 0.0, innovation_deg, sigma_deg)

    def _try(self, bearing_deg: float, sigma_deg: float) -> None:
        self.hold, self._bearing_deg, self._looks, self._misses = Hold.TRIAL, bearing_deg, 1, 0
        self._innovation_deg = 0.0
        self._yaw.remember(self._slot, sigma_deg)
