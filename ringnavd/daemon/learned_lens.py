"""Keeps what the estimator has learned of a guessed lens, so that the next start begins from it."""

import os
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ringnavd.common.durable import replace_file
from ringnavd.daemon.feed import Reading
from ringnavd.errors import InputError
from ringnavd.heading.beliefs import LensBelief, LensOrigin
from ringnavd.heading.lens.camera import GUESS_SIGMAS, Camera
from ringnavd.heading.lens.intrinsics import LensSigmas
from ringnavd.sources.lens import Lens

CHECK_EVERY_S = 5.0
STOP_WAIT_S = 5.0
WORTH_A_WRITE = 0.25  # a change, in sigmas; small writes wear a card
# A lens may be refocused or knocked between runs, and flights in one room repeat the same errors. So what is
# remembered stays open to correction, with at least this share of a guess's uncertainty.
LEAST_SHARE_OF_GUESS = 0.25


class LearnedLens:
    """A thread of its own writes. `recall`, `ignore` and `note` belong to the frame loop."""

    def __init__(self, warn: Callable[[str], object]) -> None:
        self._warn, self._failing = warn, False
        self._path: Path | None = None
        self._newest: tuple[Path, LensBelief] | None = None
        self._written: tuple[Path, LensBelief] | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_writing, name="learned lens", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(STOP_WAIT_S)

    def recall(self, guess: Lens, path: Path) -> Camera | None:
        """What was learned of this guess earlier. From now on, what is learned goes to `path`."""
        self._path = path
        if self._newest and self._newest[0] == path:
            return _open_to_correction(self._newest[1].camera)
        if not os.path.lexists(path):
            return None
        try:
            return _open_to_correction(Lens.from_file(path).resized(guess.camera.width, guess.camera.height).camera)
        except InputError as error:
            self._warn(f"{error}. The lens will be learned again.")
            return None

    def ignore(self) -> None:
        """From now on the lens is one that the user chose, and nothing may stand in for it."""
        self._path = None

    def note(self, reading: Reading) -> None:
        if self._path and reading.beliefs and reading.beliefs.lens.origin in (LensOrigin.LEARNED, LensOrigin.MISFIT):
            self._newest = self._path, reading.beliefs.lens

    def _keep_writing(self) -> None:
        stopping = False
        while not stopping:
            stopping = self._stopping.wait(CHECK_EVERY_S)
            newest, written = self._newest, self._written
            if newest and not (written and written[0] == newest[0] and _alike(written[1], newest[1])):
                self._write(*newest)

    def _write(self, path: Path, lens: LensBelief) -> None:
        try:
            path.parent.mkdir(exist_ok=True)
            replace_file(path, lens.camera.to_yaml().encode())
        except OSError as error:
            if not self._failing:
                self._warn(f"Cannot keep the learned lens in {path}: {error.strerror}. The heading carries on.")
            self._failing = True
        else:
            self._written, self._failing = (path, lens), False


def _alike(old: LensBelief, new: LensBelief) -> bool:
    moved_deg = max(abs(new.fov_deg - old.fov_deg), abs(new.fov_sigma_deg - old.fov_sigma_deg))
    return moved_deg < WORTH_A_WRITE * new.fov_sigma_deg


def _open_to_correction(camera: Camera) -> Camera:
    pairs = zip(camera.sigmas or GUESS_SIGMAS, GUESS_SIGMAS, strict=True)
    return replace(camera, sigmas=LensSigmas(*(max(sigma, LEAST_SHARE_OF_GUESS * guess) for sigma, guess in pairs)))
