"""Decodes one picture, within a memory budget."""

import math
import os
import re
import struct
import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ringnavd.errors import InputError
from ringnavd.heading.lens.intrinsics import MAX_SIDE_PX
from ringnavd.sources.deep_pixels import Counts

FORMATS = ["JPEG", "PNG", "PPM", "BMP", "TIFF", "WEBP"]
SUFFIXES = {".jpg", ".jpeg", ".png", ".pgm", ".ppm", ".pnm", ".bmp", ".tif", ".tiff", ".webp"}
MAX_PICTURE_PIXELS = 4096 * 3072  # what a machine with 512 MB can decode, in any format
PLAIN_PGM_HEADER = re.compile(rb"P5\s(\d{1,4}) (\d{1,4})\s255\s")
TOO_LARGE = (
    f"it is too large: each side may be up to {MAX_SIDE_PX} pixels, "
    f"and only a baseline JPEG may have over {MAX_PICTURE_PIXELS / 1e6:.1f} megapixels"
)


def read_image(path: Path, colour: bool) -> Counts:
    """Grey, or RGB if that is asked for and the file has 8 bits. It is the right way up."""
    try:
        if not colour and path.name.endswith(".pgm") and (pixels := _plain_pgm(path)) is not None:
            return pixels
        # Given a name instead of a file, Pillow maps a turned TIFF with its width and height swapped.
        with path.open("rb") as file:
            return decode_image(file, path, colour)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def decode_image(file: BinaryIO, name: object, colour: bool) -> Counts:
    mode = "RGB" if colour else "L"
    try:
        with warnings.catch_warnings(action="ignore"):
            image: Image.Image = Image.open(file, formats=FORMATS)
            _prepare(image, mode)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode != mode and not image.mode.startswith("I"):
                image = image.convert(mode)
            return np.asarray(image)
    except UnidentifiedImageError:
        raise InputError(f"cannot read {name}: it is damaged, or is not one of {', '.join(FORMATS)}") from None
    except Image.DecompressionBombError:
        raise InputError(f"cannot read {name}: {TOO_LARGE}") from None
    except (OSError, ValueError, SyntaxError, TypeError, EOFError, struct.error) as error:  # Pillow raises them all
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


def _prepare(image: Image.Image, mode: str) -> None:
    """Refuses, from the header alone, what must not be decoded."""
    width, height = image.size
    if image.mode == "F":
        raise ValueError("its pixels are floating point; save it with 8 or 16 bits")
    # A JPEG can be decoded in grey, and at a half or a quarter of its size. A progressive one is still held whole.
    shrink = next((n for n in (1, 2) if math.ceil(width / n) * math.ceil(height / n) <= MAX_PICTURE_PIXELS), 4)
    shrink = 1 if image.info.get("progressive") else shrink
    image.draft(mode, (max(1, width // shrink), max(1, height // shrink)))
    if max(width, height) > MAX_SIDE_PX or image.width * image.height > MAX_PICTURE_PIXELS:
        raise ValueError(TOO_LARGE)


def _plain_pgm(path: Path) -> Counts | None:
    """Such a file is its pixels, and Pillow would take several times as long over it as the reading does."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        header = PLAIN_PGM_HEADER.match(os.read(descriptor, 20))
        if not (header and 0 < (count := int(header[1]) * int(header[2])) <= MAX_PICTURE_PIXELS):
            return None
        content = os.pread(descriptor, count, header.end())
        return np.ndarray((int(header[2]), int(header[1])), np.uint8, content) if len(content) == count else None
    finally:
        os.close(descriptor)
