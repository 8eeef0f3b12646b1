"""Turns a daemon's websocket messages back into readings. Time is an argument: no thread, socket or clock."""

import math
from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, RootModel, ValidationError

from ringnavd.daemon.feed import Feed, Setup
from ringnavd.daemon.publisher import Publisher
from ringnavd.heading.estimate import Estimate, State
from ringnavd.heading.north import NorthFix
from ringnavd.links.clock import ClockMatch

STRICT = ConfigDict(strict=True, allow_inf_nan=False)


class Envelope(BaseModel):
    """What we read of any message, besides an estimate's own fields."""

    model_config = STRICT
    type: str
    clock_s: float
    setup: Setup | None = None
    seq: Annotated[int, Field(lt=1 << 53)] = 0
    age_ms: float = math.inf
    corrected_deg: float = 0.0
    north: NorthFix | None = None


class EstimateMessage(RootModel[Estimate]):
    model_config = STRICT


class Relay:
    """Republishes one connection's messages. A slow client misses some, so each covers those before it."""

    def __init__(self, feed: Feed, publisher: Publisher) -> None:
        self._feed, self._publisher = feed, publisher
        self._clock = ClockMatch()
        self._described = False
        self._seq = 0
        self._tracked: tuple[Estimate, float] | None = None  # the last tracking estimate, and its sum of corrections
        publisher.start_epoch()

    def take(self, text: str | bytes, arrived_s: float) -> None:
        """Raises ValueError for what no daemon of ours would send."""
        try:
            message = Envelope.model_validate_json(text)
            estimate = EstimateMessage.model_validate_json(text).root if message.type == "estimate" else None
        except ValidationError:
            raise ValueError("its messages are not those of this version of ringnavd") from None
        sent_s = self._clock.local_s(message.clock_s, arrived_s)
        if message.setup:
            self._feed.setup, self._described = message.setup, True
        if estimate and self._described and message.seq > self._seq:
            self._publisher.publish(self._covering(estimate, message), sent_s - message.age_ms / 1000, message.north)

    def _covering(self, estimate: Estimate, message: Envelope) -> Estimate:
        frames, self._seq = message.seq - self._seq, message.seq
        if estimate.state != State.TRACKING:
            return estimate
        tracked, self._tracked = self._tracked, (estimate, message.corrected_deg)
        if not tracked or tracked[0].epoch != estimate.epoch:
            return estimate
        correction_deg = message.corrected_deg - tracked[1]
        return replace(
            estimate,
            turn_deg=estimate.yaw_deg - tracked[0].yaw_deg - correction_deg,
            turn_sigma_deg=estimate.turn_sigma_deg * math.sqrt(frames),
            correction_deg=correction_deg,
        )
