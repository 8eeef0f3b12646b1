"""What the estimator says about one frame."""

from dataclasses import dataclass, fields
from enum import StrEnum
from operator import attrgetter

UNKNOWN_SIGMA_DEG = 180.0


class State(StrEnum):
    STARTING = "starting"
    TRACKING = "tracking"
    FROZEN = "frozen"
    DARK = "dark"
    LOST = "lost"
    NO_CAMERA = "no-camera"


@dataclass(frozen=True, slots=True)
class Estimate:
    """Angles are the vehicle's. Only a `tracking` estimate may steer."""

    t: float
    yaw_deg: float  # unwrapped, counter-clockwise seen from above, 0 at the start
    heading_deg: float  # clockwise, 0 to 360
    rate_dps: float
    turn_deg: float  # since the previous usable frame
    turn_sigma_deg: float
    correction_deg: float  # what drift correction added at this frame
    sigma_deg: float  # of yaw_deg; 180 means unknown
    state: State
    epoch: int  # changes whenever yaw is not continuous
    north_set: bool

    def in_epoch(self, epoch: int) -> "Estimate":
        """As `dataclasses.replace` would give it, but quicker. The daemon does this for every frame."""
        values = list(_values(self))
        values[_EPOCH] = epoch
        return Estimate(*values)


_NAMES = [field.name for field in fields(Estimate)]
_values, _EPOCH = attrgetter(*_NAMES), _NAMES.index("epoch")


@dataclass(frozen=True, slots=True)
class RememberedView:
    """One direction that drift correction can recognise."""

    heading_deg: float
    locked_t: float | None  # the time of the last frame that matched it
