"""Tells a flight log's format by its first bytes, and reads it with that format's own library."""

import os
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path

import numpy as np

from ringnavd.common.extras import require_extra
from ringnavd.errors import InputError
from ringnavd.replay.logs.flight_log import FlightLog, OnProgress

WHAT_IS_READ = "--log takes ArduPilot's .bin, PX4's .ulg or a ground station's .tlog"
DATAFLASH_START = b"\xa3\x95\x80"  # it begins by describing a message
MAVLINK_STARTS = (b"\xfe", b"\xfd")  # of versions 1 and 2


def read_log(path: Path, on_progress: OnProgress = lambda done: None) -> FlightLog:
    module, library = _format(path)
    require_extra("logs", f"reading {path}", library)
    reader = import_module(f"ringnavd.replay.logs.{module}")
    try:
        # The libraries print about every damaged byte, and standard output may be carrying our table.
        with (
            Path(os.devnull).open("w") as null,
            redirect_stdout(null),
            redirect_stderr(null),
            np.errstate(all="ignore"),
        ):
            return FlightLog.from_readings(path, reader.read(path, on_progress))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # for a damaged file they raise all kinds
        raise InputError(f"cannot read {path}: it is damaged or cut short ({str(error)[:100]})") from None


def _format(path: Path) -> tuple[str, str]:
    """The module that reads it, and the library that it needs."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file: {WHAT_IS_READ}")
        with path.open("rb") as file:
            start = file.read(9)
    except OSError as error:
        raise InputError(f"cannot read the log {path}: {error.strerror}") from None
    if start.startswith(b"ULog"):
        return "ulog", "pyulog"
    if start.startswith(DATAFLASH_START):
        return "dataflash", "pymavlink"
    if start.startswith(b"\0") and start[8:] in MAVLINK_STARTS:  # after eight bytes of time
        return "tlog", "pymavlink"
    raise InputError(f"{path} is not a flight log that ringnavd reads: {WHAT_IS_READ}")
