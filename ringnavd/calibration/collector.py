"""Follows the frames, and keeps a view each time that the picture has moved far enough."""

import math
from dataclasses import dataclass

import numpy as np

from ringnavd.calibration.matching import Matcher
from ringnavd.common.arrays import Floats, Pixels
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.tracking.picture import Picture

MAX_VIEWS = 160
SPACING = 0.13  # between views, in picture sizes
RIM = np.array([[0.15, 0.85, 0.5, 0.5], [0.5, 0.5, 0.15, 0.85]])  # where that is measured, so that a roll counts
GIVE_UP_AFTER_S = 0.5  # of matching nothing; then a new stretch begins


@dataclass
class View:
    grey: Pixels
    t: float
    stretch: int  # views of one stretch were followed from one to the next without a break
    pan_px: Floats  # how far the middle of the picture has slid since the stretch began
    flow_per_s: Floats  # the smooth flow at this moment, which a rolling shutter draws into the picture


class Collector:
    def __init__(self, camera: Camera) -> None:
        """`camera` has the pictures' size and the shape of their pixels. Its focal length is only a guess."""
        self.camera, self.match = camera, Matcher(camera)
        self.size_px = math.sqrt(camera.width * camera.height)
        self.views: list[View] = []
        self.frames = self.followed_frames = 0
        self.lost = False
        self._last: tuple[Picture, View] | None = None
        self._flow_since_view = np.zeros((6, 2))
        self._rim = self.match.terms(RIM * [[camera.width], [camera.height]])

    @property
    def full(self) -> bool:
        return len(self.views) >= MAX_VIEWS

    def add(self, grey: Pixels, t: float) -> None:
        picture = Picture(grey)
        self.frames += 1
        if self._last is None:
            self._begin_stretch(picture, t)
            return
        last_picture, last = self._last
        if picture.same_as(last_picture):
            self.followed_frames += 1
            return
        match = self.match(last_picture, picture)
        self.lost = match is None
        if match is None:
            if t - last.t > GIVE_UP_AFTER_S:
                self._begin_stretch(picture, t)
            return
        self.followed_frames += 1
        flow_per_s = match.flow / (t - last.t)
        last.flow_per_s = (last.flow_per_s + flow_per_s) / 2 if last.flow_per_s.any() else flow_per_s
        if not self.views or self.views[-1].stretch != last.stretch:
            self._keep(last)
        view = View(grey, t, last.stretch, last.pan_px + match.shift_px, flow_per_s)
        self._last = picture, view
        self._flow_since_view += match.flow
        # Half a step ahead, so that the spacing is right on average at any frame rate.
        moved_px = np.linalg.norm(self._rim.T @ (self._flow_since_view + match.flow / 2), axis=1).mean()
        if moved_px > SPACING * self.size_px:
            self._keep(view)

    def _begin_stretch(self, picture: Picture, t: float) -> None:
        stretch = self.views[-1].stretch + 1 if self.views else 0
        self._last = picture, View(picture.grey, t, stretch, np.zeros(2), np.zeros((6, 2)))

    def _keep(self, view: View) -> None:
        stretches = [kept.stretch for kept in self.views[-2:]]
        if stretches and stretches[-1] != view.stretch and stretches.count(stretches[-1]) == 1:
            self.views.pop()  # alone in its stretch, it says nothing
        if not self.full:
            self.views.append(view)
        self._flow_since_view = np.zeros((6, 2))
