"""An image for the deck, and the build that it holds."""

import re
from pathlib import Path
from typing import NamedTuple

from ringnavd.common.small_files import read_small_file
from ringnavd.deck.sources import BUILD_MARK
from ringnavd.errors import InputError


class Image(NamedTuple):
    content: bytes  # padded to whole words, as the Crazyflie needs
    build: str


def read_image(path: Path) -> Image:
    content = read_small_file(path, "the image", max_mb=1)
    found = re.search(BUILD_MARK.encode() + rb"([0-9a-f]{16})\0", content)
    if not found or content.startswith(b"\x7fELF"):
        raise InputError(f"{path} is not an image of ringnavd's firmware: give the .img that `deck build` made")
    return Image(content + b"\xff" * (-len(content) % 4), found[1].decode())
