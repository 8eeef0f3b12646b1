"""One look: compares one frame with a known place, and says which way it faces and on what evidence."""

import math
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.heading.angles import wrap_deg, wrapped_deg
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.sight import Sight
from ringnavd.places.agreement import agreement, unrepeated
from ringnavd.places.known_place import KnownPlace
from ringnavd.places.matching.bundle_adjustment import Bundle, Doubts
from ringnavd.places.matching.closer_look import look_closer
from ringnavd.places.matching.keypoints import SEEN_CELLS_PX, Features, find_features
from ringnavd.places.matching.pose import Pose, Sighted, find_pose, sighted
from ringnavd.places.pausing import Steps
from ringnavd.places.relief import relief
from ringnavd.places.same_camera import scale_sigma, tilt_sigma_deg
from ringnavd.places.survey import PlaceView

MIN_VOTES = 14
VIEWS_A_LOOK = 8
MIN_MATCHES = 50  # in the best view
MIN_MAJORITY = 0.6  # of the matches, in the views that agree about the heading
RIVAL_SHARE = 0.5  # a view that faces elsewhere, with this share of the best one's matches, makes a look ambiguous
LEAST_SHARE = 0.5  # of the picture agrees, for it to be worth a closer look
LEAST_SIGMA_DEG = 0.3
WEIGHT_POWER = 3  # of a view's variance. Errors that are shared do not average out, so the surest views decide
LEAST_BEND_SIGMA, BEND_AT_RIM = 0.03, 0.4  # the second turns a lens's sigma of bend into one of focal length
SPOT_PARALLAX_PX = 14.0  # about 20 cm, in a room
LEAST_PARALLAX_PX = 5.0  # with less there is no depth to find, and a rotation fits, which no other lens would allow


class Fix(NamedTuple):
    """What one stored view says."""

    view: PlaceView
    pose: Pose

    @property
    def heading_deg(self) -> float:
        return self.view.heading_deg - self.pose.turn_deg

    @property
    def matches(self) -> int:
        return len(self.pose.seen_ids)


@dataclass(frozen=True)
class Look:
    heading_deg: float
    sigma_deg: float
    match_sigma_deg: float  # the part of it that the stored headings did not bring
    seen_share: float  # of the picture agrees with the stored views
    stored_share: float  # of a stored view agrees with the picture, at best
    on_the_spot: bool  # most stored views were taken from nearly here, so furniture may not stand out
    relief: float
    zoom: float  # the logarithm of the focal length now over that of the stored views
    zoom_sigma: float
    level_from_camera: Floats
    fixes: list[Fix]  # best first


