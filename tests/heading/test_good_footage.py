"""Good pairs drift far less than their sigma allows, and rougher evidence must not overrule them."""

import math

import numpy as np
import pytest

from ringnavd import Camera
from ringnavd.heading.angles import vehicle_from_camera
from ringnavd.heading.sight import NO_MATCH, Sight, Turn
from ringnavd.heading.vertical.axes import Axes, Hold
from ringnavd.heading.views.keyframes import Keyframes
from ringnavd.heading.views.matching import Match, Matcher
from ringnavd.heading.yaw_filter import YawFilter

LEVEL_CAMERA = vehicle_from_camera((0, 0, 0))
KEYFRAME, VIEW, AXES = 0, 1, (2, 3)
SIDEWAYS, AHEAD = (1.0, 0.0, 0.0), (0.0, 0.0, 1.0)
PAIR_DEG, SHARP_DEG, ROUGH_DEG = 0.06, 0.3, 1.2  # sigmas, as while circling an object


class Slide:
    """A flight with no turn, for which this is also the model."""

    def __init__(self):
        self.yaw, self._t = YawFilter(4), 0.0
        self.matcher = Matcher(self, Camera.from_fov(320, 240, 70), LEVEL_CAMERA, self.yaw)
        self._keyframes = Keyframes(self.matcher, self.yaw, KEYFRAME)
        self._keyframes.begin(Sight(0.0, None, LEVEL_CAMERA, True))

    def turn(self, *_):
        return self._match

    def second_opinion(self, _):
        return NO_MATCH

    def stretch(self, drift_deg, match_deg=0.0, match_sigma_deg=SHARP_DEG, way=SIDEWAYS, held=False, pair_deg=PAIR_DEG):
        """Eight pairs that are `drift_deg` wrong in all, and a match. Returns the change of yaw."""
        self._match, start_deg = Turn(match_deg, match_sigma_deg, 1.0, 2.4, np.eye(3)), self.yaw.yaw_deg
        for _ in range(8):
            self._t += 1 / 30
            pair = Turn(drift_deg / 8, pair_deg, 1.0, 0.3, np.eye(3), np.array(way))
            self.yaw.advance(pair.turn_deg, pair.sigma_deg, 1 / 30)
            self._keyframes.follow(Sight(self._t, None, LEVEL_CAMERA, True), pair, held)
        return self.yaw.yaw_deg - start_deg


def flown(drift_deg):
    slide = Slide()
    for index in range(30):
        slide.stretch(drift_deg * (-1) ** index)
    return slide


class Bearing:
    """Lines that show axes, and by default clearly."""

    def __init__(self, deg, lead=20.0):
        self._deg, self._lead = deg, lead

    def square_axes(self, _):
        return self._deg, 0.5, self._lead

    def axes_near(self, expected_deg, sigma_deg):
        share = sigma_deg**2 / (sigma_deg**2 + 0.5**2)
        return share * math.remainder(self._deg - expected_deg, 90), share * 0.5**2


def test_a_rough_match_overrules_only_pairs_that_have_drifted():
    assert flown(0.05).stretch(0.0, 1.5, ROUGH_DEG) < 0.1
    assert flown(0.6).stretch(0.0, 1.5, ROUGH_DEG) > 0.4


def test_a_rough_match_counts_again_once_good_pairs_have_become_less_sure():
    moved_deg = [flown(0.05).stretch(0.0, 1.5, ROUGH_DEG, pair_deg=times * PAIR_DEG) for times in (1.3, 2)]
    assert moved_deg[0] < 0.1
    assert moved_deg[1] > 0.6


def test_a_sharp_match_still_corrects_good_pairs():
    assert abs(flown(0.05).stretch(0.5)) < 0.15


@pytest.mark.parametrize("surprise", [YawFilter.doubt, YawFilter.doubt_lens])
def test_a_rough_view_counts_again_after_a_gap_or_with_a_doubted_lens(surprise):
    moved_deg = []
    for slide, surprised in ((flown(0.05), False), (flown(0.05), True)):
        slide.yaw.remember(VIEW)
        slide.stretch(0.0, way=AHEAD, held=True)
        if surprised:
            surprise(slide.yaw, 0.04)
        slide.yaw.take_correction_deg()
        slide.matcher.apply(Match(VIEW, Turn(1.0, ROUGH_DEG, 1.0), 1.0, ROUGH_DEG, 2.0, guided=True))
        moved_deg.append(slide.yaw.take_correction_deg())
    assert moved_deg[0] < 0.1
    assert moved_deg[1] > 0.4


