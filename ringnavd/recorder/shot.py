"""As much of a reading as a recording needs."""

from typing import NamedTuple

from ringnavd.common.arrays import Pixels
from ringnavd.heading.beliefs import LensBelief
from ringnavd.heading.estimate import Estimate
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.north import NorthFix
from ringnavd.sources.tilt import Tilt


class Caption(NamedTuple):
    """All but the picture."""

    camera: Camera
    estimate: Estimate
    tilt: Tilt | None
    true_yaw_deg: float | None
    north: NorthFix | None = None
    lens: LensBelief | None = None

    @property
    def camera_in_use(self) -> Camera:
        """With all that had been learned of it, so that a replay starts where the daemon was."""
        return self.lens.picture_camera if self.lens else self.camera


class Shot(NamedTuple):
    picture: Pixels
    caption: Caption
