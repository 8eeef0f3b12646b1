"""What the estimator knows beyond two frames: only what it was given, or also what it finds out in flight."""

import math
from collections.abc import Callable

from ringnavd.common.arrays import Floats
from ringnavd.heading.angles import LEVEL, Direction, attitude_matrix, from_upright_deg, rotation_angle_deg, tilt_deg
from ringnavd.heading.beliefs import LensOrigin, TiltBelief, TiltOrigin
from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.lens.learner import LensInUse, LensLearner
from ringnavd.heading.limits import LONG_GAP_S
from ringnavd.heading.models import PaperTurnModel
from ringnavd.heading.sight import Sight, Turn
from ringnavd.heading.tracking.fixed_parts import FixedParts
from ringnavd.heading.tracking.turn_model import TurnModel
from ringnavd.heading.vertical.axes import Axes
from ringnavd.heading.vertical.vertical import Vertical
from ringnavd.heading.vertical.walls import Walls
from ringnavd.heading.views.view_ring import ViewRing
from ringnavd.heading.yaw import Yaw

# Taking the mount for the tilt is wrong by about this much, which turns that share of a roll or pitch into yaw.
UNKNOWN_TILT_RAD = math.radians(20)
LEAST_MOVE_DEG = 0.02  # smaller corrections for the vertical wait until they have added up
REMEASURE_GAIN = 0.01  # a pair is measured again if it has itself changed the lens by more


class GivenKnowledge:
    """The paper's plain circle. A turn depends on its two frames alone, and all that is unknown goes into sigma."""

    ring: ViewRing | None = None
    fixed: FixedParts | None = None
    reports_follow_camera = False

    def __init__(
        self, model: TurnModel | PaperTurnModel, camera: Camera, vehicle_from_camera: Floats, yaw: Yaw
    ) -> None:
        self._model, self._vehicle_from_camera, self._filter = model, vehicle_from_camera, yaw.filter
        self._reported: Direction | None = None
        self._untilted_deg = 0.0  # the net turn that was measured with no tilt
        self._use_lens(camera)

    def set_lens(self, camera: Camera) -> None:
        self._use_lens(camera)
        if isinstance(self._model, PaperTurnModel):
            self._model.set_lens(camera)

    def _use_lens(self, camera: Camera) -> None:
        self._lens = LensInUse(camera, self._filter)
        self._look_through_lens()

    def study_lens(self) -> None:
        """Learn the present lens from every pair, whatever that costs."""

    def lens_in_use(self) -> tuple[LensOrigin, Callable[[], Camera]]:
        return self._lens.told_origin, self._lens.make_camera

    def tilt_in_use(self) -> TiltBelief:
        if self._reported:
            return TiltBelief(TiltOrigin.REPORTED, *tilt_deg(self._reported), 0.0)
        return TiltBelief(TiltOrigin.MOUNT, 0.0, 0.0, math.degrees(UNKNOWN_TILT_RAD))

    @property
    def tilt_deg(self) -> float:
        """From upright, at the last tracked frame."""
        return from_upright_deg(self._reported or LEVEL)

    def reported_tilt_deg(self, reported: Direction) -> float:
        return from_upright_deg(reported)

    def expected_level(self, reported: Direction | None) -> tuple[Floats, bool]:
        """A new frame's `level_from_camera`, and whether its tilt is known."""
        if reported is None:
            return self._vehicle_from_camera, False
        return attitude_matrix(*tilt_deg(reported)) @ self._vehicle_from_camera, True

    def begin(self, sight: Sight, reported: Direction | None, unseen_tilt_deg: float | None) -> None:
        """Tracking starts at this frame. After a gap, `unseen_tilt_deg` is how far the tilt may have moved in it."""

    def interrupt(self, sight: Sight) -> None:
        """Tracking has ended at this frame."""

    def count_from_here(self) -> None:
        """The heading is being set, so nothing that is learned of earlier frames may move it."""
        self._filter.doubt(math.sqrt(self.yaw_variance()))
        self._untilted_deg = 0.0

    def coast(self, turn_deg: float) -> None:
        """The likeliest turn in a gap that was given up."""

    def refine(self, before: Sight, sight: Sight, turn: Turn, gap_s: float, reported: Direction | None) -> Turn:
        """Takes the pair that the model has just measured, and returns its turn by the best lens and vertical."""
        self._reported = reported
        if before.tilt_known or sight.tilt_known or turn.rotation is None:
            return turn
        self._untilted_deg += turn.turn_deg
        tilted_deg = math.sqrt(max(rotation_angle_deg(turn.rotation) ** 2 - turn.turn_deg**2, 0.0))
        return turn._replace(sigma_deg=math.hypot(turn.sigma_deg, UNKNOWN_TILT_RAD / 2 * tilted_deg))

    def has_lost_the_vertical(self, t: float, reported: Direction | None) -> bool:
        return False

    def correct(self, sight: Sight, turn: Turn) -> None:
        """Call for each tracked frame, once the filter has its turn."""

    def yaw_variance(self) -> float:
        """What the vertical's error adds to the filter's."""
        return ((1 - math.cos(UNKNOWN_TILT_RAD)) * self._untilted_deg) ** 2

    def _look_through_lens(self) -> None:
        if isinstance(self._model, TurnModel):
            self._model.set_lens(self._lens.rays(self._model.lens_grid_px), self._lens.focal_px, self._lens.sigma)


