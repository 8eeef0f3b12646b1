"""Counts frames and times their way from the camera to an estimate."""

from collections import deque
from typing import Any

from ringnavd.daemon.feed import Reading
from ringnavd.heading.estimate import State

LATENCY_WINDOW_S = 10.0
MAX_LATENCIES = 4096
PAPER_RATE_HZ = 27  # what the paper's network reaches on a Pi Zero 2 W


def holds_paper_rate(frame_ms: float) -> bool:
    """Whether one core is enough, given the whole daemon's processor time for a frame."""
    return frame_ms * PAPER_RATE_HZ <= 1000


class FrameMeter:
    """The frame loop calls `count`, and one other thread calls `measure`."""

    def __init__(self, now_s: float) -> None:
        self._totals = (0, 0)  # processed and dropped, in one value so that a reader never sees half an update
        self._measured = (now_s, *self._totals)
        self._arriving: deque[tuple[float, float]] = deque(maxlen=MAX_LATENCIES)  # when published, and the latency
        self._window: deque[tuple[float, float]] = deque(maxlen=MAX_LATENCIES)

    def count(self, reading: Reading) -> None:
        if reading.estimate.state != State.NO_CAMERA:
            processed, dropped = self._totals
            self._totals = (processed + 1, dropped + reading.dropped)
            self._arriving.append((reading.published_s, reading.published_s - reading.captured_s))

    def measure(self, now_s: float) -> dict[str, Any]:
        """The frame fields of a `Sample`. Rates are since the last call."""
        since_s, processed_before, dropped_before = self._measured
        processed, dropped = self._totals
        self._measured = (now_s, processed, dropped)
        processed_fps = (processed - processed_before) / (now_s - since_s)
        dropped_fps = (dropped - dropped_before) / (now_s - since_s)
        self._window.extend(self._arriving.popleft() for _ in range(len(self._arriving)))
        while self._window and now_s - self._window[0][0] >= LATENCY_WINDOW_S:
            self._window.popleft()
        latencies_s = sorted([took_s for _, took_s in self._window])

        def latency_ms(share: float) -> float | None:
            return round(latencies_s[int(share * len(latencies_s))] * 1000, 2) if latencies_s else None

        return {
            "camera_fps": round(processed_fps + dropped_fps, 1),
            "processed_fps": round(processed_fps, 1),
            "dropped_fps": round(dropped_fps, 1),
            "frames_processed": processed,
            "frames_dropped": dropped,
            "latency_median_ms": latency_ms(0.5),
            "latency_p99_ms": latency_ms(0.99),
        }
