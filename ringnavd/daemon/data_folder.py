"""One daemon owns a data folder. A second would prune and delete what the first is still writing."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ringnavd.common.folder_lock import lock_folder
from ringnavd.errors import InputError

LOCK_TRIES, LOCK_RETRY_S = 5, 0.1  # a command that asks whether the folder is owned holds it for an instant


@contextmanager
def owning(folder: Path) -> Iterator[None]:
    """Raises InputError if another daemon has it. A folder that cannot be made is no reason to give no heading."""
    with ExitStack() as held:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            held.callback(os.close, _take(folder))
        yield


def _take(folder: Path) -> int:
    for _ in range(LOCK_TRIES):
        with suppress(BlockingIOError):
            return lock_folder(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(LOCK_RETRY_S)
    raise InputError(f"another ringnavd is using the data folder {folder}: stop it, or give another --data-dir")
