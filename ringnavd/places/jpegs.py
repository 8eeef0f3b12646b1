"""A view's picture as a JPEG, which is how it is kept on the disk and in memory."""

import numpy as np
import simplejpeg

from ringnavd.common.arrays import Pixels

QUALITY = 90


def encoded(grey: Pixels) -> bytes:
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(grey[..., None]), QUALITY, "GRAY"))


def decoded(jpeg: bytes, width: int, height: int) -> Pixels:
    """Raises ValueError if it is damaged, or has another size."""
    if simplejpeg.decode_jpeg_header(jpeg)[:2] != (height, width):
        raise ValueError(f"the picture is not {width}x{height}")
    return np.asarray(simplejpeg.decode_jpeg(jpeg, "GRAY")[..., 0])
