"""North, over the C core's own lines."""

from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
from deck.films import BUILD, new_core, tour

from ringnavd.daemon.controls import RefusedError
from ringnavd.daemon.deck_loop import DeckLoop

DARK = np.zeros((244, 324), np.uint8)


class Ground:
    def __init__(self):
        self.core, self.loop, self.frames = new_core(), DeckLoop(), 0

    def show(self, frames):
        """At 10 Hz. Returns the last reading."""
        for frame in frames:
            self.frames += 1
            self.core.update(frame ^ self.frames % 2, 100_000 * self.frames)
            self.loop.take(self.core.line(BUILD, True), self.frames / 10)
        return self.loop.feed.newest

    def set_heading(self, heading_deg, frame):
        with ThreadPoolExecutor() as operator:
            setting = operator.submit(self.loop.set_heading, heading_deg)
            while not wait([setting], 0.05).done:
                self.show([frame])
            setting.result()


def test_a_turn_made_in_the_dark_is_never_counted_twice():
    ground, (frames, yaws_deg) = Ground(), tour(150, 25)
    ground.show([frames[0]] * 10)
    ground.set_heading(90, frames[0])
    assert ground.show([DARK]).estimate.north_set
    with pytest.raises(RefusedError, match="only while tracking"):
        ground.set_heading(90 - yaws_deg[10], DARK)
    estimate = ground.show([frames[10]] * 3).estimate
    assert abs(yaws_deg[10]) > 5
    assert (estimate.north_set, estimate.heading_deg) == (True, pytest.approx(90 - yaws_deg[10], abs=1))


def test_north_can_be_set_after_a_blackout_and_holds_until_the_next():
    ground, view = Ground(), tour(150, 25)[0][0]
    assert ground.show([view] * 10 + [DARK] * 50 + [view] * 5).estimate.sigma_deg == 180
    ground.set_heading(90, view)
    reading = ground.show([view] * 5)
    assert (reading.north.confirmed, reading.estimate.heading_deg) == (True, pytest.approx(90, abs=0.1))
    assert ground.show([DARK] * 35).north is None
    assert not ground.show([view] * 5).estimate.north_set
