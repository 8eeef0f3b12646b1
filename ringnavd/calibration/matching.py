"""Where the cells of one picture lie in another. Nothing here depends on the lens."""

from dataclasses import dataclass

import numpy as np

from ringnavd.common.arrays import Floats, Singles
from ringnavd.heading.angles import VEHICLE_FROM_LEVEL_CAMERA
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.tracking.pair_geometry import PairGeometry
from ringnavd.heading.tracking.picture import Picture

MIN_MATCHED_CELLS = 6.0
MIN_CERTAINTY = 0.3  # of a cell: the trace of its flow's inverse covariance, per square pixel
TOLERANCES_PX = (12.0, 6.0, 3.0)
STRAY_PX = 20.0  # from the smooth flow. Parallax is less; dirt, airframe and overlaid text are more
FLOW_STIFFNESS = np.diag([1e-6, 0.02, 0.02, 0.2, 0.2, 0.2])


@dataclass(frozen=True)
class Match:
    cells: Singles  # as `PairGeometry.flows`, with no certainty left in the cells that stray
    flow: Floats  # (6, 2): a smooth flow in pixels, as the weights of `Matcher.terms`
    strength: float  # about how many cells matched well

    @property
    def shift_px(self) -> Floats:
        """Of the middle of the picture."""
        return np.asarray(self.flow[0])


class Matcher:
    def __init__(self, camera: Camera) -> None:
        """Only the camera's size matters."""
        self.middle_px = np.array([camera.width - 1, camera.height - 1]) / 2
        self._geometry = PairGeometry(Camera.from_fov(camera.width, camera.height, 70))

    def __call__(self, first: Picture, second: Picture) -> Match | None:
        self._geometry.measure(first, second, VEHICLE_FROM_LEVEL_CAMERA, VEHICLE_FROM_LEVEL_CAMERA, False)
        if not self._geometry.matched_cells >= MIN_MATCHED_CELLS:
            return None
        cells = self._geometry.matches()[:7]
        certainty, terms, moved = cells[4] + cells[6], self.terms(cells[:2]).T, cells[2:4].T
        trust = certainty / (certainty + 4) * (certainty > MIN_CERTAINTY)
        if np.count_nonzero(trust) < MIN_MATCHED_CELLS:
            return None
        flow = np.zeros((6, 2))
        flow[0] = np.median(moved[trust > 0], axis=0)
        for tolerance_px in TOLERANCES_PX:
            weighted = terms.T * trust / (1 + np.square(moved - terms @ flow).sum(axis=1) / tolerance_px**2)
            flow = np.linalg.solve(weighted @ terms + FLOW_STIFFNESS, weighted @ moved)
        cells[4:, (np.square(moved - terms @ flow).sum(axis=1) > STRAY_PX**2) | (trust == 0)] = 0
        return Match(cells, flow, self._geometry.matched_cells)

    def terms(self, places_px: Floats | Singles) -> Floats:
        """The six terms of a quadratic, for places (2, n)."""
        x, y = (places_px - self.middle_px[:, None]) / self.middle_px.max()
        return np.array([np.ones_like(x), x, y, x * x, x * y, y * y])
