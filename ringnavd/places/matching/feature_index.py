"""Finds which of many pictures share features with one, without comparing it with them all."""

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Pixels
from ringnavd.places.matching import descriptors
from ringnavd.places.matching.corners import DESCRIPTOR_BYTES
from ringnavd.places.matching.own_pages import own_pages

TABLES, KEY_BITS = 5, 13
# The same direction in two histograms, which makes either outcome as likely as the other. The steps only shuffle.
FIRST = (np.arange(TABLES * KEY_BITS) * 27 % DESCRIPTOR_BYTES).reshape(TABLES, KEY_BITS)
SECOND = (FIRST + 8 * (1 + np.arange(FIRST.size).reshape(FIRST.shape) % 7)) % DESCRIPTOR_BYTES


class FeatureIndex:
    """Locality-sensitive hashing: each bit of a key says which of two entries of the descriptor is greater."""

    def __init__(self, stored: Pixels, counts: list[int]) -> None:
        """Takes the descriptors of all the pictures end to end, and how many each has."""
        self._stored, self._picture_count = stored, len(counts)
        self._picture_of = np.repeat(np.arange(len(counts), dtype=np.uint8), counts)
        self._members = own_pages((TABLES, len(stored)), np.int32)
        self._starts = np.empty((TABLES, 2**KEY_BITS + 1), np.int32)
        for table in range(TABLES):
            keys = np.concatenate([_keys(part, table) for part in np.array_split(stored, len(counts))])
            self._members[table] = np.argsort(keys, kind="stable")
            self._starts[table] = table * len(stored) + np.r_[0, np.bincount(keys, minlength=2**KEY_BITS).cumsum()]

    def votes(self, seen: Pixels) -> NDArray[np.int32]:
        """For each picture, how many of these descriptors have a close one in it."""
        ranges = [starts[_keys(seen, table)[:, None] + [0, 1]] for table, starts in enumerate(self._starts)]
        tables = self._members.ravel(), self._stored, self._picture_of
        return np.asarray(descriptors.count_votes(seen, np.stack(ranges, axis=1), *tables, self._picture_count))


def _keys(features: Pixels, table: int) -> NDArray[np.uint16]:
    bits = np.zeros((len(features), 16), bool)
    bits[:, :KEY_BITS] = features[:, FIRST[table]] > features[:, SECOND[table]]
    return np.packbits(bits, bitorder="little").view("<u2")
