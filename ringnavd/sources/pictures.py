"""Footage that is one image file a frame."""

from abc import abstractmethod
from collections.abc import Generator, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from ringnavd.errors import InputError
from ringnavd.sources.base import SAMPLED_FRAMES, Footage, Frame
from ringnavd.sources.deep_pixels import Counts
from ringnavd.sources.image_files import read_image
from ringnavd.sources.lens import Lens, LensChoice
from ringnavd.sources.tilt import Tilt

ENTRIES_AT_ONCE = 32


class Entry(NamedTuple):
    path: Path
    t: float
    tilt: Tilt | None = None


class Pictures(Footage):
    frame_count: int

    @abstractmethod
    def entries(self) -> Iterator[Entry]: ...

    def _choose_lens(self, choice: LensChoice, folder: Path, own: Lens | None = None, uncropped: bool = False) -> None:
        """The user's, else a camera.yaml in the folder, else `own`."""
        if not choice.given and (file := folder / "camera.yaml").exists():
            own = Lens.from_file(file)
        if own is None:
            choice.require(folder)
        self._examine(self._samples(), choice, folder, own, uncropped=uncropped)

    def _samples(self) -> Iterator[Counts]:
        """The first picture that can be read, and a few spread over the rest. The bad ones are named in their turn."""
        entries, first_fault = self.entries(), None
        for entry in entries:
            try:
                yield read_image(entry.path, colour=False)
                break
            except InputError as fault:
                first_fault = first_fault or fault
        else:
            raise first_fault or InputError("there are no frames")
        stride = max(1, self.frame_count // SAMPLED_FRAMES)
        for entry in islice(entries, stride - 1, stride * (SAMPLED_FRAMES - 1), stride):
            try:
                yield read_image(entry.path, colour=False)
            except InputError:
                continue

    def _decode(self, colour: bool) -> Generator[Frame | InputError]:
        entries = self.entries()
        # Between frames that are played in real time the caches go cold, so rows cost far less when parsed together.
        for path, t, tilt in chain.from_iterable(iter(lambda: list(islice(entries, ENTRIES_AT_ONCE)), [])):
            try:
                pixels = self._finished(read_image(path, colour), colour, path)
            except InputError as fault:
                yield fault
            else:
                yield Frame(pixels, t, tilt)
