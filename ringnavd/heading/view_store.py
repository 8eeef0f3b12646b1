"""A bounded store of remembered views, which forgets first the ones that add least."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ringnavd.arrays import Floats, Pixels
from ringnavd.heading.angles import wrapped_deg
from ringnavd.heading.picture import Picture
from ringnavd.heading.sight import Sight
from ringnavd.heading.yaw_filter import YawFilter

MAX_BYTES = 3_400_000
MAX_VIEWS = 48
RETIRED_AFTER_FAILURES = 4
FAILURE_FADES_S = 40.0  # the vehicle may come back to where a view was taken


@dataclass(slots=True)
class View:
    """Only the grey picture and its smallest band are kept. The other bands are quick to make again."""

    t: float
    grey: Pixels
    thumbnail: Any
    level_from_camera: Floats
    tilt_known: bool
    locked_t: float | None = None


def view_capacity(pixel_count: int) -> int:
    return min(MAX_VIEWS, int(MAX_BYTES / (1.12 * pixel_count)))


class ViewStore:
    def __init__(self, yaw: YawFilter, capacity: int) -> None:
        self.views: list[View] = []
        self._yaw = yaw
        self._whole: Sight | None = None  # the view used last, with its bands
        self._ups = np.zeros((capacity, 3))
        self._born_t = np.zeros(capacity)
        self._failures = np.zeros(capacity)  # in a row
        self._failed_t = np.zeros(capacity)

    def add(self, sight: Sight, keep: int | None) -> int:
        """Returns the new view's slot. The view in slot `keep` is not forgotten to make room."""
        pictures = sight.picture.grey, sight.picture.bands[-1]
        if not self.views:  # all the memory is taken now, so that none is asked for in flight
            self._greys, self._thumbnails = (np.repeat(one[None], len(self._ups), axis=0) for one in pictures)
        slot = len(self.views) if len(self.views) < len(self._ups) else self._least_useful(keep)
        self._greys[slot], self._thumbnails[slot] = pictures
        view = View(sight.t, self._greys[slot], self._thumbnails[slot], sight.level_from_camera, sight.tilt_known)
        self.views[slot : slot + 1] = [view]
        self._ups[slot], self._born_t[slot], self._failures[slot] = sight.level_from_camera[2], sight.t, 0
        self._yaw.remember(slot)
        self._whole = sight
        return slot

    def sight(self, slot: int) -> Sight:
        view = self.views[slot]
        if self._whole is None or self._whole.t != view.t:
            self._whole = Sight(view.t, Picture(view.grey), view.level_from_camera, view.tilt_known)
        return self._whole

    def variances(self) -> Floats:
        """Of the turn from each view to now."""
        return self._yaw.variances_from_views()[: len(self.views)]

    def note(self, slot: int, t: float, matched: bool) -> None:
        if matched:
            self._failures[slot], self.views[slot].locked_t = 0, t
        else:
            self._failures[slot] += 1
            self._failed_t[slot] = t

    def distances_deg(self, yaw_deg: float, sight: Sight) -> Floats:
        """Roughly how far the camera has turned from each view, tilt included."""
        count = len(self.views)
        across = wrapped_deg(self._yaw.view_yaws_deg[:count] - yaw_deg)
        tilt_squared = (1 - self._ups[:count] @ sight.level_from_camera[2]) * (2 * math.degrees(1) ** 2)
        return np.asarray(np.sqrt(across * across + np.abs(tilt_squared)))

    def promise(self, t: float) -> Floats:
        """How likely each view is to match, from 0 to 1, if the camera faces it."""
        count = len(self.views)
        fading = FAILURE_FADES_S / (FAILURE_FADES_S + np.maximum(t - self._failed_t[:count], 0))
        return np.asarray(0.15 ** (self._failures[:count] * fading))

    def _least_useful(self, keep: int | None) -> int:
        """A view is worth the distance to the nearest older one that still works, since older yaws are truer."""
        yaws, working = self._yaw.view_yaws_deg[: len(self.views)], self._failures < RETIRED_AFTER_FAILURES
        yaws_rad = np.radians(yaws)
        directions = np.column_stack([np.cos(yaws_rad), np.sin(yaws_rad), self._ups])
        apart = math.degrees(1) * np.sqrt(np.abs(4 - 2 * directions @ directions.T))
        covers = (self._born_t[:, None] > self._born_t) & working
        own = np.where(covers, apart + 1.5 * self._failures, 30).min(axis=1)
        worth = (own + 1) * 0.7**self._failures
        if keep is not None:
            worth[keep] = np.inf
        return int(worth.argmin())
