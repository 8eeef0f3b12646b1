"""Finds the recordings to score, and names them."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ringnavd.errors import InputError
from ringnavd.sources import open_footage
from ringnavd.sources.base import Footage
from ringnavd.sources.data_sets import is_data_set
from ringnavd.sources.settings import SourceSettings

MAX_DEPTH = 5  # TartanAir unpacks to ENVIRONMENT/ENVIRONMENT/Easy/P000
NEEDS = "a recording needs a truth.csv, a data set's sequence its reference poses, and a video or a bag --log"


@dataclass(frozen=True)
class Reference:
    name: str
    footage: Footage
    truth: Callable[[float], float | None]


def open_references(paths: Sequence[Path], settings: SourceSettings, warn: Callable[[str], None]) -> list[Reference]:
    """Each path is a recording, or a folder of them, in which those with no truth are passed over."""
    opened: dict[Path, tuple[Footage, Callable[[float], float | None]]] = {}
    for given in paths:
        if given.is_file() and given.suffix.lower() != ".csv":
            raise InputError(f"there is nothing to score in {given}, which is not a folder: {NEEDS}")
        found = list(_recordings_in(given, MAX_DEPTH)) if given.is_dir() else [given]
        scorable = {}
        for path in found:
            footage = open_footage(path, settings)
            if truth := footage.truth():
                scorable[Path(os.path.abspath(path if path.is_dir() else path.parent))] = footage, truth  # noqa: PTH100
            elif path != given:
                warn(f"left out {path}, which has no truth")
        if not scorable:
            raise InputError(f"there is nothing to score in {given}: {NEEDS}")
        opened |= scorable
    names = [path.name for path in opened]
    if len(set(names)) < len(names):
        names = [path.relative_to(os.path.commonpath(list(opened))).as_posix() for path in opened]
    return [Reference(name, *parts) for name, parts in zip(names, opened.values(), strict=True)]


def _recordings_in(folder: Path, depth: int) -> Iterator[Path]:
    try:
        if (folder / "frames.csv").exists() or is_data_set(folder):
            yield folder
        elif depth:
            with os.scandir(folder) as entries:
                inner = sorted(entry.name for entry in entries if entry.is_dir())
            for name in inner:
                if not name.startswith((".", "__MACOSX")):
                    yield from _recordings_in(folder / name, depth - 1)
    except OSError as error:
        raise InputError(f"cannot read {error.filename or folder}: {error.strerror}") from None
