"""Checks the addresses that users give, before a library guesses what they mean."""

import re
from dataclasses import dataclass

from ringnavd.common.loopback import is_loopback
from ringnavd.errors import InputError

HOST_AND_PORT = r"(?P<host>[\w.-]{1,253}):(?P<port>\d{1,5})"
CRAZYFLIE_UDP = re.compile(rf"udp://{HOST_AND_PORT}", re.ASCII)
CRAZYFLIE_RADIO = re.compile(r"radio://\w+/\d{1,3}(/(250K|1M|2M)(/[0-9A-Fa-f]{1,10})?)?(\?[\w=&]+)?", re.ASCII)
CRAZYFLIE_WIRED = re.compile(r"usb://\d+|serial://[\w/.-]+", re.ASCII)
MAVLINK_UDP = re.compile(rf"((?P<scheme>udp|udpin|udpout):)?{HOST_AND_PORT}", re.ASCII)
MAVLINK_SERIAL = re.compile(r"(?P<device>/[^,\0]+)(,(?P<baud>[1-9]\d{4,6}))?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Address:
    text: str
    host: str | None = None
    port: int = 0
    listens: bool = False  # we bind the UDP port, and the vehicle speaks first
    device: str | None = None  # a serial port
    baud: int = 0

    @property
    def loopback(self) -> bool:
        return self.host is not None and is_loopback(self.host)


def crazyflie_address(uri: str, cut_off_radio_pilot: bool = False) -> Address:
    if udp := CRAZYFLIE_UDP.fullmatch(uri):
        return Address(uri, udp["host"], _port(udp))
    if CRAZYFLIE_RADIO.fullmatch(uri):
        return Address(uri)
    if not CRAZYFLIE_WIRED.fullmatch(uri):
        raise InputError(f"{uri!r} is not a Crazyflie address: give radio://0/80/2M/E7E7E7E7E7 or udp://HOST:PORT")
    if not cut_off_radio_pilot:
        raise InputError(
            f"connecting to {uri} cuts off anyone who flies this Crazyflie by radio. "
            "If nobody does, set cut_off_radio_pilot = true in the config's [links] section"
        )
    return Address(uri, device="/dev/" + uri.removeprefix("serial://") if uri.startswith("serial") else None)


def mavlink_address(text: str, baud: int) -> Address:
    if udp := MAVLINK_UDP.fullmatch(text):
        return Address(text, udp["host"], _port(udp), listens=udp["scheme"] != "udpout")
    if serial := MAVLINK_SERIAL.fullmatch(text):
        return Address(text, device=serial["device"], baud=int(serial["baud"] or baud))
    raise InputError(
        f"{text!r} is not a MAVLink address: give a port such as /dev/serial0, udpin:HOST:PORT or udpout:HOST:PORT"
    )


def _port(match: re.Match[str]) -> int:
    if not 0 < int(match["port"]) < 65536:
        raise InputError(f"the port in {match.string} must be 1 to 65535")
    return int(match["port"])
