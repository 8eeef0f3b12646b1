"""Where no furniture shows, half a circle must agree, however often the search gets to look."""

import numpy as np
import pytest

from ringnavd.heading.angles import vehicle_from_camera
from ringnavd.places.look import Look
from ringnavd.places.verdict import Verdict


def proved_at_deg(yaws_deg, differing_deg=None):
    verdict = Verdict()
    for yaw_deg in yaws_deg:
        share = 0.6 if yaw_deg == differing_deg else 0.85
        if verdict.is_proved(Look(-yaw_deg, 1, 0.5, share, share, False, 0, 0, 0, np.eye(3), []), yaw_deg):
            return yaw_deg
    return None


@pytest.mark.parametrize("step_deg", [5, 17, 20, 34, 36])
def test_half_a_circle_proves_a_place_and_less_does_not(step_deg):
    assert 140 <= proved_at_deg(range(0, 360, step_deg)) <= 180


def test_a_few_looks_far_apart_do_not_cover_what_lies_between():
    assert proved_at_deg([0, 90, 180, 270] * 3) is None


def test_a_direction_that_differs_starts_the_half_circle_afresh():
    assert proved_at_deg(range(0, 360, 20), differing_deg=100) == 260


@pytest.mark.parametrize(
    ("pitch_deg", "relief", "is_proved"), [(30, 0, True), (45, 0, False), (90, 0, False), (60, 9, True)]
)
def test_a_floor_proves_nothing_without_furniture_however_well_it_agrees(pitch_deg, relief, is_proved):
    verdict, level = Verdict(), vehicle_from_camera((0, pitch_deg, 0))
    looks = {yaw_deg: Look(-yaw_deg, 1, 0.5, 1, 1, True, relief, 0, 0, level, []) for yaw_deg in range(0, 360, 20)}
    assert any(verdict.is_proved(look, yaw_deg) for yaw_deg, look in looks.items()) == is_proved