class Looker:
    def __init__(self, place: KnownPlace, camera: Camera) -> None:
        """Both sets of pictures come from one lens, so the better knowledge of it serves for both."""
        self._place = place
        self.camera = min(place.survey.camera, camera, key=scale_sigma)
        self.pixel_rad = 1 / self.camera.focal_px
        self._elsewhere_deg = self.camera.fov_deg
        self._stored: dict[int, Sighted] = {}

    def look(self, sight: Sight, wants_relief: bool) -> Steps[Look | None]:
        """None if the frame matches nothing, or matches in more than one direction. Relief is most of the work."""
        features = yield from find_features(sight.picture.grey, sight.level_from_camera, SEEN_CELLS_PX)
        features = self._place.in_the_scene(features)
        if len(features.pixels) < MIN_MATCHES or not (shortlist := self._shortlist(features)):
            return None
        yield
        seen, fixes = sighted(features, self.camera, sight.level_from_camera), []
        for tried, slot in enumerate(shortlist, start=1):
            if pose := (yield from self._pose(seen, sight, slot)):
                fixes.append(Fix(self._place.views[slot], pose))
            if tried >= min(2, len(shortlist)) and not any(fix.matches >= MIN_MATCHES for fix in fixes):
                return None
        if not (fixes := self._agreeing(fixes)):
            return None
        return (yield from self._measured(sight, seen, fixes, wants_relief))

    def _measured(self, sight: Sight, seen: Sighted, fixes: list[Fix], wants_relief: bool) -> Steps[Look | None]:
        usable, poses = (yield from unrepeated(seen)), [fix.pose for fix in fixes]
        seen_share, shares = agreement(seen, poses, usable, (self.camera.width, self.camera.height))
        if seen_share < LEAST_SHARE:
            return None
        parallaxes_px = np.array([pose.usual_parallax_rad / self.pixel_rad for pose in poses])
        agreed = seen_share, max(shares), bool(np.median(parallaxes_px) < SPOT_PARALLAX_PX)
        standing, zoom = 0.0, (0.0, 0.0)
        if parallaxes_px.max() > LEAST_PARALLAX_PX:
            yield
            bundle = Bundle(seen, poses, self.pixel_rad, self._doubts(fixes[0].view, sight))
            yield from bundle.fit()
            fitted = zip(fixes, bundle.rotations.astype(float), bundle.turn_sigmas_deg, strict=True)
            fixes = [
                Fix(view, replace(pose, rotation=turn, turn_sigma_deg=sigma)) for (view, pose), turn, sigma in fitted
            ]
            zoom = bundle.zoom
            greys = chain([sight.picture.grey], (self._place.picture(fix.view) for fix in fixes))
            if wants_relief and (yield from look_closer(bundle, seen, greys, self.camera, usable)):
                standing = yield from relief(bundle, usable)
        return Look(*self._heading(fixes), *agreed, standing, *zoom, sight.level_from_camera, fixes)

    def _doubts(self, view: PlaceView, sight: Sight) -> Doubts:
        bend = LEAST_BEND_SIGMA + (BEND_AT_RIM * self.camera.sigmas.bend if self.camera.sigmas else 0)
        return Doubts(math.radians(_tilt_sigma_deg(view, sight)), scale_sigma(self.camera), bend)

    def _shortlist(self, features: Features) -> list[int]:
        """The views that share most features, and the best that faces elsewhere, in case the place repeats itself."""
        votes, views = self._place.index.votes(features.descriptors), self._place.views
        ranked = [slot for slot in np.argsort(-votes).tolist() if votes[slot] >= MIN_VOTES]
        rivals = [
            slot
            for slot in ranked[VIEWS_A_LOOK:]
            if abs(wrap_deg(views[slot].heading_deg - views[ranked[0]].heading_deg)) > self._elsewhere_deg
        ]
        return ranked[:VIEWS_A_LOOK] + rivals[:1]

    def _pose(self, seen: Sighted, sight: Sight, slot: int) -> Steps[Pose | None]:
        view = self._place.views[slot]
        if slot not in self._stored:
            self._stored[slot] = sighted(self._place.features[slot], self.camera, view.level_from_camera)
        pose = yield from find_pose(seen, self._stored[slot], self.pixel_rad, _tilt_sigma_deg(view, sight))
        yield
        return pose

    def _agreeing(self, fixes: list[Fix]) -> list[Fix]:
        """The largest group that agrees about the heading, best first. Empty if it has a rival."""
        fixes = sorted(fixes, key=lambda fix: -fix.matches)
        rows = [(fix.heading_deg, 3 + 2 * min(fix.pose.turn_sigma_deg, 3) + fix.view.sigma_deg) for fix in fixes]
        headings_deg, slacks_deg = np.array(rows).T
        groups = np.abs(wrapped_deg(headings_deg - headings_deg[:, None])) < slacks_deg
        best = list(compress(fixes, groups[(groups @ [fix.matches for fix in fixes]).argmax()]))
        outvoted = sum(fix.matches for fix in best) < MIN_MAJORITY * sum(fix.matches for fix in fixes)
        rivalled = any(
            abs(wrap_deg(fix.view.heading_deg - best[0].heading_deg)) > self._elsewhere_deg
            and fix.matches > RIVAL_SHARE * best[0].matches
            for fix in fixes
        )
        return [] if outvoted or rivalled else best

    def _heading(self, fixes: list[Fix]) -> tuple[float, float, float]:
        """The heading, its sigma, and the match's part of that."""
        rows = [(fix.heading_deg, fix.pose.turn_sigma_deg, fix.view.sigma_deg, fix.pose.turn_deg) for fix in fixes]
        headings_deg, fit_deg, stored_deg, turns_deg = np.array(rows).T
        weights = (fit_deg**2 + stored_deg**2 + LEAST_SIGMA_DEG**2) ** -WEIGHT_POWER
        weights /= weights.sum()
        offsets_deg = wrapped_deg(headings_deg - headings_deg[0])
        offset_deg = float(weights @ offsets_deg)
        scatter_deg = math.sqrt(weights @ (offsets_deg - offset_deg) ** 2)
        lens_deg = scale_sigma(self.camera) * float(weights @ turns_deg)
        # Where the two flights disagree about the vertical, a heading means something else in each.
        vertical_deg = math.degrees(1 - float(np.median([fix.pose.rotation[2, 2] for fix in fixes])))
        match_deg = math.hypot(fit_deg.min(), scatter_deg, lens_deg, vertical_deg, LEAST_SIGMA_DEG)
        return float(headings_deg[0] + offset_deg) % 360, math.hypot(match_deg, weights @ stored_deg), match_deg


def _tilt_sigma_deg(view: PlaceView, sight: Sight) -> float:
    return tilt_sigma_deg(view.reported_up is not None and sight.tilt_known)
