"""How much of a picture is explained by its matches. What is left over has changed, or is another place."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Singles
from ringnavd.places.matching import descriptors
from ringnavd.places.matching.pose import Pose, Sighted

NEAR_PX = 12.0  # a feature this close to a matched one is explained: only about half are found twice
RIM_PX = 10
SAME_LOOK = 1300  # a distance between descriptors
MIN_SHARED = 0.4  # of a picture's features. A smaller overlap counts as this large, and the rest as unexplained


class Agreement(NamedTuple):
    matches: int
    seen_share: float  # of the seen features that the stored views should show too
    stored_share: float  # the same the other way round, for the stored view that agrees best


def repeating(seen: Sighted) -> NDArray[np.bool_]:
    """The features that have a double in their own picture. Tiles and bricks match anywhere, and prove nothing."""
    table = descriptors.distances(seen.descriptors, seen.descriptors)
    first, second = np.divmod(np.flatnonzero(table < SAME_LOOK), len(table))
    apart = np.abs(seen.pixels[first] - seen.pixels[second]).sum(axis=1) > NEAR_PX
    return np.bincount(first[apart], minlength=len(table)) > 0


def agreement(seen: Sighted, poses: Sequence[Pose], usable: NDArray[np.bool_], size_px: tuple[int, int]) -> Agreement:
    matched, shared = np.zeros((2, len(usable)), bool)
    stored_shares = []
    for pose in poses:
        here, there = seen.pixels[pose.seen_ids], pose.stored.pixels[pose.stored_ids]
        matched[pose.seen_ids] = True
        shared |= _carried(seen.pixels, here, there, size_px)[1]
        stored_shares.append(_share(*_carried(pose.stored.pixels, there, here, size_px)))
    if not (matched := matched & usable).any():
        return Agreement(0, 0.0, 0.0)
    explained, _ = _carried(seen.pixels[usable], seen.pixels[matched], seen.pixels[matched], size_px)
    return Agreement(int(matched.sum()), _share(explained, shared[usable]), max(stored_shares))


def _carried(
    pixels: Singles, here: Singles, there: Singles, size_px: tuple[int, int]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether each pixel is near a match, and whether moving as its nearest match did keeps it in the picture."""
    squares = pixels @ (-2 * here.T)
    squares += (here * here).sum(axis=1)
    nearest = squares.argmin(axis=1)
    offset = pixels - here[nearest]
    x, y = (offset + there[nearest]).T
    inside = (np.minimum(x, size_px[0] - x) > RIM_PX) & (np.minimum(y, size_px[1] - y) > RIM_PX)
    return np.hypot(*offset.T) < NEAR_PX, inside


def _share(explained: NDArray[np.bool_], shared: NDArray[np.bool_]) -> float:
    return float((explained & shared).sum() / max(shared.sum(), MIN_SHARED * len(shared)))
