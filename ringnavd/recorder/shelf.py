"""The folder of recordings, and how much more it may take."""

import os
import re
import shutil
import threading
from contextlib import suppress
from pathlib import Path

from ringnavd.daemon.controls import RefusedError
from ringnavd.recorder.settings import RecordingSettings

NUMBERED = re.compile(r"[0-9]{1,9}(?![0-9])")
MB = 1e6
SMALLEST_WORTHWHILE_BYTES = 200_000


class Shelf:
    """Safe from any thread. It never deletes anything."""

    def __init__(self, folder: Path, settings: RecordingSettings) -> None:
        self._folder, self._settings = folder, settings
        self._used_bytes = 0
        self._lock = threading.Lock()

    def new_folder(self, suffix: str, share: float = 1.0) -> Path:
        """Numbered, as the Pi has no clock. Refused once `share` of the cap is used."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            used_bytes = _size_bytes(self._folder)  # afresh, because users delete recordings
            with self._lock:
                self._used_bytes = used_bytes
                self._check_room(SMALLEST_WORTHWHILE_BYTES, share)
                numbers = [int(match[0]) for path in self._folder.iterdir() if (match := NUMBERED.match(path.name))]
                folder = self._folder / f"{max(numbers, default=0) + 1:04}{suffix}"
                folder.mkdir()
        except OSError as error:
            raise RefusedError(f"cannot write to {self._folder}: {error.strerror}") from None
        return folder

    def spend(self, size_bytes: int) -> None:
        with self._lock:
            self._check_room(size_bytes, 1.0)
            self._used_bytes += size_bytes

    def _check_room(self, size_bytes: int, share: float) -> None:
        cap_mb, keep_free_mb = self._settings.cap_mb, self._settings.keep_free_mb
        if self._used_bytes + size_bytes > cap_mb * MB * share:
            reached = "their cap" if share == 1 else f"{share:.0%} of their cap"
            raise RefusedError(
                f"the recordings have reached {reached} of {cap_mb:g} MB: delete some, or raise recording.cap_mb"
            )
        if shutil.disk_usage(self._folder).free - size_bytes < keep_free_mb * MB:
            raise RefusedError(f"the disk has under {keep_free_mb:g} MB free: delete some recordings")


def _size_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(parent, name).lstat().st_size
    return total
