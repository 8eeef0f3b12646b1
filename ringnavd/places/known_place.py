"""A stored place made ready for searching: the features of its views, and an index of them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Pixels, Singles
from ringnavd.places.matching.feature_index import FeatureIndex
from ringnavd.places.matching.keypoints import Features, find_features
from ringnavd.places.pausing import finished
from ringnavd.places.survey import Survey

SECTOR_DEG = 20.0
FIXED_SECTORS, FIXED_SHARE = 4, 0.35  # a corner at one spot of the picture in this many directions is on the camera
SPOT_PX, FIXED_REACH_SPOTS = 2, 4


class KnownPlace:
    """Making one takes about 2 ms a view, so do it off the frame loop."""

    def __init__(self, survey: Survey, pictures: Iterable[Pixels]) -> None:
        self.survey = survey
        pairs = zip(pictures, survey.views, strict=True)
        found = [finished(find_features(grey, view.level_from_camera)) for grey, view in pairs]
        self._fixed = self._fixed_spots(found)
        found = [self.in_the_scene(features) for features in found]
        self.index = FeatureIndex([features.descriptors for features in found])
        self.features = [Features(one.pixels, kept) for one, kept in zip(found, self.index.descriptors, strict=True)]

    def in_the_scene(self, features: Features) -> Features:
        """Without the propeller guards, overlaid text and dirt, which would match in any place and any direction."""
        kept = ~self._fixed[_spots(features.pixels)]
        return Features(features.pixels[kept], features.descriptors[kept])

    def _fixed_spots(self, found: list[Features]) -> NDArray[np.bool_]:
        camera = self.survey.camera
        sectors = {view.heading_deg // SECTOR_DEG: one for view, one in zip(self.survey.views, found, strict=True)}
        counts = np.zeros((camera.height // SPOT_PX + 1, camera.width // SPOT_PX + 1), int)
        for features in sectors.values():
            counts[_spots(features.pixels)] += 1
        fixed, reach = np.zeros(counts.shape, bool), FIXED_REACH_SPOTS
        for y, x in np.argwhere(counts >= max(FIXED_SECTORS, FIXED_SHARE * len(sectors))):
            fixed[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1] = True
        return fixed


def _spots(pixels: Singles) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    x, y = (pixels // SPOT_PX).astype(np.intp).T
    return y, x
