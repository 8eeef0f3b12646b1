"""Matches the pictures again patch by patch, now that their poses are known.

Corners are matched to about half a pixel, and few are found twice on furniture that is plain or seen from the side.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Floats, Pixels, Singles
from ringnavd.heading.lens.camera import Camera
from ringnavd.places.matching import corners
from ringnavd.places.matching.bundle_adjustment import Bundle, Sightings
from ringnavd.places.matching.patches import Patches
from ringnavd.places.matching.pose import Sighted
from ringnavd.places.pausing import Steps

TABLE_SIDE = 65
SPACING_PX = 7
CENTRE_RIGHT_DOWN_PX = np.array([(0.0, 0.0), (1.0, 0.0), (0.0, 1.0)])
PICTURES_A_STEP, FOLLOWS_A_STEP, SWEEPS_A_STEP = 4, 120, 40
LOOSE_FIT_SIGMAS = 3.0
MIN_POINTS = 30
LEAST_SIGMA_PX = 0.12
# The stored views agree with one another about a false match too, so only the patch's own detail can expose it.
LEAST_DETAIL, MOST_RIVAL = 0.68, 0.6
SURE_VIEWS = 2
TOLERANCES = (4, 3, 2)
USUAL_ERROR = 0.45  # the median in sigmas, in sharp pictures


def look_closer(
    bundle: Bundle, seen: Sighted, greys: Iterable[Pixels], camera: Camera, usable: NDArray[np.bool_]
) -> Steps[bool]:
    """Gives the bundle new points and fits it again, unless too few are found. The seen picture is the first grey."""
    pictures = yield from _smoothed(greys)
    patches = Patches(pictures, bundle.views, *_table(camera, bundle))
    yield
    ids, inverse_depths, sure = _candidates(bundle, seen)
    pixels = seen.pixels[ids]
    rays = bundle.seen_rays(camera.rays(pixels[:, None] + CENTRE_RIGHT_DOWN_PX))
    spots = np.zeros((len(ids), len(pictures), 3), np.float32)
    details, rivals = np.zeros((2, len(ids)))

    def find(chosen: NDArray[np.bool_], count_a_step: int) -> Steps[None]:
        for some in np.array_split(np.flatnonzero(chosen), chosen.sum() // count_a_step + 1):
            yield
            found = patches.find(pixels[some], rays[some], inverse_depths[some])
            spots[some], inverse_depths[some], details[some], rivals[some] = found

    yield from find(inverse_depths > 0, FOLLOWS_A_STEP)
    followed = inverse_depths > 0
    if followed.sum() < MIN_POINTS:
        return False
    yield from find(~followed & usable[ids], SWEEPS_A_STEP)
    yield
    telling = usable[ids] & (details > LEAST_DETAIL) & (rivals < MOST_RIVAL)
    sure = (sure & followed) | (telling & ((spots[:, 1:, 2] > 0).sum(axis=1) >= SURE_VIEWS))
    kept = followed | telling
    points = np.c_[rays[kept, 0], inverse_depths[kept]]
    bundle.replace_points(ids[kept], points, sure[kept], _sightings(spots[kept], camera))
    yield from bundle.fit(TOLERANCES, USUAL_ERROR)
    return True


def _smoothed(greys: Iterable[Pixels]) -> Steps[Pixels]:
    pictures = []
    for index, grey in enumerate(greys):
        image = grey.astype(np.float32)
        corners.smooth(image)
        pictures.append((image + 0.5).astype(np.uint8))
        if index % PICTURES_A_STEP == 0:
            yield
    return np.stack(pictures)


def _table(camera: Camera, bundle: Bundle) -> tuple[Singles, Floats]:
    """The stored pictures' pixels for a stereographic grid of rays, which suits any lens; and the grid's half size."""
    rim = camera.rays(np.indices((3, 3)).reshape(2, -1).T * [camera.width / 2, camera.height / 2])
    reach = np.abs(rim[:, :2] / (1 + rim[:, 2:])).max(axis=0)
    flat = np.stack(np.meshgrid(*np.linspace(-reach, reach, TABLE_SIDE).T), axis=-1)
    squares = flat[..., :1] ** 2 + flat[..., 1:] ** 2
    rays = np.concatenate([2 * flat, 1 - squares], axis=-1) / (1 + squares)
    # The corners of a very wide pinhole's grid land far outside the picture, and a sweep would walk all the way.
    pixels = camera.pixels(bundle.through_stored_lens(rays)).clip(-camera.width, 2 * max(camera.width, camera.height))
    return pixels.astype(np.float32), reach


def _candidates(bundle: Bundle, seen: Sighted) -> tuple[NDArray[np.intp], Singles, NDArray[np.bool_]]:
    """The best known corner in each cell, its inverse depth or 0, and whether it is unmistakable."""
    inverse_depths, sure = np.zeros(len(seen.rays), np.float32), np.zeros(len(seen.rays), bool)
    fits = bundle.confirmations(LOOSE_FIT_SIGMAS) > 0
    inverse_depths[bundle.seen_ids] = np.maximum(bundle.inverse_depths, 1e-3) * fits
    sure[bundle.seen_ids] = bundle.unmistakable & fits
    order = np.lexsort([~sure, inverse_depths == 0])
    _, firsts = np.unique((seen.pixels[order] // SPACING_PX) @ [1, 4096], return_index=True)
    ids = np.sort(order[firsts])
    return ids, inverse_depths[ids], sure[ids]


def _sightings(spots: Singles, camera: Camera) -> Sightings:
    ids = np.argwhere(spots[..., 2] > 0)
    found = spots[*ids.T].astype(float)
    sigmas_rad = np.hypot(found[:, 2], LEAST_SIGMA_PX) / camera.focal_px
    return Sightings(ids, camera.rays(found[:, :2]), sigmas_rad)
