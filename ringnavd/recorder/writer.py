"""Writes the recording format, so that a power cut leaves a shorter recording and not a broken one."""

import errno
import io
import json
import os
import zlib
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from ringnavd.common.text import printable
from ringnavd.daemon.feed import Setup
from ringnavd.heading import estimate_table
from ringnavd.recorder.shot import Caption, Shot
from ringnavd.sources.recording_format import FORMAT_VERSION
from ringnavd.version import VERSION

COMMIT_AFTER_S = 1.0
COMMIT_AFTER_FRAMES = 60  # each holds a file open
HEADERS = {  # in the order of writing, so that whatever frames.csv names is in the others
    "truth.csv": "t,yaw_deg\n",
    "north.csv": "t,heading_deg\n",
    "estimates.csv": estimate_table.HEADER,
    "frames.csv": "t,file,roll_deg,pitch_deg\n",
}


class RecordingWriter:
    """A frame counts once it is committed: its image is on the disk before the row that names it."""

    def __init__(self, folder: Path, setup: Setup, spend: Callable[[int], None]) -> None:
        self.size_bytes = self.frames = 0
        self.duration_s = 0.0
        self._folder, self._setup, self._spend = folder, setup, spend
        self._first: Caption | None = None
        self._north_serial: int | None = None
        self._pending: list[Caption] = []
        self._unsynced: list[BinaryIO] = []

    def add(self, shot: Shot) -> None:
        from PIL import Image  # not before the first recording, to keep the daemon small

        caption, t = shot.caption, shot.caption.estimate.t
        if self._first is None:
            (self._folder / "frames").mkdir()
            self._write("camera.yaml", caption.camera_in_use.to_yaml().encode())
            self._write("recording.toml", self._manifest().encode())
            self._first, self._north_serial = caption, caption.north and caption.north.serial
        image = io.BytesIO()
        # Run-length coding is the quickest on noise.
        Image.fromarray(shot.picture).save(image, "PNG", compress_level=1, compress_type=zlib.Z_RLE)
        self._write(_image_name(self.frames + len(self._pending)), image.getvalue())
        self._pending.append(caption)
        if len(self._pending) >= COMMIT_AFTER_FRAMES or t - self._pending[0].estimate.t >= COMMIT_AFTER_S:
            self.commit()

    def commit(self) -> None:
        captions, self._pending = self._pending, []
        files, self._unsynced = self._unsynced, []
        with ExitStack() as closing:
            for file in [closing.enter_context(file) for file in files]:
                os.fsync(file.fileno())
        if captions and self._first:
            lines = self._lines(captions, self._first)
            for name in filter(lines.get, HEADERS):
                self._append(name, "".join(lines[name]))
            self.frames += len(captions)
            self.duration_s = captions[-1].estimate.t - self._first.estimate.t

    def _lines(self, captions: list[Caption], first: Caption) -> dict[str, list[str]]:
        """Times and tilts keep every digit, so that a replay gives exactly the turns that flew."""
        lines = defaultdict(list)
        for index, caption in enumerate(captions, start=self.frames):
            t, (roll_deg, pitch_deg) = caption.estimate.t, caption.tilt or ("", "")
            lines["frames.csv"].append(f"{t},{_image_name(index)},{roll_deg},{pitch_deg}\n")
            lines["estimates.csv"].append(estimate_table.csv_line(caption.estimate))
            if caption.north and caption.north.serial != self._north_serial:
                self._north_serial = caption.north.serial
                lines["north.csv"].append(f"{t},{caption.estimate.heading_deg}\n")
            if caption.true_yaw_deg is not None and first.true_yaw_deg is not None:
                lines["truth.csv"].append(f"{t},{caption.true_yaw_deg - first.true_yaw_deg:.5f}\n")
        return lines

    def _manifest(self) -> str:
        setup = self._setup
        values = {
            "format_version": FORMAT_VERSION,
            "mount": setup.mount,
            "recorded_by": f"ringnavd {VERSION}",
            "source": setup.source,
            "lens_origin": setup.lens_origin,
            "model": setup.model,
            "model_sha256": setup.model_sha256 or "",
            "drift_correction": setup.drift_correction,
        }
        # These values are written the same in JSON and in TOML, once no text has a control character.
        values = {name: printable(value) if isinstance(value, str) else value for name, value in values.items()}
        return "".join(f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in values.items())

    def _write(self, name: str, content: bytes) -> None:
        self._spend(len(content))
        file = (self._folder / name).open("xb")
        self._unsynced.append(file)
        file.write(content)
        file.flush()
        self.size_bytes += len(content)
        if hasattr(os, "posix_fadvise"):  # starts the write now, so that a batch of fsyncs waits for the card once
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def _append(self, name: str, text: str) -> None:
        with (self._folder / name).open("ab", buffering=0) as file:
            end = file.tell()
            content = (text if end else HEADERS[name] + text).encode()
            if file.write(content) != len(content):
                file.truncate(end)  # a full disk must not leave half a row
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            os.fsync(file.fileno())
        self.size_bytes += len(content)


def _image_name(index: int) -> str:
    return f"frames/{index:06}.png"
