"""Remembers, across restarts, which lenses and mounts have agreed with a gyro."""

import hashlib
import json
import logging
from pathlib import Path

from ringnavd.daemon.feed import Setup

log = logging.getLogger(__name__)


def optics_name(setup: Setup) -> str:
    """Differs with the lens as it was given, and with the mount. The simulator never vouches for a real camera.

    What the estimator learns of the lens is no part of it. Saved checks have this name, so its recipe must not change.
    """
    lens: list[object] = []
    if camera := setup.camera:
        numbers = camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy
        lens = [*(round(float(number), 3) for number in numbers), camera.distortion_model, camera.coefficients]
    described = [setup.live, setup.kind, lens or setup.model_sha256, [float(angle) for angle in setup.mount]]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]


class CheckedFolder:
    """An empty file for each, so that a power cut cannot leave half of one. A disk fault costs a new check."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "gyro-checks"

    def __contains__(self, optics: str) -> bool:
        try:
            return self._path(optics).exists()
        except OSError:
            return False

    def add(self, optics: str) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._path(optics).touch()
        except OSError as error:
            log.warning("cannot remember the gyro check in %s: %s", self._folder, error.strerror)

    def discard(self, optics: str) -> None:
        try:
            self._path(optics).unlink(missing_ok=True)
        except OSError as error:
            log.warning("cannot forget the gyro check in %s: %s", self._folder, error.strerror)

    def _path(self, optics: str) -> Path:
        return self._folder / f"v1-{optics}"
