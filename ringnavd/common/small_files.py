"""Reads the small files that users name."""

import os
from pathlib import Path

from ringnavd.errors import InputError


def read_small_file(path: str | os.PathLike[str], kind: str, max_mb: int) -> bytes:
    """`kind` names it in messages, as in "the model". A larger file is refused without reading the rest."""
    try:
        with Path(path).open("rb") as file:
            content = file.read((max_mb << 20) + 1)
    except OSError as error:
        raise InputError(f"cannot read {kind} {path}: {error.strerror}") from None
    if len(content) > max_mb << 20:
        raise InputError(f"{path} is over {max_mb} MB, too large to be {kind}")
    return content
