"""Tells the ground station whether our yaw is on, since the pilot may have to switch to another source."""

import math

from ringnavd.links.mavlink.port import Port

MAV_SEVERITY_WARNING, MAV_SEVERITY_NOTICE = 4, 5
STATUSTEXT_BYTES = 50
REPEAT_S = 5.0


class Announcer:
    """One for each connection. It speaks at once, because a ringnavd that crashed could not say that yaw was off."""

    def __init__(self, port: Port) -> None:
        self._port = port
        self._on: bool | None = None
        self._told_s = -math.inf

    def tell(self, now_s: float, why_off: str | None, armed: bool) -> None:
        on = why_off is None
        if on != self._on or (armed and not on and now_s - self._told_s >= REPEAT_S):
            self._on, self._told_s = on, now_s
            self._send(why_off)

    def leave(self, why: str) -> None:
        if self._on:
            self._send(why)

    def _send(self, why_off: str | None) -> None:
        text = "ringnavd yaw on" if why_off is None else f"ringnavd yaw off: {why_off.partition(':')[0]}"
        ascii_text = text.replace("°", " deg").encode("ascii", "replace")[:STATUSTEXT_BYTES]
        self._port.mav.statustext_send(MAV_SEVERITY_NOTICE if why_off is None else MAV_SEVERITY_WARNING, ascii_text)
