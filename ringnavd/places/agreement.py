"""How much of a picture is explained by its matches. What is left over has changed, or is another place."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Singles
from ringnavd.places.matching.descriptors import carried
from ringnavd.places.matching.pose import Pose, Sighted, close_pairs
from ringnavd.places.pausing import Steps

CELL_PX = 6  # a feature a cell or so from a matched one is explained: only about half are found twice
SAME_CORNER_PX = 12
GUIDES = 48
RIM_PX = 10
SAME_LOOK = 550  # a distance between descriptors
MIN_SHARED = 0.4  # of a picture's features. A smaller overlap counts as this large, and the rest as unexplained


class Agreement(NamedTuple):
    seen_share: float  # of the seen features that the stored views should show too
    stored_shares: list[float]  # the same the other way round, for each stored view


def unrepeated(seen: Sighted) -> Steps[NDArray[np.bool_]]:
    """The features with no double in their own picture. Tiles and bricks match anywhere, and prove nothing."""
    first, second, _ = (yield from close_pairs(seen, seen, SAME_LOOK)).T
    apart = np.abs(seen.pixels[first] - seen.pixels[second]).sum(axis=1) > SAME_CORNER_PX
    single = np.zeros(len(seen.pixels), bool)
    single[first] = True  # one with very many doubles has no pairs at all, not even with itself
    single[first[apart]] = False
    return single


def agreement(seen: Sighted, poses: Sequence[Pose], usable: NDArray[np.bool_], size_px: tuple[int, int]) -> Agreement:
    matched, shared = np.zeros((2, len(usable)), bool)
    stored_shares = []
    for pose in poses:
        here, there = seen.pixels[pose.seen_ids], pose.stored.pixels[pose.stored_ids]
        matched[pose.seen_ids] = True
        shared |= _in_both(seen.pixels, here, there, size_px)
        explained = _near(pose.stored.pixels, there, size_px)
        stored_shares.append(_share(explained, _in_both(pose.stored.pixels, there, here, size_px)))
    explained = _near(seen.pixels[usable], seen.pixels[matched & usable], size_px)
    return Agreement(_share(explained, shared[usable]), stored_shares)


def _near(pixels: Singles, matches: Singles, size_px: tuple[int, int]) -> NDArray[np.bool_]:
    """Whether a match lies in each pixel's cell, or in one of the eight round it."""
    cells = np.zeros((size_px[0] // CELL_PX + 3, size_px[1] // CELL_PX + 3), bool)
    cells[*(matches // CELL_PX + 1).astype(int).T] = True
    cells = cells[:-2] | cells[1:-1] | cells[2:]
    cells = cells[:, :-2] | cells[:, 1:-1] | cells[:, 2:]
    return np.asarray(cells[*(pixels // CELL_PX).astype(int).T])


def _in_both(pixels: Singles, here: Singles, there: Singles, size_px: tuple[int, int]) -> NDArray[np.bool_]:
    """Whether each pixel stays in the picture, if it moves as a match near it did."""
    some = slice(None, None, len(here) // GUIDES + 1)
    x, y = carried(pixels, here[some].copy(), there[some].copy())
    return np.asarray((np.minimum(x, size_px[0] - x) > RIM_PX) & (np.minimum(y, size_px[1] - y) > RIM_PX))


def _share(explained: NDArray[np.bool_], shared: NDArray[np.bool_]) -> float:
    return float((explained & shared).sum() / max(shared.sum(), MIN_SHARED * len(shared), 1))
