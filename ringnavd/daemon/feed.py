"""Where the frame loop leaves its results for the server, the links and the logs. It never waits for them."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, Generic, Literal, TypeVar

from ringnavd.common.arrays import Pixels, Singles
from ringnavd.common.text import printable
from ringnavd.heading.angles import Mount
from ringnavd.heading.beliefs import Beliefs
from ringnavd.heading.estimate import Estimate, RememberedView, State
from ringnavd.heading.estimate_table import ESTIMATE_FIELDS
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.north import NorthFix
from ringnavd.sources.tilt import Tilt, TiltHistory

KEPT_EVENTS = 200
FRESH_S = 1.0
DEMAND_LASTS_S = 2.0

Level = Literal["info", "warning", "error"]
Item = TypeVar("Item")

log = logging.getLogger("ringnavd")


@lru_cache(maxsize=4)  # a distorted lens's field of view takes as long to work out as a frame
def camera_json(camera: Camera) -> dict[str, Any]:
    return {field.name: getattr(camera, field.name) for field in fields(camera)} | {"fov_deg": camera.fov_deg}


@dataclass(frozen=True, slots=True)
class Setup:
    """What produces the estimates. A new one is published when the lens becomes known or changes."""

    source: str  # as the user gave it, less any password
    kind: str  # sim, recording, video, images, picamera, device, stream or deck
    live: bool  # False for the simulator and for footage: these must never steer a real vehicle
    model: str  # default, paper, or a file's name
    model_sha256: str | None = None  # None, like the lens, until a live camera has given its first frame
    camera: Camera | None = None  # the source's lens as it was given; `Reading.beliefs` has the one in use
    lens_origin: str = ""  # in words, such as "camera.yaml" or "field of view"
    mount: Mount = (0.0, 0.0, 0.0)
    drift_correction: bool = True
    never_forward: str | None = None  # why these estimates must not reach a vehicle, whatever the options say

    def as_json(self) -> dict[str, Any]:
        described = {field.name: getattr(self, field.name) for field in fields(self)}
        return described | {"camera": self.camera and camera_json(self.camera)}


@dataclass(frozen=True, slots=True)
class Reading:
    """One pass of the frame loop. While there is no camera, a `no-camera` reading comes about four times a second."""

    seq: int  # 1, 2, 3, ...
    estimate: Estimate  # its epoch also differs after a restart; it is under 2**31
    captured_s: float  # time.monotonic() when the frame was taken, or when its absence was noticed
    published_s: float  # time.monotonic() when the estimate was ready
    dropped: int = 0  # frames that the camera took since the previous reading and that were never processed
    problem: str | None = None  # with `no-camera`: the likely cause and what to do
    tilt: Tilt | None = None  # what the estimator was given
    true_yaw_deg: float | None = None  # from the simulator, or a recording's truth.csv
    picture: Pixels | None = None  # grey (RGB for the paper's model), about 320x240; never written to again
    picture_camera: Camera | None = None  # the given lens, at the size of `picture`
    # A row a cell: x, y, dx, dy in `picture` pixels, and trust from 0 to 1. Only during `Feed.cells_demand`.
    cells: Singles | None = None
    fixed: Singles | None = None  # a grid over `picture`: from 0 to 1, how surely each part is fixed to the camera
    views: tuple[RememberedView, ...] = ()  # only during `Feed.views_demand`
    corrected_deg: float = 0.0  # the sum of every correction_deg so far, for consumers that miss readings
    north: NorthFix | None = None  # what `heading_deg` rests on; None whenever `north_set` is false
    beliefs: Beliefs | None = None  # the lens and the tilt in use

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.captured_s

    @property
    def fresh(self) -> bool:
        """A camera delivered a frame within the last second, whether or not it could be tracked."""
        return self.estimate.state != State.NO_CAMERA and self.age_s < FRESH_S

    def as_json(self) -> dict[str, Any]:
        """The public form: `estimate` in /api/status, and the body of the websocket's `estimate` message."""
        return {name: getattr(self.estimate, name) for name in ESTIMATE_FIELDS} | {
            "seq": self.seq,
            "age_ms": round(self.age_s * 1000, 1),
            "corrected_deg": self.corrected_deg,
            "true_yaw_deg": self.true_yaw_deg,
            "problem": self.problem,
            "north": self.north and self.north._asdict(),
        }


@dataclass(frozen=True, slots=True)
class Event:
    seq: int
    at_s: float  # time.monotonic()
    level: Level
    kind: str  # one word, such as camera, state, heading, lens, recording or link
    message: str  # a sentence for people

    def as_json(self) -> dict[str, Any]:
        age_s = round(time.monotonic() - self.at_s, 3)
        return {"seq": self.seq, "age_s": age_s, "level": self.level, "kind": self.kind, "message": self.message}


class Listeners(Generic[Item]):
    """Callbacks that get every item, on the publisher's thread. They must return in microseconds and never block:
    append to a bounded deque, set an event, or call `loop.call_soon_threadsafe`.
    """

    def __init__(self) -> None:
        self._callbacks: dict[object, Callable[[Item], object]] = {}

    def add(self, callback: Callable[[Item], object]) -> Callable[[], object]:
        """Returns the function that removes it again."""
        key = object()
        self._callbacks[key] = callback
        return lambda: self._callbacks.pop(key, None)

    def tell(self, item: Item) -> None:
        for key, callback in self._callbacks.copy().items():
            try:
                callback(item)
            except Exception:  # a consumer's fault must not stop the heading
                self._callbacks.pop(key, None)
                log.exception("%r failed, and will not be called again", callback)


class Demand:
    """Whether anyone has lately looked at something that costs the frame loop time."""

    def __init__(self) -> None:
        self._until_s = -math.inf

    def renew(self) -> None:
        self._until_s = time.monotonic() + DEMAND_LASTS_S

    def is_present(self) -> bool:
        return time.monotonic() < self._until_s


class Feed:
    """Safe to use from any thread."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.newest: Reading | None = None
        self.tilt = TiltHistory()
        self.cells_demand, self.views_demand = Demand(), Demand()
        self.on_reading: Listeners[Reading] = Listeners()
        self.on_event: Listeners[Event] = Listeners()
        self._published = threading.Condition()
        self._events: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self._events_lock = threading.Lock()

    def publish(self, reading: Reading) -> None:
        with self._published:
            self.newest = reading
            self._published.notify_all()
        self.on_reading.tell(reading)

    def wait(self, after_seq: int, timeout_s: float) -> Reading | None:
        """The newest reading, once there is one later than `after_seq` (0 at first). None if the time runs out."""
        with self._published:
            arrived = self._published.wait_for(lambda: self.newest and self.newest.seq > after_seq, timeout_s)
            return self.newest if arrived else None

    def report(self, kind: str, message: str, level: Level = "info") -> None:
        """Tell the user something, on the dashboard, in the run's log and on standard error."""
        message = printable(message)
        with self._events_lock:
            event = Event(self._events[-1].seq + 1 if self._events else 1, time.monotonic(), level, kind, message)
            self._events.append(event)
        self.on_event.tell(event)

    def events(self, after_seq: int = 0) -> list[Event]:
        """The recent events, oldest first."""
        with self._events_lock:
            return [event for event in self._events if event.seq > after_seq]
