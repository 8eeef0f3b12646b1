"""Finds whether a new survey shows a place that was set aside, and with the same north. It is slow work on the disk."""

import math
from contextlib import suppress
from statistics import median
from typing import NamedTuple

from ringnavd.errors import InputError
from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.sight import Sight
from ringnavd.heading.tracking.picture import Picture
from ringnavd.places.camera_check import CameraCheck
from ringnavd.places.jpegs import decoded
from ringnavd.places.known_place import KnownPlace
from ringnavd.places.look import Looker
from ringnavd.places.north_trail import MAX_OFFSET_DEG
from ringnavd.places.pausing import finished
from ringnavd.places.same_camera import what_changed
from ringnavd.places.search import MAX_SIGMA_DEG
from ringnavd.places.set_aside import kept
from ringnavd.places.store import Loaded, PlaceStore
from ringnavd.places.verdict import Verdict

LEAST_LOOKS, MOST_LOOKS = 3, 16
ANOTHER_CAMERA = math.inf  # as an offset


class Agreeing(NamedTuple):
    name: str
    loaded: Loaded
    offset_deg: float  # by which the new survey's headings exceed its own


def find_agreeing(store: PlaceStore, name: str, refuted: set[str]) -> Agreeing | None:
    """Adds to `refuted` those whose north differs. They get no second try, which one near the limit might pass."""
    earlier = [place.name for place in kept(store, name) if place.name not in refuted]
    if not earlier or not (new := store.load(name)):
        return None
    for old_name in earlier:
        with suppress(InputError):
            if old := store.load(old_name):
                if (offset_deg := _offset_deg(new, old)) is None:
                    return None  # the less worthy would only multiply the work
                if abs(offset_deg) <= MAX_OFFSET_DEG:
                    return Agreeing(old_name, old, offset_deg)
        refuted.add(old_name)
    return None


def _offset_deg(new: Loaded, old: Loaded) -> float | None:
    """None unless the new views prove the old place, as a search's frames must."""
    camera = new.survey.camera
    if what_changed(old.survey, camera, new.survey.mount):
        return ANOTHER_CAMERA
    looker, verdict, check = Looker(KnownPlace(*old), camera), Verdict(), CameraCheck()
    offsets_deg, is_proved = [], False
    for view, jpeg in list(zip(new.survey.views, new.jpegs, strict=True))[:: math.ceil(len(new.jpegs) / MOST_LOOKS)]:
        picture = Picture(decoded(jpeg, camera.width, camera.height))
        sight = Sight(0.0, picture, view.level_from_camera, view.reported_up is not None)
        if (look := finished(looker.look(sight, wants_relief=not is_proved))) is None:
            continue
        same = check.check(look, view.reported_up)
        if check.change:
            return ANOTHER_CAMERA
        is_proved |= verdict.is_proved(look, -view.heading_deg) and same
        if same and math.hypot(look.sigma_deg, view.sigma_deg) <= MAX_SIGMA_DEG:
            offsets_deg.append(wrap_deg(view.heading_deg - look.heading_deg))
        if is_proved and check.has_passed and len(offsets_deg) >= LEAST_LOOKS:
            # Counted from the first, or 179° and -179° would have a median of 0°.
            return offsets_deg[0] + median(wrap_deg(one_deg - offsets_deg[0]) for one_deg in offsets_deg)
    return None
