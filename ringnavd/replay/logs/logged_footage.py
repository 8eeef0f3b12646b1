"""Footage that has its tilt, and a yaw to compare with, from a flight log."""

from collections.abc import Callable, Generator
from dataclasses import replace

from ringnavd.errors import InputError
from ringnavd.replay.logs.flight_log import FlightLog
from ringnavd.replay.logs.time_offset import TimeOffset
from ringnavd.sources.base import Footage, Frame, ShownHeading


class LoggedFootage(Footage):
    def __init__(self, footage: Footage, log: FlightLog, offset: TimeOffset, gives_tilt: bool) -> None:
        super().__init__()
        self.kind, self.lens, self.mount = footage.kind, footage.lens, footage.mount
        self.frame_count, self.clock_start_ns = footage.frame_count, footage.clock_start_ns
        self.log, self.offset, self.gives_tilt, self._footage = log, offset, gives_tilt, footage

    def _decode(self, colour: bool) -> Generator[Frame | InputError]:
        for frame in self._footage._decode(colour):
            if self.gives_tilt and isinstance(frame, Frame):
                attitude = self.log.attitudes.at(self.offset.log_time_s(frame.t))
                frame = replace(frame, tilt=attitude.tilt) if attitude else frame
            yield frame

    def truth(self) -> Callable[[float], float | None]:
        """The log's yaw, counter-clockwise from its north."""
        return lambda t: self.log.attitudes.yaw_deg(self.offset.log_time_s(t))

    def shown_headings(self) -> list[ShownHeading]:
        return self._footage.shown_headings()
