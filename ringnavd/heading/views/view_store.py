"""A bounded store of remembered views, which forgets first the ones that add least."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ringnavd.common.arrays import Floats, Pixels
from ringnavd.heading.estimate import RememberedView
from ringnavd.heading.sight import Sight
from ringnavd.heading.tracking.picture import Picture
from ringnavd.heading.tracking.wide_search import likely_jumps
from ringnavd.heading.views.view_ledger import ViewLedger
from ringnavd.heading.yaw_filter import YawFilter

MAX_VIEWS, MAX_BYTES = 48, 3_400_000
BYTES_A_PIXEL = 1.12  # the grey picture, and its thumbnail with a margin
FLOW_MODEL_SIZE = 8  # the wide search fills one in, though only its score is wanted
MIN_RESEMBLANCE = 8.0  # the wide search's score; unrelated pictures seldom reach it


@dataclass(slots=True)
class View:
    """Only the grey picture and its smallest band are kept. The other bands are quick to make again."""

    t: float
    grey: Pixels
    thumbnail: Any
    level_from_camera: Floats
    tilt_known: bool
    lean_sigma_rad: float
    locked_t: float | None = None


def view_capacity(pixel_count: int) -> int:
    return min(MAX_VIEWS, int(MAX_BYTES / (BYTES_A_PIXEL * pixel_count)))


class ViewStore:
    def __init__(self, yaw: YawFilter, capacity: int, reach_deg: float) -> None:
        self.views: list[View] = []
        self._ledger = ViewLedger(yaw.view_yaws_deg, reach_deg)
        self._yaw, self._capacity = yaw, capacity
        self._whole: Sight | None = None  # the view used last, with its bands
        self._listed: list[RememberedView] = []
        self._listed_for: tuple[bytes, float] | None = None  # the views' yaws and north, or None if a view has changed

    def add(self, sight: Sight, keep: int | None) -> int:
        """Returns the new view's slot. The view in slot `keep` is not forgotten to make room."""
        pictures = sight.picture.grey, sight.picture.bands[-1]
        if not self.views:  # all the memory is taken now, so that none is asked for in flight
            self._greys, self._thumbnails = (np.repeat(one[None], self._capacity, axis=0) for one in pictures)
        full = len(self.views) == self._capacity
        slot = self._ledger.least_useful(-1 if keep is None else keep) if full else len(self.views)
        self._greys[slot], self._thumbnails[slot] = pictures
        tilt = sight.level_from_camera, sight.tilt_known, sight.lean_sigma_rad
        self.views[slot : slot + 1] = [View(sight.t, self._greys[slot], self._thumbnails[slot], *tilt)]
        self._ledger.enter(slot, sight.t, sight.level_from_camera)
        self._yaw.remember(slot)
        self._whole, self._listed_for = sight, None
        return slot

    def sight(self, slot: int) -> Sight:
        view = self.views[slot]
        if self._whole is None or self._whole.t != view.t:
            level, known = view.level_from_camera, view.tilt_known
            self._whole = Sight(view.t, Picture(view.grey), level, known, lean_sigma_rad=view.lean_sigma_rad)
        return self._whole

    def variances(self) -> Floats:
        """Of the turn from each view to now."""
        return self._yaw.variances_from_views()[: len(self.views)]

    def note(self, slot: int, t: float, matched: bool) -> None:
        self._ledger.note(slot, t, matched)
        if matched:
            self.views[slot].locked_t, self._listed_for = t, None

    def remembered(self, heading_of: Callable[[float], float]) -> list[RememberedView]:
        """`heading_of` takes a yaw to a heading. The daemon asks on every frame, and few frames change the answer."""
        state = self._yaw.view_yaws_deg.tobytes(), heading_of(0)
        if state != self._listed_for:
            pairs = zip(self._yaw.view_yaws_deg.tolist(), self.views, strict=False)
            self._listed = [RememberedView(heading_of(yaw_deg), view.locked_t) for yaw_deg, view in pairs]
            self._listed_for = state
        return self._listed.copy()

    def reaches(self, yaw_deg: float, sight: Sight) -> Floats:
        """How far each view is from this frame, if it faces this way."""
        reaches: Floats = self._ledger.reaches(yaw_deg, sight.level_from_camera)
        return reaches

    def most_telling(self, sight: Sight, max_sigma_deg: float) -> tuple[int, float, float]:
        """The best view to match with the present frame, how much it should tell, and how many reaches off it is."""
        reaches = self.reaches(self._yaw.yaw_deg, sight)
        slot, information = self._ledger.most_telling(sight.t, reaches, self.variances(), max_sigma_deg)
        return slot, information, reaches.item(slot)

    def most_alike(self, sight: Sight, slots: list[int]) -> list[int]:
        """Those of these views that resemble the frame at some shift, the likeliest first."""
        unused = np.zeros((1, FLOW_MODEL_SIZE), np.float32)
        scores = {slot: likely_jumps(self.views[slot].thumbnail, sight.picture.bands[-1], unused) for slot in slots}
        return sorted((slot for slot in slots if scores[slot] > MIN_RESEMBLANCE), key=lambda slot: -scores[slot])
