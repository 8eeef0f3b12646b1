"""As much of a reading as a recording needs."""

import zlib
from mmap import mmap
from typing import NamedTuple, Self

import numpy as np

from ringnavd.common.arrays import Pixels
from ringnavd.daemon.heap import own_pages
from ringnavd.heading.estimate import Estimate
from ringnavd.heading.lens.camera import Camera
from ringnavd.sources.tilt import Tilt


class PackedPicture(NamedTuple):
    content: mmap
    shape: tuple[int, ...]


class Shot(NamedTuple):
    picture: Pixels | PackedPicture
    camera: Camera
    estimate: Estimate
    tilt: Tilt | None
    true_yaw_deg: float | None

    @property
    def size_bytes(self) -> int:
        return len(self.picture.content) if isinstance(self.picture, PackedPicture) else self.picture.nbytes

    def pixels(self) -> Pixels:
        if not isinstance(self.picture, PackedPicture):
            return self.picture
        steps = np.frombuffer(zlib.decompress(self.picture.content), np.uint8)
        return np.cumsum(steps, dtype=np.uint8).reshape(self.picture.shape)

    def off_heap(self) -> Self:
        pixels = self.pixels()
        return self._replace(picture=np.frombuffer(own_pages(pixels.tobytes()), np.uint8).reshape(pixels.shape))

    def packed(self) -> Self:
        """To a little over half: the steps from pixel to pixel, Huffman coded. PNG takes four times as long."""
        pixels, packer = self.pixels(), zlib.compressobj(1, strategy=zlib.Z_HUFFMAN_ONLY)
        content = packer.compress(np.diff(pixels.ravel(), prepend=np.uint8(0)).data) + packer.flush()
        if len(content) >= pixels.nbytes:
            return self
        return self._replace(picture=PackedPicture(own_pages(content), pixels.shape))
