"""When a vehicle that navigates by GPS, and has no other yaw, may be given our north."""

import math
from enum import Enum, IntEnum, auto

from ringnavd.heading.north import NorthFix
from ringnavd.links.forwarding.vehicle import Vehicle

TAKEN_WITHIN_DEG = 2.0
OFFER_FOR_S = 2.5

NOT_SET = "north is not set: this vehicle navigates by GPS, so set its true heading"
NOT_SET_IN_FLIGHT = "north is not set: land, disarm and set the true heading"
IN_DOUBT = "north is in doubt: our yaw has disagreed with the vehicle, so set the true heading again"
DRIFTED = "north has drifted: set the true heading again"
UNCONFIRMED = "north is not confirmed: it was restored from a place, so check the heading, and confirm it or set it"
NOT_TAKEN = "north is not the autopilot's: set the true heading again"
NEEDS_REBOOT = (
    "north needs an autopilot reboot: it takes a new north only once after booting, "
    "so check our heading and then reboot it"
)


class Plan(Enum):
    OFFER = auto()  # let the vehicle reset its heading to our north, if it will
    FOLLOW = auto()  # it is near our north, so ease it the rest of the way
    CARRY = auto()  # our north is no use now, but the vehicle carries the one that it had from us


class Fed(IntEnum):
    """What the vehicle has had since it booted, from this run or an earlier one."""

    NOTHING = auto()
    SOME_YAW = auto()  # or may have
    NORTH = auto()


class Standing(Enum):
    """What has become of the present setting of north."""

    NEW = auto()
    # The vehicle's yaw did not vouch for it, so a person must. One look settles that, because an unaided yaw drifts,
    # and would agree with any north sooner or later.
    UNVOUCHED = auto()
    GIVEN = auto()
    IN_DOUBT = auto()


class TrueNorth:
    def __init__(self, max_drift_deg: float) -> None:
        self._max_drift_deg = max_drift_deg
        self._fed, self._standing = Fed.NOTHING, Standing.NEW
        self._seen_disarmed = False  # if it never was, we have started in flight, and it took off with a true north
        self._carries = False  # it took off with our north, or is about to
        self._serial: int | None = None
        self._offer_until_s = math.inf

    def is_new(self, north: NorthFix) -> bool:
        """Takes the north of every tracked frame that has one. A new setting starts with a clean record."""
        if north.serial == self._serial:
            return False
        if self._offer_until_s < math.inf:  # it may have taken the last north, though we never saw it do so
            self.was_fed(Fed.SOME_YAW)
        self._serial, self._standing, self._offer_until_s = north.serial, Standing.NEW, math.inf
        return True

    def doubt(self) -> None:
        self._standing = Standing.IN_DOUBT

    def watch(self, vehicle: Vehicle) -> None:
        self._seen_disarmed |= vehicle.armed is False

    def was_fed(self, fed: Fed) -> None:
        self._fed = max(self._fed, fed)

    def rebooted(self) -> None:
        self._fed, self._carries, self._seen_disarmed, self._offer_until_s = Fed.NOTHING, False, True, math.inf
        if self._standing is Standing.GIVEN:
            self._standing = Standing.NEW

    def offered(self, now_s: float, vehicle: Vehicle) -> None:
        if vehicle.starting or self._offer_until_s == math.inf:
            self._offer_until_s = now_s + OFFER_FOR_S

    def sent(self, our_north: bool) -> None:
        self.was_fed(Fed.NORTH if our_north else Fed.SOME_YAW)
        if our_north:
            self._carries, self._standing = True, Standing.GIVEN

    def carried_by(self, vehicle: Vehicle) -> bool:
        return self._carries and vehicle.armed is not False

    def plan(self, now_s: float, vehicle: Vehicle, north: NorthFix | None, apart_deg: float, near: bool) -> Plan | str:
        """Or the reason to send nothing. Our north is `apart_deg` from the vehicle's yaw, and `near` is the gate's."""
        disarmed = vehicle.armed is False
        if disarmed:  # to keep north through the next flight, it must get it again
            self._carries = False
        flaw = self._flaw(north, near) if north else NOT_SET
        if north and not flaw:
            if disarmed and north.confirmed and apart_deg > TAKEN_WITHIN_DEG and self._may_reset(now_s, vehicle):
                return Plan.OFFER
            if near:
                return Plan.FOLLOW
        if disarmed:
            return flaw or (NOT_TAKEN if vehicle.filter.resets_on_request else NEEDS_REBOOT)
        return Plan.CARRY if self.carried_by(vehicle) else NOT_SET_IN_FLIGHT

    def _flaw(self, north: NorthFix, near: bool) -> str | None:
        if not north.sigma_deg <= self._max_drift_deg:
            return DRIFTED
        yaw_is_arbitrary = self._seen_disarmed and self._fed is not Fed.NORTH
        if self._standing is Standing.NEW and (yaw_is_arbitrary or not near):
            self._standing = Standing.UNVOUCHED
        elif self._standing is Standing.GIVEN and not near:
            self._standing = Standing.IN_DOUBT
        if self._standing is Standing.IN_DOUBT:
            return IN_DOUBT
        return UNCONFIRMED if self._standing is Standing.UNVOUCHED and not north.confirmed else None

    def _may_reset(self, now_s: float, vehicle: Vehicle) -> bool:
        untried = self._standing is not Standing.GIVEN and now_s < self._offer_until_s
        return untried and (vehicle.filter.resets_on_request or self._fed is Fed.NOTHING)
