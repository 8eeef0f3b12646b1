"""What a model is given for each frame, and what it says about a pair."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ringnavd.common.arrays import Floats
from ringnavd.heading.tracking.picture import Picture


@dataclass(slots=True)
class Sight:
    t: float
    picture: Picture
    level_from_camera: Floats  # the vehicle's tilt and the camera's mount, without the vehicle's yaw
    tilt_known: bool
    prepared: Any = None  # whatever else the model keeps of the frame
    lean_sigma_rad: float = 0.0  # of the vertical in `level_from_camera`, where the pictures gave it


class Turn(NamedTuple):
    turn_deg: float
    sigma_deg: float
    confidence: float  # the chance that the two frames really match
    parallax_deg: float = 0.0  # about how much of the picture's motion no rotation explains
    # A point's ray in the later camera's axes is along rotation @ earlier_ray + inverse_depth * translation, with an
    # inverse depth of 0 or more. The translation has unit length. The paper's model gives neither.
    rotation: Floats | None = None
    translation: Floats | None = None

    @property
    def ahead_deg(self) -> float:
        """The part of the parallax that comes from moving along the optical axis."""
        assert self.translation is not None
        return abs(self.translation.item(2)) * self.parallax_deg


NO_MATCH = Turn(0.0, 180.0, 0.0)
