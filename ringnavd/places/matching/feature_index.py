"""Finds which of many pictures share features with one, without comparing it with them all."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Pixels
from ringnavd.places.matching import descriptors

TABLES, KEY_BITS = 8, 13


class FeatureIndex:
    """Locality-sensitive hashing: each bit of a key says which of two entries of the descriptor is greater."""

    def __init__(self, pictures: Sequence[Pixels]) -> None:
        """Takes the descriptors of each picture."""
        counts = [len(picture) for picture in pictures]
        self._stored = np.concatenate(pictures)
        self.descriptors = np.split(self._stored, np.cumsum(counts)[:-1])  # each picture's, so that none is kept twice
        self._picture_of = np.repeat(np.arange(len(pictures), dtype=np.int32), counts)
        # The same direction in two histograms, which makes either outcome as likely as the other.
        rng = np.random.default_rng(0)
        self._first = rng.permutation(128)[: TABLES * KEY_BITS]
        self._second = (self._first + 8 * rng.integers(1, 16, len(self._first))) % 128
        keys = np.concatenate([self._keys(picture) for picture in pictures]).ravel()
        self._members = (np.argsort(keys, kind="stable") // TABLES).astype(np.int32)
        self._starts = np.r_[0, np.bincount(keys, minlength=TABLES << KEY_BITS).cumsum()].astype(np.int32)

    def votes(self, seen: Pixels) -> NDArray[np.int32]:
        """For each picture, how many of these descriptors have a close one in it."""
        keys = self._keys(seen)
        buckets = np.stack([self._starts[keys], self._starts[keys + 1]], axis=2)
        tables = self._members, self._stored, self._picture_of
        return np.asarray(descriptors.count_votes(seen, buckets, *tables, len(self.descriptors)))

    def _keys(self, features: Pixels) -> NDArray[np.int32]:
        bits = (features[:, self._first] > features[:, self._second]).reshape(-1, KEY_BITS).astype(np.float32)
        keys = (bits @ 2 ** np.arange(KEY_BITS, dtype=np.float32)).astype(np.int32).reshape(-1, TABLES)
        return keys + (np.arange(TABLES, dtype=np.int32) << KEY_BITS)
