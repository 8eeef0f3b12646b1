"""Finds in the pictures a change of camera or mount that the options do not show."""

import math
from dataclasses import replace

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.places.look import Look, Looker, sighted, tilt_sigma_deg
from ringnavd.places.matching.pose import closeness
from ringnavd.places.pausing import Steps

MOVED_MOUNT_DEG = 6.0
ZOOMS = (0.64, 0.82, 1.0, 1.22, 1.56)
BETTER_ZOOMED = 1.08  # it seems another lens if the matches fit this much better at another focal length
VIEWS_A_CHECK = 3
SIGNS_OF_CHANGE = 3  # in a row


class CameraCheck:
    def __init__(self, looker: Looker) -> None:
        self.has_passed = False  # the last time
        self.change: str | None = None  # once it is certain
        self._looker, self._signs = looker, 0
        # Summed over the looks, since in front of a flat wall every focal length fits alike.
        self._fits = np.zeros(len(ZOOMS))

    def check(self, look: Look, reported_up: Floats | None) -> Steps[None]:
        sign = _moved_mount(look, reported_up) or (yield from self._other_lens(look))
        self.has_passed, self._signs = not sign, self._signs + 1 if sign else 0
        self.change = sign if self._signs >= SIGNS_OF_CHANGE else None

    def _other_lens(self, look: Look) -> Steps[str | None]:
        if self._looker.is_on_the_spot(look.fixes[0].pose):
            return None  # a rotation alone nearly fits, which no other lens would allow
        camera, fits = self._looker.camera, np.zeros(len(ZOOMS))
        for index, zoom in enumerate(ZOOMS):
            zoomed = replace(camera, fx=camera.fx * zoom, fy=camera.fy * zoom)
            rays = sighted(look.features, zoomed, look.sight.level_from_camera).rays
            pixel_rad = self._looker.pixel_rad / math.sqrt(zoom)
            for view, pose in look.fixes[:VIEWS_A_CHECK]:
                yield
                fits[index] += closeness(pose, rays, pixel_rad, tilt_sigma_deg(view, look.sight))
        self._fits += fits
        if self._fits.max() <= BETTER_ZOOMED * self._fits[ZOOMS.index(1)]:
            return None
        return f"the lens seems {'narrower' if ZOOMS[self._fits.argmax()] > 1 else 'wider'} than it was"


def _moved_mount(look: Look, reported_up: Floats | None) -> str | None:
    """The pictures say how the camera has tilted since each stored view, and the vehicle should say the same."""
    if reported_up is None:
        return None
    cosines = [
        (pose.rotation @ look.sight.level_from_camera @ reported_up) @ (view.level_from_camera @ view.reported_up)
        for view, pose in look.fixes
        if view.reported_up is not None
    ]
    tilt_deg = math.degrees(math.acos(np.clip(np.median(cosines), -1, 1))) if cosines else 0.0
    return f"the camera seems to have tilted by {tilt_deg:.0f}° on the vehicle" if tilt_deg > MOVED_MOUNT_DEG else None
