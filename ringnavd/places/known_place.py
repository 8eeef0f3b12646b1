"""A stored place made ready for searching: the features of its views, and an index of them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Pixels, Singles
from ringnavd.places.jpegs import decoded
from ringnavd.places.matching.corners import DESCRIPTOR_BYTES
from ringnavd.places.matching.feature_index import FeatureIndex
from ringnavd.places.matching.keypoints import STORED_CELLS_PX, Features, find_features
from ringnavd.places.matching.own_pages import own_pages
from ringnavd.places.pausing import finished
from ringnavd.places.survey import PlaceView, Survey
from ringnavd.places.ties import tied

AREA_A_CORNER_PX = 32  # at least, over all the scales
SECTOR_DEG = 20.0
FIXED_SECTORS, FIXED_SHARE = 4, 0.35  # a corner at one spot of the picture in this many directions is on the camera
SPOT_PX, FIXED_REACH_SPOTS = 2, 4


class KnownPlace:
    """Making one takes a few milliseconds a view, so do it off the frame loop."""

    def __init__(self, survey: Survey, jpegs: Sequence[bytes]) -> None:
        self.survey, self._jpegs = survey, jpegs
        sectors = {view.heading_deg // SECTOR_DEG: slot for slot, view in enumerate(survey.views)}
        self._fixed = self._fixed_spots([self._found(slot).pixels for slot in sectors.values()])
        room = len(jpegs) * survey.camera.width * survey.camera.height // AREA_A_CORNER_PX
        pixels, sizes = own_pages((room, 2), np.float32), own_pages((room,), np.float32)
        descriptors = own_pages((room, DESCRIPTOR_BYTES), np.uint8)
        self.features: list[Features] = []
        end = 0
        for slot in range(len(jpegs)):
            found = self.in_the_scene(self._found(slot))
            own = slice(end, end + len(found.pixels))
            pixels[own], descriptors[own], sizes[own] = found
            self.features.append(Features(pixels[own], descriptors[own], sizes[own]))
            end = own.stop
        self.index = FeatureIndex(descriptors[:end], [len(one.pixels) for one in self.features])
        self.views = tied(survey, self.features)  # never saved, or each reading would count the same ties again

    def in_the_scene(self, features: Features) -> Features:
        """Without the propeller guards, overlaid text and dirt, which would match in any place and any direction."""
        kept = ~self._fixed[_spots(features.pixels)]
        return Features(features.pixels[kept], features.descriptors[kept], features.sizes[kept])

    def picture(self, view: PlaceView) -> Pixels:
        """Of one of `views`."""
        return self._decoded(self.views.index(view))

    def _decoded(self, slot: int) -> Pixels:
        return decoded(self._jpegs[slot], self.survey.camera.width, self.survey.camera.height)

    def _found(self, slot: int) -> Features:
        return finished(find_features(self._decoded(slot), self.survey.views[slot].level_from_camera, STORED_CELLS_PX))

    def _fixed_spots(self, sectors: list[Singles]) -> NDArray[np.bool_]:
        """From the corners of one view in each direction."""
        camera = self.survey.camera
        counts = np.zeros((camera.height // SPOT_PX + 1, camera.width // SPOT_PX + 1), np.uint8)
        for pixels in sectors:
            counts[_spots(pixels)] += 1
        fixed, reach = np.zeros(counts.shape, bool), FIXED_REACH_SPOTS
        for y, x in np.argwhere(counts >= max(FIXED_SECTORS, FIXED_SHARE * len(sectors))):
            fixed[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1] = True
        return fixed


def _spots(pixels: Singles) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    x, y = (pixels // SPOT_PX).astype(np.intp).T
    return y, x
