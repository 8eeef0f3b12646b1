"""Finds in the pictures a change of camera or mount that the options do not show."""

import math

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.places.look import Look

MOVED_MOUNT_DEG = 6.0
OTHER_LENS = 0.06  # the share by which its focal length differs
# A fit can end at the wrong focal length and seem sure of it, so no one look decides.
LOOKS_TO_PASS, SIGN_COSTS, CERTAIN_AT = 2, 2, -5


class CameraCheck:
    def __init__(self) -> None:
        self.has_passed = False  # by the last look and those before it
        self.change: str | None = None  # once it is certain
        self._trust = 0

    def check(self, look: Look, reported_up: Floats | None) -> bool:
        """Whether this look shows the same camera."""
        sign = _sign_of_change(look, reported_up)
        # In front of a flat wall every focal length fits, so a look may show neither the same lens nor another.
        same = not sign and abs(look.zoom) + look.zoom_sigma < OTHER_LENS
        self._trust = self._trust - SIGN_COSTS if sign else min(self._trust + same, LOOKS_TO_PASS)
        self.has_passed = same and self._trust == LOOKS_TO_PASS
        self.change = sign if self._trust <= CERTAIN_AT else None
        return same


def _sign_of_change(look: Look, reported_up: Floats | None) -> str | None:
    if abs(look.zoom) - 3 * look.zoom_sigma > OTHER_LENS:
        return f"the lens seems {'narrower' if look.zoom > 0 else 'wider'} than it was"
    if reported_up is None:
        return None
    # The pictures say how the camera has tilted since each stored view, and the vehicle should say the same.
    cosines = [
        (pose.rotation @ look.level_from_camera @ reported_up) @ (view.level_from_camera @ view.reported_up)
        for view, pose in look.fixes
        if view.reported_up is not None
    ]
    tilt_deg = math.degrees(math.acos(np.clip(np.median(cosines), -1, 1))) if cosines else 0.0
    return f"the camera seems to have tilted by {tilt_deg:.0f}° on the vehicle" if tilt_deg > MOVED_MOUNT_DEG else None
