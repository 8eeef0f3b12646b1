"""The [links] section of the configuration."""

from typing import Annotated

from pydantic import Field

from ringnavd.common.option_files import Section

DEFAULT_MAX_DRIFT_DEG = 5.0


class LinkSettings(Section):
    """There is no `fake_vehicle` here on purpose: only the command line may say that."""

    crazyflie: str | None = None  # such as radio://0/80/2M/E7E7E7E7E7
    mavlink: str | None = None  # such as /dev/serial0 or udpin:0.0.0.0:14550
    baud: Annotated[int, Field(ge=57600, le=4_000_000)] = 921600  # of a MAVLink serial port
    forward: bool = False  # until then, links only listen
    max_drift_deg: Annotated[float, Field(ge=1, le=20)] = DEFAULT_MAX_DRIFT_DEG  # one sigma, since the last alignment
    cut_off_radio_pilot: bool = False  # allows usb:// and serial://, which take the Crazyflie's one link from the radio
