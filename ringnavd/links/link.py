"""What both links share: a thread, reconnection, the rule, and the report."""

import importlib.util
import logging
import math
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Self

from ringnavd.daemon.feed import Feed, Level, Reading, Setup
from ringnavd.errors import InputError
from ringnavd.heading.angles import wrap_deg
from ringnavd.links.address import Address
from ringnavd.links.checked import CheckedFolder, optics_name
from ringnavd.links.forwarding.gyro_check import pass_names
from ringnavd.links.forwarding.permission import Permission
from ringnavd.links.forwarding.rule import ForwardingRule, Yaw
from ringnavd.links.forwarding.vehicle import Vehicle
from ringnavd.links.link_status import LinkStatus

RETRY_S = 0.2  # with no back-off, since a vehicle that is back may be flying without yaw
STALE_S = 1.0
STOP_WAIT_S = 4.0
REPORT_EVERY_S = 1.0
KEPT_READINGS = 256  # also while disconnected, so that a vehicle that is back need not wait for tracking to settle

log = logging.getLogger(__name__)


class LinkError(InputError):
    """The vehicle cannot be reached, or has gone. The message says what to check."""


def require_extra(extra: str, library: str, address: Address) -> None:
    if importlib.util.find_spec(library) is None:
        raise InputError(f"{library} is not installed: install ringnavd with its [{extra}] extra")
    if address.device and importlib.util.find_spec("serial") is None:
        raise InputError(f"{address.text} needs pyserial, which is not installed")


class Link(ABC):
    """Runs inside `with`. All that the frame loop does for it is to append to a bounded queue."""

    name: ClassVar[str]

    def __init__(self, address: str, feed: Feed, permission: Permission, data_dir: Path, max_drift_deg: float) -> None:
        self.feed = feed
        self._checked = CheckedFolder(data_dir)
        self.rule = ForwardingRule(permission, self._checked, max_drift_deg)
        self.stopping = threading.Event()
        self._readings: deque[tuple[Reading, Setup]] = deque(maxlen=KEPT_READINGS)
        self._thread = threading.Thread(target=self._run, name=f"{self.name} link", daemon=True)
        self._listening = ExitStack()
        self._status, self._status_s = LinkStatus(self.name, address), -math.inf
        self._reported, self._reported_s = self._status, -math.inf
        self._sent = self.connections = 0
        self._was_armed = False  # when it was last known
        self._sent_yaw_deg: float | None = None

    def __enter__(self) -> Self:
        self._listening.callback(self.feed.on_reading.add(self._queue))
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listening.close()
        self.stopping.set()
        self._thread.join(STOP_WAIT_S)

    def status(self) -> LinkStatus:
        """Safe from any thread."""
        status = self._status
        if status.connected and time.monotonic() - self._status_s > STALE_S:
            status = self._disconnected("the link is not responding: restart ringnavd if this lasts")
        check, setup = self.rule.gyro_check, self.feed.setup
        if check.optics == (optics := optics_name(setup)):
            return replace(status, gyro_checked=check.passed)
        saved = any(name in self._checked for name in pass_names(optics, setup.drift_correction))
        return replace(status, gyro_checked=saved)  # the rule sees no frames while disconnected

    @abstractmethod
    def serve(self) -> None:
        """One connection, from opening to closing. Returns when `stopping` is set, or raises LinkError."""

    def connected(self) -> None:
        self.connections += 1
        self.rule.reconnected()

    def step(self, vehicle: Vehicle, send: Callable[[Yaw], float | None]) -> None:
        """Ask the rule, and act on its answer. `send` returns the yaw that went out, if any did."""
        while self._readings:
            self.rule.see(*self._readings.popleft())
        if vehicle.armed is not None:
            self._was_armed = vehicle.armed
        yaw = self.rule.decide(time.monotonic(), vehicle)
        if yaw and (sent_yaw_deg := send(yaw)) is not None:
            self._sent, self._sent_yaw_deg = self._sent + 1, sent_yaw_deg
        if not self.rule.sending:
            self._sent_yaw_deg = None
        self._publish(self._connected_status(vehicle))

    def _queue(self, reading: Reading) -> None:
        times_s = reading.captured_s, reading.published_s
        bare = Reading(reading.seq, reading.estimate, *times_s, north=reading.north, beliefs=reading.beliefs)
        self._readings.append((bare, self.feed.setup))  # with no picture

    def _run(self) -> None:
        while not self.stopping.is_set():
            try:
                self.serve()
                reason = "stopped"
            except LinkError as error:
                reason = str(error)
            except Exception as error:  # a library's surprise must end one connection, not the link
                reason = f"the link failed ({error!r}): report this, with the log"
                if reason != self._status.reason:
                    log.exception("the %s link failed", self.name)
            self._publish(self._disconnected(reason))
            self.stopping.wait(RETRY_S)

    def _disconnected(self, reason: str) -> LinkStatus:
        last = self._status
        return LinkStatus(
            last.name,
            last.address,
            alarm=self.rule.permission.forward and self._was_armed,
            reason=reason,
            sent=last.sent,
            alignments=last.alignments,
            connections=self.connections,
        )

    def _connected_status(self, vehicle: Vehicle) -> LinkStatus:
        rule, now_s = self.rule, time.monotonic()
        newest, alignment, gyro_check = rule.history.newest, rule.alignment, rule.gyro_check
        heard = newest if newest and now_s - newest.at_s < STALE_S else None
        return LinkStatus(
            self.name,
            self._status.address,
            connected=True,
            sending=rule.sending,
            alarm=rule.permission.forward and self._was_armed and not rule.sending,
            reason=rule.reason,
            armed=vehicle.armed,
            vehicle_yaw_deg=wrap_deg(heard.yaw_deg) if heard else None,
            our_yaw_deg=rule.our_yaw_deg,
            sent_yaw_deg=self._sent_yaw_deg,
            age_s=now_s - newest.at_s if newest else None,
            drift_sigma_deg=alignment.drift_sigma_deg if alignment else None,
            gyro_ratio=gyro_check.ratio,
            sent=self._sent,
            alignments=rule.alignments,
            connections=self.connections,
        )

    def _publish(self, status: LinkStatus) -> None:
        """A start, a stop and arming are reported at once. Other changes wait, so that they cannot flood the log."""
        now_s, last = time.monotonic(), self._reported
        self._status, self._status_s = status, now_s
        urgent = (status.connected, status.sending, status.armed) != (last.connected, last.sending, last.armed)
        if not urgent and (status.reason == last.reason or now_s - self._reported_s < REPORT_EVERY_S):
            return
        self._reported, self._reported_s = status, now_s
        armed = {True: " (armed)", False: " (disarmed)", None: ""}[status.armed]
        trouble = (last.sending and not status.sending) or not status.connected
        level: Level = "warning" if trouble and not self.stopping.is_set() else "info"
        self.feed.report("link", f"{self.name}{armed}: {status.reason}", level)
