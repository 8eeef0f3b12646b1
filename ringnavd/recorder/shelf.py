"""The folder of recordings: the next name, and how much more it may take."""

import os
import re
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from ringnavd.common.durable import replace_file
from ringnavd.daemon.controls import RefusedError
from ringnavd.recorder.settings import RecordingSettings

NUMBERED = re.compile(r"[0-9]{1,9}(?![0-9])")
MB = 1e6
SMALLEST_WORTHWHILE_BYTES = 200_000
INDEX_FILE = ".shelf.json"
SURVEY_WAIT_S = 0.2  # enough to look at each recording once, though not at each of its frames
RECHECK_AFTER_S = 1.0


class Size(BaseModel):
    changed_ns: int
    size_bytes: Annotated[int, Field(ge=0)]


class Index(BaseModel):
    """Kept on the disk, because a Pi takes many seconds to add up every frame, and deleted names leave no trace."""

    format_version: Literal[1] = 1
    last_number: Annotated[int, Field(ge=0)] = 0
    sizes: dict[str, Size] = {}


class NoRoomError(RefusedError):
    """Deleting recordings would help."""


class Shelf:
    """Safe from any thread. It never deletes anything."""

    def __init__(self, folder: Path, settings: RecordingSettings) -> None:
        self._folder, self._settings = folder, settings
        self._index, self._saved_index = Index(), Index().model_dump_json()
        self._growing_bytes: dict[str, int] = {}  # of the recordings that are being written
        self._lock, self._saving = threading.Lock(), threading.Lock()
        self._survey: threading.Thread | None = None
        self._recheck_due_s = 0.0

    def open(self) -> None:
        """Notes which names are taken, and starts to measure what is new."""
        with suppress(OSError, ValidationError):  # it is then worked out again
            self._index = Index.model_validate_json((self._folder / INDEX_FILE).read_bytes())
            self._saved_index = self._index.model_dump_json()
        with suppress(OSError):
            self._list()
        self._start_survey()

    def new_folder(self, suffix: str, share: float = 1.0) -> Path:
        """Numbered, as the Pi has no clock, and never twice the same. Refused once `share` of the cap is used."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._list()  # afresh, because users delete recordings
            self._start_survey().join(SURVEY_WAIT_S)
            with self._lock:
                self._check_room(SMALLEST_WORTHWHILE_BYTES, share)
                self._index.last_number += 1
                folder = self._folder / f"{self._index.last_number:04}{suffix}"
                folder.mkdir()
                self._growing_bytes[folder.name] = 0
        except OSError as error:
            raise RefusedError(f"cannot write to {self._folder}: {error.strerror}") from None
        return folder

    def spend(self, folder: Path, size_bytes: int) -> None:
        with self._lock:
            self._check_room(size_bytes, 1.0)
            self._growing_bytes[folder.name] += size_bytes

    def finish(self, folder: Path, size_bytes: int) -> None:
        size = Size(changed_ns=_changed_ns(folder), size_bytes=size_bytes)
        with self._lock:
            del self._growing_bytes[folder.name]
            self._index.sizes[folder.name] = size
        self.save_index()

    def has_room(self) -> bool:
        """Returns at once. A deletion shows a second or so later."""
        if time.monotonic() >= self._recheck_due_s:
            self._recheck_due_s = time.monotonic() + RECHECK_AFTER_S
            self._start_survey()
        try:
            with self._lock:
                self._check_room(SMALLEST_WORTHWHILE_BYTES, 1.0)
        except (NoRoomError, OSError):
            return False
        return True

    def _check_room(self, size_bytes: int, share: float) -> None:
        cap_mb, keep_free_mb = self._settings.cap_mb, self._settings.keep_free_mb
        used_bytes = sum(size.size_bytes for size in self._index.sizes.values()) + sum(self._growing_bytes.values())
        if used_bytes + size_bytes > cap_mb * MB * share:
            reached = "their cap" if share == 1 else f"{share:.0%} of their cap"
            raise NoRoomError(
                f"the recordings have reached {reached} of {cap_mb:g} MB: delete some, or raise recording.cap_mb"
            )
        if shutil.disk_usage(self._folder).free - size_bytes < keep_free_mb * MB:
            raise NoRoomError(f"the disk has under {keep_free_mb:g} MB free: delete some recordings")

    def _list(self) -> list[Path]:
        """What is there and is not being written. Forgets the sizes of what has gone, but not the numbers."""
        with self._lock:
            paths = [path for path in self._folder.iterdir() if not path.name.startswith(".")]
            index, names = self._index, {path.name for path in paths}
            numbers = [int(match[0]) for name in names if (match := NUMBERED.match(name))]
            index.last_number = max([index.last_number, *numbers])
            index.sizes = {name: size for name, size in index.sizes.items() if name in names}
            return [path for path in paths if path.name not in self._growing_bytes]

    def _start_survey(self) -> threading.Thread:
        with self._lock:
            if not (self._survey and self._survey.is_alive()):
                self._survey = threading.Thread(target=self._measure_what_changed, name="shelf", daemon=True)
                self._survey.start()
            return self._survey

    def _measure_what_changed(self) -> None:
        with suppress(OSError):
            for path in self._list():
                known, changed_ns = self._index.sizes.get(path.name), _changed_ns(path)
                if not (known and known.changed_ns == changed_ns):
                    size = Size(changed_ns=changed_ns, size_bytes=_size_bytes(path))
                    with self._lock:
                        self._index.sizes[path.name] = size
            self._list()
            self.save_index()

    def save_index(self) -> None:
        """Waits for the disk, if anything has changed."""
        with self._saving, suppress(OSError):  # then the recording cannot be written either, and says why
            with self._lock:
                sizes = {name: size for name, size in self._index.sizes.items() if name.isprintable()}
                index = Index(last_number=self._index.last_number, sizes=sizes).model_dump_json()
            if index != self._saved_index:
                replace_file(self._folder / INDEX_FILE, index.encode())
                self._saved_index = index


def _changed_ns(path: Path) -> int:
    """A folder's time changes whenever a file is added to it or removed."""
    changed_ns = 0
    for part in (path, path / "frames"):
        with suppress(OSError):
            changed_ns = max(changed_ns, part.lstat().st_mtime_ns)
    return changed_ns


def _size_bytes(path: Path) -> int:
    with suppress(OSError):
        if path.is_symlink() or not path.is_dir():
            return path.lstat().st_size
        with os.scandir(path) as entries:
            return sum(
                _size_bytes(Path(entry)) if entry.is_dir() else entry.stat(follow_symlinks=False).st_size
                for entry in entries
            )
    return 0