def test_only_a_view_that_the_filter_guided_is_weighed_against_good_pairs():
    moved_deg = []
    for unguided in ({}, {"guided": False}):
        slide, sight = flown(0.05), Sight(0.0, None, LEVEL_CAMERA, True)
        slide.yaw.remember(VIEW)
        slide.stretch(0.0, 1.0, ROUGH_DEG, way=AHEAD, held=True)
        slide.yaw.take_correction_deg()
        slide.matcher.apply(slide.matcher.match(VIEW, sight, sight)._replace(**unguided))
        moved_deg.append(slide.yaw.take_correction_deg())
    assert 0 < 3 * moved_deg[0] < moved_deg[1]


def test_rough_matches_that_agree_do_not_vouch_for_the_pairs():
    slide = Slide()
    for _ in range(30):
        slide.stretch(0.0, 0.0, ROUGH_DEG)
    assert slide.stretch(0.0, 1.5, ROUGH_DEG) > 0.4


def test_a_match_is_weighed_by_the_drift_that_was_known_before_it():
    assert flown(0.05).stretch(0.0, 2.0, 0.75) < 0.2


def test_a_view_counts_for_more_than_a_keyframe_would_among_the_best_pairs():
    moved_deg, match = [], Match(VIEW, Turn(1.0, ROUGH_DEG, 1.0), 1.0, ROUGH_DEG, 2.0, guided=True)
    for as_a_view in (True, False):
        slide = flown(0.0)
        slide.yaw.remember(VIEW)
        slide.stretch(0.0, way=AHEAD, held=True)
        slide.yaw.take_correction_deg()
        if as_a_view:
            slide.matcher.apply(match)
        else:
            slide.matcher.apply_against(match, slide.yaw.drift_share)
        moved_deg.append(slide.yaw.take_correction_deg())
    assert moved_deg[0] > 3 * moved_deg[1] > 0


def test_unsure_pairs_that_axes_hold_are_not_measured_again():
    assert flown(0.05).stretch(0.3, held=True, pair_deg=0.4) == pytest.approx(0.3, abs=0.01)


def test_a_slide_sideways_is_measured_again_although_axes_hold_it():
    assert abs(flown(0.05).stretch(0.3, held=True)) < 0.1
    assert flown(0.05).stretch(0.3, way=AHEAD, held=True) == pytest.approx(0.3, abs=0.01)


def pulled_by_furniture_deg(slide, last_pairs_deg=PAIR_DEG):
    yaw = slide.yaw
    axes, first_deg = Axes(yaw, AXES), yaw.yaw_deg
    for index, off_deg in enumerate([0.0] * 6 + [1.8]):
        sigma_deg = last_pairs_deg if off_deg else PAIR_DEG
        for _ in range(30):
            yaw.advance(0.5, sigma_deg, 1 / 30)
            axes.follow(Turn(0.5, sigma_deg, 1.0))
        axes.observe(Bearing(off_deg - 15 * index), 0.0, index, math.radians(0.3), 0.007)
    assert axes.hold is Hold.HELD
    return abs(yaw.yaw_deg - first_deg - 7 * 15)


def test_furniture_a_little_off_the_axes_hardly_pulls_good_pairs():
    assert pulled_by_furniture_deg(flown(0.05)) < 0.5
    assert pulled_by_furniture_deg(flown(0.6)) > 1


def test_axes_correct_pairs_that_were_good_and_have_turned_unsure():
    assert pulled_by_furniture_deg(flown(0.05), last_pairs_deg=0.25) > 1.5


def turn_and_look(axes, yaw, second, lines):
    for _ in range(30):
        yaw.advance(0.5, PAIR_DEG, 1 / 30)
        axes.follow(Turn(0.5, PAIR_DEG, 1.0))
    axes.observe(lines, 0.0, second, math.radians(0.3), 0.007)


@pytest.mark.parametrize(("looks", "counts"), [(6, False), (14, True)])
def test_a_few_lines_count_among_sure_pairs_once_the_axes_have_lasted_round_two_corners(looks, counts):
    yaw = YawFilter(4)
    axes = Axes(yaw, AXES)
    for second in range(looks):
        turn_and_look(axes, yaw, second, Bearing(-15 * second))
    turn_and_look(axes, yaw, looks, Bearing(1.5 - 15 * looks, lead=4.0))
    assert (abs(yaw.yaw_deg - 15 * (looks + 1)) > 0.2) == counts


def test_unsure_pairs_call_for_another_look_at_axes_that_were_just_seen():
    yaw = YawFilter(4)
    axes = Axes(yaw, AXES)
    turn_and_look(axes, yaw, 10, Bearing(0))
    axes.follow(Turn(2.0, PAIR_DEG, 1.0))
    assert not axes.want_a_look(10.1)
    axes.follow(Turn(2.0, 0.4, 1.0))
    assert (axes.hold, axes.want_a_look(10.2), axes.want_a_look(13)) == (Hold.TRIAL, True, False)
