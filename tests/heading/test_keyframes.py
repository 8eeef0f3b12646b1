"""Which stretches are measured again, and how far a match is believed."""

from unittest.mock import Mock

import numpy as np
import pytest

from ringnavd.heading.sight import Sight, Turn
from ringnavd.heading.views.keyframes import Keyframes
from ringnavd.heading.views.matching import Match
from ringnavd.heading.yaw_filter import YawFilter


def sight_at(t):
    return Sight(t, None, np.eye(3), True)


def matches_in_ten_stretches(translation, held=False, sigma_deg=0.3):
    """Each match agrees with the pairs, as it does when their bias is small beside its sigma."""
    matcher = Mock(reach_deg=28.0)
    matcher.match.return_value = Match(0, Turn(4.0, sigma_deg, 1.0, 2.4), 0.05, sigma_deg, 1.5)
    keyframes = Keyframes(matcher, YawFilter(1), 0)
    keyframes.begin(sight_at(0.0))
    for frame in range(1, 61):
        keyframes.follow(sight_at(frame / 30), Turn(0.6, 0.12, 1.0, 0.4, np.eye(3), np.array(translation)), held)
    return [call.args[0] for call in matcher.apply.call_args_list]


@pytest.mark.parametrize("held", [False, True])
def test_only_a_sideways_slide_has_every_stretch_matched(held):
    assert len(matches_in_ten_stretches([-1.0, 0, 0], held)) == 10
    assert len(matches_in_ten_stretches([0, 0, 1.0], held)) < 7


def test_only_a_sharp_match_of_a_sideways_slide_counts_for_more_than_its_sigma():
    assert matches_in_ten_stretches([1.0, 0, 0])[0].sigma_deg < 0.2
    assert matches_in_ten_stretches([1.0, 0, 0], sigma_deg=1.0)[0].sigma_deg == 1.0
    assert matches_in_ten_stretches([0, 0, 1.0])[0].sigma_deg == 0.3
