"""Console packets in, estimates out. Time is an argument: no thread, socket or clock."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ringnavd.deck.console_lines import FIELD_BITS, YAW_TURN_BITS, Announcement, Heading, change, parse
from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG, Estimate, State
from ringnavd.links.clock import ClockMatch

PREFIX = "CPX: GAP8: "
MAX_LINE = 300
REPEAT_S = 0.5  # a line from further back than this is no repeat: the deck's clock has started again
LONGEST_STEP_S = 5.0  # within this, none of a line's counts can wrap
SETTLE_S, SETTLE_TOLERANCE_S = 0.5, 0.05
OLD_S = 1.0
LEAST_DELAY_S = 0.01  # the deck's own work, which even the quickest line has waited for


@dataclass
class Counts:
    headings: int = 0  # that were used
    split: int = 0  # sound lines that came in several packets, as every announcement does
    interleaved: int = 0  # sound lines with other text before them
    garbled: int = 0
    old: int = 0  # repeated, late, or queued before the connection
    missing: int = 0  # by their sequence numbers, so the garbled ones too
    other: int = 0  # lines that are not the deck's
    reboots: int = 0

    def __str__(self) -> str:
        return ", ".join(f"{name} {count}" for name, count in vars(self).items())


class Sample(NamedTuple):
    estimate: Estimate
    captured_s: float  # on the clock of `arrived_s`
    missed: int  # lines since the previous sample
    new_stream: bool  # its yaw does not follow on from the previous sample's, whatever their epochs


class Receiver:
    def __init__(self) -> None:
        self.counts = Counts()
        self.announcement: Announcement | None = None  # only ever that of the deck's present boot
        self._text, self._packets = "", 0
        self._last: Heading | None = None
        self._yaw = self._missed = 0
        self._deck_s, self._new_stream = 0.0, True
        self._start_stream()

    def take(self, packet: str, arrived_s: float) -> Iterator[Sample]:
        *lines, rest = (self._text + packet).split("\n")
        for line in lines:
            if sample := self._take_line(line, arrived_s):
                yield sample
            self._packets = 0
        self._text, self._packets = rest[-MAX_LINE:], self._packets + 1 if rest.strip("\0") else 0

    def _take_line(self, line: str, arrived_s: float) -> Sample | None:
        parsed = parse(line)
        if parsed is None:
            self.counts.garbled += PREFIX in line
            self.counts.other += PREFIX not in line
            return None
        self.counts.split += self._packets > 0
        self.counts.interleaved += not line.lstrip("\0").startswith(PREFIX) or line.count(PREFIX) > 1
        if isinstance(parsed, Announcement):
            self.announcement = parsed
            return None
        if self._follow(parsed):
            captured_s = self._clock.local_s(self._deck_s, arrived_s) - LEAST_DELAY_S
            if self._settled(arrived_s) and arrived_s - captured_s < OLD_S:
                self.counts.headings += 1
                missed, self._missed = self._missed, 0
                new_stream, self._new_stream = self._new_stream, False
                return Sample(self._estimate(parsed), captured_s, missed, new_stream)
        self.counts.old += 1
        return None

    def _follow(self, heading: Heading) -> bool:
        """Unwraps the line's counts. False if it is a repeat."""
        last = self._last
        step_s = change("time", last.time, heading.time) / 1000 if last and last.boot == heading.boot else -math.inf
        if -REPEAT_S < step_s <= 0:
            return False
        if last is None or step_s < 0:
            self.counts.reboots += last is not None
            self._deck_s, self._yaw = heading.time / 1000, change("yaw", 0, heading.yaw)
            if self.announcement and (self.announcement.boot != heading.boot or math.isfinite(step_s)):
                self.announcement = None
        else:
            self._deck_s, self._yaw = self._deck_s + step_s, self._yaw + change("yaw", last.yaw, heading.yaw)
        if last and 0 < step_s <= LONGEST_STEP_S:
            missed = (heading.seq - last.seq - 1) % (1 << FIELD_BITS["seq"])
            self.counts.missing += missed
            self._missed += missed
            self._new_stream |= heading.epoch != last.epoch  # a line's few bits could wrap round between samples
            lost_sigma_deg = max(heading.turn_sigma_deg, last.turn_sigma_deg)  # taken to be like its neighbours'
            self._turn_variance += heading.turn_sigma_deg**2 + missed * lost_sigma_deg**2
        else:
            self._start_stream()
        self._last = heading
        return True

    def _start_stream(self) -> None:
        self._new_stream = True
        self._clock = ClockMatch()
        self._lag_s, self._steady_since_s, self._is_settled = math.inf, math.inf, False
        self._tracked: tuple[float, float] | None = None  # the time and the yaw of the last sample that was tracking
        self._turn_variance, self._missed = 0.0, 0

    def _settled(self, arrived_s: float) -> bool:
        """Queued lines come faster than they were written. Their age is unknown until they keep pace with our clock."""
        if (lag_s := arrived_s - self._deck_s) < self._lag_s - SETTLE_TOLERANCE_S:
            self._lag_s, self._steady_since_s = lag_s, arrived_s
        self._is_settled |= arrived_s - self._steady_since_s >= SETTLE_S
        return self._is_settled

    def _estimate(self, heading: Heading) -> Estimate:
        t, yaw_deg = round(self._deck_s, 3), self._yaw * 360 / (1 << YAW_TURN_BITS)
        rate_dps = turn_deg = turn_sigma_deg = 0.0
        if heading.state is State.TRACKING:
            turn_sigma_deg = heading.turn_sigma_deg
            if self._tracked:
                turn_deg = yaw_deg - self._tracked[1]
                rate_dps = turn_deg / (t - self._tracked[0])
                turn_sigma_deg = min(math.sqrt(self._turn_variance), UNKNOWN_SIGMA_DEG)
            self._tracked, self._turn_variance = (t, yaw_deg), 0.0
        elif self._tracked:
            yaw_deg = self._tracked[1]  # frames between two lines may have been tracked: the next turn has them
        angles_deg = yaw_deg, (0 - yaw_deg) % 360, rate_dps, turn_deg, turn_sigma_deg, 0.0, heading.sigma_deg
        return Estimate(t, *angles_deg, heading.state, heading.epoch, north_set=False)
