"""A Crazyflie's console to the feed: the loop for an AI-deck, which estimates on board."""

import queue
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from typing import Any, Self

from ringnavd.daemon.controls import RefusedError
from ringnavd.daemon.feed import Feed, Setup
from ringnavd.daemon.loop import LONGEST_PASS_S, Loop
from ringnavd.daemon.publisher import Publisher
from ringnavd.deck.console_lines import Announcement
from ringnavd.deck.receiver import Receiver, Sample
from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG, Estimate, State
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.north import North
from ringnavd.heading.yaw_filter import YawFilter
from ringnavd.links.configured import Links
from ringnavd.links.crazyflie.connection import Crazyflie

SILENT_S = 0.75
FIRST_WAIT_S = 5.0
KEPT_PACKETS = 2000
UNCALIBRATED = "the deck is not calibrated: build its firmware with --camera"
UNANNOUNCED = Setup(
    "deck",
    "deck",
    True,
    "gap8",
    drift_correction=False,
    never_forward="the deck has not said that it is calibrated: wait for it, or run `ringnavd deck flash`",
)
FAULTS = {
    "camera": "the AI-deck's camera does not answer: check its ribbon, and power the Crazyflie off and on",
    "memory": "the AI-deck's firmware ran out of memory",
    "cluster": "the AI-deck cannot start its cluster of cores",
}


class DeckLoop(Loop):
    """`cf` is a script's open connection. Without one, it hears the daemon's own link."""

    def __init__(self, cf: Crazyflie = None) -> None:
        super().__init__(Feed(UNANNOUNCED))
        self.receiver = Receiver()
        self._cf, self._listening = cf, ExitStack()
        self._publisher = Publisher(self.feed)
        self._packets: queue.Queue[tuple[str, float]] = queue.Queue(KEPT_PACKETS)
        self._estimate: Estimate | None = None
        self._reboots = 0
        self._blind_due_s = time.monotonic() + FIRST_WAIT_S
        self._forget_north()

    def use_links(self, links: Links) -> None:
        if links.crazyflie and not self._cf:
            links.crazyflie.before_open.add(self.listen)

    def listen(self, cf: Crazyflie) -> Callable[[], object]:
        """Returns the function that stops it again."""
        cf.console.receivedChar.add_callback(self.hear)
        return lambda: cf.console.receivedChar.remove_callback(self.hear)

    def hear(self, packet: str) -> None:
        with suppress(queue.Full):  # the receiver counts what is lost
            self._packets.put_nowait((packet, time.monotonic()))

    def __enter__(self) -> Self:
        self._blind_due_s = time.monotonic() + FIRST_WAIT_S
        if self._cf:
            self._listening.callback(self.listen(self._cf))
        return self

    def __exit__(self, *_: object) -> None:
        self._listening.close()
        self.feed.report("deck", f"The deck's lines: {self.receiver.counts}.")

    def step(self) -> None:
        with suppress(queue.Empty):
            self.take(*self._packets.get(timeout=LONGEST_PASS_S))
        if time.monotonic() >= self._blind_due_s:
            with self._lock:
                self._publisher.publish_blind(self._estimate, self.problem())
            self._blind_due_s = time.monotonic() + LONGEST_PASS_S

    def take(self, packet: str, arrived_s: float) -> None:
        """Publishes what the packet holds."""
        with self._lock:
            for sample in self.receiver.take(packet, arrived_s):
                self._notice_changes()
                self._publish(sample)
                self._blind_due_s = time.monotonic() + SILENT_S
            self._notice_changes()

    def set_lens(self, camera: Camera, origin: str) -> None:
        raise RefusedError("the lens is part of the deck's firmware: `ringnavd deck build --camera` changes it")

    def deck_status(self) -> dict[str, Any]:
        about = self.receiver.announcement
        return {"firmware": about and about._asdict(), "lines": asdict(self.receiver.counts)}

    def _set_north(self, heading_deg: float) -> None:
        if self._estimate is None or self._estimate.state is not State.TRACKING:
            raise RefusedError("the deck has just rebooted: set the heading again")
        self._north.set(heading_deg, self._estimate.yaw_deg, owed_deg=0.0)

    def _forget_north(self) -> None:
        """The deck knows only yaw, and its sigma is coarse and stops at 180, so its errors are summed anew here."""
        self._filter = YawFilter(view_count=1)
        self._north = North(self._filter, slot=0)

    def _publish(self, sample: Sample) -> None:
        if sample.new_stream:
            self._publisher.start_epoch()
        estimate, last = sample.estimate, self._estimate or sample.estimate
        if not self._publisher.continues(estimate):  # with no remembered views, nothing will measure what was missed
            self._filter.doubt(UNKNOWN_SIGMA_DEG)
        self._filter.advance(estimate.turn_deg, estimate.turn_sigma_deg, max(estimate.t - last.t, 0.0))
        blind_variance = 0.0 if estimate.state is State.TRACKING else estimate.sigma_deg**2
        north = self._north.fix(self._filter.variance + blind_variance)
        self._estimate = replace(estimate, heading_deg=self._north.heading_deg(estimate.yaw_deg), north_set=bool(north))
        self._publisher.publish(self._estimate, sample.captured_s, north, dropped=sample.missed)

    def _notice_changes(self) -> None:
        if self.receiver.counts.reboots != self._reboots:
            self._reboots = self.receiver.counts.reboots
            self._estimate = self._estimate and replace(self._estimate, state=State.STARTING)
            self._forget_north()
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
