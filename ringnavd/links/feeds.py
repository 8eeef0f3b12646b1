"""Where a pilot's own script gets its yaw: from an estimator of its own, or from a daemon's websocket."""

import logging
import math
import threading
import time
from dataclasses import replace
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

import msgspec

from ringnavd.arrays import Pixels
from ringnavd.errors import InputError
from ringnavd.feed import Event, Feed, Setup
from ringnavd.heading.estimate import Estimate, State
from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.links.clock import ClockMatch
from ringnavd.publisher import Publisher

RETRY_S = 1.0
SILENT_S = 2.0  # the daemon speaks at least twice a second

log = logging.getLogger("ringnavd.links")


def _log(event: Event) -> None:
    log.log(logging.getLevelNamesMapping()[event.level.upper()], "%s", event.message)


class EstimatorFeed(Feed):
    """Say `live=True` only for frames that a camera on this vehicle is taking now."""

    def __init__(self, estimator: HeadingEstimator, *, live: bool) -> None:
        never_forward = "the paper's model never forwards" if estimator.wants_colour else None
        super().__init__(
            Setup(
                "script",
                "script",
                live,
                estimator.model_name,
                estimator.model_sha256,
                estimator.camera,
                mount=estimator.mount,
                never_forward=never_forward,
            )
        )
        self.on_event.add(_log)
        self._estimator, self._publisher = estimator, Publisher(self)

    def update(self, frame: Pixels, captured_s: float) -> Estimate:
        """`captured_s` is `time.monotonic()` when the frame was taken. The vehicle's tilt of that moment is used."""
        if self.setup.live and not -1 < time.monotonic() - captured_s < 3600:
            raise InputError(
                f"{captured_s} is not a recent value of time.monotonic(): stamp each frame with that clock"
            )
        tilt = self.tilt.at(captured_s) if self.setup.live else None
        estimate = self._estimator.update(frame, captured_s, *(tilt or ()))
        self._publisher.publish(estimate, captured_s, tilt=tilt)
        return estimate


class DaemonFeed(Feed):
    """Follows `ws://HOST:PORT/ws` inside `with`, and reconnects. The view-only token will do."""

    def __init__(self, url: str, token: str | None = None) -> None:
        if urlsplit(url).scheme not in ("ws", "wss"):
            raise InputError("the daemon's address must be like ws://drone.local:8360/ws")
        super().__init__(Setup("daemon", "daemon", live=False, model="", never_forward="the daemon has not answered"))
        self.on_event.add(_log)
        self._url, self._headers = url, {"Authorization": f"Bearer {token}"} if token else {}
        self._publisher = Publisher(self)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="daemon feed", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(2 * SILENT_S)

    def _run(self) -> None:
        from websockets.exceptions import WebSocketException
        from websockets.sync.client import connect

        options: dict[str, Any] = {"open_timeout": SILENT_S, "close_timeout": 0.2, "proxy": None}
        while not self._stopping.is_set():
            try:
                with connect(self._url, additional_headers=self._headers, **options) as websocket:
                    relay = Relay(self, self._publisher)
                    while not self._stopping.is_set():
                        text = websocket.recv(SILENT_S)
                        relay.take(text, time.monotonic())
            except (OSError, WebSocketException, ValueError) as error:
                problem = f"the daemon cannot be followed ({str(error) or 'it has gone silent'})"
                self._publisher.publish_blind(self.newest.estimate if self.newest else None, problem)
                self._stopping.wait(RETRY_S)


class Envelope(msgspec.Struct):
    """What we read of any message, besides an estimate's own fields."""

    type: str
    clock_s: float
    setup: Setup | None = None
    seq: Annotated[int, msgspec.Meta(lt=1 << 53)] = 0
    age_ms: float = math.inf
    corrected_deg: float = 0.0


class Relay:
    """Republishes one connection's messages. A slow client misses some, so each covers those before it."""

    def __init__(self, feed: Feed, publisher: Publisher) -> None:
        self._feed, self._publisher = feed, publisher
        self._clock = ClockMatch()
        self._described = False
        self._seq = 0
        self._tracked: tuple[Estimate, float] | None = None  # the last tracking estimate, and its sum of corrections
        publisher.start_epoch()

    def take(self, text: str | bytes, arrived_s: float) -> None:
        """Raises ValueError for what no daemon of ours would send."""
        try:
            message = msgspec.json.decode(text, type=Envelope)
            estimate = msgspec.json.decode(text, type=Estimate) if message.type == "estimate" else None
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise ValueError("its messages are not those of this version of ringnavd") from None
        sent_s = self._clock.local_s(message.clock_s, arrived_s)
        if message.setup:
            self._feed.setup, self._described = message.setup, True
        if estimate and self._described and message.seq > self._seq:
            self._publisher.publish(self._covering(estimate, message), sent_s - message.age_ms / 1000)

    def _covering(self, estimate: Estimate, message: Envelope) -> Estimate:
        frames, self._seq = message.seq - self._seq, message.seq
        if estimate.state != State.TRACKING:
            return estimate
        tracked, self._tracked = self._tracked, (estimate, message.corrected_deg)
        if not tracked or tracked[0].epoch != estimate.epoch:
            return estimate
        correction_deg = message.corrected_deg - tracked[1]
        return replace(
            estimate,
            turn_deg=estimate.yaw_deg - tracked[0].yaw_deg - correction_deg,
            turn_sigma_deg=estimate.turn_sigma_deg * math.sqrt(frames),
            correction_deg=correction_deg,
        )
