"""Footage that is one image file a frame."""

import struct
import warnings
from abc import abstractmethod
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ringnavd.common.arrays import Pixels
from ringnavd.errors import InputError
from ringnavd.heading.lens.intrinsics import MAX_SIDE_PX
from ringnavd.sources.base import Footage, Frame
from ringnavd.sources.lens import Lens, LensChoice
from ringnavd.sources.tilt import Tilt

FORMATS = ["JPEG", "PNG", "PPM", "BMP", "TIFF", "WEBP"]
SUFFIXES = {".jpg", ".jpeg", ".png", ".pgm", ".ppm", ".pnm", ".bmp", ".tif", ".tiff", ".webp"}
SENSOR_DEPTHS_BITS = (8, 10, 12, 14, 16)
SAMPLED_PICTURES = 8
TOO_LARGE = f"it is too large: each side may be up to {MAX_SIDE_PX} pixels"


class Entry(NamedTuple):
    path: Path
    t: float
    tilt: Tilt | None = None


class Pictures(Footage):
    frame_count: int
    _depth_bits: int | None = None

    @abstractmethod
    def entries(self) -> Iterator[Entry]: ...

    def _choose_lens(self, choice: LensChoice, folder: Path) -> None:
        own_file = folder / "camera.yaml"
        if not choice.given and own_file.exists():
            self.lens = Lens.from_file(own_file).resized(*self._first_size())
        else:
            choice.require(folder)
            self.lens = choice.fit(*self._first_size(), folder)

    def _first_size(self) -> tuple[int, int]:
        faults = []
        for entry in islice(self.entries(), SAMPLED_PICTURES):
            try:
                with _opened(entry.path) as image:
                    return image.size
            except InputError as fault:
                faults.append(fault)
        raise faults[0]

    def _decode(self, colour: bool) -> Generator[Frame | InputError]:
        for path, t, tilt in self.entries():
            try:
                pixels = self._pixels(path, "RGB" if colour else "L")
            except InputError as fault:
                yield fault
            else:
                yield Frame(pixels, t, tilt)

    def _pixels(self, path: Path, mode: str) -> Pixels:
        with _opened(path, mode) as image:
            self._check_size(*image.size, path)
            if image.mode.startswith("I"):
                self._depth_bits = self._depth_bits or self._sampled_depth_bits()
                image = Image.fromarray((np.asarray(image) >> self._depth_bits - 8).clip(0, 255).astype(np.uint8))
            return np.asarray(image if image.mode == mode else image.convert(mode))

    def _sampled_depth_bits(self) -> int:
        """A 16-bit file often holds a sensor's 10 or 12 bits, and read as 16 it would be nearly black."""
        brightest = 0
        for entry in islice(self.entries(), 0, None, max(1, self.frame_count // SAMPLED_PICTURES)):
            try:
                with _opened(entry.path) as image:
                    brightest = max(brightest, int(np.asarray(image).max()))
            except InputError:
                continue  # reported when its turn comes
        return next((bits for bits in SENSOR_DEPTHS_BITS if brightest < 1 << bits), 16)


@contextmanager
def _opened(path: Path, wanted_mode: str = "L") -> Iterator[Image.Image]:
    """The decoded image, the right way up. It may be in any mode."""
    try:
        # Given a name instead of a file, Pillow maps a turned TIFF with its width and height swapped.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            image = Image.open(file, formats=FORMATS)
            if max(image.size) > MAX_SIDE_PX:
                raise ValueError(TOO_LARGE)
            if image.mode == "F":
                raise ValueError("its pixels are floating point; save it with 8 or 16 bits")
            image.draft(wanted_mode, None)  # a JPEG holds its grey apart from its colours, which need no decoding
            ImageOps.exif_transpose(image, in_place=True)
            yield image
    except InputError:
        raise
    except UnidentifiedImageError:
        raise InputError(f"cannot read {path}: it is damaged, or is not one of {', '.join(FORMATS)}") from None
    except Image.DecompressionBombError:
        raise InputError(f"cannot read {path}: {TOO_LARGE}") from None
    except (OSError, ValueError, SyntaxError, TypeError, EOFError, struct.error) as error:  # Pillow raises them all
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
