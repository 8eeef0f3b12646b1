"""Writes calibrations without losing old ones, and finds the daemon's again at its next start."""

import hashlib
import itertools
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ringnavd.calibration.result import Result
from ringnavd.common.durable import replace_file
from ringnavd.errors import InputError
from ringnavd.sources.address import is_path, stream_identity
from ringnavd.sources.lens import Lens


class SavedLenses:
    """A saved calibration stands in for one lens of one source: the one that was configured when it was made.

    So it replaces a rough --fov, and steps aside when the source, the sensor or the lens options change.
    """

    def __init__(self, data_dir: Path, source: str) -> None:
        self._folder = data_dir / "lenses"
        self._source = str(Path(source).absolute()) if is_path(source) else stream_identity(source)
        self.path = self._folder / "camera.yaml"

    @property
    def origin(self) -> str:
        return f"the calibration {self._folder.name}/{self.path.name}"

    def instead_of(self, lens: Lens, warn: Callable[[str], object]) -> Lens:
        """The calibration of this lens if there is one, else the lens itself. `save` then refers to it."""
        camera = lens.ignoring_bars or lens.camera
        numbers = camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy, *camera.coefficients
        identity = " ".join([self._source, *(f"{number:.3f}" for number in numbers)])
        self.path = self._folder / f"{hashlib.sha256(os.fsencode(identity)).hexdigest()[:10]}.yaml"
        if not os.path.lexists(self.path):
            return lens
        try:
            return Lens.from_file(self.path).in_place_of(lens)._replace(origin=self.origin)
        except InputError as error:
            warn(f"{error}. Using the lens from {lens.origin}: calibrate again")
            return lens

    def save(self, result: Result) -> Path:
        with suppress(OSError):  # writing then fails, and says why
            self._folder.mkdir(parents=True, exist_ok=True)
        write_keeping_old(self.path, result.to_yaml())
        return self.path


def write_keeping_old(path: Path, text: str) -> Path | None:
    """Returns where the old file now is. Whenever the power fails, `path` holds one or the other, whole."""
    target, kept = Path(os.path.realpath(path)), None
    try:
        if target.exists() and (old := target.read_bytes()):
            names = (target.with_name(f"{target.name}.old{number}") for number in itertools.count(1))
            kept = next(name for name in names if not os.path.lexists(name))
            replace_file(kept, old)
            shutil.copystat(target, kept)
        replace_file(target, text.encode())
        if kept:
            shutil.copymode(kept, target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return kept
