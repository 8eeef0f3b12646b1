"""Each autopilot's own rules: which of its settings make it safe to send a yaw that comes with no position."""

import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ringnavd.links.forwarding.vehicle import ARDUPILOT, PX4, Filter
from ringnavd.links.mavlink.port import Message

MAV_PARAM_TYPE_REAL32 = 9

EXTERNAL_NAV, GPS = 6, 3  # values of ArduPilot's EK3_SRC parameters
SOURCE_SETS = ("EK3_SRC1_", "EK3_SRC2_", "EK3_SRC3_")
POSITION_SOURCES = ("POSXY", "POSZ", "VELXY", "VELZ")

EV_YAW_ONLY = 8  # PX4's EKF2_EV_CTRL
MAG_NONE = 5  # EKF2_MAG_TYPE
GPS_HEADING = 8  # a bit of EKF2_GPS_CTRL


@dataclass(frozen=True, slots=True)
class Verdict:
    refusal: str | None = None
    needs_north: bool = False


@dataclass(frozen=True, slots=True)
class Autopilot:
    filter: Filter
    judge: Callable[[Mapping[str, float]], Verdict]
    parameters: tuple[str, ...] = ()
    newer_parameters: tuple[str, ...] = ()  # older firmware lacks these
    gyro_name: str = "RAW_IMU"  # a message whose rates are free of the bias that the autopilot has learnt
    gyro_id: int = 27
    packs_integers: bool = False  # it puts an integer's bytes in PARAM_VALUE's float, and does not convert it

    def value(self, message: Message) -> float:
        if not self.packs_integers or message.param_type == MAV_PARAM_TYPE_REAL32:
            return float(message.param_value)
        # From the wire, because as a float a small integer is a denormal, which a process may be flushing to zero.
        packet = message.get_msgbuf()
        return float(struct.unpack_from("<i", packet, 10 if packet[0] == 0xFD else 6)[0])


def judge_ardupilot(values: Mapping[str, float]) -> Verdict:
    for name in (prefix + source for prefix in SOURCE_SETS for source in POSITION_SOURCES):
        if values[name] == EXTERNAL_NAV:
            return Verdict(f"{name} is 6: our zeros would be fused as its position, so choose another source")
    if values["AHRS_EKF_TYPE"] != 3:
        return Verdict("AHRS_EKF_TYPE is not 3: set it, since only EKF3 can take our yaw and leave our position")
    if values["VISO_TYPE"] != 1:
        return Verdict("VISO_TYPE is not 1: set it and reboot, since the other types ignore or realign our yaw")
    if values.get("VISO_QUAL_MIN", 0) > 0:
        return Verdict("VISO_QUAL_MIN is above 0: set it to 0, since our message has no quality and would be dropped")
    ours = [prefix for prefix in SOURCE_SETS if values[prefix + "YAW"] == EXTERNAL_NAV]
    if not ours:
        return Verdict("EK3_SRC1_YAW is not 6: set it, since no source set would use our yaw")
    # A source set has one yaw source, and a switch can select any of them from the start.
    return Verdict(needs_north=any(GPS in (values[prefix + "POSXY"], values[prefix + "VELXY"]) for prefix in ours))


def judge_px4(values: Mapping[str, float]) -> Verdict:
    control, gps_control = values["EKF2_EV_CTRL"], int(values["EKF2_GPS_CTRL"]) if values["SYS_HAS_GPS"] else 0
    if control % EV_YAW_ONLY:
        return Verdict(f"EKF2_EV_CTRL is {control:g}: our zeros would be fused as its position, so set it to 8")
    if control != EV_YAW_ONLY:
        return Verdict("EKF2_EV_CTRL is not 8: set it, since PX4 would not use our yaw")
    if values["EKF2_EV_QMIN"]:
        return Verdict("EKF2_EV_QMIN is not 0: set it, since our message has no quality and would be dropped")
    finds_north = bool(values["SYS_HAS_MAG"] and values["EKF2_MAG_TYPE"] != MAG_NONE) or bool(gps_control & GPS_HEADING)
    return Verdict(needs_north=bool(gps_control) and not finds_north)


def judge_unknown(_values: Mapping[str, float]) -> Verdict:
    return Verdict("this autopilot is neither ArduPilot nor PX4: use one of those")


AUTOPILOTS = {  # by MAV_AUTOPILOT
    3: Autopilot(
        ARDUPILOT,
        judge_ardupilot,
        (
            "AHRS_EKF_TYPE",
            "VISO_TYPE",
            *(prefix + source for prefix in SOURCE_SETS for source in (*POSITION_SOURCES, "YAW")),
        ),
        newer_parameters=("VISO_QUAL_MIN",),
    ),
    12: Autopilot(
        PX4,
        judge_px4,
        ("EKF2_EV_CTRL", "EKF2_EV_QMIN", "EKF2_GPS_CTRL", "EKF2_MAG_TYPE", "SYS_HAS_GPS", "SYS_HAS_MAG"),
        gyro_name="SCALED_IMU",  # its HIGHRES_IMU has the learnt bias taken off
        gyro_id=26,
        packs_integers=True,
    ),
}
UNKNOWN_AUTOPILOT = Autopilot(ARDUPILOT, judge_unknown)
