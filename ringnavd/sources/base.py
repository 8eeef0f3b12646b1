"""What all sources have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Protocol

from ringnavd.common.arrays import Pixels
from ringnavd.errors import InputError
from ringnavd.heading.angles import Mount
from ringnavd.sources.lens import Lens
from ringnavd.sources.tilt import Tilt

STRAIGHT_AHEAD: Mount = (0.0, 0.0, 0.0)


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

    def __init__(self) -> None:
        self.notes: list[str] = []  # what had to be assumed or left out, for the user

    @abstractmethod
    def _decode(self, colour: bool) -> Generator[Frame | InputError]:
        """Each frame, or in its place what is wrong with it. A fault that ends the footage is raised."""

    def frames(self, colour: bool = False, skip: Callable[[str], None] | None = None) -> Generator[Frame]:
        """From the start, each time. A bad frame raises InputError or, given `skip`, is described to it instead."""
        for frame in self._decode(colour):
            if isinstance(frame, Frame):
                yield frame
            elif skip:
                skip(f"left out a frame: {frame}")
            else:
                raise InputError(f"{frame}; --skip-bad-frames leaves such frames out")

    def truth(self) -> Callable[[float], float | None] | None:
        """The reference yaw at a time, if the footage has one. Its zero is arbitrary."""
        return None

    def _check_size(self, width: int, height: int, name: object) -> None:
        camera = self.lens.camera
        if (width, height) != (camera.width, camera.height):
            raise InputError(f"{name} is {width}x{height}, and the first frame is {camera.width}x{camera.height}")
