"""A Crazyflie's console to the feed: the deck's stand-in for the frame loop."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any, Self

from ringnavd.daemon.controls import RefusedError
from ringnavd.daemon.feed import Feed, Setup
from ringnavd.daemon.publisher import Publisher
from ringnavd.deck.lines import Announcement
from ringnavd.deck.north import DeckNorth
from ringnavd.deck.receiver import Receiver
from ringnavd.heading.estimate import Estimate
from ringnavd.heading.lens.camera import Camera
from ringnavd.links.crazyflie.connection import Crazyflie

LONGEST_PASS_S = 0.25
SILENT_S = 0.75
FIRST_WAIT_S = 5.0
KEPT_PACKETS = 2000
UNCALIBRATED = "the deck is not calibrated: build its firmware with --camera"
UNANNOUNCED = Setup(
    "deck", "deck", True, "gap8", drift_correction=False, never_forward="the deck has not said that it is calibrated"
)
FAULTS = {
    "camera": "the AI-deck cannot set up its camera: check the camera's ribbon, and power it off and on",
    "memory": "the AI-deck's firmware ran out of memory",
    "cluster": "the AI-deck cannot start its cluster of cores",
}


class DeckLoop:
    """`step` belongs to one thread, and the rest to any."""

    def __init__(self) -> None:
        self.feed = Feed(UNANNOUNCED)
        self.receiver = Receiver()
        self._publisher = Publisher(self.feed)
        self._packets: queue.Queue[tuple[str, float]] = queue.Queue(KEPT_PACKETS)
        self._lock = threading.Lock()
        self._estimate: Estimate | None = None
        self._north = DeckNorth()
        self._reboots = 0
        self._blind_due_s = time.monotonic() + FIRST_WAIT_S

    def listen(self, cf: Crazyflie) -> Callable[[], object]:
        """Returns the function that stops it again."""
        cf.console.receivedChar.add_callback(self.hear)
        return lambda: cf.console.receivedChar.remove_callback(self.hear)

    def hear(self, packet: str) -> None:
        with suppress(queue.Full):  # the receiver counts what is lost
            self._packets.put_nowait((packet, time.monotonic()))

    def __enter__(self) -> Self:
        self._blind_due_s = time.monotonic() + FIRST_WAIT_S
        return self

    def __exit__(self, *_: object) -> None:
        self.feed.report("deck", f"The deck's lines: {self.receiver.counts}.")

    def step(self) -> None:
        """Publishes what the next packet holds. Returns within a quarter of a second."""
        packet, arrived_s = "", 0.0
        with suppress(queue.Empty):
            packet, arrived_s = self._packets.get(timeout=LONGEST_PASS_S)
        with self._lock:
            for estimate, captured_s, missed in self.receiver.take(packet, arrived_s) if packet else ():
                self._notice_changes()
                self._estimate = self._north.applied(estimate)
                self._publisher.publish(self._estimate, captured_s, dropped=missed)
                self._blind_due_s = time.monotonic() + SILENT_S
            self._notice_changes()
            if time.monotonic() >= self._blind_due_s:
                self._publisher.publish_blind(self._estimate, self.problem())
                self._blind_due_s = time.monotonic() + LONGEST_PASS_S

    def set_heading(self, heading_deg: float) -> None:
        with self._lock:
            if not (self.feed.newest and self.feed.newest.fresh):
                raise RefusedError("the heading cannot be set while the deck sends none")
            self._north.set(heading_deg)
            seq = self._publisher.seq
        self.feed.wait(seq, timeout_s=1.0)  # so that whoever asked reads back what they set

    def set_lens(self, camera: Camera, origin: str) -> None:
        raise RefusedError("the lens is part of the deck's firmware: `ringnavd deck build --camera` changes it")

    def status(self) -> dict[str, Any]:
        about = self.receiver.announcement
        return {"firmware": about and about._asdict(), "lines": asdict(self.receiver.counts)}

    def _notice_changes(self) -> None:
        if self.receiver.counts.reboots != self._reboots:
            self._reboots, self._north = self.receiver.counts.reboots, DeckNorth()
            self._estimate = self._estimate and replace(self._estimate, north_set=False)
            self.feed.report("deck", "The deck has rebooted, so its yaw starts again from 0.", "warning")
        about, setup = self.receiver.announcement, UNANNOUNCED
        if about:
            setup = replace(setup, model_sha256=about.build, never_forward=None if about.calibrated else UNCALIBRATED)
        if setup != self.feed.setup:
            self.feed.setup = setup
            if about:
                self.feed.report(
                    "deck", f"The deck runs {described(about)}.", "info" if about.calibrated else "warning"
                )

    def problem(self) -> str:
        about = self.receiver.announcement
        if about and about.fault:
            return FAULTS.get(about.fault, f"the AI-deck reports a fault: {about.fault}")
        if about or self._estimate:
            return "the AI-deck sends no fresh headings: it is out of range, rebooting, or its camera has stopped"
        return "no headings from the AI-deck: is the Crazyflie on, and has `ringnavd deck flash` been run?"


def described(about: Announcement) -> str:
    return f"build {about.build}, " + ("calibrated" if about.calibrated else "not calibrated, so it never forwards")
