"""What a link says about itself."""

from dataclasses import asdict, dataclass
from typing import Any

HEADINGS = ("vehicle_heading_deg", "our_heading_deg", "sent_heading_deg")


@dataclass(frozen=True, slots=True)
class LinkStatus:
    """What is not known now is None. Angles count from the vehicle's own zero.

    Yaws are counter-clockwise, -180 to 180. Headings, which are what people are shown, are clockwise, 0 to 360.
    """

    name: str  # crazyflie or mavlink
    address: str
    connected: bool = False
    sending: bool = False
    alarm: bool = False  # it is meant to forward and does not, and the vehicle was armed when last heard
    reason: str = "connecting: wait for the vehicle to answer"  # "sending", or why not and what to do next
    armed: bool | None = None
    vehicle_yaw_deg: float | None = None
    our_yaw_deg: float | None = None  # aligned to the vehicle's, and also there while the link only listens
    sent_yaw_deg: float | None = None
    age_s: float | None = None  # of the vehicle's newest attitude
    drift_sigma_deg: float | None = None  # uncertainty gained since the last alignment
    gyro_checked: bool = False  # a turn has agreed with the vehicle's gyro, for this lens and mount
    gyro_ratio: float | None = None  # our turn over the gyro's, in the last turn of 90°
    sent: int = 0
    alignments: int = 0
    connections: int = 0

    @property
    def vehicle_heading_deg(self) -> float | None:
        return _compass_deg(self.vehicle_yaw_deg)

    @property
    def our_heading_deg(self) -> float | None:
        return _compass_deg(self.our_yaw_deg)

    @property
    def sent_heading_deg(self) -> float | None:
        return _compass_deg(self.sent_yaw_deg)

    @property
    def locked(self) -> str | None:
        """Why the heading and the lens must not be changed now, if they must not."""
        if self.armed is None:
            return f"the {self.name} link cannot tell whether its vehicle is armed ({self.reason})"
        return f"the vehicle on the {self.name} link is armed" if self.armed else None

    def as_json(self) -> dict[str, Any]:
        headings = {name: getattr(self, name) for name in HEADINGS}
        fields = asdict(self) | headings
        return {name: round(value, 3) if isinstance(value, float) else value for name, value in fields.items()}


def _compass_deg(yaw_deg: float | None) -> float | None:
    return None if yaw_deg is None else round(-yaw_deg, 3) % 360
