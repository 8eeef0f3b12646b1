"""What the daemon asks of the loop that fills its feed, whether the headings come from a camera or an AI-deck."""

import threading
from abc import ABC, abstractmethod
from typing import Any, Self

from ringnavd.calibration.in_daemon import LiveCalibration
from ringnavd.daemon.controls import Controls, RefusedError
from ringnavd.daemon.feed import Feed, Reading
from ringnavd.daemon.trail import Trail
from ringnavd.heading.estimate import State
from ringnavd.heading.lens.camera import Camera
from ringnavd.links.configured import Links
from ringnavd.places.keeper import PlaceKeeper

LONGEST_PASS_S = 0.25
NEXT_READING_S = 4.0  # a camera that is slower than this is reported missing, which is a reading too


class Loop(ABC):
    """Runs inside `with`. `step` belongs to one thread, and the rest to any."""

    def __init__(self, feed: Feed) -> None:
        self.feed = feed
        self.places: PlaceKeeper | None = None  # None where there are no pictures to remember
        self._lock = threading.Lock()  # held while a reading is made and published
        self._trail = Trail()
        feed.on_reading.add(self._trail.add)

    @abstractmethod
    def __enter__(self) -> Self: ...

    @abstractmethod
    def __exit__(self, *_: object) -> None: ...

    @abstractmethod
    def step(self) -> None:
        """Publish what is due, if anything. Returns within LONGEST_PASS_S."""

    @abstractmethod
    def set_lens(self, camera: Camera, origin: str) -> None: ...

    @abstractmethod
    def _set_north(self, heading_deg: float) -> None:
        """Give the newest reading, which is tracking, this heading. The lock is held."""

    def _confirm_north(self) -> None:  # noqa: B027
        """The newest reading's north was restored, and the operator agrees with it. The lock is held."""

    def use_links(self, links: Links) -> None:  # noqa: B027
        """Called before the links start."""

    def new_calibration(self, controls: Controls) -> LiveCalibration | None:
        """None where there are no pictures to calibrate from."""
        return None

    def deck_status(self) -> dict[str, Any] | None:
        return None

    def set_heading(self, heading_deg: float, seen_seq: int | None = None) -> None:
        """As `Controls.set_heading`."""
        # The newest reading may be the last of a camera that has just stopped. Only the next one can tell.
        if not self._next_reading():
            raise RefusedError("the heading cannot be set, because no frames are arriving")
        with self._lock:
            self._set_north(self._trail.heading_now_deg(heading_deg, seen_seq))
        self._next_reading()  # so that whoever asked reads back what they set

    def confirm_north(self, serial: int | None) -> None:
        """As `Controls.confirm_north`."""
        reading = self._next_reading()
        if not reading or reading.estimate.state is not State.TRACKING:
            raise RefusedError("north can be confirmed only while tracking")
        with self._lock:
            if not (north := (self.feed.newest or reading).north) or north.place is None:
                raise RefusedError("north has not been restored, so there is nothing to confirm")
            if serial not in (None, north.serial):
                raise RefusedError("north has been restored again since then: check the heading once more")
            self._confirm_north()
        self._next_reading()

    def _next_reading(self) -> Reading | None:
        newest = self.feed.newest
        return self.feed.wait(newest.seq if newest else 0, NEXT_READING_S)
