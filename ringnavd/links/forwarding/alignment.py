"""Carries our yaw into the vehicle's reference, so that the vehicle never sees a jump. Each holds within one epoch."""

import math
from abc import ABC, abstractmethod
from enum import Enum, auto
from typing import ClassVar

from ringnavd.daemon.feed import Reading
from ringnavd.heading.angles import limited_deg, wrap_deg
from ringnavd.heading.estimate import Estimate
from ringnavd.links.forwarding.drift import Drift

ALIGNMENT_SIGMA_DEG = 1.0  # from timing, or from pointing the vehicle by hand
EASE_DPS = 2.0
SPLIT_EVERY_S, SPLIT_AT_LAST_S = 1.0, 3.0
ARRIVING_DEG = 0.04  # a frame


class Reference(Enum):
    VEHICLE = auto()  # the vehicle's own yaw at one moment
    NORTH = auto()  # our heading


class Alignment(ABC):
    reference: ClassVar[Reference]

    def __init__(self, estimate: Estimate) -> None:
        self.in_use = False  # the vehicle has been sent yaw under it; until then it is only shown
        self.provisional = False  # it was made while the vehicle did not hold its own yaw
        self.held_back_deg = 0.0  # what the vehicle has still to be eased through
        self._estimate = estimate

    @property
    @abstractmethod
    def target_deg(self) -> float:
        """Our yaw in this reference."""

    @property
    @abstractmethod
    def drift_sigma_deg(self) -> float: ...

    @property
    def yaw_deg(self) -> float:
        """The yaw to send."""
        return wrap_deg(self.target_deg - self.held_back_deg)

    @property
    def sigma_deg(self) -> float:
        return math.hypot(ALIGNMENT_SIGMA_DEG, self.drift_sigma_deg, self.held_back_deg)

    def resume_from(self, yaw_deg: float) -> None:
        """Keep the reference, but start where the vehicle is."""
        self.held_back_deg = wrap_deg(self.target_deg - yaw_deg)

    def follow(self, reading: Reading) -> None:
        """Takes every tracked frame, in order."""
        step_s, self._estimate = reading.estimate.t - self._estimate.t, reading.estimate
        self.held_back_deg -= limited_deg(self.held_back_deg, EASE_DPS * step_s)


class NorthAlignment(Alignment):
    """Holds for one setting of north. Every correction of the heading is the vehicle's too, and is eased in."""

    reference = Reference.NORTH

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading.estimate)
        self._north = reading.north

    @property
    def target_deg(self) -> float:
        return -self._estimate.heading_deg

    @property
    def drift_sigma_deg(self) -> float:
        return self._north.sigma_deg if self._north else math.inf

    def follow(self, reading: Reading) -> None:
        uncorrected_deg, self._north = self.target_deg + reading.estimate.turn_deg, reading.north
        super().follow(reading)
        self.held_back_deg += wrap_deg(self.target_deg - uncorrected_deg)


class VehicleAlignment(Alignment):
    """Starts at `yaw_deg` on the frame of `estimate`.

    The vehicle never had the error made before then, so a correction of that error must not turn it. Corrections are
    therefore kept from it at first, and split about once a second, when `sigma_deg` shows what they mended.
    """

    reference = Reference.VEHICLE

    def __init__(self, estimate: Estimate, yaw_deg: float, epoch_variance: float, inherited_sigma_deg: float) -> None:
        """`epoch_variance` is our drift in this epoch so far. `inherited_sigma_deg` is how wrong `yaw_deg` may be."""
        super().__init__(estimate)
        self._offset_deg = yaw_deg - estimate.yaw_deg
        self._drift = Drift(estimate)
        self._epoch_variance, self._inherited_sigma_deg = epoch_variance, inherited_sigma_deg
        self._unsplit_deg, self._split_t = 0.0, estimate.t
        self._uncorrected_variance = 0.0  # the drift before the unsplit corrections began

    @property
    def target_deg(self) -> float:
        return self._estimate.yaw_deg + self._offset_deg - self._unsplit_deg

    @property
    def drift_sigma_deg(self) -> float:
        return self._drift.sigma_deg

    @property
    def sigma_deg(self) -> float:
        return math.hypot(super().sigma_deg, self._inherited_sigma_deg)

    def follow(self, reading: Reading) -> None:
        super().follow(reading)
        estimate = reading.estimate
        if not self._unsplit_deg:
            self._uncorrected_variance = self._drift.variance
        self._drift.follow(estimate)
        self._unsplit_deg += estimate.correction_deg
        # The estimator spreads a correction over several frames, and `sigma_deg` settles only after the last.
        still_arriving = abs(estimate.correction_deg) > ARRIVING_DEG
        if estimate.t - self._split_t >= (SPLIT_AT_LAST_S if still_arriving else SPLIT_EVERY_S):
            later_deg = self._later_part_deg()
            self._offset_deg -= self._unsplit_deg - later_deg
            self.held_back_deg += later_deg
            self._unsplit_deg, self._split_t = 0.0, estimate.t

    def _later_part_deg(self) -> float:
        """How much of the unsplit correction mends error made since the alignment."""
        later = max(self._uncorrected_variance, self._drift.variance)
        if (earlier := self._drift.take_mended_variance()) is None:
            earlier = self._epoch_variance
        later_deg = self._unsplit_deg * later / (later + earlier) if earlier else self._unsplit_deg
        return limited_deg(later_deg, ALIGNMENT_SIGMA_DEG + 3 * math.sqrt(later))
