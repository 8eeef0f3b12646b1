"""What is remembered of a place, and which views are worth remembering."""

import math
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ringnavd.common.arrays import Floats, Pixels, Singles
from ringnavd.heading.angles import Mount, wrap_deg, wrapped_deg
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.sight import Sight

MAX_VIEWS = 96
MAX_SIGMA_DEG = 10.0  # of a view's heading. Its ties to other views may make it surer
HALF_WORTH_SIGMA_DEG = 5.0
SPACING_DEG = 12.0  # a turn of this much asks for another view
SPACING_S = 1.5  # and so does this long without one, since the vehicle may have moved
SAME_PICTURE = 0.85  # the correlation of two thumbnails


@dataclass(frozen=True, eq=False)
class PlaceView:
    """Its picture is kept on the disk alone."""

    number: int  # counts up within a place
    checksum: int  # of the picture. It names the file, so a heading can never be paired with another picture
    heading_deg: float
    sigma_deg: float
    level_from_camera: Floats
    reported_up: Floats | None  # the vertical in the camera's axes, by the vehicle's own word and the mount
    thumbnail: Singles


@dataclass(frozen=True)
class Survey:
    camera: Camera  # the best that was known of the pictures' lens
    mount: Mount
    views: tuple[PlaceView, ...]


def thumbnail(grey: Pixels) -> Singles:
    """An eighth of the size and of unit length, without the slow shading that a change of light gives."""
    rows, columns = grey.shape[0] // 8, grey.shape[1] // 8
    strips = grey[: 8 * rows, : 8 * columns].reshape(rows, 8, -1).sum(axis=1, dtype=np.uint16)
    small = strips.reshape(rows, columns, 8) @ np.ones(8, np.float32)
    detail = (small[2:, 2:] - small[:-2, :-2]).ravel()
    return np.asarray(detail / (np.linalg.norm(detail) + 1e-6), np.float32)


def turned(view: PlaceView, by_deg: float) -> PlaceView:
    """To a north that differs a little from its own. Either may be the right one, so it is less sure."""
    sigma_deg = min(math.hypot(view.sigma_deg, by_deg), MAX_SIGMA_DEG)
    return replace(view, heading_deg=(view.heading_deg + by_deg) % 360, sigma_deg=sigma_deg)


class Surveyor:
    """Keeps views that cover every direction from several positions. It knows no position, so time stands in for it."""

    def __init__(self, views: Iterable[PlaceView] = ()) -> None:
        self.views = list(views)
        self._tried_t, self._tried_heading_deg = -math.inf, 0.0

    def is_due(self, t: float, heading_deg: float, sigma_deg: float) -> bool:
        turned = len(self.views) < MAX_VIEWS and abs(wrap_deg(heading_deg - self._tried_heading_deg)) >= SPACING_DEG
        return sigma_deg <= MAX_SIGMA_DEG and (turned or not 0 <= t - self._tried_t < SPACING_S)

    def offer(
        self, sight: Sight, heading_deg: float, sigma_deg: float, reported_up: Floats | None, offset_deg: float = 0.0
    ) -> PlaceView | None:
        """Returns the view if it was kept. The heading is `offset_deg` more than by the north that the views share."""
        self._tried_t, self._tried_heading_deg = sight.t, heading_deg
        grey, level = sight.picture.grey, sight.level_from_camera.copy()
        view = PlaceView(0, zlib.crc32(grey.tobytes()), heading_deg, sigma_deg, level, reported_up, thumbnail(grey))
        return self.keep(turned(view, -offset_deg))

    def keep(self, view: PlaceView) -> PlaceView | None:
        """Returns it numbered, if it is new. A vehicle that stands still adds nothing, and so wears out no card."""
        for old in self.views:
            near = abs(wrap_deg(old.heading_deg - view.heading_deg)) < SPACING_DEG
            if near and old.sigma_deg < 2 * view.sigma_deg + 0.5 and old.thumbnail @ view.thumbnail > SAME_PICTURE:
                return None
        view = replace(view, number=self.views[-1].number + 1 if self.views else 1)
        self.views.append(view)
        if len(self.views) > MAX_VIEWS:
            del self.views[self._least_useful()]
        return view

    def _least_useful(self) -> int:
        """The one with most company in direction and in time. The first and last stay: flights start and end there."""
        headings, numbers, sigmas = np.array([(v.heading_deg, v.number, v.sigma_deg) for v in self.views]).T
        alike = np.maximum(1 - np.abs(wrapped_deg(headings - headings[:, None])) / (2 * SPACING_DEG), 0)
        apart = np.abs(numbers - numbers[:, None]) * MAX_VIEWS / np.ptp(numbers)
        company = (alike * (1 + 8 / (2 + apart))).sum(axis=1) * (1 + sigmas / HALF_WORTH_SIGMA_DEG)
        return 1 + int(company[1:-1].argmax())
