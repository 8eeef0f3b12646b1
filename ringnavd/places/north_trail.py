"""How far the settings of the heading have turned north from that of each survey."""

from collections.abc import Sequence

from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.estimate import Estimate
from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.heading.north import NorthFix
from ringnavd.places.survey import PlaceView

MAX_OFFSET_DEG = 2.0  # a heading that is set within this of a survey's north keeps its views


class NorthTrail:
    """It outlasts the choice of another place. A survey is known by its first view, which stays whatever its name."""

    def __init__(self) -> None:
        self.serial: int | None = None  # of the last north, even if that has lapsed
        self._at_zero: tuple[HeadingEstimator, float] | None = None  # the heading at yaw 0, in the last frame
        self._offsets_deg: dict[tuple[int, float], float] = {}

    @property
    def has_ties(self) -> bool:
        return bool(self._offsets_deg)

    def follow(self, estimator: HeadingEstimator, estimate: Estimate, north: NorthFix) -> None:
        at_zero_deg, before = estimate.heading_deg + estimate.yaw_deg, self._at_zero
        if north.serial != self.serial:
            if before and before[0] is estimator:
                turn_deg = at_zero_deg - before[1]
                self._offsets_deg = {key: wrap_deg(deg + turn_deg) for key, deg in self._offsets_deg.items()}
            else:
                self._offsets_deg = {}
        self.serial, self._at_zero = north.serial, (estimator, at_zero_deg)

    def lapse(self) -> None:
        """The same north may come back, but a new one cannot be compared with it."""
        self._at_zero = None

    def tie(self, views: Sequence[PlaceView], offset_deg: float) -> None:
        """A heading now is this much more than these views would have it."""
        self._offsets_deg[_key(views[0])] = offset_deg

    def offset_deg(self, views: Sequence[PlaceView]) -> float | None:
        """None unless their north is known to be the present one, or nearly."""
        offset_deg = self._offsets_deg.get(_key(views[0])) if views else None
        return offset_deg if offset_deg is not None and abs(offset_deg) <= MAX_OFFSET_DEG else None


def _key(view: PlaceView) -> tuple[int, float]:
    return view.checksum, round(view.heading_deg, 3)  # as it comes back from the disk
