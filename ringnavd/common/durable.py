"""Writes a small file so that, whenever the power fails, it holds the old content or the new, whole."""

import os
from pathlib import Path


def replace_file(path: Path, content: bytes) -> None:
    """Raises OSError. One thread at a time may write a given path."""
    draft = path.with_name(f".{path.name}.new")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """A new name is on the disk only once its folder is."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
