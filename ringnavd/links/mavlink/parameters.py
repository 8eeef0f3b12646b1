"""Keeps reading the autopilot's parameters. None is ever written."""

import math
from collections import Counter, deque

from ringnavd.links.mavlink.autopilots import Autopilot, Verdict
from ringnavd.links.mavlink.port import Message

ASK_MISSING_EVERY_S, ASK_AT_ONCE = 0.1, 8
ASK_AGAIN_EVERY_S = 0.5  # one of them, in case the announcement of a change was lost
ABSENT_AFTER_ASKS = 6  # MAVLink has no answer for a parameter that does not exist
PATIENCE_S = 5.0


class Parameters:
    def __init__(self, autopilot: Autopilot, now_s: float) -> None:
        self._autopilot = autopilot
        self._names = deque((*autopilot.newer_parameters, *autopilot.parameters))
        self._values: dict[str, float] = {}
        self._asks: Counter[str] = Counter()  # since the autopilot first answered
        self._started_s, self._asked_s = now_s, -math.inf
        self.verdict = Verdict("reading parameters: wait for the autopilot to answer")
        self._judge()

    def due(self, now_s: float) -> list[str]:
        """The names to ask for now."""
        if not self._names or now_s - self._asked_s < (ASK_MISSING_EVERY_S if self._missing() else ASK_AGAIN_EVERY_S):
            return []
        self._asked_s = now_s
        if not (missing := self._missing()):
            self._names.rotate(-1)
            return [self._names[0]]
        if now_s - self._started_s > PATIENCE_S:
            self.verdict = Verdict(
                f"no answer for {min(missing)}: check that the autopilot can hear us, and update its firmware if it can"
            )
        asked = sorted(missing, key=self._asks.__getitem__)[:ASK_AT_ONCE]
        self._asks.update(asked if self._values else ())
        self._judge()
        return asked

    def take(self, message: Message) -> None:
        if message.param_id in self._names and math.isfinite(value := self._autopilot.value(message)):
            self._values[message.param_id] = value
            self._judge()

    def _missing(self) -> list[str]:
        absent = {name for name in self._autopilot.newer_parameters if self._asks[name] > ABSENT_AFTER_ASKS}
        return [name for name in self._names if name not in self._values and name not in absent]

    def _judge(self) -> None:
        if not self._missing():
            self.verdict = self._autopilot.judge(self._values)
