"""A folder of images with no time stamps, in the order of the numbers in their names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

from ringnavd.errors import InputError
from ringnavd.sources.image_files import SUFFIXES
from ringnavd.sources.lens import LensChoice
from ringnavd.sources.pictures import Entry, Pictures
from ringnavd.sources.settings import DEFAULT_FPS, SourceSettings

DIGITS = re.compile(r"([0-9]+)")
DECIMAL = re.compile(r"[0-9]+(\.[0-9]+)?")
MAX_STRAY_SHARE = 0.25  # of the main series; a bigger group of other names is a second series
CAMERA_COUNTER_ENDS = (999, 9999, 99999)


class ImageFolder(Pictures):
    kind = "images"

    def __init__(self, folder: Path, settings: SourceSettings) -> None:
        super().__init__()
        self._folder, self._fps = folder, settings.fps or DEFAULT_FPS
        self._names = self._main_series()
        self._check_numbering()
        self.frame_count = len(self._names)
        self._choose_lens(LensChoice(settings), folder)
        if not settings.fps:
            self.notes.append(f"{folder} has no time stamps: assuming {DEFAULT_FPS:g} frames a second (see --fps)")

    def entries(self) -> Iterator[Entry]:
        return (Entry(self._folder / name, index / self._fps) for index, name in enumerate(self._names))

    def _main_series(self) -> list[str]:
        by_pattern = defaultdict(list)
        with os.scandir(self._folder) as files:
            for file in files:
                stem, dot, kind = file.name.rpartition(".")
                if dot + kind.lower() in SUFFIXES and not file.name.startswith(".") and not file.is_dir():
                    by_pattern[_pattern(stem)].append(file.name)
        if not by_pattern:
            inner = max((table.parent for table in self._folder.glob("*/frames.csv")), default=None)
            hint = f": give one of its recordings, such as {inner}" if inner else f" ({' '.join(sorted(SUFFIXES))})"
            raise InputError(f"{self._folder} holds no frames.csv and no images{hint}")
        names, *others = sorted((sorted(group, key=_place) for group in by_pattern.values()), key=len, reverse=True)
        strays = [name for group in others for name in group]
        if len(names) == 1:  # nothing is numbered
            names = sorted(names + strays, key=_place)
        elif others and len(others[0]) > max(1, MAX_STRAY_SHARE * len(names)):
            raise InputError(
                f"{self._folder} holds two series of images, like {names[0]} and {others[0][0]}: "
                "give each its own folder"
            )
        elif strays:
            self.notes.append(f"left out {len(strays)} image(s) not named like {names[0]}, such as {strays[0]}")
        for (first, first_place), (second, second_place) in pairwise((name, _place(name)) for name in names):
            if first_place == second_place:
                raise InputError(f"{first} and {second} in {self._folder} have the same number: remove one")
        return names

    def _check_numbering(self) -> None:
        """Frames are timed by their place in the series, so a hole in a running count must not pass in silence."""
        numbers = [int(found[-1]) for name in self._names if (found := DIGITS.findall(name.rpartition(".")[0]))]
        steps = [after - before for before, after in pairwise(numbers)]
        if len(numbers) < len(self._names) or 2 * steps.count(1) <= len(steps) or max(steps) == 1:
            return
        widest = steps.index(max(steps))
        before, after = self._names[widest : widest + 2]
        if numbers[0] <= 1 and numbers[-1] in CAMERA_COUNTER_ENDS and max(steps) > numbers[-1] / 10:
            raise InputError(
                f"the numbers in {self._folder} seem to start over after {self._names[-1]}, so their order is unclear: "
                f"if {after} was taken first, renumber them in the order that they were taken"
            )
        self.notes.append(f"images are missing, as between {before} and {after}: the rest are timed as if none were")


def _pattern(stem: str) -> str:
    return "0" if DECIMAL.fullmatch(stem) else DIGITS.sub("0", stem.casefold())


def _place(name: str) -> tuple[str | int | Decimal, ...]:
    """img2 comes before img10, and a name that is only a time, 0.25, before 0.5."""
    stem = name.rpartition(".")[0].casefold()
    if DECIMAL.fullmatch(stem):
        return ("", Decimal(stem), "")
    return tuple(int(part) if index % 2 else part for index, part in enumerate(DIGITS.split(stem)))
