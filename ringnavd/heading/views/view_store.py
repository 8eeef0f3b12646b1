"""A bounded store of remembered views, which forgets first the ones that add least."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ringnavd.common.arrays import Floats, Pixels
from ringnavd.heading.sight import Sight
from ringnavd.heading.tracking.picture import Picture
from ringnavd.heading.views.view_ledger import MAX_VIEWS, ViewLedger
from ringnavd.heading.yaw_filter import YawFilter

MAX_BYTES = 3_400_000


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
        self.ledger = ViewLedger(yaw.view_yaws_deg)
        self._yaw, self._capacity = yaw, capacity
        self._whole: Sight | None = None  # the view used last, with its bands

    def add(self, sight: Sight, keep: int | None) -> int:
        """Returns the new view's slot. The view in slot `keep` is not forgotten to make room."""
        pictures = sight.picture.grey, sight.picture.bands[-1]
        if not self.views:  # all the memory is taken now, so that none is asked for in flight
            self._greys, self._thumbnails = (np.repeat(one[None], self._capacity, axis=0) for one in pictures)
        full = len(self.views) == self._capacity
        slot = self.ledger.least_useful(-1 if keep is None else keep) if full else len(self.views)
        self._greys[slot], self._thumbnails[slot] = pictures
        view = View(sight.t, self._greys[slot], self._thumbnails[slot], sight.level_from_camera, sight.tilt_known)
        self.views[slot : slot + 1] = [view]
        self.ledger.enter(slot, sight.t, sight.level_from_camera)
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
        self.ledger.note(slot, t, matched)
        if matched:
            self.views[slot].locked_t = t

    def distances_deg(self, yaw_deg: float, sight: Sight) -> Floats:
        distances_deg: Floats = self.ledger.distances_deg(yaw_deg, sight.level_from_camera)
        return distances_deg
