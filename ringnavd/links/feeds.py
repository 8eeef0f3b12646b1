"""Where a pilot's own script gets its yaw: from an estimator of its own, or from a daemon's websocket."""

import logging
import re
import threading
import time
from http import HTTPStatus
from typing import Any, Self

from websockets.exceptions import InvalidStatus, InvalidURI, WebSocketException
from websockets.sync.client import connect
from websockets.uri import parse_uri

from ringnavd.common.arrays import Pixels
from ringnavd.daemon.feed import Event, Feed, Setup
from ringnavd.daemon.frame_step import FrameStep, setup_of
from ringnavd.daemon.publisher import Publisher
from ringnavd.errors import InputError
from ringnavd.heading.estimate import Estimate
from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.links.relay import Relay

RETRY_S = 1.0
SILENT_S = 2.0  # the daemon speaks at least twice a second

log = logging.getLogger("ringnavd.links")


def _log(event: Event) -> None:
    log.log(logging.getLevelNamesMapping()[event.level.upper()], "%s", event.message)


def _cause(error: Exception) -> str:
    if isinstance(error, InvalidStatus) and error.response.status_code == HTTPStatus.UNAUTHORIZED:
        return "it needs its token, which `sudo ringnavd status --view-only` shows on the drone"
    return str(error) or "it has gone silent"


class EstimatorFeed(Feed):
    """Say `live=True` only for frames that a camera on this vehicle is taking now."""

    def __init__(self, estimator: HeadingEstimator, *, live: bool) -> None:
        super().__init__(setup_of(estimator, "script", "script", live))
        self.on_event.add(_log)
        self._step = FrameStep(self, estimator)

    def update(self, frame: Pixels, captured_s: float) -> Estimate:
        """`captured_s` is `time.monotonic()` when the frame was taken. The vehicle's tilt of that moment is used."""
        if self.setup.live and not -1 < time.monotonic() - captured_s < 3600:
            raise InputError(
                f"{captured_s} is not a recent value of time.monotonic(): stamp each frame with that clock"
            )
        return self._step.take(frame, captured_s, captured_s)


class DaemonFeed(Feed):
    """Follows `ws://HOST:PORT/ws` inside `with`, and reconnects. The view-only token will do."""

    def __init__(self, url: str, token: str | None = None) -> None:
        # Checked here, because the library's complaints would quote the token in the log.
        try:
            parse_uri(url)
        except (InvalidURI, ValueError):
            raise InputError(
                "the daemon's address must be like ws://drone.local:8360/ws, with no token in it"
            ) from None
        token = (token or "").strip()
        if not re.fullmatch(r"[\w-]*", token, re.ASCII):
            raise InputError("that is not a token: give only what follows `token=` in the sign-in link")
        super().__init__(
            Setup(
                "daemon",
                "daemon",
                live=False,
                model="",
                never_forward="the daemon has not answered, so check that it is running",
            )
        )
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
        options: dict[str, Any] = {"open_timeout": SILENT_S, "close_timeout": 0.2, "proxy": None}
        while not self._stopping.is_set():
            try:
                with connect(self._url, additional_headers=self._headers, **options) as websocket:
                    relay = Relay(self, self._publisher)
                    while not self._stopping.is_set():
                        text = websocket.recv(SILENT_S)
                        relay.take(text, time.monotonic())
            except (OSError, WebSocketException, ValueError) as error:
                problem = f"the daemon cannot be followed ({_cause(error)}): check it, and its address and token"
                self._publisher.publish_blind(self.newest.estimate if self.newest else None, problem)
                self._stopping.wait(RETRY_S)
