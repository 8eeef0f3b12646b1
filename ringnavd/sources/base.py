"""What all sources have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple, Protocol

import numpy as np

from ringnavd.common.arrays import Floats, Pixels
from ringnavd.errors import InputError
from ringnavd.heading.angles import Mount
from ringnavd.sources.bars import NO_BARS, Crop, agreed_bars, bars_in
from ringnavd.sources.deep_pixels import Counts, ToneMap
from ringnavd.sources.lens import Lens, LensChoice
from ringnavd.sources.tilt import Tilt

STRAIGHT_AHEAD: Mount = (0.0, 0.0, 0.0)
SAMPLED_FRAMES = 8
NAMED_IN_A_ROW = 10  # bad frames; the rest of a long run are counted


class NoCameraError(InputError):
    """There are no frames at present. The message gives the likely cause and what to do."""


@dataclass(frozen=True, slots=True)
class Frame:
    pixels: Pixels  # grey, or RGB where colour was asked for
    t: float  # seconds, always increasing
    tilt: Tilt | None = None


@dataclass(frozen=True, slots=True)
class Capture:
    """A frame as the daemon receives it."""

    frame: Frame
    lens: Lens
    captured_s: float  # time.monotonic()
    dropped: int = 0  # frames lost since the previous one
    true_yaw_deg: float | None = None
    starts_over: bool = False  # looped footage is back at its first frame


class ShownHeading(NamedTuple):
    t: float
    heading_deg: float
    north_set: bool


class Source(Protocol):
    """Frames in real time, for the daemon."""

    kind: str
    live: bool
    mount: Mount
    lens: Lens | None  # where it is known before the first frame
    notes: list[str]

    def start(self, colour: bool, warn: Callable[[str], None]) -> None: ...

    def read(self, timeout_s: float) -> Capture | None:
        """The next frame, or None if it is not due yet. Raises NoCameraError, after the timeout, if it is overdue."""

    def close(self) -> None: ...


class Footage(ABC):
    """Frames that can be read at any speed. Opening checks all that is quick to check, and raises InputError."""

    kind: str
    lens: Lens
    mount: Mount = STRAIGHT_AHEAD
    frame_count: int | None = None  # for a video, only what its header suggests
    clock_start_ns = 0  # what the source's own clock reads when `t` is 0
    vehicle_from_body: Floats = np.eye(3)  # the body is what the source's own reference poses are of

    def __init__(self) -> None:
        self.notes: list[str] = []  # what had to be assumed or left out, for the user
        self._tone_map, self._bars, self._stored_shape = ToneMap(), NO_BARS, (0, 0)

    @abstractmethod
    def _decode(self, colour: bool) -> Generator[Frame | InputError]:
        """Each frame, or in its place what is wrong with it. A fault that ends the footage is raised."""

    def frames(
        self, colour: bool = False, skip: Callable[[str], None] | None = None, note: Callable[[str], None] | None = None
    ) -> Generator[Frame]:
        """From the start, each time. A bad frame raises InputError or, given `skip`, is described to it instead.

        A frame with the time of the one before is always left out. `note` is told of that.
        """
        previous_t, bad_in_a_row, repeats = None, 0, 0
        for frame in self._decode(colour):
            if isinstance(frame, InputError):
                if not skip:
                    raise InputError(f"{frame}; --skip-bad-frames leaves such frames out")
                if (bad_in_a_row := bad_in_a_row + 1) <= NAMED_IN_A_ROW:
                    skip(f"left out a frame: {frame}")
                continue
            _tell_unnamed(bad_in_a_row, skip)
            bad_in_a_row = 0
            if frame.t != previous_t:
                previous_t = frame.t
                yield frame
            elif (repeats := repeats + 1) == 1 and note:
                note(f"left out a frame that repeats the time stamp of the one before, at {frame.t:.3f} s")
        _tell_unnamed(bad_in_a_row, skip)
        if repeats > 1 and note:
            note(f"left out {repeats} frames in all for a repeated time stamp")

    def clock_ns(self, t: float) -> int:
        return self.clock_start_ns + round(Decimal(repr(float(t))) * 10**9)  # t may itself be a Unix time

    def truth(self) -> Callable[[float], float | None] | None:
        """The reference yaw at a time, if the footage has one. Its zero is arbitrary."""
        return None

    def shown_headings(self) -> list[ShownHeading]:
        """For a recording: the heading that the daemon showed at the first frame, and each later setting of it."""
        return []

    def _examine(
        self,
        samples: Iterable[Counts],
        choice: LensChoice,
        name: object,
        own: Lens | None = None,
        pixel_aspect: float = 1.0,
        uncropped: bool = False,
    ) -> None:
        """Finds the size, the depth, the black bars and so the lens, from the first frame and a few others."""
        sightings: list[Crop | None] = []
        for sample in samples:
            if not sightings:
                self._stored_shape = sample.shape[0], sample.shape[1]
            is_deep = sample.dtype != np.uint8
            if is_deep:
                self._tone_map.learn(sample)
            usable = not (is_deep or uncropped) and sample.shape[:2] == self._stored_shape
            sightings.append(bars_in(sample.view(np.uint8)) if usable else None)
        (height, width), self._bars = self._stored_shape, agreed_bars(sightings)
        if own and not choice.given:
            self.lens = own.between_bars(width, height, self._bars)
        else:
            self.lens = choice.fit(width, height, name, pixel_aspect, self._bars)
        self.notes += choice.notes
        if any(self._bars):
            inner = "x".join(map(str, self._bars.size(width, height)))
            self.notes.append(f"{name} has black bars: using the {inner} picture between them, of {width}x{height}")

    def _finished(self, counts: Counts, colour: bool, name: object) -> Pixels:
        """A stored frame as the lens describes it."""
        if counts.shape[:2] != self._stored_shape:
            sizes = [f"{shape[1]}x{shape[0]}" for shape in (counts.shape, self._stored_shape)]
            raise InputError(f"{name} is {sizes[0]}, and the first frame is {sizes[1]}")
        return self._bars.applied(self._tone_map.applied(counts, colour))


def _tell_unnamed(bad_in_a_row: int, skip: Callable[[str], None] | None) -> None:
    if skip and bad_in_a_row > NAMED_IN_A_ROW:
        skip(f"left out the next {bad_in_a_row - NAMED_IN_A_ROW} frames too")
