"""Decides what holds the vertical: the reported tilt if the pictures bear it out, and otherwise the pictures alone."""

import math
from collections.abc import Callable

from ringnavd.common.arrays import Floats, Singles
from ringnavd.heading.angles import LEVEL, Direction, tilt_deg
from ringnavd.heading.beliefs import TiltBelief, TiltOrigin
from ringnavd.heading.sight import Sight, Turn
from ringnavd.heading.vertical.attitude import Attitude
from ringnavd.heading.vertical.cues import Candidates
from ringnavd.heading.vertical.edges import EdgeFinder
from ringnavd.heading.vertical.lines import Lines
from ringnavd.heading.vertical.reports import Agreement
from ringnavd.heading.yaw_filter import PairErrors

UNKNOWN_SIGMA_RAD = math.radians(26)
REPORT_SIGMA_RAD = math.radians(10)  # before the first report is weighed
FAR_FROM_REPORT = 0.6  # as a chord; too far for the filter's small-angle corrections
AXIS_EVERY_DEG = 30.0
MIN_AXIS_COSINE = 0.55  # an axis that is further from the vehicle's usual up is that of a roll or a pitch
# Edges are looked at about once a second. With no reports, also after this much motion, or while we are unsure.
LOOK_EVERY_S, USUAL_FRAMES = 1.0, 10
LOOK_EVERY_DEG, LEAST_FRAMES = 12.0, 3
EAGER_LOOKS = 50  # a scene that has left us unsure after so many will not tell more for being looked at oftener
NEW_SCENE_DEG, NEW_SCENE_S = 20.0, 10.0
SURE_RAD, LOST_RAD = math.radians(4), math.radians(12)
NEARBY_RAD, LOG_ODDS_OF_A_MISTAKE = math.radians(12), -6.0
SEARCH_LASTS_DEG = 60.0  # of motion with a sure vertical, in which another may still prove likelier
FADING = 0.95  # a look, of how well lines have agreed with us
TURNS_ASTRAY = 3
# Some buildings lean. Sigma allows for that until turns bear their lines out, each leaving this share of the doubt.
UNPROVEN_RAD, UNPROVEN_SHARE = math.radians(10), 0.5
# A camera that looks straight down cannot tell tilting from flying, and sees no upright lines. Its vehicle is taken to
# be near level, anew every few seconds, and the tilt that it sees counts as if through this uncertain a lens.
STEEP_SINE, STEEP_LENS_SIGMA = 0.85, 0.25
NEAR_LEVEL_RAD, NEAR_LEVEL_FOR_S = math.radians(8), 2.0
UPSIDE_DOWN_FOR_S = 3.0  # no flip lasts this long, so the vertical must have been lost in one
UNPROVEN_UPSIDE_DOWN_FOR_S = 0.8  # turning about an axis that was taken for a level one also seems to roll it over


