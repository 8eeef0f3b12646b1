"""Locks on folders. The kernel drops one however its holder ends, so none is ever left behind."""

import fcntl
import os
from pathlib import Path


def lock_folder(folder: Path, how: int) -> int:
    """`how` is as for `fcntl.flock`. Returns the descriptor that holds the lock."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def is_locked(folder: Path) -> bool:
    try:
        os.close(lock_folder(folder, fcntl.LOCK_SH | fcntl.LOCK_NB))
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
