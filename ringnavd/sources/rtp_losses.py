"""Notices lost RTP packets. FFmpeg tells only its log of them, and H.265's decoder draws over the hole in silence."""

import time
from typing import Self

import av

from ringnavd.sources.address import is_session_file

PROBED_S = 0.2  # long enough to take the packets that FFmpeg read while opening


class RtpLosses:
    """Enter it on the thread that reads the stream, before opening that. Other kinds of stream have no losses."""

    def __init__(self, address: str) -> None:
        self._over_rtp = is_session_file(address) or address.lower().startswith(("rtp:", "rtsp:"))
        self._capture = av.logging.Capture()
        self._first_packet_s: float | None = None
        self._just_missed = False

    def __enter__(self) -> Self:
        self._messages = self._capture.__enter__()
        if self._over_rtp:
            av.logging.set_skip_repeated(False)
            av.logging.set_level(av.logging.WARNING)
        return self

    def __exit__(self, *_: object) -> None:
        av.logging.set_level(None)
        self._capture.__exit__(None, None, None)

    def may_have_hit_packet(self) -> bool:
        """Ask once for each packet. FFmpeg reads ahead, so a loss is in this one or the next."""
        missed_before, now_s = self._just_missed, time.monotonic()
        self._just_missed = any(message.startswith("RTP: missed") for _, _, message in self._messages)
        self._first_packet_s = self._first_packet_s or now_s
        if now_s - self._first_packet_s > PROBED_S:
            self._messages.clear()
        return missed_before or self._just_missed