class Vertical:
    def __init__(self, vehicle_from_camera: Floats, width: int, height: int) -> None:
        self.attitude = Attitude(vehicle_from_camera)
        self.attitude.restart(LEVEL, UNKNOWN_SIGMA_RAD)
        self._steep = abs(vehicle_from_camera.item(2, 2)) > STEEP_SINE
        self.edges, self.lines = EdgeFinder(width, height), Lines()
        self._near, self._far = Candidates(), Candidates()
        self.agreement, self._errors = Agreement(), PairErrors()
        self.ignored: Singles | None = None  # a grid over the picture, of what is fixed to the camera
        self.origin = TiltOrigin.PICTURES
        self._offset: Direction = (0.0, 0.0, 0.0)  # of our vertical from the reported one
        self._upright_t = self._looked_t = 0.0
        self._rotated_deg, self._frames, self._eager_looks = 0.0, 0, EAGER_LOOKS
        self._search_lasts_deg = 0.0
        self._moved = self._expected = 1.0
        self._last_axis, self._turns_astray = (0.0, 0.0), 0
        self.looked = False  # whether `lines` are of the present frame, and the axes have yet to take them
        self.lines_yaw_deg = 0.0  # ours, in their axes

    def believed(self, reported: Direction | None) -> Direction | None:
        return None if self.agreement.verdict is False else reported

    def expected_level(self, reported: Direction | None) -> Floats:
        """`level_from_camera` for a new frame, before its rotation is known."""
        if reported := self.believed(reported):
            (x, y, z), (dx, dy, dz) = reported, self._offset
            level: Floats = self.attitude.level_from_camera((x + dx, y + dy, z + dz))
        else:
            level = self.attitude.level_from_camera(self.attitude.up())
        return level

    def begin(self, sight: Sight, reported: Direction | None, unseen_deg: float | None) -> None:
        """Tracking starts at this frame. `unseen_deg` is how far the tilt may have moved since it last ended."""
        self.agreement.interrupt()
        self._upright_t, self._search_lasts_deg = sight.t, 0.0
        self.origin = self._origin(reported)
        if reported := self.believed(reported):
            self.attitude.restart(reported, REPORT_SIGMA_RAD)
            self.attitude.weigh_report(reported)
        elif unseen_deg is not None and math.radians(unseen_deg) < UNKNOWN_SIGMA_RAD:
            self.attitude.restart(self.attitude.up(), math.hypot(self.sigma_rad, math.radians(unseen_deg)))
        elif self._steep:
            self.attitude.restart(LEVEL, NEAR_LEVEL_RAD)
        else:
            self.attitude.restart(LEVEL, UNKNOWN_SIGMA_RAD)
            self._search()
        self._look(sight, 1.0)
        self.attitude.moved_deg = self.attitude.first_moved_deg = 0.0
        self._finish(sight, reported)

    def advance(
        self, turn: Turn, elapsed_s: float, sight: Sight, reported: Direction | None, lens_sigma: float
    ) -> float:
        """Returns the turn about the vertical, and puts the vertical in `sight`. Corrections collect in `attitude`."""
        attitude, was, self.looked = self.attitude, self.origin, False
        sigma_deg = math.sqrt(self._errors.added_variance(turn.sigma_deg, elapsed_s))
        turn_deg: float = attitude.advance(
            turn.rotation, sigma_deg, lens_sigma + STEEP_LENS_SIGMA * self._steep, elapsed_s
        )
        if reported:
            self.agreement.follow(sight.t, reported, attitude.take_carried)
        else:
            self.agreement.interrupt()
        self.origin, reported = self._origin(reported), self.believed(reported)
        self._rotated_deg += attitude.angle_deg + turn.parallax_deg
        self._frames += 1
        if reported:
            self._search_lasts_deg = attitude.unproven_rad = 0.0
        elif self.sigma_rad < SURE_RAD:
            self._search_lasts_deg -= attitude.angle_deg + turn.parallax_deg
        axis = attitude.take_axis(AXIS_EVERY_DEG)
        if reported:
            attitude.weigh_report(reported)
            if was is TiltOrigin.REPORTED:  # then the report is part of measuring this pair
                turn_deg, attitude.moved_deg = turn_deg + attitude.moved_deg, 0.0
        elif self.origin is TiltOrigin.SET_ASIDE and was is TiltOrigin.REPORTED:
            self._search()
            self._look(sight, 1.0)
        elif axis and _could_be_up(axis, attitude.mean_up()):
            self._weigh_axis(axis)
        if self._steep and not reported:
            variance = NEAR_LEVEL_RAD**2 * max(NEAR_LEVEL_FOR_S / elapsed_s, 1.0)
            self._weigh(lambda candidates: candidates.favour_level(attitude.own_up(), variance))
        if self._is_time_to_look(sight.t, reported):
            novelty = self._rotated_deg / NEW_SCENE_DEG + (sight.t - self._looked_t) / NEW_SCENE_S
            self._look(sight, min(novelty, 1.0))
        self._finish(sight, reported)
        return turn_deg

    def find_lines(self, sight: Sight) -> None:
        """In the attitude's world axes."""
        self.edges.find(sight.picture, self.attitude.world_from_camera(), self.ignored)
        self.lines.find(self.edges)
        self.looked, self.lines_yaw_deg = True, self.attitude.yaw_deg()

    def is_lost(self, t: float, reported: Direction | None) -> bool:
        """Whether our vertical is too wrong to mend, so that the turns summed with it cannot be trusted."""
        up = self.attitude.up()
        if reported := self.believed(reported):
            return math.dist(up, reported) > FAR_FROM_REPORT
        if self._steep and self.sigma_rad > UNKNOWN_SIGMA_RAD:  # as after a flip; taking it for level would hide that
            return True
        if up[2] > 0:
            self._upright_t = t
        return t - self._upright_t > (UNPROVEN_UPSIDE_DOWN_FOR_S if self.is_unproven else UPSIDE_DOWN_FOR_S)

    @property
    def is_unproven(self) -> bool:
        """Whether it rests on lines alone, which cannot say which of a building's three axes is up."""
        unproven: bool = self.attitude.unproven_rad >= UNPROVEN_RAD
        return unproven

    @property
    def sigma_rad(self) -> float:
        xx, _, yy = self.attitude.lean_covariance()
        return math.sqrt(max(xx + yy, 0.0) / 2)

    def belief(self) -> TiltBelief:
        attitude, sigma_deg = self.attitude, math.degrees(self.sigma_rad)
        return TiltBelief(self.origin, *tilt_deg(attitude.up()), sigma_deg, attitude.bias_deg(), attitude.delay_s)

    def _origin(self, reported: Direction | None) -> TiltOrigin:
        if reported is None:
            return TiltOrigin.PICTURES
        return TiltOrigin.REPORTED if self.believed(reported) else TiltOrigin.SET_ASIDE

    def _is_time_to_look(self, t: float, reported: Direction | None) -> bool:
        if t - self._looked_t >= LOOK_EVERY_S and self._frames >= USUAL_FRAMES:
            return True
        eager = not (reported or self._steep) and self._frames >= LEAST_FRAMES
        unsure = self.sigma_rad > SURE_RAD and (self._eager_looks > 0 or self._frames >= USUAL_FRAMES)
        return eager and (self._rotated_deg > LOOK_EVERY_DEG or unsure)

    def _search(self) -> None:
        """Nothing is known yet. The cues will add up on one wide grid, since several directions may fit at first."""
        self._far.spread(UNKNOWN_SIGMA_RAD**2, 0.0, UNKNOWN_SIGMA_RAD**2)
        self._search_lasts_deg, self._eager_looks = SEARCH_LASTS_DEG, EAGER_LOOKS
        self.attitude.reopen(UNKNOWN_SIGMA_RAD)
        self.attitude.unproven_rad = UNPROVEN_RAD

    def _look(self, sight: Sight, novelty: float) -> None:
        self._rotated_deg, self._frames, self._looked_t = 0.0, 0, sight.t
        self._eager_looks -= 1
        self.find_lines(sight)
        self.lines.find_bundles()
        # Where trunks lean and roofs slope, lines move the vertical further than they should, and count for less.
        weight = novelty * min(self._expected / self._moved, 1.0)
        before = self.attitude.lean_covariance()
        x, y, xx, _, yy = self._weigh(lambda candidates: candidates.favour_lines(self.lines, weight))
        if (variance := before[0] + before[2]) < 2 * SURE_RAD**2:
            self._moved = FADING * self._moved + min((x * x + y * y) / variance, 4.0)
            self._expected = FADING * self._expected + max(1 - (xx + yy) / variance, 0.02)

    def _weigh_axis(self, axis: Direction) -> None:
        """Turns that keep to one axis, which is not our vertical, show that we have lost it."""
        size = math.copysign(math.hypot(*axis), axis[2])
        lean = axis[0] / size, axis[1] / size
        astray = math.hypot(*lean) > NEARBY_RAD > math.dist(lean, self._last_axis)
        self._last_axis, self._turns_astray = lean, self._turns_astray + 1 if astray else 0
        if math.hypot(*lean) < NEARBY_RAD:
            self.attitude.unproven_rad *= UNPROVEN_SHARE
        if self._turns_astray == TURNS_ASTRAY and self._search_lasts_deg <= 0:
            self._search()
        self._weigh(lambda candidates: candidates.favour_turning_axis(*axis))

    def _weigh(self, cue: Callable[[Candidates], None]) -> tuple[float, ...]:
        """Returns the lean's mean and covariance, given the cue."""
        attitude, candidates = self.attitude, self._near
        if self._search_lasts_deg <= 0 and self.sigma_rad > LOST_RAD and not self._steep:
            self._search()
        searching = self._search_lasts_deg > 0
        if searching:
            cue(self._far)
            self._far.expect_level(attitude.first_up(), attitude.mean_up())
        if searching and (self.sigma_rad > SURE_RAD or self._far.odds_nearby(NEARBY_RAD) < LOG_ODDS_OF_A_MISTAKE):
            candidates = self._far
            attitude.reopen(UNKNOWN_SIGMA_RAD)
        else:
            candidates.spread(*attitude.lean_covariance())
            cue(candidates)
        x, y, *covariance = candidates.moments()
        attitude.adopt_lean(x, y, *covariance)
        if searching:
            self._far.tip(x, y)
        return x, y, *covariance

    def _finish(self, sight: Sight, reported: Direction | None) -> None:
        up = x, y, z = self.attitude.up()
        sight.level_from_camera = self.attitude.level_from_camera(up)
        if reported:
            self._offset = x - reported[0], y - reported[1], z - reported[2]
        else:
            self._offset = 0.0, 0.0, 0.0
            sight.lean_sigma_rad = math.hypot(self.sigma_rad, self.attitude.unproven_rad)


def _could_be_up(axis: Direction, mean_up: Direction) -> bool:
    return abs(sum(a * b for a, b in zip(axis, mean_up, strict=True))) > MIN_AXIS_COSINE * math.hypot(*axis)
