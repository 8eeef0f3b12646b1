"""Pairs each tracked frame with the gyro's sum at the same moment, less the bias that the gyro showed at rest."""

from collections import deque
from collections.abc import Iterator

from ringnavd.daemon.feed import Reading
from ringnavd.links.forwarding.slips import Turned
from ringnavd.links.forwarding.vehicle import VehicleHistory

KEPT_FRAMES = 64
REST_S, REST_SPANS = 1.0, 5  # the bias is a running mean over so many spans of rest
STILL_DPS = 0.3
MAX_BIAS_DPS = 2.0


class RestBias:
    """Measured only while the vehicle is disarmed and the picture is still. In flight, a vehicle that follows a
    creeping picture would look just the same.
    """

    def __init__(self) -> None:
        self.bias_dps = 0.0
        self._spans = 0
        self._start: Turned | None = None

    def interrupt(self) -> None:
        self._start = None

    def add(self, now: Turned) -> None:
        then = self._start = self._start or now
        if (span_s := now.at_s - then.at_s) < REST_S:
            return
        self._start = now
        ours_dps, gyro_dps = (now.ours_deg - then.ours_deg) / span_s, (now.gyro_deg - then.gyro_deg) / span_s
        if abs(ours_dps) <= STILL_DPS and abs(gyro_dps) <= MAX_BIAS_DPS:
            self._spans = min(self._spans + 1, REST_SPANS)
            self.bias_dps += (gyro_dps - ours_dps - self.bias_dps) / self._spans


class Pairing:
    def __init__(self) -> None:
        self._rest = RestBias()
        self._waiting: deque[tuple[float, float]] = deque(maxlen=KEPT_FRAMES)  # the gyro has not reached these yet
        self._corrected_deg = self._bias_deg = 0.0
        self._paired_s: float | None = None

    def interrupt(self) -> None:
        self._waiting.clear()
        self._rest.interrupt()
        self._paired_s = None

    def add(self, reading: Reading) -> None:
        self._corrected_deg += reading.estimate.correction_deg
        self._waiting.append((reading.captured_s, reading.estimate.yaw_deg - self._corrected_deg))

    def pairs(self, history: VehicleHistory, disarmed: bool) -> Iterator[Turned]:
        """Those that have become complete."""
        while self._waiting and history.newest and self._waiting[0][0] <= history.newest.at_s:
            at_s, ours_deg = self._waiting.popleft()
            if not (then := history.at(at_s)):
                continue
            if disarmed:
                self._rest.add(Turned(at_s, ours_deg, then.gyro_deg, then.rate_dps))
            else:
                self._rest.interrupt()
            if self._paired_s is not None:
                self._bias_deg += self._rest.bias_dps * (at_s - self._paired_s)
            self._paired_s = at_s
            yield Turned(at_s, ours_deg, then.gyro_deg - self._bias_deg, then.rate_dps)