class LearnedKnowledge(GivenKnowledge):
    """The lens, the vertical and the views, each of which corrects the yaw's filter."""

    ring: ViewRing
    fixed: FixedParts
    _model: TurnModel
    _lens: LensLearner

    def __init__(self, model: TurnModel, camera: Camera, vehicle_from_camera: Floats, yaw: Yaw, capacity: int) -> None:
        self.ring = ViewRing(model, camera, vehicle_from_camera, yaw.filter, capacity)
        self.fixed, self._walls = FixedParts(model), Walls(model)
        self._by_wall = False
        self._vertical = Vertical(vehicle_from_camera, camera.width, camera.height)
        self._attitude, self._axes = self._vertical.attitude, Axes(yaw.filter, yaw.axes_slots)
        super().__init__(model, camera, vehicle_from_camera, yaw)

    def set_lens(self, camera: Camera) -> None:
        self._lens.keep_doubts()
        super().set_lens(camera)

    def _use_lens(self, camera: Camera) -> None:
        self._lens = LensLearner(camera, self._filter, self._model)
        self._look_through_lens()

    def study_lens(self) -> None:
        self._lens.rest_frames = 0

    def tilt_in_use(self) -> TiltBelief:
        return self._vertical.belief()

    @property
    def tilt_deg(self) -> float:
        return from_upright_deg(self._attitude.up())

    def reported_tilt_deg(self, reported: Direction) -> float:
        return from_upright_deg(self._vertical.believed(reported) or LEVEL)

    def expected_level(self, reported: Direction | None) -> tuple[Floats, bool]:
        return self._vertical.expected_level(reported), self._vertical.believed(reported) is not None

    def begin(self, sight: Sight, reported: Direction | None, unseen_tilt_deg: float | None) -> None:
        self._lens.forget_frames()
        self._vertical.begin(sight, reported, unseen_tilt_deg)
        self._filter.share_origin[:] = False
        self.ring.begin(sight)
        self._observe_axes(sight.t)

    def interrupt(self, sight: Sight) -> None:
        self.ring.interrupt(sight)
        self.count_from_here()

    def count_from_here(self) -> None:
        self._filter.doubt(math.sqrt(self._attitude.yaw_variance()))
        self._attitude.count_from_here()

    def coast(self, turn_deg: float) -> None:
        self._filter.shift(turn_deg, 0.0)

    def refine(self, before: Sight, sight: Sight, turn: Turn, gap_s: float, reported: Direction | None) -> Turn:
        self._reported = reported
        wall = None
        if self._axes.are_near(sight.t) and gap_s < LONG_GAP_S:  # the fit is for a short baseline
            wall = self._walls.reread(before, sight, turn, self._axes.bearing_deg, self._lens.sigma)
        self.fixed.matched(before, sight)
        self._vertical.ignored = self.fixed.grid
        if (change := self._lens.observe(before, sight, turn)) is not None:
            self._look_through_lens()
            if change > REMEASURE_GAIN and (again := self._model.turn(before, sight)).confidence > turn.confidence / 2:
                turn, wall = again, None
        self._by_wall = wall is not None and wall.by_wall
        turn_deg = self._vertical.advance(turn, max(sight.t - before.t, 1e-6), sight, reported, self._lens.sigma)
        self.reports_follow_camera = self._vertical.agreement.verdict is True
        attitude = self._attitude
        if abs(attitude.moved_deg) + abs(attitude.first_moved_deg) > LEAST_MOVE_DEG:
            self._filter.shift(attitude.moved_deg, attitude.first_moved_deg)
            attitude.moved_deg = attitude.first_moved_deg = 0.0
        turn = Turn(turn_deg + wall.more_deg, wall.sigma_deg, *turn[2:]) if wall else Turn(turn_deg, *turn[1:])
        self._axes.follow(turn)
        return turn

    def has_lost_the_vertical(self, t: float, reported: Direction | None) -> bool:
        lost = self._vertical.is_lost(t, reported)
        if lost and self._vertical.is_unproven:  # it may have been wrong all along, and with it every view's yaw
            self._filter.doubt_views(range(len(self.ring.store.views)), 2 * UNKNOWN_SIGMA_DEG)
        return lost

    def correct(self, sight: Sight, turn: Turn) -> None:
        if not self._vertical.looked and self._axes.want_a_look(sight.t):
            self._vertical.find_lines(sight)
        held = self._vertical.looked and self._observe_axes(sight.t)
        self.ring.observe(sight, turn, held or self._by_wall)
        if self.ring.found_tilt:
            self._attitude.restart(*self.ring.found_tilt)
            self.begin(sight, self._reported, 0.0)
        elif self.ring.relocked:  # the yaw now counts from here, so the tilt at the gap's end no longer bears on it
            self._attitude.count_from_here()
            self._filter.share_origin[:] = False
        self.fixed.look_back(sight)

    def yaw_variance(self) -> float:
        variance: float = self._attitude.yaw_variance()
        return variance + self._lens.doubt_deg**2

    def _observe_axes(self, t: float) -> bool:
        vertical = self._vertical
        vertical.looked = False
        held = self._axes.observe(vertical.lines, vertical.lines_yaw_deg, t, vertical.sigma_rad, self._lens.sigma)
        self.ring.axes_since_t = self._axes.held_since_t
        return held

    def _look_through_lens(self) -> None:
        super()._look_through_lens()
        rays = self._lens.rays(self._vertical.edges.pixels)
        self._vertical.edges.set_lens(rays)
        self._walls.fit.set_lens(rays)
