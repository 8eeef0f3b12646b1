"""One daemon owns a data folder, and notes there where it listens, so that commands can find it."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ringnavd.common.durable import replace_file
from ringnavd.common.folder_lock import is_locked, lock_folder
from ringnavd.common.small_files import read_small_file
from ringnavd.errors import InputError

ADDRESS_FILE = "address.json"
LOCK_TRIES, LOCK_RETRY_S = 5, 0.1  # a command that asks whether the folder is owned holds it for an instant


class Listening(NamedTuple):
    host: str
    port: int


@contextmanager
def owning(folder: Path) -> Iterator[None]:
    """Raises InputError if another daemon has it. A folder that cannot be made is no reason to give no heading."""
    with ExitStack() as held:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            held.callback(os.close, _take(folder))
            held.callback(_forget_address, folder)
            _forget_address(folder)
        yield


def note_address(folder: Path, address: Listening) -> None:
    with suppress(OSError):  # commands then go by the config
        replace_file(folder / ADDRESS_FILE, json.dumps(address._asdict()).encode())


def owners_address(folder: Path) -> Listening | None:
    """None if no daemon has the folder, or it cannot be read."""
    with suppress(InputError, ValueError, RecursionError):
        if is_locked(folder):
            match json.loads(read_small_file(folder / ADDRESS_FILE, "the daemon's address", max_mb=1)):
                case {"host": str(host), "port": int(port)}:
                    return Listening(host, port)
    return None


def _take(folder: Path) -> int:
    for _ in range(LOCK_TRIES):
        with suppress(BlockingIOError):
            return lock_folder(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(LOCK_RETRY_S)
    on_port = f", on port {address.port}" if (address := owners_address(folder)) else ""
    raise InputError(f"another ringnavd has the data folder {folder}{on_port}: stop it, or give another --data-dir")


def _forget_address(folder: Path) -> None:
    with suppress(OSError):
        (folder / ADDRESS_FILE).unlink()
