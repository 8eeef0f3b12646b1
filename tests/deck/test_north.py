"""North, over the C core's own lines."""

import numpy as np
import pytest
from deck.films import BUILD, new_core, tour

from ringnavd.daemon.controls import RefusedError
from ringnavd.deck.north import DeckNorth
from ringnavd.deck.receiver import Receiver

DARK = np.zeros((244, 324), np.uint8)


class Ground:
    def __init__(self):
        self.core, self.receiver, self.north = new_core(), Receiver(), DeckNorth()
        self.frames = 0

    def show(self, frames):
        """At 10 Hz. Returns the last estimate."""
        for frame in frames:
            self.frames += 1
            self.core.update(frame ^ self.frames % 2, 100_000 * self.frames)
            for sample in self.receiver.take(self.core.line(BUILD, True), self.frames / 10):
                estimate = self.north.applied(sample.estimate)
        return estimate


def test_a_turn_made_in_the_dark_is_never_counted_twice():
    ground, (frames, yaws_deg) = Ground(), tour(150, 25)
    ground.show([frames[0]] * 10)
    ground.north.set(90)
    assert ground.show([DARK] * 3).north_set
    with pytest.raises(RefusedError, match="only while the deck is tracking"):
        ground.north.set(90 - yaws_deg[10])
    estimate = ground.show([frames[10]] * 3)
    assert abs(yaws_deg[10]) > 5
    assert (estimate.north_set, estimate.heading_deg) == (True, pytest.approx(90 - yaws_deg[10], abs=1))


def test_north_can_be_set_after_a_blackout_and_holds_until_the_next():
    ground, view = Ground(), tour(150, 25)[0][0]
    assert ground.show([view] * 10 + [DARK] * 50 + [view] * 5).sigma_deg == 180
    ground.north.set(90)
    estimate = ground.show([view] * 5)
    assert (estimate.north_set, estimate.heading_deg) == (True, pytest.approx(90, abs=0.1))
    assert not ground.show([DARK] * 35).north_set
    assert not ground.show([view] * 5).north_set
